//! A table of corners, as a spreadsheet saves it: a row for each corner, or a row for each plot.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use geo::{ConvexHull, Coord, Polygon, Validation};

use super::{Crs, Feature, Hints, Layer, check_count, id_field, plain};

const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_ROWS: usize = 20;
const MAX_COLUMNS: usize = 1024;
/// More than any projection gives, in metres or feet. Outlines are worked on before they are known to be on Earth.
const MAX_COORDINATE: f64 = 1e9;
/// What the two axes may be called, and whether that says that they are in degrees.
const AXES: [(&[&str], &[&str], bool); 2] = [
    (&["longitude", "long", "lon", "lng"], &["latitude", "lat"], true),
    (&["easting", "east", "x"], &["northing", "north", "y"], false),
];

struct Header {
    names: StringRecord,
    /// The columns of x and y, for each corner of a row.
    corners: Vec<[usize; 2]>,
    in_degrees: bool,
}

/// A plot's first line, its id, and its corners as given.
type Listed = (usize, String, Vec<Coord>);

pub fn parse(text: &str, hints: &Hints) -> Result<Layer> {
    let table = DELIMITERS.into_iter().find_map(|delimiter| {
        let mut rows = rows(text, delimiter);
        Some((rows.by_ref().take(MAX_TITLE_ROWS).find_map(|(_, row)| Header::of(row))?, rows))
    });
    let (header, rows) = table.context("no row names columns such as plot,lat,lon or plot,lat1,lon1,lat2,lon2,...")?;
    ensure!(header.names.len() <= MAX_COLUMNS, "it has more than the limit of {MAX_COLUMNS} columns");
    let id_column = header.id_column(hints)?;

    let (mut plots, mut by_id) = (Vec::<Listed>::new(), HashMap::new());
    for (line, row) in rows.filter(|(_, row)| *row != header.names) {
        let id = id_column.map_or("1", |column| row.get(column).unwrap_or_default());
        ensure!(!id.is_empty(), "line {line} names no plot");
        let corners = header.read(&row).with_context(|| format!("line {line}"))?;
        let index =
            if header.corners.len() > 1 { plots.len() } else { *by_id.entry(id.to_owned()).or_insert(plots.len()) };
        match plots.get_mut(index) {
            Some((.., known)) => known.extend(corners),
            None => plots.push((line, id.to_owned(), corners)),
        }
        check_count(plots.len())?;
    }
    check_triangles(&plots)?;
    let field = id_column.map_or("plot", |column| &header.names[column]);
    let feature = |(line, id, corners): Listed| {
        ensure!(corners.len() >= 3, "line {line}: plot {id} has {} corners, and needs at least 3", corners.len());
        Ok(Feature {
            place: format!("line {line}"),
            fields: vec![(field.to_owned(), id)],
            outline: outline(corners).into(),
        })
    };
    let features = plots.into_iter().map(feature).collect::<Result<_>>()?;
    Ok(Layer { features, crs: header.in_degrees.then_some(Crs::Degrees) })
}

/// Among four-cornered plots, a triangle is more likely a lost or twice-pasted corner, which would halve its count.
fn check_triangles(plots: &[Listed]) -> Result<()> {
    let distinct = |corners: &[Coord]| {
        HashSet::<_>::from_iter(corners.iter().map(|corner| [corner.x, corner.y].map(f64::to_bits))).len()
    };
    let first_with = |count| plots.iter().find(|(.., corners)| distinct(corners) == count);
    if let Some(((line, triangle, _), (_, whole, _))) = first_with(3).zip(first_with(4)) {
        bail!(
            "line {line}: plot {triangle} has 3 different corners where plot {whole} has 4; add the missing one or, \
             if it is a triangle, a fourth halfway along a side"
        );
    }
    Ok(())
}

/// Rows that hold anything, with their line numbers.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    // Text in memory, of any number of columns, cannot fail to be read.
    let rows = reader.into_records().flatten().filter(|row| row.iter().any(|cell| !cell.is_empty()));
    rows.map(|row| {
        // The reader's position is where the row before ended, ahead of any line ends that it skipped.
        let start = row.position().expect("a row that was read has one");
        let skipped = text.as_bytes()[start.byte() as usize..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
        (start.line() as usize + skipped.filter(|&&byte| byte == b'\n').count(), row)
    })
}

/// People list four corners in reading order as often as they go round.
fn outline(corners: Vec<Coord>) -> Polygon {
    let is_quadrilateral = corners.len() == 4;
    let polygon = Polygon::new(corners.into(), Vec::new());
    if is_quadrilateral && !polygon.is_valid() { polygon.convex_hull() } else { polygon }
}

impl Header {
    fn of(names: StringRecord) -> Option<Self> {
        let (corners, in_degrees) = AXES.into_iter().find_map(|(x_names, y_names, in_degrees)| {
            let (xs, ys) = (columns(&names, x_names), columns(&names, y_names));
            let mut pairs = Vec::from_iter(xs.iter().filter_map(|(corner, &x)| Some([x, *ys.get(corner)?])));
            pairs.sort_unstable();
            (!pairs.is_empty()).then_some((pairs, in_degrees))
        })?;
        Some(Self { names, corners, in_degrees })
    }

    fn id_column(&self, hints: &Hints) -> Result<Option<usize>> {
        let is_free =
            |&column: &usize| !self.names[column].is_empty() && !self.corners.as_flattened().contains(&column);
        let free = Vec::from_iter((0..self.names.len()).filter(is_free));
        Ok(id_field(&Vec::from_iter(free.iter().map(|&column| &self.names[column])), hints)?.map(|index| free[index]))
    }

    fn read(&self, row: &StringRecord) -> Result<Vec<Coord>> {
        if row.iter().skip(self.names.len()).any(|cell| !cell.is_empty()) {
            bail!("it has more cells than the header; with decimal commas, separate cells by semicolons");
        }
        let cell = |column: usize| row.get(column).unwrap_or_default();
        let number = |column: usize| {
            let number = cell(column).trim_end_matches('°').replace(',', ".").replace('−', "-").parse::<f64>();
            let number = number.ok().filter(|number| number.is_finite());
            let fault = |fault| format!("{} is `{}`, which is {fault}", &self.names[column], cell(column));
            let number = number.with_context(|| fault("not a decimal number"))?;
            ensure!(number.abs() <= MAX_COORDINATE, fault("too large for a coordinate"));
            Ok(number)
        };
        // In a table with room for more corners than this plot has, the last are left empty.
        let given = self.corners.iter().enumerate().filter(|&(nth, pair)| nth < 3 || pair.map(cell) != ["", ""]);
        given.map(|(_, &[x, y])| Ok(Coord { x: number(x)?, y: number(y)? })).collect()
    }
}

/// The columns of one axis, by the rest of their name: `1` for `lat1`, `nw` for `NW latitude`.
fn columns(names: &StringRecord, axis: &[&str]) -> BTreeMap<String, usize> {
    let corner = |name: &str| {
        let name = plain(name);
        let rest = axis.iter().find_map(|word| name.strip_prefix(word).or(name.strip_suffix(word)))?;
        let rest = rest.trim_start_matches("corner");
        let is_corner = rest.bytes().all(|byte| byte.is_ascii_digit()) || ["nw", "ne", "se", "sw"].contains(&rest);
        is_corner.then(|| rest.to_owned())
    };
    names.iter().enumerate().filter_map(|(column, name)| Some((corner(name)?, column))).collect()
}

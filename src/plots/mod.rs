//! Reads plots and field boundaries from the files that people keep them in. `docs/plots.md` is the manual.

mod corners;
mod crs;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod geojson;
mod kml;
mod shapefile;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use geo::{Area, CoordsIter, MapCoords, MultiPolygon, Validation};

pub use self::crs::Crs;
use crate::files;

pub const MAX_PLOTS: usize = 100_000;
const MAX_FILE_MIB: u64 = 64;
const MAX_CORNERS: usize = 5000;
/// What the field that names a plot is usually called, likeliest first, as [`plain`] spells it.
const ID_FIELDS: [&str; 8] = ["plot", "plotid", "plotname", "plotno", "plotnumber", "parcelle", "name", "id"];

#[derive(Clone, Debug, PartialEq)]
pub struct Plot {
    pub id: String,
    /// WGS84 degrees, with longitude as x.
    pub outline: MultiPolygon,
}

/// What a file may leave unsaid.
#[derive(Default)]
pub struct Hints {
    pub id_field: Option<String>,
    pub crs: Option<Crs>,
}

/// A file's contents, in its own coordinates.
struct Layer {
    features: Vec<Feature>,
    crs: Option<Crs>,
}

struct Feature {
    /// Where in the file it is, for messages.
    place: String,
    fields: Vec<(String, String)>,
    outline: MultiPolygon,
}

/// In the order of the file.
pub fn read(path: &Path, hints: &Hints) -> Result<Vec<Plot>> {
    read_features(path, hints).and_then(|features| name(features, hints)).with_context(|| path.display().to_string())
}

/// The polygons of a file, which need no names.
pub fn read_boundary(path: &Path, hints: &Hints) -> Result<Vec<MultiPolygon>> {
    let features = read_features(path, hints).with_context(|| path.display().to_string())?;
    Ok(features.into_iter().map(|feature| feature.outline).collect())
}

fn read_features(path: &Path, hints: &Hints) -> Result<Vec<Feature>> {
    files::check_regular(path)?;
    let layer = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("geojson" | "json") => geojson::parse(&text(path)?)?,
        Some("kml") => kml::parse(&text(path)?)?,
        Some("csv" | "tsv" | "txt") => corners::parse(&text(path)?, hints)?,
        Some("shp") => shapefile::read(path, hints)?,
        Some("kmz" | "zip") => bail!("it is an archive: unzip it, and give the .kml or .shp inside"),
        _ => bail!("plots must be GeoJSON (.geojson), KML (.kml), a shapefile (.shp) or corners (.csv)"),
    };
    layer.in_degrees(hints)
}

fn text(path: &Path) -> Result<String> {
    Ok(files::read_text(path, MAX_FILE_MIB)?.trim_start_matches('\u{feff}').to_owned())
}

impl Layer {
    fn in_degrees(mut self, hints: &Hints) -> Result<Vec<Feature>> {
        ensure!(!self.features.is_empty(), "there is no polygon in it");
        check_count(self.features.len())?;
        let crs = self.crs.as_ref().or(hints.crs.as_ref()).unwrap_or(&Crs::Degrees);
        for Feature { place, outline, .. } in &mut self.features {
            let converted = outline.try_map_coords(|corner| crs.to_degrees(corner));
            *outline = converted.and_then(checked).with_context(|| place.clone())?;
        }
        Ok(self.features)
    }
}

fn check_count(plots: usize) -> Result<()> {
    ensure!(plots <= MAX_PLOTS, "it has more than the limit of {MAX_PLOTS} plots");
    Ok(())
}

fn checked(outline: MultiPolygon) -> Result<MultiPolygon> {
    ensure!(outline.coords_count() <= MAX_CORNERS, "it has more than the limit of {MAX_CORNERS} corners");
    if let Err(fault) = outline.check_validation() {
        bail!("its outline is not a proper polygon ({fault}); are its corners rounded, out of order, or two plots'?");
    }
    ensure!(outline.unsigned_area() > 0.0, "its outline has no area");
    Ok(outline)
}

fn name(features: Vec<Feature>, hints: &Hints) -> Result<Vec<Plot>> {
    let names = Vec::from_iter(features[0].fields.iter().map(|(name, _)| name.as_str()));
    let field = id_field(&names, hints)?.map(|field| names[field].to_owned());
    let mut taken = HashMap::new();
    let plot = |(number, feature): (usize, Feature)| {
        let Feature { place, fields, outline } = feature;
        let Some(field) = &field else { return Ok(Plot { id: number.to_string(), outline }) };
        let id = fields.into_iter().find(|(name, id)| name == field && !id.is_empty());
        let (_, id) = id.with_context(|| format!("{place} has no `{field}`"))?;
        if let Some(first) = taken.insert(id.clone(), place.clone()) {
            bail!("{first} and {place} both have `{field}` {id}; name a field that tells plots apart with --plot-id");
        }
        Ok(Plot { id, outline })
    };
    (1..).zip(features).map(plot).collect()
}

/// Which of `names` holds the plot's id; `None` if there are none to choose from.
fn id_field(names: &[&str], hints: &Hints) -> Result<Option<usize>> {
    let find = |wanted: &str| names.iter().position(|name| plain(name) == plain(wanted));
    match &hints.id_field {
        Some(wanted) => find(wanted).with_context(|| format!("it has no field `{wanted}`, only {names:?}")).map(Some),
        None if names.len() <= 1 => Ok(names.first().map(|_| 0)),
        None => ID_FIELDS
            .into_iter()
            .find_map(find)
            .with_context(|| format!("say with --plot-id which of {names:?} names the plots"))
            .map(Some),
    }
}

/// A field's name without case, spaces, punctuation or a unit in brackets.
fn plain(name: &str) -> String {
    let before_unit = name.chars().take_while(|letter| !matches!(letter, '(' | '['));
    before_unit.filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

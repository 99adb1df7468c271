//! What must hold of the plot readers, whatever is in the file.

use std::io::Cursor;

use ::shapefile::dbase::{FieldValue, Record, TableWriterBuilder};
use ::shapefile::{Point, Polygon, PolygonRing, ShapeWriter, Writer};
use anyhow::Result;
use geo::{Area, Coord, CoordsIter};

use super::{Crs, Hints, Layer, corners, geojson, kml, name, shapefile};
use crate::fuzz::{Parser, text, texts};

pub(super) const CORNERS_TEXT: &str =
    "plot,lat,lon\n007,48.0,1.5\n007,48.0,1.5001\n007,48.0001,1.5001\n007,48.0001,1.5\n";
pub(super) const GEOJSON_TEXT: &str = r#"{"type": "FeatureCollection", "features": [{"type": "Feature",
    "properties": {"Plot_ID": "007", "variety": "a"}, "geometry": {"type": "Polygon",
    "coordinates": [[[1.5, 48.0], [1.5001, 48.0], [1.5001, 48.0001], [1.5, 48.0001], [1.5, 48.0]]]}}]}"#;
pub(super) const KML_TEXT: &str = r#"<kml xmlns="http://www.opengis.net/kml/2.2"><Folder><name>trial</name>
    <Placemark><name>gate</name><Point><coordinates>1,48</coordinates></Point></Placemark>
    <Placemark><name>007</name><Polygon><outerBoundaryIs><LinearRing><coordinates>
    1.5,48,0 1.5001,48,0 1.5001,48.0001,0 1.5,48.0001,0 1.5,48,0
    </coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Folder></kml>"#;
const PROJECTED_GEOJSON: &str = r#"{"type": "Feature", "id": 3, "crs": {"properties": {"name": "EPSG:32631"}},
    "properties": null, "geometry": {"type": "MultiPolygon", "coordinates":
    [[[[0, 0], [90, 0], [0, 90], [0, 0]], [[10, 10], [20, 10], [10, 20], [10, 10]]]]}}"#;
const UTM_WKT: &str = r#"PROJCS["UTM 31N",GEOGCS["WGS 84",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,
    298.257223563]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],
    PARAMETER["False_Easting",500000.0],PARAMETER["Central_Meridian",3.0],PARAMETER["Scale_Factor",0.9996],
    UNIT["Meter",1.0]]"#;
/// Parts a shapefile's .shp, .dbf and .shx in one input.
const NEXT_FILE: &[u8] = b"<next>";

pub const CORNERS: Parser = Parser {
    name: "plot-corners",
    samples: || texts(&[CORNERS_TEXT, "Trial\r\nname;x1;y1;x2;y2;x3;y3;x4;y4\r\n\"A\";0,5;0;1;0;0;1;1;1\r\n"]),
    check: |input| gives_proper_plots(corners::parse(&text(input), &Hints::default())),
};

pub const GEOJSON: Parser = Parser {
    name: "geojson",
    samples: || texts(&[GEOJSON_TEXT, PROJECTED_GEOJSON]),
    check: |input| gives_proper_plots(geojson::parse(&text(input))),
};

pub const KML: Parser = Parser {
    name: "kml",
    samples: || {
        let data = r#"<Data name="plot"><value>7</value></Data><SimpleData name="rep">1</SimpleData><Polygon>"#;
        texts(&[KML_TEXT, &KML_TEXT.replace("<Polygon>", data)])
    },
    check: |input| gives_proper_plots(kml::parse(&text(input))),
};

pub const SHAPEFILE: Parser = Parser {
    name: "shapefile",
    samples: || vec![shapefile_of(2).join(NEXT_FILE), shapefile_of(1)[..2].join(NEXT_FILE)],
    check: |input| {
        let (shp, rest) = split(input);
        let (dbf, shx) = split(rest.unwrap_or_default());
        gives_proper_plots(shapefile::parse(shp, dbf, shx, Crs::Degrees))
    },
};

pub const PROJECTION: Parser = Parser {
    name: "projection",
    samples: || texts(&[UTM_WKT, "EPSG:32631", "urn:ogc:def:crs:EPSG::2154", "CRS84"]),
    check: |input| {
        let Ok(crs) = text(input).parse().or_else(|_| Crs::from_wkt(&text(input))) else { return false };
        for corner in [(1.5, 48.0), (5e5, 5e6), (-1e30, 1e300)] {
            crs.to_degrees(corner.into()).into_iter().for_each(assert_on_earth);
        }
        true
    },
};

fn gives_proper_plots(layer: Result<Layer>) -> bool {
    let hints = Hints::default();
    let plots = layer.and_then(|layer| layer.in_degrees(&hints)).and_then(|features| name(features, &hints));
    for plot in plots.iter().flatten() {
        assert!(!plot.id.is_empty() && plot.outline.unsigned_area() > 0.0, "{plot:?}");
        plot.outline.coords_iter().for_each(assert_on_earth);
    }
    plots.is_ok()
}

fn assert_on_earth(corner: Coord) {
    assert!(corner.x.abs() <= 180.0 && corner.y.abs() <= 90.0, "{corner:?}");
}

fn split(input: &[u8]) -> (&[u8], Option<&[u8]>) {
    let end = input.windows(NEXT_FILE.len()).position(|window| window == NEXT_FILE);
    end.map_or((input, None), |end| (&input[..end], Some(&input[end + NEXT_FILE.len()..])))
}

/// The .shp, .dbf and .shx of so many triangles, named from 0.
pub(super) fn shapefile_of(plots: u8) -> [Vec<u8>; 3] {
    let mut files = [(); 3].map(|()| Cursor::new(Vec::new()));
    let [shp, dbf, shx] = &mut files;
    let field = |name: &str| name.try_into().expect("it is a short name");
    let table = TableWriterBuilder::new().add_character_field(field("plot"), 4).add_numeric_field(field("rep"), 8, 1);
    let mut writer = Writer::new(ShapeWriter::with_shx(shp, shx), table.build_with_dest(dbf));
    for plot in 0..plots {
        let corners = [(0.0, 0.0), (0.0, 0.5), (0.5, 0.0)].map(|(x, y)| Point::new(x + f64::from(plot), y));
        let mut record = Record::default();
        record.insert("plot".into(), FieldValue::Character(Some(plot.to_string())));
        record.insert("rep".into(), FieldValue::Numeric(Some(1.0)));
        let outline = Polygon::new(PolygonRing::Outer(corners.into()));
        writer.write_shape_and_record(&outline, &record).expect("memory can be written to");
    }
    drop(writer);
    files.map(Cursor::into_inner)
}

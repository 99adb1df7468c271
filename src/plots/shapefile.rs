//! A .shp, with its .dbf and .prj beside it.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use geo::{Geometry, MultiPolygon};
use shapefile::dbase::{self, FieldValue, Record};
use shapefile::{Shape, ShapeReader};

use super::{Crs, Feature, Hints, Layer, MAX_FILE_MIB};
use crate::files;

pub fn read(path: &Path, hints: &Hints) -> Result<Layer> {
    let crs = match &hints.crs {
        Some(crs) => crs.clone(),
        None => {
            let wkt = super::text(&sidecar(path, "prj"));
            Crs::from_wkt(&wkt.context("it needs its .prj beside it, or --plot-crs")?)?
        }
    };
    let beside =
        |extension| files::read(&sidecar(path, extension), MAX_FILE_MIB).with_context(|| format!("its .{extension}"));
    let shx = sidecar(path, "shx").exists().then(|| beside("shx")).transpose()?;
    parse(&files::read(path, MAX_FILE_MIB)?, &beside("dbf")?, shx.as_deref(), crs)
}

fn sidecar(shp: &Path, extension: &str) -> PathBuf {
    let capitals = shp.with_extension(extension.to_uppercase());
    if capitals.exists() { capitals } else { shp.with_extension(extension) }
}

pub fn parse(shp: &[u8], dbf: &[u8], shx: Option<&[u8]>, crs: Crs) -> Result<Layer> {
    let reader = match shx {
        Some(shx) => ShapeReader::with_shx(Cursor::new(shp), Cursor::new(shx)),
        None => ShapeReader::new(Cursor::new(shp)),
    };
    let shapes = reader.and_then(ShapeReader::read).context("cannot read its shapes")?;
    let rows =
        dbase::Reader::new(Cursor::new(dbf)).and_then(|mut table| table.read()).context("cannot read its .dbf")?;
    // Only their order pairs them, so after a lost row every plot would take its neighbour's name.
    ensure!(shapes.len() == rows.len(), "it has {} shapes, but its .dbf has {} rows", shapes.len(), rows.len());
    let features = (1..).zip(shapes.into_iter().zip(rows)).map(feature);
    Ok(Layer { features: features.collect::<Result<_>>()?, crs: Some(crs) })
}

fn feature((number, (shape, record)): (usize, (Shape, Record))) -> Result<Feature> {
    let place = format!("shape {number}");
    let outline = shape.try_into().map_err(|error| anyhow!("{error}")).and_then(polygons);
    let mut fields = Vec::from_iter(record.into_iter().map(|(name, value)| (name, text(value))));
    fields.sort();
    Ok(Feature { fields, outline: outline.with_context(|| place.clone())?, place })
}

fn polygons(geometry: Geometry) -> Result<MultiPolygon> {
    match geometry {
        Geometry::Polygon(polygon) => Ok(polygon.into()),
        Geometry::MultiPolygon(polygons) => Ok(polygons),
        _ => bail!("it is not a polygon"),
    }
}

fn text(value: FieldValue) -> String {
    match value {
        FieldValue::Character(Some(text)) | FieldValue::Memo(text) => text,
        FieldValue::Numeric(Some(number)) | FieldValue::Double(number) => number.to_string(),
        FieldValue::Float(Some(number)) => number.to_string(),
        FieldValue::Integer(number) => number.to_string(),
        _ => String::new(),
    }
}

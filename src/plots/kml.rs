//! KML placemarks. Pins and paths, which people leave beside their polygons, are passed over.

use anyhow::{Context, Result, bail};
use geo::{Coord, LineString, MultiPolygon, Polygon};
use roxmltree::{Document, Error, Node};

use super::{Crs, Feature, Layer};

/// Each placemark is searched to its full depth, so nesting costs time by its square.
const MAX_DEPTH: usize = 64;

pub fn parse(text: &str) -> Result<Layer> {
    let is_too_deep = |node: Node| node.ancestors().nth(MAX_DEPTH + 1).is_some();
    let document = match Document::parse(text) {
        Ok(document) if !document.descendants().any(is_too_deep) => document,
        Ok(_) | Err(Error::NodesLimitReached) => bail!("it is nested deeper than the limit of {MAX_DEPTH}"),
        Err(error) => return Err(error).context("it is not XML"),
    };
    let placemarks = (1..).zip(within(document.root(), "Placemark"));
    let features = placemarks.filter(|&(_, placemark)| within(placemark, "Polygon").next().is_some()).map(feature);
    Ok(Layer { features: features.collect::<Result<_>>()?, crs: Some(Crs::Degrees) })
}

fn feature((number, placemark): (usize, Node)) -> Result<Feature> {
    let place = format!("placemark {number}");
    let outline = within(placemark, "Polygon").map(polygon).collect::<Result<MultiPolygon>>();
    let name = placemark.children().filter(|node| node.has_tag_name("name")).map(|name| ("name", name));
    let simple = within(placemark, "SimpleData").filter_map(|data| Some((data.attribute("name")?, data)));
    let data = within(placemark, "Data").filter_map(|data| data.attribute("name").zip(within(data, "value").next()));
    let fields = name.chain(simple).chain(data).map(|(name, node)| (name.to_owned(), content(node).to_owned()));
    Ok(Feature { fields: fields.collect(), outline: outline.with_context(|| place.clone())?, place })
}

fn polygon(polygon: Node) -> Result<Polygon> {
    let rings = |side| within(polygon, side).flat_map(|boundary| within(boundary, "coordinates")).map(ring);
    let outer = rings("outerBoundaryIs").next().context("its polygon has no outer boundary")?;
    Ok(Polygon::new(outer?, rings("innerBoundaryIs").collect::<Result<_>>()?))
}

fn ring(coordinates: Node) -> Result<LineString> {
    let corner = |tuple: &str| {
        let mut numbers = tuple.split(',').map(|number| number.parse().ok());
        Some(Coord { x: numbers.next()??, y: numbers.next()?? })
    };
    let tuples = content(coordinates).split_whitespace();
    tuples.map(|tuple| corner(tuple).with_context(|| format!("`{tuple}` is not longitude,latitude"))).collect()
}

fn within<'a, 'text>(node: Node<'a, 'text>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'text>> {
    node.descendants().filter(move |node| node.has_tag_name(tag))
}

fn content<'a>(node: Node<'a, '_>) -> &'a str {
    node.text().unwrap_or_default().trim()
}

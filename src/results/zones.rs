//! The plots or grid cells, and what the survey saw in each.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use geo::{BooleanOps, BoundingRect, Buffer, Contains, Intersects, MinimumRotatedRect, MultiPolygon, Point, Rect};
use glam::DVec2;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, PointDistance, RTree};

use super::Options;
use super::clip::Rings;
use super::field::{Field, Sheet, in_metres};
use crate::plots::{MAX_PLOTS, Plot};
use crate::pose::Position;
use crate::quality::Flags;
use crate::survey::{Look, Placed};

/// The smallest of these that gives no more than `USUAL_CELLS` is used, unless the user has chosen.
const GRID_SIDES: [f64; 7] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0];
const USUAL_CELLS: usize = 2500;
/// Less shared ground than this, in square metres, is rounding.
const SLIVER: f64 = 1e-6;
/// Hand-drawn neighbours share less of their area than this.
const NOTABLE_OVERLAP: f64 = 0.1;
/// The box about a long, slanting strip touches those of all the others.
const MOST_NEIGHBOURS: usize = 64;

pub struct Zone {
    pub id: String,
    /// What is counted of it: inside its edge buffer and the boundary.
    pub shape: MultiPolygon,
    pub rings: Rings,
    /// `None` for a grid cell, which has no neighbour to be mistaken for.
    pub width_m: Option<f64>,
}

pub struct Zones {
    zones: Vec<Zone>,
    index: RTree<GeomWithData<Rectangle<[f64; 2]>, usize>>,
    /// `None` for plots.
    pub grid_side: Option<f64>,
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub detected: f64,
    /// The ground seen, in true square map units; and as it has been placed, which may be stretched.
    pub area: f64,
    pub placed_area: f64,
    /// The worst over that ground.
    pub error_m: f64,
    pub flags: Flags,
    /// The largest, as a share of the area.
    pub slope_correction: f64,
}

impl Zones {
    pub fn new(field: &Field, options: &Options) -> Result<Self> {
        let zone = |id: String, shape: MultiPolygon, width_m| {
            let shape = field.boundary.iter().fold(shape, |shape, boundary| shape.intersection(boundary));
            Zone { id, rings: Rings::of(&shape, |at| at), shape, width_m }
        };
        let (zones, grid_side) = match field.origin.filter(|_| !options.plots.is_empty()) {
            Some(origin) => {
                let plot = |plot: &Plot| {
                    let shape = in_metres(&plot.outline, origin);
                    let shape = if options.edge_buffer_m > 0.0 { shape.buffer(-options.edge_buffer_m) } else { shape };
                    zone(plot.id.clone(), shape, Some(width_m(plot)))
                };
                (Vec::from_iter(options.plots.iter().map(plot)), None)
            }
            None => {
                let (side, cells) = grid(field, options.grid_m)?;
                let cells = cells.into_iter().map(|(id, cell)| zone(id, cell.to_polygon().into(), None));
                (cells.filter(|cell| !cell.shape.0.is_empty()).collect(), Some(side))
            }
        };
        let boxes = zones.iter().enumerate().filter_map(|(index, zone)| {
            let [min, max] = zone.rings.bounds()?;
            Some(GeomWithData::new(Rectangle::from_corners(min.into(), max.into()), index))
        });
        Ok(Self { index: RTree::bulk_load(boxes.collect()), zones, grid_side })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Zone> {
        self.zones.iter()
    }

    /// Usually one at most, but plots may overlap.
    pub fn at(&self, place: DVec2) -> impl Iterator<Item = usize> {
        let near = self.index.locate_all_at_point(place.to_array()).map(|entry| entry.data);
        near.filter(move |&zone| self.zones[zone].shape.contains(&Point::new(place.x, place.y)))
    }

    /// Whether it shares much of its ground with others, as a mistyped corner makes a plot do.
    pub fn is_overlapped(&self, zone: &Zone) -> bool {
        let Some([min, max]) = zone.rings.bounds().filter(|_| self.grid_side.is_none()) else { return false };
        let near = self.index.locate_in_envelope_intersecting(AABB::from_corners(min.into(), max.into()));
        let mut others =
            near.take(MOST_NEIGHBOURS).map(|entry| &self.zones[entry.data]).filter(|&other| !std::ptr::eq(other, zone));
        let least = |other: &Zone| NOTABLE_OVERLAP * zone.rings.area().min(other.rings.area());
        others.any(|other| zone.rings.shared_area(&other.rings) > least(other))
    }

    pub fn sum(&self, field: &Field) -> Vec<Sum> {
        let mut sums = vec![Sum::default(); self.zones.len()];
        for (plant, place) in field.plants() {
            self.at(place).for_each(|zone| sums[zone].detected += f64::from(plant.amount));
        }
        for (sheet, look) in field.looks() {
            let ground = ground(sheet, look);
            let Some([min, max]) = ground.bounds() else { continue };
            for entry in self.index.locate_in_envelope_intersecting(AABB::from_corners(min.into(), max.into())) {
                sums[entry.data].add_ground(sheet, look, ground.shared_area(&self.zones[entry.data].rings));
            }
        }
        sums
    }
}

impl Sum {
    pub fn of_field(field: &Field) -> Self {
        let mut sum = Sum {
            detected: field.plants().fold(0.0, |sum, (plant, _)| sum + f64::from(plant.amount)),
            ..Sum::default()
        };
        let boundary = field.boundary.as_ref().map(|boundary| Rings::of(boundary, |at| at));
        for (sheet, look) in field.looks() {
            let ground = ground(sheet, look);
            sum.add_ground(sheet, look, boundary.as_ref().map_or_else(|| ground.area(), |all| ground.shared_area(all)));
        }
        sum
    }

    fn add_ground(&mut self, sheet: &Sheet, look: &Look, placed_area: f64) {
        if placed_area > SLIVER {
            self.placed_area += placed_area;
            let Placed { to_ground, relief, .. } = sheet.placed;
            self.area += placed_area * look.area_factor * relief.powi(2) / to_ground.turn.length_squared();
            self.error_m = self.error_m.max(sheet.error_m());
            self.flags = self.flags.union(look.flags);
            self.slope_correction = self.slope_correction.max(2.0 * relief.ln().abs());
        }
    }
}

fn ground(sheet: &Sheet, look: &Look) -> Rings {
    Rings::of(&look.ground, |at| sheet.placed.to_ground.apply(at))
}

/// The side of a cell, and the cells that some picture touched, in reading order.
fn grid(field: &Field, chosen_m: Option<f64>) -> Result<(f64, Vec<(String, Rect)>)> {
    ensure!(chosen_m.is_none() || field.scale.is_some(), "--grid needs scale, which this survey lacks");
    let cell = |(row, column): (i32, i32), side: f64| {
        let corner = DVec2::new(column.into(), row.into()) * side;
        Rect::new(corner.to_array(), (corner + side).to_array())
    };
    let touched = |side: f64, most: usize| {
        let mut cells = BTreeSet::new();
        for (sheet, look) in field.looks() {
            let corners = look.footprint.0.map(|corner| sheet.place(corner));
            let footprint = geo::Polygon::new(corners.into_iter().map(<[f64; 2]>::from).collect(), Vec::new());
            let [min, max] = [DVec2::min, DVec2::max]
                .map(|pick| (corners.into_iter().fold(corners[0], pick) / side).floor().as_ivec2());
            for at in (min.y..=max.y).flat_map(|row| (min.x..=max.x).map(move |column| (row, column))) {
                if !cells.contains(&at)
                    && footprint.intersects(&cell(at, side))
                    && cells.insert(at)
                    && cells.len() > most
                {
                    return None;
                }
            }
        }
        Some((side, cells))
    };
    let found = match chosen_m {
        Some(side) => touched(side, MAX_PLOTS),
        None => GRID_SIDES.into_iter().find_map(|side| touched(side, USUAL_CELLS)),
    };
    let Some((side, cells)) = found else { anyhow::bail!("the grid has too many cells: give a larger --grid") };
    let (top, left) = cells.iter().fold((i32::MAX, i32::MAX), |least, at| (least.0.min(at.0), least.1.min(at.1)));
    Ok((
        side,
        cells.into_iter().map(|at| (format!("r{}c{}", at.0 - top + 1, at.1 - left + 1), cell(at, side))).collect(),
    ))
}

/// Across the narrowest part of a plot.
pub fn width_m(plot: &Plot) -> f64 {
    let first = plot.outline.0[0].exterior()[0];
    let across = |part: geo::Polygon| {
        let sides =
            part.minimum_rotated_rect().into_iter().flat_map(|rectangle| Vec::from_iter(rectangle.exterior().lines()));
        sides.map(|side| side.dx().hypot(side.dy())).fold(f64::INFINITY, f64::min)
    };
    let parts = in_metres(&plot.outline, Position { latitude: first.y, longitude: first.x });
    parts.into_iter().map(across).fold(f64::INFINITY, f64::min)
}

/// From the nearest point of `track` to the box round the nearest outline; `None` if either is empty.
pub fn distance_m(outlines: &[&MultiPolygon], track: &[Position]) -> Option<f64> {
    let origin = *track.first()?;
    let boxes = outlines.iter().filter_map(|outline| in_metres(outline, origin).bounding_rect());
    let boxes = RTree::bulk_load(
        boxes.map(|it| Rectangle::<[f64; 2]>::from_corners(it.min().into(), it.max().into())).collect(),
    );
    let distance = |at: &Position| {
        let at = at.east_south_of(origin).to_array();
        Some(boxes.nearest_neighbor(at)?.distance_2(&at).sqrt())
    };
    track.iter().filter_map(distance).reduce(f64::min)
}

//! Gaps in the rows of a seedling survey.

use glam::DVec2;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::Row;
use super::field::Field;
use super::zones::Zones;
use crate::seedling::{Rows, Seedling, Sowing, Stand};

/// Also gives each of `rows` the length of its own gaps.
pub fn find_gaps(field: &Field, zones: &Zones, sowing: Sowing, rows: &mut [Row]) -> Option<Rows> {
    let area_m2 =
        field.looks().map(|(sheet, look)| sheet.area(look)).sum::<f64>() * field.scale?.metres_per_unit.powi(2);
    let footprints = field.looks().map(|(sheet, look)| {
        let footprint = look.footprint.moved(&sheet.placed.to_ground);
        let [min, max] = [footprint.bounds().min, footprint.bounds().max].map(|corner| corner.as_dvec2().to_array());
        GeomWithData::new(Rectangle::from_corners(min, max), footprint)
    });
    let footprints = RTree::bulk_load(footprints.collect());
    let seen = |place: DVec2| {
        let mut near = footprints.locate_all_at_point(place.to_array());
        near.any(|footprint| footprint.data.depth(place.as_vec2()) >= 0.0) && field.holds(place)
    };
    let plants = Vec::from_iter(field.plants().map(|(plant, place)| Seedling { place, share: plant.amount.into() }));
    let found = Stand::assess(&plants, area_m2, seen, sowing)?.rows?;

    let mut lengths_m = vec![0.0; rows.len()];
    for gap in &found.gaps {
        zones.at(gap.ends[0].midpoint(gap.ends[1])).for_each(|zone| lengths_m[zone] += gap.length_m);
    }
    for (row, length_m) in rows.iter_mut().zip(lengths_m) {
        row.figures.iter_mut().for_each(|figures| figures.gaps_m = Some(length_m));
    }
    Some(found)
}

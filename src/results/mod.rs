//! From a recorded map to a row for each plot. `docs/results.md` is the manual.

mod align;
mod bias;
mod clip;
mod export;
mod field;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod rows;
mod stand;
mod transit;
mod zones;

use anyhow::{Result, ensure};
use geo::MultiPolygon;

pub use self::align::KnownPoint;
pub use self::bias::{Correction, FrameCount, Quadrat};
pub use self::export::Export;
use self::field::Field;
use self::rows::Reckoning;
pub use self::rows::{Figures, Row};
use self::zones::{Sum, Zones};
use crate::crop::Crop;
use crate::plots::Plot;
use crate::pose::Position;
use crate::record::Atlas;
use crate::seedling::{Rows, Sowing};
use crate::survey::Positioning;

/// Plots further than this from everywhere that was flown are another field's, or have their axes swapped.
const MAX_DISTANCE_M: f64 = 1000.0;

#[derive(Default)]
pub struct Options {
    /// Without any, a grid is used.
    pub plots: Vec<Plot>,
    pub grid_m: Option<f64>,
    /// In degrees, like the plots. Without any, all ground is in the field.
    pub boundary: Vec<MultiPolygon>,
    pub edge_buffer_m: f64,
    pub positioning: Positioning,
    pub known_points: Vec<KnownPoint>,
    pub frame_counts: Vec<FrameCount>,
    pub quadrats: Vec<Quadrat>,
    /// Grams of grain in one head.
    pub head_weight_g: Option<f64>,
    pub sowing: Sowing,
}

pub struct Results<'a> {
    atlas: &'a Atlas,
    options: &'a Options,
    field: Field<'a>,
    zones: Zones,
    /// One for each zone.
    pub rows: Vec<Row>,
    /// All the ground inside the boundary, in a plot or not.
    pub whole: Figures,
    pub correction: Correction,
    /// Seedlings only, and only if they stand in rows.
    pub crop_rows: Option<Rows>,
    /// What the reader must know before trusting the figures.
    pub warnings: Vec<String>,
}

impl Options {
    /// Finds what can be found wrong before anything is counted. `track` is where the aircraft has been.
    pub fn check(&self, track: &[Position]) -> Result<()> {
        ensure!(self.known_points.len() != 1, "--align needs at least two known points");
        bias::check(self)?;
        let plots = Vec::from_iter(self.plots.iter().map(|plot| &plot.outline));
        for (what, outlines) in [("plots", plots), ("boundary", self.boundary.iter().collect())] {
            let Some(distance_m) = zones::distance_m(&outlines, track) else {
                ensure!(outlines.is_empty(), "the {what} cannot be placed without GPS positions in the telemetry");
                continue;
            };
            ensure!(
                distance_m <= MAX_DISTANCE_M,
                "the flight is {:.1} km from the {what}: check the file, its projection, and the order of its axes",
                distance_m / 1000.0
            );
        }
        self.plots.iter().try_for_each(|plot| {
            let width_m = zones::width_m(plot);
            ensure!(
                2.0 * self.edge_buffer_m < width_m,
                "--edge-buffer leaves nothing of plot {}, {width_m:.2} m wide",
                plot.id
            );
            Ok(())
        })
    }
}

impl<'a> Results<'a> {
    pub fn new(atlas: &'a Atlas, options: &'a Options) -> Result<Self> {
        let looks = atlas.map.submaps.iter().flat_map(|submap| &submap.looks);
        options.check(&Vec::from_iter(looks.filter_map(|look| look.pose.position)))?;
        let field = Field::new(&atlas.map, options)?;
        let zones = Zones::new(&field, options)?;
        let (sums, whole) = (zones.sum(&field), Sum::of_field(&field));
        let correction = Correction::new(atlas, options, &field, &zones, &sums)?;
        let scale_flag = field.scale.and_then(|scale| scale.flag);
        let reckoning = Reckoning { field: &field, zones: &zones, options, correction, scale_flag };
        let mut rows = Vec::from_iter(zones.iter().zip(&sums).map(|(zone, sum)| reckoning.row(zone, sum)));
        let is_seedlings = atlas.row.tally.crop == Crop::Seedling;
        let crop_rows = is_seedlings.then(|| stand::find_gaps(&field, &zones, options.sowing, &mut rows)).flatten();
        let (whole, warnings) = (reckoning.figures(&whole, 1.0), warnings(&field, options, &rows, &whole));
        Ok(Self { atlas, options, field, zones, rows, whole, correction, crop_rows, warnings })
    }

    pub fn unit(&self) -> &'static str {
        self.atlas.row.tally.unit
    }
}

fn warnings(field: &Field, options: &Options, rows: &[Row], whole: &Sum) -> Vec<String> {
    let withheld = Vec::from_iter(rows.iter().filter_map(|row| row.withheld.as_ref()));
    let is_unseen = !options.plots.is_empty() && rows.iter().all(|row| row.figures.is_none() && row.withheld.is_none());
    let overlapping = Vec::from_iter(rows.iter().filter(|row| row.flags.contains(&rows::OVERLAPS)));
    let left_out = |count: f64, why: &str| (count >= 0.5).then(|| format!("{count:.0} counted {why} are left out"));
    let warnings = [
        withheld.first().map(|why| format!("{} of {} plots are withheld: {why}", withheld.len(), rows.len())),
        is_unseen.then(|| "the flight saw none of the plots".to_owned()),
        (field.boundary.is_some() && whole.area == 0.0).then(|| "the flight saw nothing inside the boundary".into()),
        (whole.area > 0.0 && whole.detected < 0.5)
            .then(|| "nothing was found: unless the ground is bare, check the mode, and `cropcount plan`".into()),
        overlapping.first().map(|Row { plot, .. }| {
            format!("{} plots overlap, and count the same ground; check the corners of {plot}", overlapping.len())
        }),
        left_out(field.in_transit, "during take-off, landing or transit"),
        left_out(field.unplaced, "without a GPS fix"),
    ];
    warnings.into_iter().flatten().collect()
}

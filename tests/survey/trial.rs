//! The map of a flight up and down a field trial, made directly, with drifting odometry and wandering GPS.

use cropcount::crop::Crop;
use cropcount::geometry::Rect;
use cropcount::plots::Plot;
use cropcount::pose::{Pose, Position};
use cropcount::record::{Atlas, Provenance};
use cropcount::survey::{Bearings, Footprint, Link, Look, Plant, Saved, Similarity, Submap, Survey, Tally};
use geo::MapCoords;
use glam::{DVec2, Vec2};
use serde_json::json;

const ORIGIN: Position = Position { latitude: -35.0, longitude: 147.0 };
const PLOT_WIDTH_M: f64 = 1.5;
/// A submap is a metre square, and takes a second to fly.
const PLOT_LENGTH_M: usize = 3;
const LOOKS_PER_SUBMAP: usize = 6;
const DRIFT_RAD_PER_M: f64 = 0.002;

/// One lane, a metre wide, runs down the middle of each column of plots.
pub struct Trial {
    pub columns: usize,
    pub ranges: usize,
    /// Metres east and south, at a time.
    pub gps_error: fn(f64) -> DVec2,
    pub has_compass: bool,
    pub video_delay_s: f64,
}

impl Trial {
    pub fn new(columns: usize, ranges: usize) -> Self {
        Self { columns, ranges, gps_error: |_| DVec2::ZERO, has_compass: true, video_delay_s: 0.0 }
    }

    /// Plants to the square metre; no two neighbours are alike.
    pub fn density(&self, plot: usize) -> usize {
        [34, 100, 67][(plot / self.ranges + plot % self.ranges) % 3]
    }

    pub fn plots(&self) -> Vec<Plot> {
        let plot = |index: usize| {
            let size = DVec2::new(PLOT_WIDTH_M, PLOT_LENGTH_M as f64);
            let corner = DVec2::new((index / self.ranges) as f64 - 0.5, (index % self.ranges) as f64) * size;
            let outline = geo::Rect::new(corner.to_array(), (corner + size).to_array()).to_polygon().map_coords(|at| {
                let at = ORIGIN.moved_east_south(DVec2::new(at.x, at.y));
                (at.longitude, at.latitude).into()
            });
            Plot { id: index.to_string(), outline: outline.into() }
        };
        (0..self.columns * self.ranges).map(plot).collect()
    }

    /// Where the camera truly is. Lanes take turns going south and north.
    fn camera(&self, seconds: f64) -> DVec2 {
        let length = (self.ranges * PLOT_LENGTH_M) as f64;
        let lane = (seconds / length).floor().max(0.0);
        let along = seconds - lane * length;
        DVec2::new(lane * PLOT_WIDTH_M, if lane % 2.0 == 0.0 { along } else { length - along })
    }

    pub fn marker(&self, seconds: f64) -> String {
        let truly = ORIGIN.moved_east_south(self.camera(seconds));
        format!("{seconds}s={},{}", truly.latitude, truly.longitude)
    }

    pub fn atlas(&self) -> Atlas {
        let (mut random, mut number) = (fastrand::Rng::with_seed(1), 0);
        let (mut pose, mut last) = (Similarity::turning(DVec2::from_angle(1.0)), self.camera(0.5));
        let count = self.columns * self.ranges * PLOT_LENGTH_M;
        let submap = |index: usize| {
            let centre = self.camera(index as f64 + 0.5);
            let shift = centre - std::mem::replace(&mut last, centre);
            pose = pose * Similarity { turn: DVec2::from_angle(DRIFT_RAD_PER_M), shift };
            let plot = (centre.x / PLOT_WIDTH_M) as usize * self.ranges + centre.y as usize / PLOT_LENGTH_M;
            let plant = |_| {
                number += 1;
                let rect = Rect::around(Vec2::new(random.f32(), random.f32()) - 0.5, Vec2::splat(0.04));
                Plant::restore(number, rect, 0.8, 1.0, true)
            };
            Submap {
                pose,
                travelled: index as f64,
                bearings: Bearings::default(),
                plants: (0..self.density(plot)).map(plant).collect(),
                looks: (0..LOOKS_PER_SUBMAP).map(|nth| self.look(index * LOOKS_PER_SUBMAP + nth, centre)).collect(),
                neighbours: Vec::new(),
            }
        };
        let scale = json!({
            "metres_per_unit": 1, "area": 1, "area_error": 0.03, "area_assumed": 0, "votes": { "weight": 0, "sum": 0 }
        });
        let (mut submaps, scale) = (Vec::from_iter((0..count).map(submap)), serde_json::from_value(scale).unwrap());
        for index in 0..count {
            for other in (index.saturating_sub(3)..count.min(index + 4)).filter(|&other| other != index) {
                let pose = submaps[index].pose.inverse() * submaps[other].pose;
                submaps[index].neighbours.push(Link { other, path: other.abs_diff(index) as f64, pose });
            }
        }
        let survey =
            Survey::restore(Crop::Wheat, Tally::Threshold(0.3), Saved { submaps, scale, ..Saved::default() }, 0.0);
        Atlas::unrecorded(Crop::Wheat, &survey, provenance())
    }

    fn look(&self, index: usize, centre: DVec2) -> Look {
        let seconds = (index as f64 + 0.5) / LOOKS_PER_SUBMAP as f64;
        let nadir = self.camera(seconds) - centre;
        let strip = |length: f32| Footprint(Rect::around(nadir.as_vec2(), Vec2::new(1.0, length)).corners());
        let fix = self.camera(seconds + self.video_delay_s) + (self.gps_error)(seconds);
        Look {
            serial: index as u32 + 1,
            seconds,
            pose: Pose {
                position: Some(ORIGIN.moved_east_south(fix)),
                above_take_off_m: Some(4.8),
                heading_deg: self.has_compass.then_some(4.0),
                ..Pose::default()
            },
            flags: Default::default(),
            nadir,
            facing: DVec2::X,
            picture: Rect::from_xywh(0.0, 0.0, 1920.0, 1080.0),
            footprint: strip(0.5625),
            ground: strip(1.0 / LOOKS_PER_SUBMAP as f32).polygon().into(),
            area_factor: 1.0,
        }
    }
}

pub fn provenance() -> Provenance {
    Provenance { engine: "none".into(), model_hash: String::new(), version: String::new(), settings: json!({}) }
}

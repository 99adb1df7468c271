//! Counts the ground, not tracker ids: every plant gets a place on a map, and every place is counted once.

mod ballot;
mod camera;
mod footprint;
mod grid;
mod layout;
mod look;
mod map;
mod odometry;
mod optics;
mod pattern;
mod placement;
mod plant;
mod plants;
mod relief;
mod revisit;
mod saved;
mod scale;
mod similarity;
mod steer;
mod tilt;
mod trust;
mod vicinity;
mod view;

use std::collections::HashMap;

pub use camera::{CameraProfile, Mounting};
pub use footprint::{Footprint, Ground};
use map::Map;
pub use map::{Bearings, Link, Look, Submap};
use odometry::Odometry;
pub use optics::{Optics, Projection};
pub use placement::{PLAIN_GPS_ERROR_M, Placed, Placement, Positioning, WANDERING_SHARE};
use plant::Fate;
pub use plant::{Plant, PlantId, Tally};
pub use plants::Plants;
pub use saved::Saved;
use scale::Scale;
pub use scale::{Estimate, ScaleMemory, ScaleSource};
use serde::Serialize;
pub use similarity::{Fit, Similarity};
use trust::Trust;

use crate::crop::Crop;
use crate::geometry::Rect;
use crate::motion::Motion;
use crate::pose::Pose;
use crate::quality::{Flag, Flags};

/// A track in one frame, in pixels.
#[derive(Clone, Copy, Debug)]
pub struct Tracked {
    pub id: u64,
    pub rect: Rect,
    /// `None` where the detector missed it or did not look.
    pub score: Option<f32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub count: u64,
    /// The ground seen properly. Absent, rather than guessed, without telemetry.
    pub area_m2: Option<f64>,
    pub scale: Option<Estimate>,
    /// Every reason for doubt that has come up in this survey.
    pub flags: Flags,
}

impl Totals {
    pub fn per_m2(&self) -> Option<f64> {
        self.area_m2.filter(|&area| area > 0.0).map(|area| self.count as f64 / area)
    }
}

/// The map of one crop.
pub struct Survey {
    crop: Crop,
    tally: Tally,
    odometry: Odometry,
    /// From odometry's frame, which never jumps, to the map, which keeps each lane beside the last.
    to_map: Similarity,
    scale: Scale,
    map: Map,
    trust: Trust,
    plant_by_track: HashMap<u64, PlantId>,
    /// The frame last followed, and its time.
    frame: Option<(Projection, Pose, f64)>,
    lost: bool,
    /// The survey's own time when this run's video began.
    began_s: f64,
    /// How many looks and plants the map has been given.
    looks: u32,
    plants: u32,
    /// The odometer readings at which to search for a revisit again.
    next_search: f64,
    next_wide_search: f64,
    flags: Flags,
    flags_since_look: Flags,
}

impl Survey {
    pub fn new(crop: Crop, tally: Tally) -> Self {
        Self {
            crop,
            tally,
            odometry: Odometry::default(),
            to_map: Similarity::IDENTITY,
            scale: Scale::default(),
            map: Map::at_revision(Self::RESTORED),
            trust: Trust::default(),
            plant_by_track: HashMap::new(),
            frame: None,
            lost: true,
            began_s: 0.0,
            looks: 0,
            plants: 0,
            next_search: 0.0,
            next_wide_search: 0.0,
            flags: Flags::default(),
            flags_since_look: Flags::default(),
        }
    }

    /// Moves the camera on by one frame. It needs every frame, looked at or not.
    pub fn follow(&mut self, motion: &Motion, pose: Pose, optics: &Optics, seconds: f64) {
        let projection = optics.project(self.crop, motion.view, &pose, self.odometry.seen_perspective());
        match &motion.flow {
            Some(flow) => self.odometry.follow(flow, motion.view, &projection),
            None if self.lost => {}
            None => {
                self.odometry.lose(revisit::LOST_WIDTHS);
                self.trust.clear();
                self.scale.end_leg();
            }
        }
        self.lost = motion.flow.is_none();
        self.frame = Some((projection, pose, self.began_s + seconds));
    }

    /// Whether the camera points too far from straight down for the latest frame to be mapped.
    pub fn is_oblique(&self) -> bool {
        self.frame.is_some_and(|(projection, ..)| projection.oblique)
    }

    pub fn raise(&mut self, flags: Flags) {
        self.flags = self.flags.union(flags);
        self.flags_since_look = self.flags_since_look.union(flags);
    }

    pub fn totals(&self) -> Totals {
        let scale = self.scale.estimate();
        let mut flags = self.flags;
        scale.and_then(|scale| scale.flag).into_iter().for_each(|flag: Flag| flags.insert(flag));
        let area_m2 = scale.map(|scale| self.map.area.max(0.0) * scale.metres_per_unit.powi(2));
        Totals { count: self.map.count.round() as u64, area_m2, scale, flags }
    }

    /// The plant that a live track has been taken for.
    pub fn plant_of(&self, track: u64) -> Option<PlantId> {
        self.original(*self.plant_by_track.get(&track)?)
    }

    /// The number that a plant goes by, and whether it is in the count.
    pub fn describe(&self, id: PlantId) -> Option<(u32, bool)> {
        self.original(id).map(|id| self.map.plant(id)).map(|plant| (plant.number, plant.is_counted()))
    }

    fn original(&self, mut id: PlantId) -> Option<PlantId> {
        while let Fate::Repeat(original) = self.map.plant(id).fate {
            id = original?;
        }
        Some(id)
    }
}

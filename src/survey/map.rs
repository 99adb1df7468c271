//! The ground map: a chain of small submaps, each holding the plants and the ground that were first seen from it.

use std::collections::BTreeSet;

use geo::Area;
use glam::DVec2;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::footprint::{Footprint, Ground};
use super::plant::{Plant, PlantId};
use super::plants::Plants;
use super::similarity::Similarity;
use crate::geometry::Rect;
use crate::pose::Pose;
use crate::quality::Flags;

/// Fewer plants than this to a square width make no pattern to recognise.
const BARE_DENSITY: f32 = 8.0;

#[derive(Clone)]
pub struct Submap {
    /// From its own frame, which is the camera frame that it was opened in, to the map. This is good enough to draw
    /// and to search by; only the links fit plant to plant.
    pub pose: Similarity,
    /// The odometer's reading when it was opened, and what telemetry said then.
    pub travelled: f64,
    pub bearings: Bearings,
    pub plants: Plants,
    pub looks: Vec<Look>,
    pub neighbours: Vec<Link>,
}

/// Another submap that is known to fit this one.
#[derive(Clone, Copy)]
pub struct Link {
    pub other: usize,
    /// The widths of travel that they were apart.
    pub path: f64,
    /// From the other's frame to this one's.
    pub pose: Similarity,
}

/// Where telemetry puts a camera frame on Earth.
#[derive(Clone, Copy, Default)]
pub struct Bearings {
    /// Metres east and south of the survey's first fix.
    pub fix: Option<DVec2>,
    /// From the frame's axes to those, as a complex number: by compass, height and lens.
    pub turn: Option<DVec2>,
}

/// A look that showed new ground.
#[derive(Clone)]
pub struct Look {
    pub serial: u32,
    /// Since the survey's video began.
    pub seconds: f64,
    pub pose: Pose,
    /// What was wrong since the look before.
    pub flags: Flags,
    /// In the submap's frame, like all that follows: the point below the camera, and the picture's x axis.
    pub nadir: DVec2,
    pub facing: DVec2,
    /// The pixels that `footprint` is the ground of.
    pub picture: Rect,
    pub footprint: Footprint,
    /// The part that no earlier look covered. These never overlap, so their areas add up to the area seen.
    pub ground: Ground,
    /// True square map units for each square unit of the submap's frame.
    pub area_factor: f64,
}

impl Look {
    pub fn area(&self) -> f64 {
        f64::from(self.ground.unsigned_area()) * self.area_factor
    }
}

impl Submap {
    pub fn count(&self) -> f64 {
        self.plants.iter().map(|plant| f64::from(plant.amount)).sum()
    }

    /// True map units to a unit of its frame.
    pub fn size(&self) -> f64 {
        self.looks.first().map_or(self.pose.scale(), |look| look.area_factor.sqrt())
    }

    pub fn is_bare(&self) -> bool {
        let area: f32 = self.looks.iter().map(|look| look.ground.unsigned_area()).sum();
        (self.plants.iter().filter(|plant| plant.is_counted()).count() as f32) < BARE_DENSITY * area
    }
}

type Index = RTree<GeomWithData<[f64; 2], usize>>;

#[derive(Default)]
pub struct Map {
    pub submaps: Vec<Submap>,
    by_place: Index,
    by_fix: Index,
    /// Running totals, so that reading them costs nothing however large the map is.
    pub count: f64,
    pub area: f64,
    pub revision: u64,
    /// The revision in which each submap last changed, and the same pairs in order of revision.
    changed_in: Vec<u64>,
    by_change: BTreeSet<(u64, usize)>,
    /// The submaps that have changed since they were last packed.
    loose: BTreeSet<usize>,
}

impl Map {
    pub fn at_revision(revision: u64) -> Self {
        Self { revision, ..Self::default() }
    }

    pub fn open(&mut self, submap: Submap) {
        let entry = |point: DVec2| GeomWithData::new(point.to_array(), self.submaps.len());
        self.by_place.insert(entry(submap.pose.shift));
        submap.bearings.fix.into_iter().for_each(|fix| self.by_fix.insert(entry(fix)));
        self.submaps.push(submap);
        self.changed_in.push(0);
        self.mark_changed(self.submaps.len() - 1);
    }

    pub fn mark_changed(&mut self, submap: usize) {
        let before = std::mem::replace(&mut self.changed_in[submap], self.revision);
        if before != self.revision {
            self.by_change.remove(&(before, submap));
            self.by_change.insert((self.revision, submap));
            self.loose.insert(submap);
        }
    }

    /// Shrinks the submaps that the camera has left. Nothing that an output would notice changes.
    pub fn pack(&mut self, next_look: u32, is_in_use: impl Fn(usize) -> bool) {
        self.loose.retain(|&index| {
            let submap = &mut self.submaps[index];
            let must_wait = is_in_use(index) || submap.plants.are_settling(next_look);
            if !must_wait {
                submap.plants.pack(next_look);
                submap.looks.shrink_to_fit();
                submap.neighbours.shrink_to_fit();
            }
            must_wait
        });
    }

    pub fn changed_since(&self, revision: u64) -> impl Iterator<Item = usize> {
        self.by_change.range((revision + 1, 0)..).map(|&(_, submap)| submap)
    }

    /// Of two links to one submap, that by the shorter path is kept, or else the later.
    pub fn link(&mut self, submap: usize, link: Link) {
        let neighbours = &mut self.submaps[submap].neighbours;
        match neighbours.iter_mut().find(|known| known.other == link.other) {
            Some(known) if known.path < link.path => return,
            Some(known) => *known = link,
            None => neighbours.push(link),
        }
        self.mark_changed(submap);
    }

    /// The submaps whose origins are within `radius` of a point on the map.
    pub fn around(&self, centre: DVec2, radius: f64) -> impl Iterator<Item = usize> {
        self.by_place.locate_within_distance(centre.to_array(), radius * radius).map(|entry| entry.data)
    }

    /// The submaps that GPS puts within `radius_m` of `fix`.
    pub fn around_fix(&self, fix: DVec2, radius_m: f64) -> impl Iterator<Item = usize> {
        self.by_fix.locate_within_distance(fix.to_array(), radius_m * radius_m).map(|entry| entry.data)
    }

    #[inline]
    pub fn plant(&self, id: PlantId) -> Plant {
        self.submaps[id.submap as usize].plants.get(id.index as usize)
    }

    /// The one way to change a plant, so that the count stays the sum of their amounts.
    pub fn edit(&mut self, id: PlantId, change: impl FnOnce(&mut Plant)) {
        self.mark_changed(id.submap as usize);
        let mut plant = self.plant(id);
        self.count -= f64::from(plant.amount);
        change(&mut plant);
        self.count += f64::from(plant.amount);
        self.submaps[id.submap as usize].plants.set(id.index as usize, plant);
    }
}

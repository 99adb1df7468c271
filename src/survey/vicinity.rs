//! A part of the map, laid out in the camera frame.

use super::footprint::Footprint;
use super::map::{Look, Map};
use super::plant::{Fate, PlantId};
use super::similarity::Similarity;
use crate::geometry::{Detection, Rect};
use crate::track::{Assignment, OverlapIndex};

/// Lower than the tracker's, since a plant on the map does not sway with the one in the picture.
const MIN_IOU: f32 = 0.15;

/// For recovery, boxes grow by this share of their size on every side, and must then overlap this much.
const NOD: f32 = 0.5;
const MIN_WIDENED_IOU: f32 = 0.25;

#[derive(Default)]
pub struct Vicinity {
    /// In order of id.
    pub plants: Vec<(PlantId, Rect)>,
    /// Oldest first.
    pub looks: Vec<Seen>,
}

pub struct Seen {
    pub submap: usize,
    pub serial: u32,
    pub footprint: Footprint,
}

impl Vicinity {
    /// What of `submaps` touches `bounds`. Each comes with the way from its frame to the camera's.
    pub fn new(map: &Map, submaps: impl IntoIterator<Item = (usize, Similarity)>, bounds: Rect) -> Self {
        let mut submaps = Vec::from_iter(submaps);
        submaps.sort_unstable_by_key(|&(index, _)| index);
        let mut vicinity = Self::default();
        for (index, to_camera) in submaps {
            let submap = &map.submaps[index];
            let seen =
                |look: &Look| Seen { submap: index, serial: look.serial, footprint: look.footprint.moved(&to_camera) };
            let looks = submap.looks.iter().map(seen);
            vicinity.looks.extend(looks.filter(|seen| seen.footprint.bounds().intersection(&bounds).area() > 0.0));
            let standing = (0..).zip(submap.plants.iter()).filter(|(_, plant)| plant.fate == Fate::Standing);
            let near = standing.filter(|(_, plant)| bounds.contains(to_camera.point(plant.rect.centre())));
            vicinity.plants.extend(
                near.map(|(i, plant)| (PlantId { submap: index as u32, index: i }, to_camera.rect(plant.rect))),
            );
        }
        vicinity
    }

    /// Moves what it has of each submap by that one's `correction`.
    pub fn shift(&mut self, correction: impl Fn(usize) -> Similarity) {
        for plants in self.plants.chunk_by_mut(|a, b| a.0.submap == b.0.submap) {
            let by = correction(plants[0].0.submap as usize);
            plants.iter_mut().for_each(|(_, rect)| *rect = by.rect(*rect));
        }
        for looks in self.looks.chunk_by_mut(|a, b| a.submap == b.submap) {
            let by = correction(looks[0].submap);
            looks.iter_mut().for_each(|seen| seen.footprint = seen.footprint.moved(&by));
        }
    }

    pub fn footprints(&self) -> impl Iterator<Item = &Footprint> {
        self.looks.iter().map(|seen| &seen.footprint)
    }

    pub fn find(&self, id: PlantId) -> Option<usize> {
        self.plants.binary_search_by_key(&id, |(id, _)| *id).ok()
    }

    /// Whether the centre of `plant` has been in view.
    pub fn has_seen(&self, plant: Rect) -> bool {
        self.footprints().any(|footprint| footprint.depth(plant.centre()) >= 0.0)
    }

    /// The weight of the looks of this pass that missed a plant found only now, in look `serial`;
    /// `None` if an earlier pass saw the whole of it, and so has the last word on what grows there.
    pub fn misses(&self, plant: Rect, serial: u32) -> Option<f32> {
        let (mut missed, mut next) = (0.0, serial);
        for Seen { serial: look, footprint, .. } in self.looks.iter().rev().filter(|seen| seen.serial < serial) {
            let clarity = footprint.clarity(plant);
            if look + 1 == next && clarity > 0.0 {
                (missed, next) = (missed + clarity, *look);
            } else if clarity == 1.0 {
                return None;
            }
        }
        Some(missed)
    }

    /// Pairs plants that turned up where they should have been seen before with counted ones that have just gone
    /// `missing` nearby: a head that nods by more than its own width between looks breaks every overlap.
    pub fn recover(
        &self,
        map: &Map,
        found: impl Iterator<Item = (usize, Detection)>,
        missing: impl Fn(usize) -> bool,
        serial: u32,
    ) -> Vec<(usize, usize)> {
        let overdue = found.filter(|(_, found)| self.misses(found.rect, serial).is_none_or(|missed| missed >= 0.5));
        let widened =
            overdue.map(|(key, found)| (key, Detection { rect: found.rect.grown(NOD * found.rect.side()), ..found }));
        self.pair_within(
            map,
            widened,
            |near| missing(near) && map.plant(self.plants[near].0).is_counted(),
            NOD,
            MIN_WIDENED_IOU,
        )
    }

    /// Pairs `(key, detection)`s with those of `plants` that are `free`, giving `(key, index into plants)`.
    pub fn pair(
        &self,
        map: &Map,
        found: impl Iterator<Item = (usize, Detection)>,
        free: impl Fn(usize) -> bool,
    ) -> Vec<(usize, usize)> {
        self.pair_within(map, found, free, 0.0, MIN_IOU)
    }

    fn pair_within(
        &self,
        map: &Map,
        found: impl Iterator<Item = (usize, Detection)>,
        free: impl Fn(usize) -> bool,
        slack: f32,
        min_iou: f32,
    ) -> Vec<(usize, usize)> {
        let (mut index, mut assignment) = (OverlapIndex::default(), Assignment::default());
        index.rebuild(
            self.plants
                .iter()
                .map(|(_, rect)| rect.grown(slack * rect.side()))
                .enumerate()
                .filter(|&(near, _)| free(near)),
        );
        assignment.reset(self.plants.len());
        for (key, Detection { rect, score }) in found {
            // Strong goes with strong, so that a faint echo does not take a real plant's place.
            let weigh = |(near, other): (usize, &Rect)| {
                let strength = score.min(map.plant(self.plants[near].0).mean_score()).min(1.0);
                Some(rect.iou(other)).filter(|&iou| iou >= min_iou).map(|iou| (near, iou * (0.2 + strength)))
            };
            assignment.add(key, index.touching(rect).filter_map(weigh));
        }
        assignment.pairs().collect()
    }
}

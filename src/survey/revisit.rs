//! Coming back to ground after too long a way round for odometry to be believed.
//!
//! Odometry or GPS proposes the place and the pattern of plants confirms it. The last few submaps are then
//! linked to those found, and give up whatever had been counted before.

use std::collections::{BTreeMap, VecDeque};
use std::f64::consts::FRAC_PI_3;

use glam::{DVec2, Vec2};

use super::Survey;
use super::footprint::{self, Footprint, Ground, uncovered};
use super::grid::Grid;
use super::look::Sighting;
use super::map::Bearings;
use super::pattern::{self, Recognition};
use super::plant::{Fate, PlantId};
use super::similarity::Similarity;
use super::trust::{Held, REACH};
use super::vicinity::Vicinity;
use crate::geometry::{Detection, Rect};
use crate::track::OverlapIndex;

/// A camera further than this many widths from a submap's origin sees none of it.
const SUBMAP_RADIUS: f64 = 2.3;
/// Allowed error for each width travelled.
const DRIFT: f64 = 0.03;
/// The search's radius in widths: the least, that of a quick search, and the most. Its cost grows with the square.
const MIN_RADIUS: f64 = 0.3;
const NEAR_RADIUS: f64 = 0.6;
const MAX_RADIUS: f64 = 5.0;
/// The travel that losing the picture's motion is reckoned as: enough to make the search as wide as it gets.
pub const LOST_WIDTHS: f64 = MAX_RADIUS / DRIFT;
const SEARCH_EVERY_WIDTHS: f64 = 0.4;
/// The full radius costs far more. This is well within the trail, so what is counted meanwhile can still be given up.
const WIDE_SEARCH_EVERY_WIDTHS: f64 = 1.5;
/// Twice the turn, in radians, or the share of zoom that a pattern of plants can be recognised through.
const TURN_STEP: f64 = 0.07;
const GPS_RADIUS_M: f64 = 4.0;
/// The search takes in the nearest submaps up to this many plants, which bounds its time however thick the map is.
const MOST_PLANTS: usize = 50_000;
/// In square widths: a few pixels.
const SLIVER: f32 = 1e-6;
const EVERYWHERE: Rect = Rect { min: Vec2::splat(-1e6), max: Vec2::splat(1e6) };

/// No turn or zoom, and six mixtures of the two about that: scale drifts as much as heading does.
fn likely_turns() -> [DVec2; 7] {
    let step = |nth: usize| if nth == 0 { DVec2::ZERO } else { DVec2::from_angle(nth as f64 * FRAC_PI_3) * TURN_STEP };
    std::array::from_fn(|nth| DVec2::X + step(nth))
}

impl Survey {
    /// The pattern sought is the trail's plants and those in view. `last` marks the last chance before a break.
    pub(super) fn seek_revisit(&mut self, bearings: Bearings, sightings: &[Sighting], last: bool) {
        let travelled = self.odometry.travelled;
        let is_due = |next: &mut f64, every: f64| {
            let is_due = last || travelled >= *next;
            *next = if is_due { travelled + every } else { *next };
            is_due
        };
        if !is_due(&mut self.next_search, SEARCH_EVERY_WIDTHS) {
            return;
        }
        let widest =
            if is_due(&mut self.next_wide_search, WIDE_SEARCH_EVERY_WIDTHS) { MAX_RADIUS } else { NEAR_RADIUS };
        let camera = self.to_map * self.odometry.pose;
        let in_view = &self.beyond_trail(sightings);
        let proposals = [Some(camera), self.gps_proposal(camera, bearings)];
        if let Some(found) = proposals.into_iter().flatten().find_map(|camera| self.recognise(camera, widest, in_view))
        {
            found.iter().for_each(|&held| self.trust.hold(held));
            found.iter().for_each(|held| self.trust.tie(&mut self.map, held.submap));
            self.find_place_on_map();
            self.give_up();
        }
    }

    /// The plants in view that the trail lacks, since their ground was taken for an earlier pass's. If that pass has
    /// been put in the wrong place, only they can show it.
    fn beyond_trail(&self, sightings: &[Sighting]) -> Vec<Rect> {
        let is_in_trail =
            |track| self.plant_by_track.get(&track).is_some_and(|id| self.trust.is_trail(id.submap as usize));
        let clear = sightings.iter().filter(|sighting| sighting.whole && sighting.is_confident());
        clear.filter(|sighting| !is_in_trail(sighting.track)).map(|sighting| sighting.found.rect).collect()
    }

    fn trail(&self) -> impl Iterator<Item = Held> {
        self.trust.held().filter(|held| held.is_trail)
    }

    /// How far off the camera's place may be, relative to `submap`, in widths.
    fn doubt(&self, submap: usize) -> f64 {
        (MIN_RADIUS + DRIFT * (self.odometry.travelled - self.map.submaps[submap].travelled)).min(MAX_RADIUS)
    }

    /// Where GPS and compass put the camera on the map, if drift may have outgrown the search.
    fn gps_proposal(&self, camera: Similarity, here: Bearings) -> Option<Similarity> {
        let fix = here.fix?;
        let old = self.map.around_fix(fix, GPS_RADIUS_M).filter(|&submap| self.doubt(submap) == MAX_RADIUS);
        let offsets =
            old.map(|submap| &self.map.submaps[submap]).filter_map(|submap| Some((submap, fix - submap.bearings.fix?)));
        let (submap, offset) = offsets.min_by(|a, b| a.1.length_squared().total_cmp(&b.1.length_squared()))?;
        let proposal = match submap.bearings.turn.zip(here.turn) {
            Some((then, now)) => {
                submap.pose * Similarity::turning(then).inverse() * Similarity { turn: now, shift: offset }
            }
            None => {
                let offset = self.to_map.turn.rotate(self.scale.odometry_offset(offset)?);
                Similarity { shift: submap.pose.shift + offset, ..camera }
            }
        };
        let change = camera.inverse() * proposal;
        (change.shift.length() > MAX_RADIUS / 2.0 || change.turn.distance(DVec2::X) > TURN_STEP).then_some(proposal)
    }

    /// Supposing that the camera is about at `camera` on the map: the submaps that it recognises.
    fn recognise(&self, camera: Similarity, widest: f64, in_view: &[Rect]) -> Option<Vec<Held>> {
        let within = |widths: f64| {
            self.map.around(camera.shift, widths * camera.scale()).filter(|&submap| !self.trust.is_trail(submap))
        };
        let distance = |submap: usize| self.map.submaps[submap].pose.shift.distance(camera.shift) / camera.scale();
        let doubt = |submap: usize| self.doubt(submap).min(widest);
        let reachable =
            within(widest + SUBMAP_RADIUS).filter(|&submap| distance(submap) < doubt(submap) + SUBMAP_RADIUS);
        let radius = reachable.map(doubt).reduce(f64::max)?;

        let landmarks = |vicinity: &Vicinity| -> (Vec<PlantId>, Vec<Rect>) {
            vicinity.plants.iter().copied().filter(|(id, _)| self.map.plant(*id).is_landmark()).unzip()
        };
        let mut candidates = Vec::from_iter(within(radius + REACH + 1.0));
        candidates.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        let mut plants = 0;
        candidates.retain(|&submap| {
            plants += self.map.submaps[submap].plants.len();
            plants <= MOST_PLANTS
        });
        let layout = self.lay_out(&candidates, camera);
        let known = Vicinity::new(&self.map, layout.clone(), EVERYWHERE);
        let (ids, known_rects) = landmarks(&known);
        let grid = Grid::new(&known_rects);
        let (_, mut recent) = landmarks(&self.vicinity(self.trail(), EVERYWHERE));
        recent.extend(in_view);
        let mut looks = OverlapIndex::default();
        looks.rebuild(known.footprints().map(Footprint::bounds).enumerate());
        let was_seen =
            |plant: Rect| looks.touching(plant).any(|(look, _)| known.looks[look].footprint.clarity(plant) == 1.0);
        // Most often the camera has only just lost its hold on the next lane, and is very nearly right.
        let search = |radius: f64, turns: &[DVec2]| pattern::recognise(&recent, &grid, radius as f32, turns, was_seen);
        let wide = || (widest > NEAR_RADIUS).then(|| search(radius, &likely_turns()))?;
        let Recognition { correction, twins, .. } = search(radius.min(NEAR_RADIUS), &[DVec2::X]).or_else(wide)?;
        // One twin may be chance, in a submap that does not fit here at all.
        let twins_in = |submap: usize| twins.iter().filter(|twin| ids[twin.index].submap as usize == submap).count();
        let to_odometry = self.odometry.pose * correction.inverse();
        let found = layout.into_iter().filter(|&(submap, _)| twins_in(submap) > 2);
        let held = found.map(|(submap, place)| Held { submap, place: to_odometry * place, path: 0.0, is_trail: false });
        Some(Vec::from_iter(held)).filter(|held| !held.is_empty())
    }

    /// The way from each of `submaps` to the camera frame: by the map for the first, and by links for all that it leads to.
    fn lay_out(&self, submaps: &[usize], camera: Similarity) -> BTreeMap<usize, Similarity> {
        let mut layout = BTreeMap::new();
        for &first in submaps {
            let mut waiting = VecDeque::from([(first, camera.inverse() * self.map.submaps[first].pose)]);
            while let Some((submap, place)) = waiting.pop_front() {
                if !layout.contains_key(&submap) && submaps.contains(&submap) {
                    layout.insert(submap, place);
                    waiting
                        .extend(self.map.submaps[submap].neighbours.iter().map(|link| (link.other, place * link.pose)));
                }
            }
        }
        layout
    }

    /// Takes out of the trail the ground and the plants that earlier passes already had.
    fn give_up(&mut self) {
        let recent = self.vicinity(self.trail(), EVERYWHERE);
        let trail = Vec::from_iter(self.trail().map(|held| held.submap));
        let owners = self.vicinity(self.trust.held().filter(|held| !held.is_trail && held.path <= REACH), EVERYWHERE);
        let found = recent.plants.iter().map(|&(id, rect)| Detection { rect, score: self.map.plant(id).mean_score() });
        let mut twins = vec![None; recent.plants.len()];
        for (plant, owner) in owners.pair(&self.map, found.enumerate(), |_| true) {
            twins[plant] = Some(owners.plants[owner].0);
        }
        for (&(id, rect), twin) in recent.plants.iter().zip(twins) {
            let owned = owners.footprints().any(|footprint| footprint.clarity(rect) == 1.0);
            // At the old ground's edge, a twin that was only glimpsed gives way to the plant that was seen properly.
            let (repeat, original) = match twin {
                Some(twin) if !owned && !self.map.plant(twin).is_landmark() && self.map.plant(id).is_counted() => {
                    (twin, Some(id))
                }
                _ if owned || twin.is_some() => (id, twin),
                _ => continue,
            };
            self.map.edit(repeat, |plant| (plant.fate, plant.amount) = (Fate::Repeat(original), 0.0));
        }
        for submap in trail {
            let to_camera = self.to_submap(submap).inverse();
            self.map.mark_changed(submap);
            for look in &mut self.map.submaps[submap].looks {
                self.map.area -= look.area();
                let left = uncovered(footprint::moved(&look.ground, &to_camera), owners.footprints(), SLIVER);
                look.ground = left.map_or_else(Ground::empty, |left| footprint::moved(&left, &to_camera.inverse()));
                self.map.area += look.area();
            }
        }
    }
}

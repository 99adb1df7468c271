//! Corrects drift by the plants that the camera recognises.
//!
//! This pass's own plants move the camera. An earlier pass is moved to meet the camera, never the other way round:
//! a lane bent to fit the edge of the last one enlarges that one's errors, and in a dozen lanes none fits any more.

use std::collections::BTreeMap;

use glam::{DVec2, Vec2};

use super::Survey;
use super::footprint::Footprint;
use super::look::Sighting;
use super::similarity::{Fit, Mean, Similarity};
use super::trust::Held;
use super::vicinity::Vicinity;

/// How many plants' worth of say odometry keeps, at each corner of the picture.
const ODOMETRY_WEIGHT: f32 = 2.0;
/// Odometry says far less of where an earlier pass lies, since that has drifted in its own way.
const EARLIER_PASS_WEIGHT: f32 = 30.0;
/// But its plants lie along one edge, and parallax moves each by centimetres. So for it the corners are this much
/// further out, which holds heading and scale more firmly.
const EARLIER_PASS_LEVER: f32 = 2.0;
const RECOGNISED_IOU: f32 = 0.25;
/// Only submaps this few widths of travel away say where the camera is on the map.
const NEAR: f64 = 1.5;

/// A landmark that has been found again, in the camera frame.
#[derive(Clone, Copy)]
struct Match {
    submap: usize,
    expected: DVec2,
    found: DVec2,
    weight: f32,
}

impl Survey {
    /// Also renews the trust in the submaps recognised. Returns whether any is of an earlier pass.
    pub(super) fn steer(&mut self, sightings: &[Sighting], footprint: &Footprint, vicinity: &mut Vicinity) -> bool {
        let (mut matches, mut recognised) = (Vec::new(), vec![false; vicinity.plants.len()]);
        for sighting in sightings.iter().filter(|sighting| sighting.whole) {
            let Some(near) = sighting.near else { continue };
            let (id, rect) = vicinity.plants[near];
            let (plant, overlap) = (self.map.plant(id), rect.iou(&sighting.found.rect));
            if plant.is_landmark() && overlap > 0.0 {
                let weight = if plant.is_settled(self.looks + 1) { EARLIER_PASS_WEIGHT } else { 1.0 };
                matches.push(Match {
                    submap: id.submap as usize,
                    expected: rect.centre().into(),
                    found: sighting.found.rect.centre().into(),
                    weight: weight * overlap * sighting.found.score.min(1.0),
                });
                recognised[near] = overlap > RECOGNISED_IOU;
            }
        }
        let (own, earlier): (Vec<Match>, _) = matches.into_iter().partition(|pair| self.trust.is_trail(pair.submap));
        let of_trail = fit(Similarity::IDENTITY, &own, footprint.0);
        let corners = footprint.0.map(|corner| corner * EARLIER_PASS_LEVER);
        let of_earlier = fit(of_trail, &earlier, corners);
        // Two earlier lanes that were only ever moved together would drift apart.
        let correction = |held: Held| match held.is_trail {
            true => of_trail,
            false => fit(of_earlier, earlier.iter().filter(|pair| pair.submap == held.submap), corners),
        };
        let corrections = BTreeMap::from_iter(self.trust.held().map(|held| (held.submap, correction(held))));
        vicinity.shift(|submap| corrections[&submap]);
        let (before, after) = (self.odometry.pose, self.odometry.pose * of_trail.inverse());
        self.trust.shift(|submap| after * corrections[&submap] * before.inverse());
        self.odometry.pose = after;

        let beside_earlier_pass = self.renew_trust(vicinity, &recognised, footprint);
        self.find_place_on_map();
        beside_earlier_pass
    }

    fn renew_trust(&mut self, vicinity: &Vicinity, recognised: &[bool], footprint: &Footprint) -> bool {
        let mut beside_earlier_pass = false;
        // This pass's plants are always recognised, and must not vouch for an earlier one's.
        for earlier in [false, true] {
            let expected = vicinity.plants.iter().zip(recognised).filter(|((id, rect), _)| {
                let plant = self.map.plant(*id);
                plant.is_landmark() && plant.is_settled(self.looks + 1) == earlier && footprint.clarity(*rect) == 1.0
            });
            let expected: Vec<(usize, bool)> = expected.map(|((id, _), &hit)| (id.submap as usize, hit)).collect();
            let hits = |group: &[(usize, bool)]| group.iter().filter(|(_, hit)| *hit).count();
            if hits(&expected) >= 3 && 5 * hits(&expected) >= 3 * expected.len() {
                beside_earlier_pass |= earlier;
                for group in expected.chunk_by(|a, b| a.0 == b.0).filter(|group| 2 * hits(group) > group.len()) {
                    self.trust.tie(&mut self.map, group[0].0);
                }
            }
        }
        beside_earlier_pass
    }

    /// Takes the mean of where the earlier submaps near the camera put it, which smooths their errors.
    pub(super) fn find_place_on_map(&mut self) {
        let (camera, mut mean) = (self.odometry.pose, Mean::default());
        for held in self.trust.held().filter(|held| !held.is_trail && held.path < NEAR) {
            mean.add(self.map.submaps[held.submap].pose * held.place.inverse() * camera, 1.0);
        }
        self.to_map = mean.pose().map_or(self.to_map, |on_map| on_map.at_scale(camera.scale()) * camera.inverse());
    }
}

/// Improves on `start` as the way from where landmarks were expected to where they were found.
fn fit<'a>(start: Similarity, matches: impl IntoIterator<Item = &'a Match>, corners: [Vec2; 4]) -> Similarity {
    let mut fit = Fit::held_at(corners, ODOMETRY_WEIGHT);
    matches.into_iter().for_each(|pair| fit.add(pair.found, start.apply(pair.expected), pair.weight));
    fit.solve().unwrap_or(Similarity::IDENTITY).inverse() * start
}

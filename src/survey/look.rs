//! What one look adds to the map.

use std::collections::HashMap;

use geo::Area;
use glam::DVec2;

use super::footprint::{self, Footprint, Ground, uncovered};
use super::map::{Bearings, Look, Submap};
use super::optics::Projection;
use super::plant::{Plant, PlantId};
use super::similarity::Similarity;
use super::trust::Held;
use super::vicinity::{Seen, Vicinity};
use super::{Survey, Tracked};
use crate::geometry::{Detection, Rect};

/// A look changes the map only if this share of it is new ground. Hovering, and flying back, therefore change nothing.
const MIN_NEW_GROUND: f32 = 0.03;
/// The same for the last look before a break, which no later one will make up for.
const MIN_LAST_GROUND: f32 = 0.005;

/// A fainter stranger is likelier a flicker than a plant that has moved.
const CONFIDENT: f32 = 0.3;

/// A track that the detector found in this look, in the camera frame.
pub struct Sighting {
    pub track: u64,
    pub found: Detection,
    pub whole: bool,
    /// Its plant, as an index into the vicinity.
    pub near: Option<usize>,
}

impl Sighting {
    pub fn is_confident(&self) -> bool {
        self.found.score >= CONFIDENT
    }
}

impl Survey {
    /// Takes in the tracks of the frame last followed. `last` marks the end of an unbroken stretch of looks.
    pub fn look(&mut self, tracks: &[Tracked], last: bool) {
        let Some((projection, pose, seconds)) = self.frame.filter(|(projection, ..)| !projection.oblique) else {
            return;
        };
        self.map.revision += 1;
        let footprint = Footprint(projection.footprint());
        self.scale.anchor(&mut self.odometry, &projection);
        self.trust.advance(&self.map, self.odometry.travelled);
        self.map.pack(self.looks + 1, |submap| self.trust.get(submap).is_some());
        let mut vicinity = self.vicinity(self.trust.held(), footprint.bounds().grown(0.15));
        let sightings = self.identify(tracks, &projection, &vicinity);
        let beside_earlier_pass = self.steer(&sightings, &footprint, &mut vicinity);

        let correction = self.scale.correction(&self.odometry, &projection);
        let fix = pose.position.map(|position| self.scale.local(position));
        if let Some(fix) = fix {
            self.scale.add_fix(fix, &self.odometry, &projection, correction, seconds);
        }

        let whole = Ground::from(footprint.polygon());
        let least_area = whole.unsigned_area() * if last { MIN_LAST_GROUND } else { MIN_NEW_GROUND };
        if let Some(ground) = uncovered(whole, vicinity.footprints(), least_area) {
            let turn = pose
                .heading_deg
                .zip(projection.footage)
                .map(|(heading, footage)| DVec2::from_angle(heading.to_radians()) * footage.metres_per_width);
            let bearings = Bearings { fix, turn };
            let submap = self.open_submap(bearings);
            let area = self.add_ground(submap, &ground, correction);
            self.scale.add_ground(area, &projection);
            vicinity.looks.push(Seen { submap, serial: self.looks, footprint });
            self.add_evidence(submap, &sightings, &footprint, &vicinity);
            // The search is costly, and there is nothing to find while the last lane is in hand.
            if !beside_earlier_pass {
                self.seek_revisit(bearings, &sightings, last);
            }
        }
    }

    pub(super) fn vicinity(&self, submaps: impl Iterator<Item = Held>, bounds: Rect) -> Vicinity {
        let to_camera = self.odometry.pose.inverse();
        Vicinity::new(&self.map, submaps.map(|held| (held.submap, to_camera * held.place)), bounds)
    }

    /// Finds each track's plant: the one that it had, or else a free one at its place.
    fn identify(&mut self, tracks: &[Tracked], projection: &Projection, vicinity: &Vicinity) -> Vec<Sighting> {
        let mut taken = vec![false; vicinity.plants.len()];
        let mut kept = HashMap::with_capacity(tracks.len());
        let mut sightings = Vec::with_capacity(tracks.len());
        for track in tracks {
            let near = self.plant_of(track.id).and_then(|id| vicinity.find(id));
            let near = near.filter(|&near| !std::mem::replace(&mut taken[near], true));
            kept.extend(near.map(|near| (track.id, vicinity.plants[near].0)));
            if let Some(score) = track.score {
                let found = Detection { rect: projection.rect(track.rect), score };
                sightings.push(Sighting { track: track.id, found, whole: projection.shows_whole(track.rect), near });
            }
        }
        let strangers = sightings.iter().enumerate().filter(|(_, sighting)| sighting.near.is_none());
        for (key, near) in
            vicinity.pair(&self.map, strangers.map(|(key, sighting)| (key, sighting.found)), |near| !taken[near])
        {
            sightings[key].near = Some(near);
            kept.insert(sightings[key].track, vicinity.plants[near].0);
        }
        let mut missing = vec![true; vicinity.plants.len()];
        sightings.iter().filter_map(|sighting| sighting.near).for_each(|near| missing[near] = false);
        let strangers = sightings.iter().enumerate().filter(|(_, it)| it.near.is_none() && it.is_confident());
        let strangers = strangers.map(|(key, sighting)| (key, sighting.found));
        for (key, near) in vicinity.recover(&self.map, strangers, |near| missing[near], self.looks + 1) {
            sightings[key].near = Some(near);
            kept.retain(|_, plant| *plant != vicinity.plants[near].0);
            kept.insert(sightings[key].track, vicinity.plants[near].0);
        }
        self.plant_by_track = kept;
        sightings
    }

    /// The submap that new ground goes into: the newest, unless the camera has left it.
    fn open_submap(&mut self, bearings: Bearings) -> usize {
        let (camera, travelled) = (self.odometry.pose, self.odometry.travelled);
        let is_inside = |held: &Held| {
            let (offset, age) = (held.place.inverse() * camera, travelled - self.map.submaps[held.submap].travelled);
            offset.shift.length() < 1.0 && (0.7..1.4).contains(&offset.scale()) && age < 2.0
        };
        let newest = self.map.submaps.len().checked_sub(1).and_then(|newest| self.trust.get(newest));
        if let Some(newest) = newest.filter(is_inside) {
            self.trust.hold(Held { path: 0.0, ..newest });
        } else {
            let (plants, looks, neighbours) = Default::default();
            self.map.open(Submap { pose: self.to_map * camera, travelled, bearings, plants, looks, neighbours });
            self.trust.introduce(&mut self.map, camera);
        }
        self.map.submaps.len() - 1
    }

    /// From the camera frame.
    pub(super) fn to_submap(&self, submap: usize) -> Similarity {
        self.trust.get(submap).expect("the vicinity is made of what is held").place.inverse() * self.odometry.pose
    }

    fn add_ground(&mut self, submap: usize, ground: &Ground, correction: f64) -> f64 {
        let (projection, pose, seconds) = self.frame.expect("a look is at a frame");
        self.looks += 1;
        self.map.mark_changed(submap);
        let (to_submap, submap) = (self.to_submap(submap), &mut self.map.submaps[submap]);
        let look = Look {
            serial: self.looks,
            seconds,
            pose,
            flags: std::mem::take(&mut self.flags_since_look),
            nadir: to_submap.apply(projection.nadir),
            facing: to_submap.turn.normalize(),
            picture: projection.picture(),
            footprint: Footprint(projection.footprint()).moved(&to_submap),
            ground: footprint::moved(ground, &to_submap),
            area_factor: (submap.pose.scale() * correction).powi(2),
        };
        let area = look.area();
        submap.looks.push(look);
        self.map.area += area;
        area
    }

    fn add_evidence(&mut self, submap: usize, sightings: &[Sighting], footprint: &Footprint, vicinity: &Vicinity) {
        let mut missed = vec![true; vicinity.plants.len()];
        for sighting in sightings {
            sighting.near.into_iter().for_each(|near| missed[near] = false);
            let known = sighting.near.map(|near| vicinity.plants[near].0);
            if let Some(id) = known.or_else(|| self.add_plant(submap, sighting, vicinity)) {
                self.revise(id, Some(sighting), footprint.clarity(sighting.found.rect), vicinity);
            }
        }
        for (&(id, rect), _) in vicinity.plants.iter().zip(missed).filter(|&(_, missed)| missed) {
            self.revise(id, None, footprint.clarity(rect), vicinity);
        }
    }

    fn add_plant(&mut self, submap: usize, sighting: &Sighting, vicinity: &Vicinity) -> Option<PlantId> {
        let missed = vicinity.misses(sighting.found.rect, self.looks)?;
        self.plants += 1;
        let plant = Plant::new(self.plants, self.to_submap(submap).rect(sighting.found.rect), missed);
        let plants = &mut self.map.submaps[submap].plants;
        let id = PlantId { submap: submap as u32, index: plants.len() as u32 };
        plants.push(plant);
        self.plant_by_track.insert(sighting.track, id);
        Some(id)
    }

    /// Weighs a hit or a miss, and decides again whether the plant counts.
    fn revise(&mut self, id: PlantId, sighting: Option<&Sighting>, clarity: f32, vicinity: &Vicinity) {
        if self.map.plant(id).is_settled(self.looks) || (sighting.is_none() && clarity == 0.0) {
            return;
        }
        let (to_submap, look, tally) = (self.to_submap(id.submap as usize), self.looks, self.tally);
        self.map.edit(id, |plant| {
            if let Some(Sighting { found, whole, .. }) = sighting {
                plant.place(to_submap.rect(found.rect), found.score, *whole);
            }
            plant.weigh(sighting.map_or(0.0, |sighting| sighting.found.score), clarity, look, tally);
            plant.amount =
                if vicinity.has_seen(to_submap.inverse().rect(plant.rect)) { plant.worth(tally) } else { 0.0 };
        });
    }
}

//! Which submaps the camera can take at their word, and where they lie about it.
//!
//! Odometry drifts, so the map is only right locally: two lanes that overlap on it may not in the field.
//! Ground counts as seen before only in submaps that a short path links to the camera, through the flight
//! itself or through plants recognised on the way.

use super::map::{Link, Map};
use super::similarity::Similarity;

/// Widths of travel over which drift stays below a plant's size.
pub const REACH: f64 = 3.5;
/// The widths of travel that it takes to cross a submap.
const ACROSS: f64 = 1.0;
/// Bare ground has nothing to recognise, so odometry is believed there for this many widths.
const BARE_REACH: f64 = 40.0;

#[derive(Clone, Copy)]
pub struct Held {
    pub submap: usize,
    /// From its frame to odometry's.
    pub place: Similarity,
    /// The widths of travel between it and the camera.
    pub path: f64,
    /// It was opened so lately that it still moves as one with the camera.
    pub is_trail: bool,
}

#[derive(Default)]
pub struct Trust {
    held: Vec<Held>,
    travelled: f64,
}

impl Trust {
    pub fn clear(&mut self) {
        self.held.clear();
    }

    /// Lets go of what the camera has left too far behind by this odometer reading.
    pub fn advance(&mut self, map: &Map, travelled: f64) {
        let further = travelled - std::mem::replace(&mut self.travelled, travelled);
        self.held.retain_mut(|held| {
            let submap = &map.submaps[held.submap];
            let age = travelled - submap.travelled;
            held.path += further;
            held.is_trail &= age <= REACH + 1.0;
            held.path <= REACH || (age < BARE_REACH && submap.is_bare())
        });
    }

    pub fn held(&self) -> impl Iterator<Item = Held> {
        self.held.iter().copied()
    }

    pub fn get(&self, submap: usize) -> Option<Held> {
        self.held().find(|held| held.submap == submap)
    }

    pub fn is_trail(&self, submap: usize) -> bool {
        self.get(submap).is_some_and(|held| held.is_trail)
    }

    /// The shorter path has the better idea of where a submap lies, unless that is part of the trail.
    pub fn hold(&mut self, new: Held) {
        match self.held.iter_mut().find(|held| held.submap == new.submap) {
            Some(held) if new.path > held.path => {}
            Some(held) if held.is_trail => held.path = new.path,
            Some(held) => *held = new,
            None if new.path <= REACH => self.held.push(new),
            None => {}
        }
    }

    pub fn shift(&mut self, correction: impl Fn(usize) -> Similarity) {
        self.held.iter_mut().for_each(|held| held.place = correction(held.submap) * held.place);
    }

    /// The camera has recognised plants of `submap`, and so knows its place among that one's neighbours too.
    pub fn tie(&mut self, map: &mut Map, submap: usize) {
        let Some(tied) = self.get(submap).map(|held| Held { path: 0.0, ..held }) else { return };
        self.hold(tied);
        if let Some(newest) = self.get(map.submaps.len() - 1).filter(|newest| newest.path <= REACH) {
            connect(map, newest, tied);
        }
        for link in &map.submaps[submap].neighbours {
            let path = link.path + ACROSS;
            self.hold(Held { submap: link.other, place: tied.place * link.pose, path, is_trail: false });
        }
    }

    /// Links the submap just opened at `place` to all that would be within reach of a camera tied to it.
    pub fn introduce(&mut self, map: &mut Map, place: Similarity) {
        let newest = Held { submap: map.submaps.len() - 1, place, path: 0.0, is_trail: true };
        self.held().filter(|other| other.path + ACROSS <= REACH).for_each(|other| connect(map, newest, other));
        self.hold(newest);
    }
}

fn connect(map: &mut Map, a: Held, b: Held) {
    for (from, to) in [(a, b), (b, a)].into_iter().filter(|_| a.submap != b.submap) {
        map.link(from.submap, Link { other: to.submap, path: a.path + b.path, pose: from.place.inverse() * to.place });
    }
}

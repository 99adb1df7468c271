//! One plant on the map, and the evidence that it is real.

use crate::geometry::Rect;

/// A box cut by the picture's edge says little about where its plant's centre is.
const CUT_BOX_WEIGHT: f32 = 0.03;

/// Just over half, so that a head found once in two looks is not counted both there and where it has swayed to.
const MAJORITY: f32 = 0.53;

/// How a plant's scores over its looks become a share of the count.
#[derive(Clone, Copy, Debug)]
pub enum Tally {
    /// A score of this or more is a whole vote, a lower one is part of a vote, and a majority counts one.
    /// A share of the looks, unlike a number of hits, asks the same of slow and fast flights.
    Threshold(f32),
    /// The score is density, and is the share: overlapping looks are averaged, never added.
    Density,
}

impl Tally {
    fn vote(self, score: f32) -> f32 {
        match self {
            Tally::Threshold(threshold) => (score / threshold).min(1.0),
            Tally::Density => score,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlantId {
    pub(super) submap: u32,
    pub(super) index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plant {
    /// For people to read: from 1, in order of first sighting.
    pub number: u32,
    /// In its submap's frame.
    pub rect: Rect,
    rect_weight: f32,
    /// Looks at its place, hit or miss, each weighted by how much of it was in the picture; and its scores and votes, likewise.
    looks: f32,
    score: f32,
    votes: f32,
    last_look: u32,
    seen_clearly: bool,
    /// What it adds to the count.
    pub amount: f32,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Standing,
    /// Its ground turned out to have been counted already, perhaps with this very plant.
    Repeat(Option<PlantId>),
}

impl Plant {
    /// `missed` is the weight of the earlier looks that should have found it.
    pub fn new(number: u32, rect: Rect, missed: f32) -> Self {
        Self {
            number,
            rect,
            rect_weight: 0.0,
            looks: missed,
            score: 0.0,
            votes: 0.0,
            last_look: 0,
            seen_clearly: false,
            amount: 0.0,
            fate: Fate::Standing,
        }
    }

    /// A plant of whose evidence only the verdict was kept.
    pub fn restore(number: u32, rect: Rect, score: f32, amount: f32, seen_clearly: bool) -> Self {
        let rect_weight = if seen_clearly { 1.0 } else { CUT_BOX_WEIGHT };
        Self { rect_weight, looks: 1.0, score, votes: amount, seen_clearly, amount, ..Self::new(number, rect, 0.0) }
    }

    pub fn was_seen_clearly(&self) -> bool {
        self.seen_clearly
    }

    /// A plant whose place was seen clearly and then left is not reopened when the camera comes back.
    pub fn is_settled(&self, look: u32) -> bool {
        self.seen_clearly && self.last_look + 1 < look
    }

    pub fn is_counted(&self) -> bool {
        self.amount >= 0.5
    }

    /// Whether its place is known well enough to steer by.
    pub fn is_landmark(&self) -> bool {
        self.is_counted() && self.rect_weight > 0.3
    }

    pub fn mean_score(&self) -> f32 {
        self.score / self.looks.max(1e-3)
    }

    pub fn place(&mut self, rect: Rect, score: f32, whole: bool) {
        let weight = score * if whole { 1.0 } else { CUT_BOX_WEIGHT };
        self.rect_weight += weight;
        self.rect = self.rect.lerp(&rect, weight / self.rect_weight);
    }

    /// A miss is a score of 0.
    pub fn weigh(&mut self, score: f32, clarity: f32, look: u32, tally: Tally) {
        if clarity > 0.0 {
            self.looks += clarity;
            self.score += clarity * score;
            self.votes += clarity * tally.vote(score);
            self.last_look = look;
            self.seen_clearly |= clarity == 1.0;
        }
    }

    pub fn worth(&self, tally: Tally) -> f32 {
        let mean_vote = self.votes / self.looks.max(1e-3);
        match tally {
            Tally::Threshold(_) => f32::from(mean_vote >= MAJORITY),
            Tally::Density => mean_vote,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(scores: &[f32]) -> bool {
        let (mut plant, tally) = (Plant::new(1, Rect::default(), 0.0), Tally::Threshold(0.3));
        (1..).zip(scores).for_each(|(look, &score)| plant.weigh(score, 1.0, look, tally));
        plant.worth(tally) == 1.0
    }

    #[test]
    fn a_head_counts_by_how_often_it_is_found_and_not_by_one_fine_sighting() {
        assert!(counts(&[0.9]) && counts(&[0.2, 0.2, 0.2]) && counts(&[0.4, 0.0, 0.4]));
        assert!(!counts(&[0.95, 0.0]) && !counts(&[0.0, 0.95, 0.0]) && !counts(&[0.1, 0.1, 0.1]));
    }
}

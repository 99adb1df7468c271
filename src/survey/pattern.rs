//! Recognises ground by the pattern of its plants.

use glam::{DVec2, Vec2};

use super::ballot::Ballot;
use super::grid::{Entry, Grid};
use super::similarity::{Fit, Similarity};
use crate::geometry::Rect;

/// How far a plant may be from its twin, as a share of the typical plant's size.
const TOLERANCE: f32 = 0.45;
/// Where the turn is in doubt only the newest plants vote, since it misplaces the others.
const VOTERS: usize = 80;
/// The newest plants, which check each guess. More would add to the cost and not to the certainty.
const MOST_RECENT: usize = 400;
const MOST_REFITS: usize = 4;
/// How often a plant finds its twin when the ground really is the same.
const HIT_RATE: f32 = 0.75;
/// The same for different ground. Above the second, the pattern is too regular to tell one place from another.
const LEAST_CHANCE: f32 = 0.12;
const MOST_CHANCE: f32 = 0.55;
const MIN_PAIRS: usize = 12;
/// The natural log of how much likelier than chance a match must be.
const MIN_LOG_ODDS: f32 = 14.0;

pub struct Recognition {
    /// Takes the recent plants onto the known ones.
    pub correction: Similarity,
    /// The known plants that were recognised.
    pub twins: Vec<Entry>,
    /// The recent plants that were, or should have been, recognised.
    tested: usize,
}

struct Patterns<'a, F> {
    recent: &'a [Rect],
    known: &'a Grid,
    tolerance: f32,
    voters: usize,
    was_seen: F,
}

/// Looks for `recent` (newest last) among `known`, shifted by up to `radius`, and turned and zoomed by about one of the
/// complex numbers `turns`. `was_seen` says whether a plant at some place would have been in `known`.
pub fn recognise(
    recent: &[Rect],
    known: &Grid,
    radius: f32,
    turns: &[DVec2],
    was_seen: impl Fn(Rect) -> bool,
) -> Option<Recognition> {
    if recent.len().min(known.len()) < MIN_PAIRS {
        return None;
    }
    let recent = &recent[recent.len().saturating_sub(MOST_RECENT)..];
    let tolerance = TOLERANCE * recent.iter().map(Rect::side).sum::<f32>() / recent.len() as f32;
    let voters = if turns.len() > 1 { VOTERS } else { recent.len() };
    let patterns = Patterns { recent, known, tolerance, voters, was_seen };
    let attempts = |start: Similarity| patterns.vote(start, radius).into_iter().map(|guess| patterns.refine(guess));
    let tried = turns.iter().flat_map(|&turn| attempts(Similarity::turning(turn)));
    let best = tried
        .filter(|tried| tried.stands_out(LEAST_CHANCE))
        .max_by(|a, b| a.log_odds(LEAST_CHANCE).total_cmp(&b.log_odds(LEAST_CHANCE)))?;

    // Rows of a crop match themselves under many shifts, so chance is measured on the runners-up, not assumed.
    let probe = best.twins[0].centre;
    let differs = |other: &Recognition| {
        (other.correction * best.correction.inverse()).point(probe).distance(probe) > 2.0 * tolerance
    };
    // The constants temper a runner-up that had only a few plants to get right.
    let rates = attempts(best.correction)
        .filter(differs)
        .map(|other| (other.twins.len() + 1) as f32 / (other.tested + 8) as f32);
    best.stands_out(rates.fold(LEAST_CHANCE, f32::max)).then_some(best)
}

impl Recognition {
    fn stands_out(&self, chance: f32) -> bool {
        self.twins.len() >= MIN_PAIRS.max(self.tested / 2)
            && chance < MOST_CHANCE
            && self.log_odds(chance) >= MIN_LOG_ODDS
    }

    fn log_odds(&self, chance: f32) -> f32 {
        let (hits, misses) = (self.twins.len() as f32, (self.tested - self.twins.len()) as f32);
        hits * (HIT_RATE / chance).ln() + misses * ((1.0 - HIT_RATE) / (1.0 - chance)).ln()
    }
}

fn alike(a: Vec2, b: Vec2) -> bool {
    (a.max(b) - a.min(b) * 1.4).max_element() < 0.0
}

impl<F: Fn(Rect) -> bool> Patterns<'_, F> {
    /// The shifts from `start` that bring the most plants onto others of their size.
    fn vote(&self, start: Similarity, radius: f32) -> Vec<Similarity> {
        let mut ballot = Ballot::new(radius, self.tolerance);
        for plant in self.recent.iter().rev().take(self.voters).map(|&rect| start.rect(rect)) {
            let (centre, size) = (plant.centre(), plant.size());
            let in_reach = self.known.around(centre, ballot.reach());
            in_reach.for_each(|other| ballot.cast(other.centre - centre, alike(size, other.size)));
        }
        ballot.peaks().map(|shift| Similarity::shifting(shift.as_dvec2()) * start).collect()
    }

    /// Improves a guess by refitting it to the pairs that it makes, while they grow in number.
    fn refine(&self, mut correction: Similarity) -> Recognition {
        let twin = |rect: Rect| {
            let distance = |known: &Entry| known.centre.distance_squared(rect.centre());
            let near = self.known.around(rect.centre(), self.tolerance);
            let near = near.filter(|known| distance(known) < self.tolerance.powi(2) && alike(rect.size(), known.size));
            near.min_by(|a, b| distance(a).total_cmp(&distance(b)))
        };
        let mut twins = Vec::new();
        for round in 0..=MOST_REFITS {
            let paired_before = twins.iter().flatten().count();
            twins = Vec::from_iter(self.recent.iter().map(|&rect| twin(correction.rect(rect))));
            if round == MOST_REFITS || twins.iter().flatten().count() <= paired_before {
                break;
            }
            let mut fit = Fit::held_at(Rect::around(correction.point(Vec2::ZERO), Vec2::ONE).corners(), 0.1);
            for (rect, twin) in self.recent.iter().zip(&twins) {
                twin.iter().for_each(|twin| fit.add(correction.point(rect.centre()), twin.centre, 1.0));
            }
            correction = fit.solve().unwrap_or(Similarity::IDENTITY) * correction;
        }
        let is_tested = |&(&rect, twin): &(&Rect, &Option<_>)| twin.is_some() || (self.was_seen)(correction.rect(rect));
        let tested = self.recent.iter().zip(&twins).filter(is_tested).count();
        Recognition { correction, twins: twins.into_iter().flatten().copied().collect(), tested }
    }
}

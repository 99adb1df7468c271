//! Recognises ground by the pattern of its plants.

use glam::{DVec2, IVec2, Vec2};

use super::similarity::{Fit, Similarity};
use crate::geometry::Rect;
use crate::track::OverlapIndex;

/// How far a plant may be from its twin, as a share of the typical plant's size.
const TOLERANCE: f32 = 0.45;
/// Where the turn is in doubt only the newest plants vote, since it misplaces the others. All take part in the check.
const VOTERS: usize = 80;
/// More than these would add to the cost and not to the certainty.
const MOST_RECENT: usize = 400;
const PEAKS: usize = 6;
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
    pub twins: Vec<usize>,
    /// The recent plants that were, or should have been, recognised.
    tested: usize,
}

struct Patterns<'a, F> {
    recent: &'a [Rect],
    known: &'a [Rect],
    index: OverlapIndex,
    tolerance: f32,
    voters: usize,
    was_seen: F,
}

/// Looks for `recent` (newest last) among `known`, shifted by up to `radius`, and turned and zoomed by about one of the
/// complex numbers `turns`. `was_seen` says whether a plant at some place would have been in `known`.
pub fn recognise(
    recent: &[Rect],
    known: &[Rect],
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
    let mut patterns = Patterns { recent, known, index: OverlapIndex::default(), tolerance, voters, was_seen };
    patterns.index.rebuild(known.iter().map(|rect| Rect::around(rect.centre(), Vec2::splat(tolerance))).enumerate());
    let attempts = |start: Similarity| patterns.vote(start, radius).into_iter().map(|guess| patterns.refine(guess));
    let tried = turns.iter().flat_map(|&turn| attempts(Similarity::turning(turn)));
    let best = tried
        .filter(|tried| tried.stands_out(LEAST_CHANCE))
        .max_by(|a, b| a.log_odds(LEAST_CHANCE).total_cmp(&b.log_odds(LEAST_CHANCE)))?;

    // Rows of a crop match themselves under many shifts, so chance is measured on the runners-up, not assumed.
    let probe = known[best.twins[0]].centre();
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

fn alike(a: &Rect, b: &Rect) -> bool {
    let (a, b) = (a.size(), b.size());
    a.max(b).cmplt(a.min(b) * 1.4).all()
}

impl<F: Fn(Rect) -> bool> Patterns<'_, F> {
    /// The shifts from `start` that bring the most plants onto others of their size.
    fn vote(&self, start: Similarity, radius: f32) -> Vec<Similarity> {
        let bin = self.tolerance.max(radius / 300.0);
        let side = (2.0 * radius / bin) as usize + 4;
        let mut votes = vec![0u16; side * side];
        for plant in self.recent.iter().rev().take(self.voters).map(|&rect| start.rect(rect)) {
            let in_reach = self.index.touching(Rect::around(plant.centre(), Vec2::splat(2.0 * radius)));
            for other in in_reach.map(|(known, _)| &self.known[known]).filter(|other| alike(&plant, other)) {
                let shift = other.centre() - plant.centre();
                if shift.abs().max_element() < radius {
                    // Each vote goes to the four nearest bins, so that a peak on a boundary is not split.
                    let cell = ((shift + radius) / bin).as_usizevec2();
                    for offset in [0, 1, side, side + 1] {
                        let votes = &mut votes[cell.y * side + cell.x + offset];
                        *votes = votes.saturating_add(1);
                    }
                }
            }
        }
        let cell = |index: usize| IVec2::new((index % side) as i32, (index / side) as i32);
        // Shifts that overlap more ground get more votes by chance, so each is judged against those around it.
        let salience = |index: usize| {
            let ring = [(-3, 0), (3, 0), (0, -3), (0, 3), (-2, -2), (2, -2), (-2, 2), (2, 2)].map(|step| {
                let at = (cell(index) + IVec2::from(step)).clamp(IVec2::ONE, IVec2::splat(side as i32 - 3));
                f32::from(votes[at.y as usize * side + at.x as usize])
            });
            let usual = ring.iter().sum::<f32>() / ring.len() as f32;
            (f32::from(votes[index]) - usual) / (usual + 2.0).sqrt()
        };
        let candidates =
            (0..votes.len()).filter(|&index| votes[index] >= 4).map(|index| (cell(index), salience(index)));
        let mut strong: Vec<(IVec2, f32)> = candidates.filter(|&(_, salience)| salience > 1.0).collect();
        let next_peak = || {
            let (peak, _) = *strong.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
            strong.retain(|(other, _)| (*other - peak).abs().max_element() > 2);
            Some(Similarity::shifting((peak.as_vec2() * bin - radius).as_dvec2()) * start)
        };
        std::iter::from_fn(next_peak).take(PEAKS).collect()
    }

    /// Improves a guess by refitting it to the pairs that it makes, and counts them.
    fn refine(&self, mut correction: Similarity) -> Recognition {
        let twin = |rect: Rect| {
            let distance = |known: usize| self.known[known].centre().distance(rect.centre());
            let near =
                self.index.touching(Rect::around(rect.centre(), Vec2::splat(self.tolerance))).map(|(known, _)| known);
            let near = near.filter(|&known| alike(&rect, &self.known[known]) && distance(known) < self.tolerance);
            near.min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
        };
        for _ in 0..4 {
            let mut fit = Fit::held_at(Rect::around(correction.point(Vec2::ZERO), Vec2::ONE).corners(), 0.1);
            for rect in self.recent.iter().map(|&rect| correction.rect(rect)) {
                twin(rect).into_iter().for_each(|known| fit.add(rect.centre(), self.known[known].centre(), 1.0));
            }
            correction = fit.solve().unwrap_or(Similarity::IDENTITY) * correction;
        }
        let mut recognition = Recognition { correction, twins: Vec::new(), tested: 0 };
        for rect in self.recent.iter().map(|&rect| correction.rect(rect)) {
            let twin = twin(rect);
            recognition.twins.extend(twin);
            recognition.tested += usize::from(twin.is_some() || (self.was_seen)(rect));
        }
        recognition
    }
}

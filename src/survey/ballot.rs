//! Counts votes for the shift between two patterns, and picks the shifts that stand out.

use glam::{IVec2, Vec2};

const PEAKS: usize = 6;
/// Bins this near a peak are part of it.
const PEAK_RADIUS: i32 = 2;
const LEAST_VOTES: f32 = 4.0;
/// Bounds the time and memory of a wide search among small plants.
const MOST_BINS_ACROSS: f32 = 600.0;
/// Shifts that overlap more ground get more votes by chance, so each is judged against these, in a square about it.
const RING: [(usize, usize); 8] = [(0, 3), (6, 3), (3, 0), (3, 6), (1, 1), (5, 1), (1, 5), (5, 5)];
const MARGIN: usize = 3;

pub struct Ballot {
    bin: f32,
    /// Along each axis, margins included.
    side: usize,
    votes: Vec<u16>,
}

impl Ballot {
    /// For shifts of up to `radius` along each axis, told apart to about `tolerance`.
    pub fn new(radius: f32, tolerance: f32) -> Self {
        let bin = tolerance.max(2.0 * radius / MOST_BINS_ACROSS);
        let side = 2 * ((radius / bin) as usize + 2 + MARGIN);
        Self { bin, side, votes: vec![0; side * side] }
    }

    /// Longer shifts are not counted.
    pub fn reach(&self) -> f32 {
        self.bin * self.side as f32 / 2.0
    }

    /// `counts` is taken as a value, since a branch on it would be mispredicted half of the time.
    pub fn cast(&mut self, shift: Vec2, counts: bool) {
        let at = (shift + self.reach()) * self.bin.recip();
        if at.min_element() >= 0.0 && at.max_element() < self.side as f32 {
            let votes = &mut self.votes[at.y as u32 as usize * self.side + at.x as u32 as usize];
            *votes = votes.saturating_add(counts.into());
        }
    }

    /// The best first.
    pub fn peaks(&self) -> impl Iterator<Item = Vec2> {
        let mut strong = self.salient_corners();
        let enough = PEAKS * (2 * PEAK_RADIUS as usize + 1).pow(2);
        if strong.len() > enough {
            strong.select_nth_unstable_by(enough, |a, b| b.1.total_cmp(&a.1));
            strong.truncate(enough);
        }
        let next_peak = move || {
            let (peak, _) = *strong.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
            strong.retain(|(other, _)| (*other - peak).abs().max_element() > PEAK_RADIUS);
            Some(peak.as_vec2() * self.bin - self.reach())
        };
        std::iter::from_fn(next_peak).take(PEAKS)
    }

    /// Each corner gets the votes of its four bins, so that a peak on a boundary is not split.
    fn salient_corners(&self) -> Vec<(IVec2, f32)> {
        let (side, bins) = (self.side, &self.votes);
        let fours = bins.iter().zip(&bins[1..]).zip(&bins[side..]).zip(&bins[side + 1..]);
        let corners = Vec::from_iter(fours.map(|(((a, b), c), d)| [a, b, c, d].map(|&v| f32::from(v)).iter().sum()));
        let across = side - 1 - 2 * MARGIN;
        let (mut strong, mut saliences) = (Vec::new(), vec![0.0; across]);
        for y in 0..across {
            let row = |(right, down): (usize, usize)| -> &[f32] { &corners[(y + down) * side + right..][..across] };
            saliences.fill(0.0);
            for others in RING.map(row) {
                saliences.iter_mut().zip(others).for_each(|(usual, votes)| *usual += votes / RING.len() as f32);
            }
            for (usual, &votes) in saliences.iter_mut().zip(row((MARGIN, MARGIN))) {
                *usual = if votes >= LEAST_VOTES { (votes - *usual) / (*usual + 2.0).sqrt() } else { 0.0 };
            }
            let found = (0..).zip(&saliences).filter(|&(_, &salience)| salience > 1.0);
            strong.extend(found.map(|(x, &salience)| (IVec2::new(x, y as i32) + MARGIN as i32 + 1, salience)));
        }
        strong
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_shift_stands_out_from_a_denser_crowd_anywhere_within_the_radius() {
        let mut random = fastrand::Rng::with_seed(1);
        for shift in [[0.0, 0.0], [0.999, -0.999], [-0.999, 0.31], [0.5, 0.999]].map(Vec2::from) {
            let mut ballot = Ballot::new(1.0, 0.05);
            let mut scatter = || Vec2::new(random.f32(), random.f32()) - 0.5;
            (0..4000).for_each(|_| ballot.cast(Vec2::new(-0.3, -0.6) + 0.5 * (scatter() + scatter()), true));
            (0..30).for_each(|_| ballot.cast(shift + 0.04 * scatter(), true));
            (0..90).for_each(|_| ballot.cast(Vec2::new(0.7, 0.2), false));
            let best = ballot.peaks().next().unwrap();
            assert!((best - shift).abs().max_element() < 0.051, "{best} for {shift}");
        }
    }
}

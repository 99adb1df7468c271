//! A submap's plants. They are nearly all of a long survey's memory, so those that are settled shrink to a verdict.

use std::num::NonZeroU16;

use glam::{I16Vec2, U16Vec2};

use super::plant::{Fate, Plant};
use crate::geometry::Rect;

/// Steps to a width: a quarter of a pixel at 1080p, which reaches four widths from the submap's origin.
const CENTRE_STEPS: f32 = 8192.0;
const SIZE_STEPS: f32 = 65536.0;
/// A hill of density can score several plants.
const SCORE_STEPS: f32 = 4096.0;

/// In order of number. A plant keeps its index for good.
#[derive(Clone, Default)]
pub struct Plants {
    slots: Vec<Slot>,
    whole: Vec<Plant>,
    /// The number before the first plant's.
    base: u32,
}

#[derive(Clone, Copy)]
enum Slot {
    Verdict(Verdict),
    /// An index into `whole`.
    Whole(u32),
}

/// What the record keeps of a plant. Its amount is exact, so that no total moves.
#[derive(Clone, Copy)]
struct Verdict {
    amount: f32,
    centre: I16Vec2,
    size: U16Vec2,
    score: u16,
    /// Above the base. Zero is left for `Slot` to tell its variants by.
    number: NonZeroU16,
}

impl Verdict {
    /// `None` if it would not stand for the plant in every later look.
    fn of(plant: &Plant, base: u32, next_look: u32) -> Option<Self> {
        let [x, y] = plant.rect.centre().to_array().map(|at| num_traits::cast((at * CENTRE_STEPS).round()));
        let [width, height] = plant.rect.size().to_array().map(|side| num_traits::cast((side * SIZE_STEPS).round()));
        let verdict = Self {
            amount: plant.amount,
            centre: I16Vec2::new(x?, y?),
            size: U16Vec2::new(width?, height?),
            score: num_traits::cast((plant.mean_score() * SCORE_STEPS).round())?,
            number: NonZeroU16::new(plant.number.checked_sub(base)?.try_into().ok()?)?,
        };
        let is_final = plant.is_settled(next_look) && plant.fate == Fate::Standing;
        (is_final && verdict.plant(base).is_landmark() == plant.is_landmark()).then_some(verdict)
    }

    #[inline]
    fn plant(self, base: u32) -> Plant {
        let rect = Rect::around(self.centre.as_vec2() / CENTRE_STEPS, self.size.as_vec2() / SIZE_STEPS);
        let (number, score) = (base + u32::from(self.number.get()), f32::from(self.score) / SCORE_STEPS);
        Plant::restore(number, rect, score, self.amount, true)
    }
}

impl Plants {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Plant> {
        self.slots.iter().map(|&slot| self.read(slot))
    }

    /// How many still have their evidence, at five times the memory of the others.
    pub fn kept_whole(&self) -> usize {
        self.whole.len()
    }

    pub fn push(&mut self, plant: Plant) {
        if self.is_empty() {
            self.base = plant.number.saturating_sub(1);
        }
        let slot = self.keep_whole(plant);
        self.slots.push(slot);
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Plant {
        self.read(self.slots[index])
    }

    pub(super) fn set(&mut self, index: usize, plant: Plant) {
        match self.slots[index] {
            Slot::Whole(at) => self.whole[at as usize] = plant,
            Slot::Verdict(_) => self.slots[index] = self.keep_whole(plant),
        }
    }

    /// Whether some were in clear view so lately that they are not settled yet, but soon will be.
    pub(super) fn are_settling(&self, next_look: u32) -> bool {
        self.whole.iter().any(|plant| plant.was_seen_clearly() && !plant.is_settled(next_look))
    }

    /// Drops the evidence that no look from `next_look` on can add to, and all room to grow.
    pub(super) fn pack(&mut self, next_look: u32) {
        let mut packed = Self { slots: Vec::with_capacity(self.len()), whole: Vec::new(), base: self.base };
        for plant in self.iter() {
            let slot =
                Verdict::of(&plant, self.base, next_look).map_or_else(|| packed.keep_whole(plant), Slot::Verdict);
            packed.slots.push(slot);
        }
        // A copy, since shrinking in place would leave a hole in the heap beside every submap.
        *self = Self { whole: packed.whole.to_vec(), ..packed };
    }

    #[inline]
    fn read(&self, slot: Slot) -> Plant {
        match slot {
            Slot::Verdict(verdict) => verdict.plant(self.base),
            Slot::Whole(at) => self.whole[at as usize],
        }
    }

    fn keep_whole(&mut self, plant: Plant) -> Slot {
        self.whole.push(plant);
        Slot::Whole(self.whole.len() as u32 - 1)
    }
}

impl FromIterator<Plant> for Plants {
    fn from_iter<I: IntoIterator<Item = Plant>>(plants: I) -> Self {
        let mut all = Self::default();
        plants.into_iter().for_each(|plant| all.push(plant));
        all
    }
}

const _: () = assert!(size_of::<Slot>() == 16);

#[cfg(test)]
mod tests {
    use glam::Vec2;

    use super::*;
    use crate::survey::Tally;

    /// Found in look 5.
    fn found(number: u32, centre: Vec2, score: f32, clarity: f32) -> Plant {
        let rect = Rect::around(centre, Vec2::new(0.02, 0.013));
        let mut plant = Plant::new(number, rect, 0.0);
        plant.place(rect, score, true);
        plant.weigh(score, clarity, 5, Tally::Density);
        plant.amount = plant.worth(Tally::Density);
        plant
    }

    #[test]
    fn a_packed_plant_keeps_its_verdict_exactly_and_its_place_to_an_eighth_of_a_pixel() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut anywhere = || 7.0 * Vec2::new(random.f32() - 0.5, random.f32() - 0.5);
        let before = Vec::from_iter((1..500).map(|nth| found(900_000 + 3 * nth, anywhere(), nth as f32 / 77.0, 1.0)));
        let mut plants = Plants::from_iter(before.iter().copied());
        plants.pack(7);
        assert_eq!((plants.len(), plants.kept_whole()), (before.len(), 0));
        let verdict = |plant: Plant| (plant.number, plant.amount, plant.is_landmark(), plant.is_settled(7));
        for (was, is) in before.into_iter().zip(plants.iter()) {
            assert_eq!(verdict(is), verdict(was));
            assert!(is.rect.centre().abs_diff_eq(was.rect.centre(), 0.125 / 1920.0));
            assert!(is.rect.size().abs_diff_eq(was.rect.size(), 1e-5));
            assert!((is.mean_score() - was.mean_score()).abs() < 2e-4);
        }

        let once = Vec::from_iter(plants.iter());
        plants.set(7, once[7]);
        plants.pack(9);
        assert_eq!(Vec::from_iter(plants.iter()), once, "rounding must not build up over many passes");
    }

    #[test]
    fn a_plant_that_a_verdict_cannot_stand_for_is_kept_whole() {
        let plain = |number| found(number, Vec2::ZERO, 0.9, 1.0);
        let mut still_in_view = plain(2);
        still_in_view.weigh(0.9, 1.0, 6, Tally::Density);
        let (mut repeat, mut poorly_placed, mut huge) = (plain(3), found(4, Vec2::ZERO, 0.2, 1.0), plain(5));
        (repeat.fate, poorly_placed.amount, huge.rect) = (Fate::Repeat(None), 1.0, plain(5).rect.grown(1.0));
        let cut_by_the_edge = found(1, Vec2::ZERO, 0.9, 0.4);
        let (far, heavy) = (found(6, Vec2::new(0.0, -4.1), 0.9, 1.0), found(7, Vec2::ZERO, 17.0, 1.0));
        let before = [cut_by_the_edge, still_in_view, repeat, poorly_placed, huge, far, heavy, plain(70_000)];
        let mut plants = Plants::from_iter(before);
        assert!(plants.are_settling(7) && !plants.are_settling(8));
        plants.pack(7);
        assert_eq!(Vec::from_iter(plants.iter()), before);
    }

    #[test]
    fn a_packed_plant_can_be_given_up_without_disturbing_the_others() {
        let mut plants = Plants::from_iter(
            [1.0, 0.4, 1.0]
                .into_iter()
                .zip(1..)
                .map(|(clarity, number)| found(number, Vec2::splat(0.1 * number as f32), 0.9, clarity)),
        );
        plants.pack(7);
        let mut expected = Vec::from_iter(plants.iter());
        (expected[0].fate, expected[0].amount) = (Fate::Repeat(None), 0.0);
        plants.set(0, expected[0]);
        plants.pack(8);
        assert_eq!(Vec::from_iter(plants.iter()), expected);
    }
}

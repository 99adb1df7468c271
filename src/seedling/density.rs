//! A density map, and its division into plants.

use glam::{FloatExt, USizeVec2, Vec2};

use crate::geometry::{Detection, Rect};

/// The side of the box that stands for a seedling, in cells: about 10 cm.
const PLANT_CELLS: f32 = 4.5;
/// Hills of density smaller than this share of a plant are noise.
const MIN_HILL: f32 = 0.005;
/// On each of 65 training photographs, the cells about a unit of density held over 0.73 of a plant. On wheat, 0.46.
const LEAST_FOCUS: f64 = 0.55;
const FEWEST_TO_JUDGE: f64 = 5.0;

#[derive(Default)]
pub struct DensityMap {
    area: Rect,
    /// Picture pixels along one side of a cell.
    cell: f32,
    size: USizeVec2,
    plants: Vec<f32>,
    /// For each cell, the next one uphill; and for each summit, its hill's density and the moment of that.
    uphill: Vec<usize>,
    hills: Vec<(f32, Vec2)>,
}

impl DensityMap {
    pub(super) fn reset(&mut self, area: Rect, cell: f32) {
        (self.area, self.cell, self.size) = (area, cell, (area.size() / cell).ceil().as_usizevec2());
        self.plants.clear();
        self.plants.resize(self.size.element_product(), 0.0);
    }

    /// Cells that hang over the picture's edge count for the part that does not.
    pub(super) fn set_row(&mut self, first: USizeVec2, values: &[f32]) {
        let extent = self.area.size() / self.cell;
        for (x, value) in (first.x..).zip(values) {
            let inside = (extent - first.with_x(x).as_vec2()).min(Vec2::ONE).element_product();
            self.plants[first.y * self.size.x + x] = value * inside;
        }
    }

    pub fn total(&self) -> f64 {
        self.plants.iter().copied().map(f64::from).sum()
    }

    /// Whether its density is spread thinly, as it is where the network knows nothing in the picture for a seedling.
    pub fn is_diffuse(&self) -> bool {
        let about = |index| around(index, self.size).map(|other| self.plants[other]).sum::<f32>();
        let focus: f64 = (0..).zip(&self.plants).map(|(index, density)| f64::from(density * about(index))).sum();
        self.total() >= FEWEST_TO_JUDGE && focus < LEAST_FOCUS * self.total()
    }

    /// Plants for each cell at a point of the picture, blended between the four cells around it.
    pub fn at(&self, point: Vec2) -> f32 {
        let place = ((point - self.area.min) / self.cell - 0.5).clamp(Vec2::ZERO, (self.size - 1).as_vec2());
        let (low, high, share) = (place.as_usizevec2(), place.ceil().as_usizevec2(), place.fract());
        let row = |y: usize| self.plants[y * self.size.x + low.x].lerp(self.plants[y * self.size.x + high.x], share.x);
        row(low.y).lerp(row(high.y), share.y)
    }

    /// Gives each cell's density to the summit that it climbs to. A hill is usually one plant, and its score is
    /// its density; so laying hills on the map is laying density, and the map's averaging needs nothing new.
    pub fn hills(&mut self, found: &mut Vec<Detection>) {
        let (size, plants) = (self.size, &self.plants);
        let cell_of = |index: usize| USizeVec2::new(index % size.x, index / size.x);
        self.uphill.clear();
        self.uphill.extend((0..plants.len()).map(|index| {
            around(index, size).fold(index, |best, other| if plants[other] > plants[best] { other } else { best })
        }));
        self.hills.clear();
        self.hills.resize(plants.len(), (0.0, Vec2::ZERO));
        for (index, &density) in plants.iter().enumerate() {
            let mut summit = index;
            while self.uphill[summit] != summit {
                summit = self.uphill[summit];
            }
            self.uphill[index] = summit;
            self.hills[summit].0 += density;
            self.hills[summit].1 += density * (cell_of(index).as_vec2() + 0.5);
        }
        found.clear();
        found.extend(self.hills.iter().filter(|(score, _)| *score >= MIN_HILL).map(|&(score, moment)| {
            let centre = self.area.min + moment / score * self.cell;
            Detection { rect: Rect::around(centre, Vec2::splat(PLANT_CELLS * self.cell)), score }
        }));
    }
}

/// A cell and its neighbours.
fn around(index: usize, size: USizeVec2) -> impl Iterator<Item = usize> {
    let cell = USizeVec2::new(index % size.x, index / size.x);
    let (low, high) = (cell.saturating_sub(USizeVec2::ONE), (cell + 1).min(size - 1));
    (low.y..=high.y).flat_map(move |y| y * size.x + low.x..=y * size.x + high.x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hills_keep_their_density_and_their_place() {
        let mut map = DensityMap::default();
        map.reset(Rect::from_xywh(100.0, 0.0, 60.0, 8.0), 8.0);
        map.set_row(USizeVec2::ZERO, &[0.25, 0.5, 0.25, 0.0, 0.0, 0.0, 0.0, 0.8]);
        let mut found = Vec::new();
        map.hills(&mut found);
        let summary: Vec<_> = found.iter().map(|hill| (hill.rect.centre().x, hill.score)).collect();
        assert_eq!(summary, [(112.0, 1.0), (160.0, 0.4)]);
        assert!((map.total() - 1.4).abs() < 1e-6);
        assert_eq!([map.at(Vec2::new(108.0, 4.0)), map.at(Vec2::splat(999.0))], [0.375, 0.4]);
    }
}

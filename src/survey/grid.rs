//! Finds the plants about a place, among tens of thousands.

use glam::{USizeVec2, Vec2};

use crate::geometry::Rect;

#[derive(Clone, Copy)]
pub struct Entry {
    pub centre: Vec2,
    pub size: Vec2,
    /// Its place in the list that the grid was made from.
    pub index: usize,
}

/// Square cells, about as many as there are plants.
pub struct Grid {
    origin: Vec2,
    cells_per_unit: f32,
    shape: USizeVec2,
    /// Cell by cell, along the rows.
    entries: Vec<Entry>,
    /// Where each cell's entries start, and then where the last one's end.
    starts: Vec<usize>,
}

impl Grid {
    pub fn new(plants: &[Rect]) -> Self {
        let [origin, end] = [Vec2::min, Vec2::max].map(|pick| plants.iter().map(Rect::centre).reduce(pick));
        let (origin, end) = origin.zip(end).unwrap_or_default();
        let cells_per_unit = (plants.len() as f32).sqrt() / (end - origin).max_element().max(f32::EPSILON);
        let shape = ((end - origin) * cells_per_unit).as_usizevec2() + 1;
        let mut grid = Self { origin, cells_per_unit, shape, entries: Vec::new(), starts: Vec::new() };

        let number = |point: Vec2| grid.cell(point).dot(USizeVec2::new(1, shape.x));
        let mut order = Vec::from_iter(plants.iter().map(|plant| number(plant.centre())).zip(0..));
        order.sort_unstable_by_key(|&(cell, _)| cell);
        for (cell, index) in order {
            grid.starts.resize(cell + 1, grid.entries.len());
            grid.entries.push(Entry { centre: plants[index].centre(), size: plants[index].size(), index });
        }
        grid.starts.resize(shape.element_product() + 1, plants.len());
        grid
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Every plant within `reach` of `point` along both axes, and some a little further.
    pub fn around(&self, point: Vec2, reach: f32) -> impl Iterator<Item = &Entry> {
        let (first, last) = (self.cell(point - reach), self.cell(point + reach));
        let rows = (first.y..last.y + 1).map(|y| &self.starts[y * self.shape.x..]);
        rows.flat_map(move |row| &self.entries[row[first.x]..row[last.x + 1]])
    }

    fn cell(&self, point: Vec2) -> USizeVec2 {
        ((point - self.origin) * self.cells_per_unit).as_usizevec2().min(self.shape - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_once_each_plant_that_trying_them_all_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut point = |extent: Vec2| extent * Vec2::new(random.f32() - 0.5, random.f32() - 0.5);
        for (count, extent) in [(0, [1.0, 1.0]), (5, [0.0, 0.0]), (50, [0.0, 9.0]), (900, [9.0, 2.0])] {
            let plants = Vec::from_iter((0..count).map(|_| Rect::around(point(extent.into()), Vec2::splat(0.1))));
            let grid = Grid::new(&plants);
            for reach in [0.05, 0.7, 20.0].repeat(30) {
                let at = point(Vec2::splat(12.0));
                let is_near = |&index: &usize| (plants[index].centre() - at).abs().max_element() < reach;
                let mut found = Vec::from_iter(grid.around(at, reach).map(|entry| entry.index).filter(is_near));
                found.sort_unstable();
                assert_eq!(found, Vec::from_iter((0..count).filter(is_near)));
            }
        }
    }
}

//! The ground that one picture covers.

use geo::{Area, BooleanOps, BoundingRect, LineString, MapCoords, MultiPolygon, Polygon};
use glam::Vec2;

use super::similarity::Similarity;
use crate::geometry::Rect;

/// Any shape of ground.
pub type Ground = MultiPolygon<f32>;

/// A convex quadrilateral, clockwise on screen.
#[derive(Clone, Copy)]
pub struct Footprint(pub [Vec2; 4]);

impl Footprint {
    pub fn moved(&self, by: &Similarity) -> Footprint {
        Footprint(self.0.map(|corner| by.point(corner)))
    }

    pub fn bounds(&self) -> Rect {
        Rect { min: self.0.into_iter().fold(Vec2::MAX, Vec2::min), max: self.0.into_iter().fold(Vec2::MIN, Vec2::max) }
    }

    /// How far inside `point` is; negative outside.
    pub fn depth(&self, point: Vec2) -> f32 {
        (0..4).map(|edge| self.depth_from(edge, point)).fold(f32::INFINITY, f32::min)
    }

    fn depth_from(&self, edge: usize, point: Vec2) -> f32 {
        (self.0[(edge + 1) % 4] - self.0[edge]).normalize().perp_dot(point - self.0[edge])
    }

    /// False if each piece of `ground` lies wholly beyond one of the edges.
    fn may_touch(&self, ground: &Ground) -> bool {
        let reaches = |piece: &Polygon<f32>, edge| {
            piece.exterior().coords().any(|at| self.depth_from(edge, at.x_y().into()) > 0.0)
        };
        ground.iter().any(|piece| (0..4).all(|edge| reaches(piece, edge)))
    }

    /// How much this look's opinion of a plant is worth: 1 if the whole of it is in view, falling fast as it is cut off.
    pub fn clarity(&self, plant: Rect) -> f32 {
        (0.5 + self.depth(plant.centre()) / plant.side()).clamp(0.0, 1.0).powi(4)
    }

    pub fn polygon(&self) -> Polygon<f32> {
        Polygon::new(LineString::from_iter(self.0.map(<[f32; 2]>::from)), vec![])
    }
}

/// What none of `footprints` covers, unless that is under `least_area`.
///
/// They are taken away one by one, nearest first: hundreds may lie on one spot, and together each would cut every other.
pub fn uncovered<'a>(
    ground: Ground,
    footprints: impl Iterator<Item = &'a Footprint>,
    least_area: f32,
) -> Option<Ground> {
    let (centre, mut left) = (ground.bounding_rect()?.center().x_y().into(), ground);
    let mut footprints = Vec::from_iter(footprints.map(|footprint| (footprint.depth(centre), footprint)));
    footprints.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, footprint) in footprints {
        if footprint.may_touch(&left) {
            left = Some(left.difference(&footprint.polygon())).filter(|left| left.unsigned_area() >= least_area)?;
        }
    }
    Some(left)
}

pub fn moved(ground: &Ground, by: &Similarity) -> Ground {
    ground.map_coords(|point| by.point(Vec2::new(point.x, point.y)).to_array().into())
}

//! The area that two shapes share, for far less than it costs to build their intersection.
//!
//! A polygon is the signed sum of the triangles that fan out from a corner of each ring, and cutting a ring down to
//! a triangle keeps its signed area right even where it leaves the ring in pieces.

use geo::{CoordNum, LineString, MultiPolygon};
use glam::DVec2;

/// Rings that are not closed, turning so that outlines have a positive area and holes a negative one.
pub struct Rings(Vec<Vec<DVec2>>);

impl Rings {
    pub fn of<T: CoordNum + Into<f64>>(shape: &MultiPolygon<T>, place: impl Fn(DVec2) -> DVec2) -> Self {
        let ring = |ring: &LineString<T>, is_hole: bool| {
            let corners = ring.coords().skip(1).map(|at| place(DVec2::new(at.x.into(), at.y.into())));
            let mut corners = Vec::from_iter(corners);
            if (area(&corners) < 0.0) != is_hole {
                corners.reverse();
            }
            corners
        };
        let rings = shape.iter().flat_map(|polygon| {
            polygon.interiors().iter().map(|hole| ring(hole, true)).chain([ring(polygon.exterior(), false)])
        });
        Self(rings.filter(|ring| ring.len() >= 3).collect())
    }

    pub fn area(&self) -> f64 {
        self.0.iter().map(|ring| area(ring)).sum()
    }

    /// The least and greatest corner of the box round it.
    pub fn bounds(&self) -> Option<[DVec2; 2]> {
        let corners = || self.0.iter().flatten().copied();
        Some([corners().reduce(DVec2::min)?, corners().reduce(DVec2::max)?])
    }

    /// Quickest when `self` is the smaller.
    pub fn shared_area(&self, other: &Rings) -> f64 {
        let Some([min, max]) = self.bounds() else { return 0.0 };
        let mut shared = 0.0;
        for ring in &other.0 {
            let near = cut(ring, &[min, min.with_x(max.x), max, min.with_y(max.y)]);
            for own in self.0.iter().filter(|_| !near.is_empty()) {
                for &[from, to] in own[1..].array_windows() {
                    shared += match area(&[own[0], from, to]) {
                        sign if sign > 0.0 => area(&cut(&near, &[own[0], from, to])),
                        sign if sign < 0.0 => -area(&cut(&near, &[own[0], to, from])),
                        _ => 0.0,
                    };
                }
            }
        }
        shared
    }
}

fn edges(ring: &[DVec2]) -> impl Iterator<Item = (DVec2, DVec2)> {
    ring.iter().copied().zip(ring.iter().copied().cycle().skip(1))
}

fn area(ring: &[DVec2]) -> f64 {
    edges(ring).map(|(from, to)| (from - ring[0]).perp_dot(to - ring[0])).sum::<f64>() / 2.0
}

/// Sutherland and Hodgman's clipping, to a convex window of positive area.
fn cut(ring: &[DVec2], window: &[DVec2]) -> Vec<DVec2> {
    let (mut kept, mut whole) = (ring.to_vec(), Vec::with_capacity(ring.len() + window.len()));
    for (start, end) in edges(window) {
        std::mem::swap(&mut kept, &mut whole);
        kept.clear();
        for (from, to) in edges(&whole) {
            let [from_depth, to_depth] = [from, to].map(|corner| (end - start).perp_dot(corner - start));
            if from_depth >= 0.0 {
                kept.push(from);
            }
            if (from_depth >= 0.0) != (to_depth >= 0.0) {
                kept.push(from.lerp(to, from_depth / (from_depth - to_depth)));
            }
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use geo::{Area, BooleanOps, Polygon};

    use super::*;

    #[test]
    fn it_agrees_with_building_the_intersection() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut star_with_hole = || {
            let centre = DVec2::new(random.f64(), random.f64()) * 3.0;
            let mut ring = |least: f64| {
                let corner =
                    |nth| centre + DVec2::from_angle(f64::from(nth) * 0.7) * least * (1.0 + 2.0 * random.f64());
                LineString::from_iter((0..9).map(corner).map(<[f64; 2]>::from))
            };
            MultiPolygon::from(Polygon::new(ring(1.0), vec![ring(0.3)]))
        };
        for _ in 0..300 {
            let (one, other) = (star_with_hole(), star_with_hole());
            let shared = Rings::of(&one, |at| at).shared_area(&Rings::of(&other, |at| at));
            assert!((shared - one.intersection(&other).unsigned_area()).abs() < 1e-5);
        }
    }
}

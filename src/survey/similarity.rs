//! Shift, turn and zoom in the plane, and the least-squares fit of one to pairs of points.

use std::ops::Mul;

use glam::{DVec2, Vec2};

use crate::geometry::Rect;

/// `point -> turn * point + shift`, with `turn` as a complex number.
#[derive(Clone, Copy, Debug)]
pub struct Similarity {
    pub turn: DVec2,
    pub shift: DVec2,
}

impl Similarity {
    pub const IDENTITY: Self = Self::shifting(DVec2::ZERO);

    pub const fn shifting(shift: DVec2) -> Self {
        Self { turn: DVec2::X, shift }
    }

    pub const fn turning(turn: DVec2) -> Self {
        Self { turn, shift: DVec2::ZERO }
    }

    pub fn scale(&self) -> f64 {
        self.turn.length()
    }

    pub fn at_scale(&self, scale: f64) -> Self {
        Self { turn: self.turn.normalize() * scale, ..*self }
    }

    pub fn inverse(&self) -> Self {
        let turn = conjugate(self.turn) / self.turn.length_squared();
        Self { turn, shift: -turn.rotate(self.shift) }
    }

    pub fn apply(&self, point: DVec2) -> DVec2 {
        self.turn.rotate(point) + self.shift
    }

    pub fn point(&self, point: Vec2) -> Vec2 {
        self.apply(point.as_dvec2()).as_vec2()
    }

    /// The box round the ellipse that `rect` holds, which unlike the box round `rect` does not grow with each turn.
    pub fn rect(&self, rect: Rect) -> Rect {
        let (turn, size) = (self.turn.as_vec2(), rect.size());
        Rect::around(self.point(rect.centre()), Vec2::new((size * turn).length(), (size * turn.perp()).length()))
    }
}

impl Mul for Similarity {
    type Output = Self;

    fn mul(self, first: Self) -> Self {
        Self { turn: self.turn.rotate(first.turn), shift: self.apply(first.shift) }
    }
}

fn conjugate(z: DVec2) -> DVec2 {
    DVec2::new(z.x, -z.y)
}

/// The weighted mean of several opinions of one pose.
#[derive(Default)]
pub struct Mean {
    weight: f64,
    turn: DVec2,
    shift: DVec2,
}

impl Mean {
    pub fn add(&mut self, pose: Similarity, weight: f64) {
        self.weight += weight;
        self.turn += pose.turn * weight;
        self.shift += pose.shift * weight;
    }

    /// `None` without any opinion.
    pub fn pose(&self) -> Option<Similarity> {
        (self.turn != DVec2::ZERO)
            .then(|| Similarity { turn: self.turn / self.weight, shift: self.shift / self.weight })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Fit {
    weight: f64,
    from: DVec2,
    to: DVec2,
    cross: DVec2,
    from_spread: f64,
    to_spread: f64,
}

impl Fit {
    /// A fit that leans towards changing nothing, as if `points` had each been seen in place with `weight`.
    pub fn held_at(points: [Vec2; 4], weight: f32) -> Self {
        let mut fit = Self::default();
        points.into_iter().for_each(|point| fit.add(point, point, weight));
        fit
    }

    pub fn add(&mut self, from: impl Into<DVec2>, to: impl Into<DVec2>, weight: f32) {
        // Running means, so that points far from the origin lose no precision.
        let (from, to, weight) = (from.into() - self.from, to.into() - self.to, f64::from(weight));
        self.weight += weight;
        let share = weight / self.weight;
        self.from += from * share;
        self.to += to * share;
        self.cross += conjugate(from).rotate(to) * weight * (1.0 - share);
        self.from_spread += from.length_squared() * weight * (1.0 - share);
        self.to_spread += to.length_squared() * weight * (1.0 - share);
    }

    /// `None` until two distinct points have been added.
    pub fn solve(&self) -> Option<Similarity> {
        let turn = self.cross / self.from_spread;
        turn.length().is_normal().then(|| Similarity { turn, shift: self.to - turn.rotate(self.from) })
    }

    /// The length of the line whose evenly spaced points would be as spread out as the `from` points.
    pub fn extent(&self) -> f64 {
        (12.0 * self.from_spread / self.weight).sqrt()
    }

    /// The root mean square of what the fit leaves unexplained.
    pub fn residual(&self) -> f64 {
        ((self.to_spread - self.cross.length_squared() / self.from_spread).max(0.0) / self.weight).sqrt()
    }
}

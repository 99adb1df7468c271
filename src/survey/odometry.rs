//! Where the camera is, by adding up the motion of the picture.

use glam::DVec2;

use super::optics::Projection;
use super::similarity::{Fit, Similarity};
use super::tilt::TiltEstimate;
use crate::motion::{Flow, View};

/// Shorter moves, in widths, are jitter and add nothing to the distance travelled.
pub const PACE: f64 = 0.15;
/// The share of a scale error that is removed for each width travelled. Unchecked, scale would drift exponentially.
const SCALE_PULL: f64 = 0.05;

pub struct Odometry {
    /// From the camera frame to odometry's own.
    pub pose: Similarity,
    /// In widths. Error grows with it, so it is also the measure of how far apart two moments of a flight are.
    pub travelled: f64,
    /// The scale that `pose` should have, by the latest height.
    expected_scale: f64,
    /// Motion has been lost since then, so `pose` may be at any scale.
    rescale: bool,
    last_pace: DVec2,
    tilt: TiltEstimate,
}

impl Default for Odometry {
    fn default() -> Self {
        let (pose, tilt) = (Similarity::IDENTITY, TiltEstimate::default());
        Self { pose, travelled: 0.0, expected_scale: 1.0, rescale: false, last_pace: DVec2::ZERO, tilt }
    }
}

impl Odometry {
    pub fn follow(&mut self, flow: &Flow, view: View, projection: &Projection) {
        let mut fit = Fit::default();
        for (from, to, weight) in flow.matches() {
            fit.add(projection.point(to), projection.point(from), weight);
        }
        self.pose = self.pose * fit.solve().unwrap_or(Similarity::IDENTITY);
        self.tilt.add(flow, view);
        let pace = self.pose.shift.distance(self.last_pace) / self.pose.scale();
        if pace > PACE {
            self.travelled += pace;
            self.last_pace = self.pose.shift;
            self.pose.turn *= (self.expected_scale / self.pose.scale()).powf(SCALE_PULL * pace);
        }
    }

    /// The picture's motion is unknown, which is reckoned as having travelled `widths`.
    pub fn lose(&mut self, widths: f64) {
        self.travelled += widths;
        self.rescale = true;
    }

    pub fn expect_scale(&mut self, scale: f64) {
        if std::mem::take(&mut self.rescale) {
            self.pose.turn *= scale / self.pose.scale();
        }
        self.expected_scale = scale;
    }

    pub fn seen_perspective(&self) -> f64 {
        self.tilt.perspective().into()
    }
}

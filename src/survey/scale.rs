//! How many metres a map unit is. Height and lens say one thing; GPS against the picture's motion says another.

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::odometry::Odometry;
use super::optics::Projection;
use super::similarity::{Fit, Similarity};
use crate::pose::Position;
use crate::quality::Flag;

/// GPS is metres off, but its error changes slowly: this much at once, and this much more each second, up to a limit.
pub const GPS_NOISE_M: f64 = 0.15;
const GPS_DRIFT_M_PER_S: f64 = 0.025;
const GPS_MAX_DRIFT_M: f64 = 2.0;
/// Widths of travel over which the map's heading holds well enough to fit it to GPS in one piece.
const LEG_WIDTHS: f64 = 50.0;
/// A scale from GPS with a larger relative error than the first is flagged, and than the second is not used.
const DOUBTFUL: f64 = 0.05;
const USELESS: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ScaleSource {
    /// Height and lens.
    Geometry,
    /// Metres flown against pixels moved.
    Gps,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    #[serde(skip)]
    pub metres_per_unit: f64,
    /// Where the two agree they are blended, and this is the one with more say.
    pub source: ScaleSource,
    /// Relative, in length; twice this in area.
    pub error: f64,
    /// The scale from GPS over the scale from geometry, where both are known.
    pub gps_ratio: Option<f64>,
    #[serde(skip)]
    pub flag: Option<Flag>,
}

#[derive(Default)]
pub struct Scale {
    /// Fixed by the first look that had height and lens.
    metres_per_unit: Option<f64>,
    /// Sums over the ground seen with geometry: its area, the same times its error, and the part that was assumed.
    area: f64,
    area_error: f64,
    area_assumed: f64,
    origin: Option<Position>,
    leg: Option<Leg>,
    earlier_legs: Votes,
    /// From odometry's offsets to metres east and south, as a complex number.
    bearing: Option<DVec2>,
}

/// A stretch of flight, as the picture measured it against as GPS did.
struct Leg {
    fit: Fit,
    began_s: f64,
    began_travelled: f64,
    seconds: f64,
    travelled: f64,
    pose: Similarity,
    walked: DVec2,
}

/// Estimates of metres per unit, each weighted by its inverse variance.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Votes {
    weight: f64,
    sum: f64,
}

/// All that a [`Scale`] has learnt, without the leg that it is in the middle of.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ScaleMemory {
    metres_per_unit: Option<f64>,
    area: f64,
    area_error: f64,
    area_assumed: f64,
    origin: Option<Position>,
    votes: Votes,
    bearing: Option<[f64; 2]>,
}

impl ScaleMemory {
    pub fn estimate(self) -> Option<Estimate> {
        Scale::from(self).estimate()
    }
}

impl From<ScaleMemory> for Scale {
    fn from(memory: ScaleMemory) -> Self {
        let ScaleMemory { metres_per_unit, area, area_error, area_assumed, origin, votes, bearing } = memory;
        let bearing = bearing.map(DVec2::from);
        Self { metres_per_unit, area, area_error, area_assumed, origin, leg: None, earlier_legs: votes, bearing }
    }
}

impl Scale {
    pub fn memory(&self) -> ScaleMemory {
        let Self { metres_per_unit, area, area_error, area_assumed, origin, .. } = *self;
        let (votes, bearing) = (self.votes(), self.bearing.map(Into::into));
        ScaleMemory { metres_per_unit, area, area_error, area_assumed, origin, votes, bearing }
    }

    /// Tells `odometry` what scale height and lens call for.
    pub fn anchor(&mut self, odometry: &mut Odometry, projection: &Projection) {
        let Some(footage) = projection.footage else { return };
        let metres_per_unit = *self.metres_per_unit.get_or_insert(footage.metres_per_width / odometry.pose.scale());
        odometry.expect_scale(footage.metres_per_width / metres_per_unit);
    }

    /// True map units for each unit of the map as it has drifted, here.
    pub fn correction(&self, odometry: &Odometry, projection: &Projection) -> f64 {
        let known = projection.footage.zip(self.metres_per_unit);
        known.map_or(1.0, |(footage, metres_per_unit)| {
            footage.metres_per_width / metres_per_unit / odometry.pose.scale()
        })
    }

    pub fn add_ground(&mut self, area: f64, projection: &Projection) {
        if let Some(footage) = projection.footage {
            self.area += area;
            self.area_error += area * footage.error;
            self.area_assumed += if footage.assumed { area } else { 0.0 };
        }
    }

    /// Metres east and south of the survey's first fix.
    pub fn local(&mut self, position: Position) -> DVec2 {
        position.east_south_of(*self.origin.get_or_insert(position))
    }

    /// GPS put the camera at `fix` when it was where `odometry` has it.
    pub fn add_fix(&mut self, fix: DVec2, odometry: &Odometry, projection: &Projection, correction: f64, seconds: f64) {
        let Odometry { pose, travelled, .. } = *odometry;
        if self.leg.as_ref().is_some_and(|leg| travelled - leg.began_travelled > LEG_WIDTHS) {
            self.end_leg();
        }
        let (fit, walked) = (Fit::default(), DVec2::ZERO);
        let leg = self.leg.get_or_insert(Leg {
            fit,
            began_s: seconds,
            began_travelled: travelled,
            seconds,
            travelled: -1.0,
            pose,
            walked,
        });
        // Sampled by distance, so that a long hover does not outweigh the flying.
        if travelled > leg.travelled {
            leg.walked += (pose.apply(projection.nadir) - leg.pose.apply(projection.nadir)) * correction;
            (leg.pose, leg.travelled, leg.seconds) = (pose, travelled, seconds);
            leg.fit.add(leg.walked, fix, 1.0);
            self.bearing = leg.estimate().filter(|&(_, error)| error < USELESS).map(|(turn, _)| turn).or(self.bearing);
        }
    }

    /// To be called when odometry has lost the camera's place.
    pub fn end_leg(&mut self) {
        self.earlier_legs = self.votes();
        self.leg = None;
    }

    /// The offset in odometry's frame that a GPS offset stands for.
    pub fn odometry_offset(&self, metres: DVec2) -> Option<DVec2> {
        self.bearing.map(|turn| DVec2::new(turn.x, -turn.y).rotate(metres) / turn.length_squared())
    }

    fn votes(&self) -> Votes {
        let Votes { weight, sum } = self.earlier_legs;
        // A leg that is mostly GPS drift gives a biased scale, not just a noisy one.
        match self.leg.as_ref().and_then(Leg::estimate).filter(|&(_, error)| error < USELESS) {
            Some((turn, error)) => Votes { weight: weight + error.powi(-2), sum: sum + turn.length() * error.powi(-2) },
            None => self.earlier_legs,
        }
    }

    pub fn estimate(&self) -> Option<Estimate> {
        let votes = self.votes();
        let gps = (votes.weight > 0.0).then(|| {
            let error = votes.weight.powf(-0.5).max(0.01);
            let (metres_per_unit, flag) = (votes.sum / votes.weight, (error > DOUBTFUL).then_some(Flag::ScaleAssumed));
            Estimate { metres_per_unit, source: ScaleSource::Gps, error, gps_ratio: None, flag }
        });
        let geometry = self.metres_per_unit.filter(|_| self.area > 0.0).map(|metres_per_unit| {
            let flag = (self.area_assumed > 0.02 * self.area).then_some(Flag::ScaleAssumed);
            Estimate {
                metres_per_unit,
                source: ScaleSource::Geometry,
                error: self.area_error / self.area,
                gps_ratio: None,
                flag,
            }
        });
        let (Some(gps), Some(geometry)) = (gps, geometry) else { return gps.or(geometry) };
        let ratio = gps.metres_per_unit / geometry.metres_per_unit;
        let chosen = if ratio.ln().abs() > gps.error + geometry.error {
            Estimate { flag: Some(Flag::ScaleContradicted), ..gps }
        } else {
            let share = geometry.error.powi(2) / (geometry.error.powi(2) + gps.error.powi(2));
            let (metres_per_unit, error) = (geometry.metres_per_unit * ratio.powf(share), gps.error * share.sqrt());
            Estimate { metres_per_unit, error, ..if share > 0.5 { gps } else { geometry } }
        };
        Some(Estimate { gps_ratio: Some(ratio), ..chosen })
    }
}

impl Leg {
    fn estimate(&self) -> Option<(DVec2, f64)> {
        gps_scale(&self.fit, self.seconds - self.began_s, f64::INFINITY)
    }
}

/// Metres for each unit, as a complex number, and its relative error, from a `fit` to the fixes of so many `seconds`.
pub fn gps_scale(fit: &Fit, seconds: f64, receiver_error_m: f64) -> Option<(DVec2, f64)> {
    let turn = fit.solve()?.turn;
    let drift_m = (GPS_NOISE_M + GPS_DRIFT_M_PER_S * seconds).min(GPS_MAX_DRIFT_M).min(receiver_error_m);
    // A GPS track that wanders about the picture's has shown itself to be worse than usual.
    let drift_m = drift_m.max(5.0 * fit.residual());
    Some((turn, drift_m / (fit.extent() * turn.length())))
}

//! Puts each submap on Earth.
//!
//! The map is right only locally and GPS only on average, so each submap takes the shift and turn that best fit the
//! track around it. "Around" follows the links between submaps: lanes that were recognised as overlapping share
//! their fixes and stay together, and nothing is averaged across a tear or a loss of motion.

use std::f64::consts::PI;
use std::ops::{Add, Mul};

use glam::DVec2;

use super::layout::{Joint, Layout};
use super::map::{Look, Submap};
use super::relief;
use super::scale::{Estimate, GPS_NOISE_M};
use super::similarity::Similarity;
use super::trust::REACH;
use crate::pose::Position;

/// What a receiver that does not state its accuracy is taken to be off by.
pub const PLAIN_GPS_ERROR_M: f64 = 2.5;
/// The share of a receiver's error that changes in the course of a flight.
pub const WANDERING_SHARE: f64 = 0.4;
/// Each round spreads a fix over one more link. These reach about 3 widths with RTK, and 12 with plain GPS.
const ROUNDS_PER_M: f64 = 60.0;
const MIN_ROUNDS: f64 = 4.0;
const MAX_ROUNDS: f64 = 80.0;
/// Along a lone pass the picture's heading drifts unchecked, and beyond about 4 widths GPS has the truer shape.
const LONE_PASS_ROUNDS: f64 = 8.0;
const COMPASS_ERROR_RAD: f64 = 0.08;
const MOST_STRETCH: f64 = 2.0;
/// Looks further apart in time say nothing of the track between them.
const LONGEST_GAP_S: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Positioning {
    /// The receiver's accuracy, as the user states it.
    pub error_m: Option<f64>,
    /// How much later than its telemetry each picture came.
    pub video_delay_s: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    /// From the submap's frame to metres east and south of the origin.
    pub to_ground: Similarity,
    /// The error that the receiver shares with its surroundings, which known points can take out.
    pub gps_error_m: f64,
    /// The error that they cannot: from an uncertain heading, and from GPS and the picture disagreeing.
    pub fit_error_m: f64,
    /// Its true size over that at the survey's scale. It is 1 unless GPS shows that the ground rises or falls.
    pub relief: f64,
    /// The position stood still while the ground went by.
    is_stuck: bool,
}

pub struct Placement {
    /// `None` without GPS. The map's own axes then stand in for east and south, and without scale its units for metres.
    pub origin: Option<Position>,
    /// For each submap; `None` if no fix is linked to it.
    pub submaps: Vec<Option<Placed>>,
}

impl Placement {
    /// Takes time in proportion to the map, so it is not for the frame path.
    pub fn new(submaps: &[Submap], scale: Option<Estimate>, positioning: Positioning) -> Self {
        let Layout { poses, joints } = Layout::new(submaps);
        let looks = Vec::from_iter(submaps.iter().flat_map(|submap| &submap.looks));
        let Some((origin, scale)) = looks.iter().find_map(|look| look.pose.position).zip(scale) else {
            let zoom = Similarity::turning(DVec2::X * scale.map_or(1.0, |scale| scale.metres_per_unit));
            let (gps_error_m, fit_error_m) = (f64::INFINITY, 0.0);
            let place =
                |pose| Some(Placed { to_ground: zoom * pose, gps_error_m, fit_error_m, relief: 1.0, is_stuck: false });
            return Self { origin: None, submaps: poses.into_iter().map(place).collect() };
        };
        let track = Vec::from_iter(
            looks.iter().filter_map(|look| Some((look.seconds, look.pose.position?.east_south_of(origin)))),
        );
        let fix = |look: &Look| {
            let error_m = positioning.error_m.or(look.pose.position_error_m).unwrap_or(PLAIN_GPS_ERROR_M);
            let fix = look.pose.position?.east_south_of(origin);
            Some((fix - velocity(&track, look.seconds, positioning.video_delay_s) * positioning.video_delay_s, error_m))
        };
        let sums = Vec::from_iter(submaps.iter().zip(&poses).map(|(submap, &pose)| Sums::of(submap, pose, fix)));
        let meets_another_pass = |(submap, joints): (&Submap, &Vec<Joint>)| {
            joints.iter().any(|joint| (submaps[joint.other].travelled - submap.travelled).abs() > 2.0 * REACH)
        };
        let is_tied = Vec::from_iter(submaps.iter().zip(&joints).map(meets_another_pass));
        let [near, far] = share_fixes(sums, &joints, &is_tied);
        let reliefs = relief::find(submaps, scale.metres_per_unit, fix);
        let placed = (0..submaps.len()).map(|submap| {
            // Where the plants tie passes together and their fixes disagree, it is GPS that has wandered.
            let wander_m = near[submap].mean().filter(|_| is_tied[submap]).map_or(0.0, Sums::possible_wander_m);
            far[submap].place(poses[submap], scale, reliefs[submap], wander_m)
        });
        let mut submaps = Vec::from_iter(placed);
        doubt_stuck_stretches(&mut submaps);
        Self { origin: Some(origin), submaps }
    }
}

impl Submap {
    /// Where its own few fixes put it: an origin, and the way to metres east and south of that.
    pub fn rough_place(&self, scale: Estimate) -> Option<(Position, Similarity)> {
        let origin = self.looks.iter().find_map(|look| look.pose.position)?;
        let pose = self.pose.at_scale(self.size());
        let sums = Sums::of(self, pose, |look| Some((look.pose.position?.east_south_of(origin), PLAIN_GPS_ERROR_M)));
        Some((origin, sums.place(pose, scale, 1.0, 0.0)?.to_ground))
    }
}

/// The ground of such a stretch may be anywhere along it.
fn doubt_stuck_stretches(submaps: &mut [Option<Placed>]) {
    let is_stuck = |placed: &Option<Placed>| placed.is_some_and(|placed| placed.is_stuck);
    for stretch in submaps.chunk_by_mut(|a, b| is_stuck(a) == is_stuck(b)).filter(|stretch| is_stuck(&stretch[0])) {
        let length_m: f64 = stretch.iter().flatten().map(|placed| placed.to_ground.scale()).sum();
        stretch.iter_mut().flatten().for_each(|placed| placed.fit_error_m += length_m);
    }
}

/// The mean velocity over the `delay_s` before `seconds`, or over as much of the track as is known about then.
fn velocity(track: &[(f64, DVec2)], seconds: f64, delay_s: f64) -> DVec2 {
    let (from_s, to_s) = (seconds.min(seconds - delay_s), seconds.max(seconds - delay_s));
    let first = track.partition_point(|&(at, _)| at < from_s).saturating_sub(1);
    let last = track.partition_point(|&(at, _)| at <= to_s).min(track.len() - 1);
    let steps = track[first..=last.max(first)].array_windows().map(|[from, to]| (to.0 - from.0, to.1 - from.1));
    let known = steps.filter(|&(elapsed, _)| elapsed <= LONGEST_GAP_S);
    let (elapsed, moved) = known.fold((0.0, DVec2::ZERO), |sum, step| (sum.0 + step.0, sum.1 + step.1));
    if elapsed > 0.0 { moved / elapsed } else { DVec2::ZERO }
}

/// Each submap's sums, averaged over a few widths about it, and then as far as the receiver's error calls for.
fn share_fixes(sums: Vec<Sums>, joints: &[Vec<Joint>], is_tied: &[bool]) -> [Vec<Sums>; 2] {
    let all = sums.iter().fold(Sums::default(), |all, &sums| all + sums);
    let rounds = (ROUNDS_PER_M * all.error_m / all.fixes).clamp(MIN_ROUNDS, MAX_ROUNDS);
    let pace = |submap: usize| if is_tied[submap] { 1.0 } else { (LONE_PASS_ROUNDS / rounds).min(1.0) };
    let round = |sums: Vec<Sums>, _| {
        Vec::from_iter((0..sums.len()).map(|submap| spread(&sums, submap, &joints[submap], pace(submap))))
    };
    let near_rounds = LONE_PASS_ROUNDS.min(rounds) as usize;
    let near = (0..near_rounds).fold(sums, round);
    let far = (near_rounds..rounds as usize).fold(near.clone(), round);
    [near, far]
}

/// Moves one submap's sums this share of the way to the mean of those about it.
fn spread(sums: &[Sums], submap: usize, joints: &[Joint], pace: f64) -> Sums {
    let add = |(all, weight), joint: &Joint| (all + sums[joint.other] * joint.weight, weight + joint.weight);
    let (all, weight) = joints.iter().fold((sums[submap], 1.0), add);
    sums[submap] * (1.0 - pace) + all * (pace / weight)
}

/// What a least-squares fit of the map's track to GPS needs, in a form that can be averaged.
#[derive(Clone, Copy, Default)]
struct Sums {
    fixes: f64,
    map: DVec2,
    gps: DVec2,
    cross: DVec2,
    /// Of the lengths of `map` and of `gps`.
    squares: DVec2,
    error_m: f64,
    /// The turn from the map to east and south, by compass.
    compass: DVec2,
}

impl Sums {
    fn of(submap: &Submap, pose: Similarity, fix: impl Fn(&Look) -> Option<(DVec2, f64)>) -> Self {
        let sums = |look: &Look| {
            let (map, (gps, error_m)) = (pose.apply(look.nadir), fix(look)?);
            let facing = pose.turn.rotate(look.facing).to_angle();
            Some(Sums {
                fixes: 1.0,
                map,
                gps,
                cross: cross(map, gps),
                squares: DVec2::new(map.length_squared(), gps.length_squared()),
                error_m,
                compass: look.pose.heading_deg.map_or(DVec2::ZERO, |deg| DVec2::from_angle(deg.to_radians() - facing)),
            })
        };
        submap.looks.iter().filter_map(sums).fold(Self::default(), Add::add)
    }

    fn mean(self) -> Option<Self> {
        (self.fixes > 1e-30).then(|| self * (1.0 / self.fixes))
    }

    /// Of a mean: the map's variance, the turn that best fits it to GPS, and the root mean square of what that leaves.
    fn fit(self) -> (f64, DVec2, f64) {
        let spread = (self.squares - DVec2::new(self.map.length_squared(), self.gps.length_squared())).max(DVec2::ZERO);
        let covariance = self.cross - cross(self.map, self.gps);
        let turn = Some(covariance / spread.x).filter(|turn| turn.is_finite()).unwrap_or(DVec2::X);
        (spread.x, turn, (spread.y - turn.length_squared() * spread.x).max(0.0).sqrt())
    }

    /// Of a mean: as much of its residual as the receiver's accuracy allows for.
    fn possible_wander_m(self) -> f64 {
        self.fit().2.min(WANDERING_SHARE * self.error_m)
    }

    /// `excused_m` is the part of the residual that is known to be no fault of the map's.
    fn place(self, pose: Similarity, scale: Estimate, relief: f64, excused_m: f64) -> Option<Placed> {
        let (mean, metres_per_unit) = (self.mean()?, scale.metres_per_unit * relief);
        let (variance, by_gps, residual_m) = mean.fit();

        // Error that GPS shares along the whole stretch does not turn it; error that changes on the way does.
        let wander_m = (2.0 * residual_m).max(mean.error_m.min(2.0 * GPS_NOISE_M));
        let gps_weight = 12.0 * variance * (metres_per_unit / wander_m).powi(2);
        let compass_weight = mean.compass.length() / COMPASS_ERROR_RAD.powi(2);
        let heading = by_gps.normalize_or_zero() * gps_weight + mean.compass.normalize_or_zero() * compass_weight;
        let heading_error = heading.length().powf(-0.5).min(PI);
        let gps_share = gps_weight / (gps_weight + scale.error.powi(-2));
        let stretch = (by_gps.length() / metres_per_unit).powf(gps_share);
        // A position that has stuck fits perfectly, at a scale of nothing.
        let is_stuck = stretch.ln().abs() > MOST_STRETCH.ln();
        let zoom = if is_stuck { metres_per_unit } else { metres_per_unit * stretch };

        let turn = heading.normalize_or(DVec2::X) * zoom;
        let lever_m = (pose.shift.distance(mean.map) + pose.scale() / 2.0) * zoom;
        let extent_m = (12.0 * variance).sqrt() * zoom;
        let misfit_m = if is_stuck { extent_m } else { (residual_m.powi(2) - excused_m.powi(2)).max(0.0).sqrt() };
        Some(Placed {
            to_ground: Similarity { turn, shift: mean.gps - turn.rotate(mean.map) } * pose,
            gps_error_m: mean.error_m,
            fit_error_m: misfit_m.hypot(heading_error * lever_m),
            relief,
            is_stuck,
        })
    }
}

/// `to` over `from` as complex numbers, times the square of `from`'s length.
fn cross(from: DVec2, to: DVec2) -> DVec2 {
    DVec2::new(from.dot(to), from.perp_dot(to))
}

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            fixes: self.fixes + other.fixes,
            map: self.map + other.map,
            gps: self.gps + other.gps,
            cross: self.cross + other.cross,
            squares: self.squares + other.squares,
            error_m: self.error_m + other.error_m,
            compass: self.compass + other.compass,
        }
    }
}

impl Mul<f64> for Sums {
    type Output = Self;

    fn mul(self, by: f64) -> Self {
        Self {
            fixes: self.fixes * by,
            map: self.map * by,
            gps: self.gps * by,
            cross: self.cross * by,
            squares: self.squares * by,
            error_m: self.error_m * by,
            compass: self.compass * by,
        }
    }
}

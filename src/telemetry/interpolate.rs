//! The pose at a moment, from those before and after it.

use crate::pose::{Pose, Position};

/// Poses further apart than this say nothing of the time between them.
pub const LONGEST_GAP_S: f64 = 3.0;
/// The rest of a pose holds for half of that gap, but the aircraft soon leaves its position behind.
const POSITION_HOLDS_S: f64 = 0.25;

/// `before` and `after` are the nearest on each side of `seconds`, with their times.
pub fn pose_at(seconds: f64, before: Option<(f64, Pose)>, after: Option<(f64, Pose)>) -> Option<Pose> {
    let pose = match (before, after) {
        (Some((from_s, from)), Some((to_s, to))) if to_s - from_s <= LONGEST_GAP_S => {
            interpolate(&from, &to, (seconds - from_s) / (to_s - from_s))
        }
        _ => {
            let mut aged = before.into_iter().chain(after).map(|(at_s, pose)| ((at_s - seconds).abs(), pose));
            let (age_s, pose) = aged.find(|&(age_s, _)| age_s <= LONGEST_GAP_S / 2.0)?;
            Pose { position: pose.position.filter(|_| age_s <= POSITION_HOLDS_S), ..pose }
        }
    };
    (pose != Pose::default()).then_some(pose)
}

/// `fraction` runs from 0 at `from` to 1 at `to`. What only one of them knows is taken from the nearer.
fn interpolate(from: &Pose, to: &Pose, fraction: f64) -> Pose {
    let linear = |from: f64, to: f64| from + (to - from) * fraction;
    let circular = |from: f64, to: f64| from + signed_degrees(to - from) * fraction;
    let nearer = if fraction < 0.5 { from } else { to };
    let blend = |part: fn(&Pose) -> Option<f64>| part(from).zip(part(to)).map(|(a, b)| linear(a, b)).or(part(nearer));
    let position = from.position.zip(to.position).map(|(from, to)| Position {
        latitude: linear(from.latitude, to.latitude),
        longitude: signed_degrees(circular(from.longitude, to.longitude)),
    });
    let heading = from.heading_deg.zip(to.heading_deg).map(|(from, to)| circular(from, to).rem_euclid(360.0));
    Pose {
        position: position.or(nearer.position),
        position_error_m: blend(|pose| pose.position_error_m),
        above_take_off_m: blend(|pose| pose.above_take_off_m),
        above_canopy_m: blend(|pose| pose.above_canopy_m),
        heading_deg: heading.or(nearer.heading_deg),
        gimbal_pitch_deg: blend(|pose| pose.gimbal_pitch_deg),
        aircraft_pitch_deg: blend(|pose| pose.aircraft_pitch_deg),
        focal_length_mm: blend(|pose| pose.focal_length_mm),
    }
}

/// From -180 to 180.
fn signed_degrees(degrees: f64) -> f64 {
    degrees - 360.0 * (degrees / 360.0).round()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn angles_go_the_short_way_round() {
        let pose = |longitude, heading| Pose {
            position: Some(Position { latitude: 10.0, longitude }),
            heading_deg: Some(heading),
            ..Pose::default()
        };
        assert_eq!(interpolate(&pose(179.0, 350.0), &pose(-179.0, 10.0), 0.75), pose(-179.5, 5.0));
    }

    #[test]
    fn a_position_is_not_held_for_as_long_as_a_height() {
        let height = Pose { above_take_off_m: Some(4.0), ..Pose::default() };
        let pose = Pose { position: Some(Position { latitude: 48.0, longitude: 1.5 }), ..height };
        let seen = [0.1, 1.0, 2.0, 9.0, 9.9].map(|seconds| pose_at(seconds, Some((0.0, pose)), Some((10.0, pose))));
        assert_eq!(seen, [Some(pose), Some(height), None, Some(height), Some(pose)]);
    }

    #[test]
    fn what_one_end_lacks_comes_from_the_nearer() {
        let known = Pose { above_canopy_m: Some(3.0), ..Pose::default() };
        assert_eq!(interpolate(&known, &Pose::default(), 0.4), known);
        assert_eq!(interpolate(&known, &Pose::default(), 0.6), Pose::default());
    }
}

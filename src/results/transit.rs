//! Tells surveying from getting there.

use crate::survey::{Look, Submap};

/// Ground seen at more than this many times the working scale, or less than its inverse, was seen on the way.
const SCALE_RANGE: f64 = 2.0;
/// A submap over which the aircraft rose or sank this far, and this many times as far as it moved, is a take-off or landing.
const MIN_CLIMB_M: f64 = 0.4;
const STEEP: f64 = 2.0;

/// For each submap, whether it was seen on the ground, going straight up or down, or far from the working height.
pub fn find(submaps: &[Submap]) -> Vec<bool> {
    let working = working_scale(submaps);
    let off_height =
        |submap: &Submap| working.is_some_and(|working| (submap.size() / working).ln().abs() > SCALE_RANGE.ln());
    let transit = Vec::from_iter(submaps.iter().map(|submap| off_height(submap) || is_vertical(submap)));
    // A survey that never left the spot is all there is to report.
    if transit.iter().all(|&transit| transit) { vec![false; submaps.len()] } else { transit }
}

/// The scale at which the median plant was seen.
fn working_scale(submaps: &[Submap]) -> Option<f64> {
    let mut seen = Vec::from_iter(submaps.iter().map(|submap| (submap.size(), submap.count())));
    seen.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = seen.iter().map(|(_, count)| count).sum::<f64>() / 2.0;
    let is_median = |&(_, count): &(f64, f64)| {
        left -= count;
        left < 0.0
    };
    seen.into_iter().find(is_median).map(|(scale, _)| scale)
}

fn is_vertical(submap: &Submap) -> bool {
    let climb = |first: &Look, last: &Look| {
        let rise_m = (last.pose.above_take_off_m? - first.pose.above_take_off_m?).abs();
        let run_m = last.pose.position?.east_north_of(first.pose.position?).length();
        Some(rise_m > MIN_CLIMB_M.max(STEEP * run_m))
    };
    submap.looks.first().zip(submap.looks.last()).and_then(|(first, last)| climb(first, last)).unwrap_or(false)
}

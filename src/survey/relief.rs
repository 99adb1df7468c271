//! Finds where the crop is nearer or further than height and lens say, as on a slope.
//!
//! Height is above take-off, so ground that falls a metre under a camera at 4 m would have its density put 56% high.
//! The survey's one scale takes out the mean of that. What is left shows in the GPS track about each submap.

use glam::DVec2;

use super::map::{Look, Submap};
use super::scale::gps_scale;
use super::similarity::{Fit, Similarity};

/// In widths of travel each way. Shorter stretches follow the ground more closely, but only RTK can measure them.
const REACHES: [f64; 4] = [3.0, 6.0, 12.0, 24.0];
/// Relative errors. Beyond the second, GPS is more likely to have stuck or leapt than the ground to slope.
const SURE_ENOUGH: f64 = 0.025;
const USELESS: f64 = 0.12;
/// Thousands of stretches are measured, and some are further out than their error.
const CAUTION: f64 = 1.5;
/// What parallax and the barometer put the two scales apart by on level ground.
const LEVEL_SCATTER: f64 = 0.015;

/// A look that has a fix.
struct Waypoint {
    travelled: f64,
    seconds: f64,
    /// By the picture's motion, in metres at the survey's scale.
    walked: DVec2,
    fix: DVec2,
    error_m: f64,
}

/// For each submap, its true size over what `metres_per_unit` makes it. `fix` gives a place in metres and its error.
pub fn find(submaps: &[Submap], metres_per_unit: f64, fix: impl Fn(&Look) -> Option<(DVec2, f64)>) -> Vec<f64> {
    let (mut reliefs, mut track) = (Vec::new(), Vec::new());
    let mut pose = Similarity::IDENTITY;
    for (index, submap) in submaps.iter().enumerate() {
        pose = pose.at_scale(metres_per_unit * submap.size());
        let waypoint = |look: &Look| {
            let (travelled, seconds, (fix, error_m)) = (submap.travelled, look.seconds, fix(look)?);
            Some(Waypoint { travelled, seconds, walked: pose.apply(look.nadir), fix, error_m })
        };
        track.extend(submap.looks.iter().filter_map(waypoint));
        // By links, since on the map a lane is drawn to fit the one before.
        match submap.neighbours.iter().find(|link| link.other == index + 1) {
            Some(next) => pose = pose * next.pose,
            None => {
                let (chain, track) = (&submaps[reliefs.len()..=index], std::mem::take(&mut track));
                reliefs.extend(chain.iter().map(|submap| about(&track, submap.travelled)));
            }
        }
    }
    reliefs
}

fn about(track: &[Waypoint], travelled: f64) -> f64 {
    let measures = REACHES.into_iter().filter_map(|reach| {
        let [first, end] = [-reach, reach].map(|off| track.partition_point(|point| point.travelled < travelled + off));
        measure(track.get(first..end)?)
    });
    // Of those that are sure enough, this takes the first.
    let surest = measures.min_by(|a, b| a.1.max(SURE_ENOUGH).total_cmp(&b.1.max(SURE_ENOUGH)));
    let Some((ratio, error)) = surest else { return 1.0 };
    // No more than chance could explain changes nothing, and far more is taken at its word.
    let chance = CAUTION * error + LEVEL_SCATTER;
    ratio.powf((1.0 - (chance / ratio.ln()).powi(2)).max(0.0))
}

/// Metres by GPS for each metre walked, and the relative error of that.
fn measure(stretch: &[Waypoint]) -> Option<(f64, f64)> {
    let mut fit = Fit::default();
    stretch.iter().for_each(|point| fit.add(point.walked, point.fix, 1.0));
    let error_m = stretch.iter().map(|point| point.error_m).fold(0.0, f64::max);
    let (turn, error) = gps_scale(&fit, stretch.last()?.seconds - stretch.first()?.seconds, error_m)?;
    (error < USELESS).then_some((turn.length(), error))
}

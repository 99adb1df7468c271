//! The subtitles beside kept video. DJI's have no place for a rangefinder or RTK, so ours hold the whole pose as JSON.

use std::ops::Range;

use super::fix;
use crate::pose::Pose;

const MARK: &str = "cropcount ";
/// Beyond any height, angle or lens.
const LARGEST: f64 = 1e5;

pub fn cue(number: u32, seconds: Range<f64>, pose: &Pose) -> String {
    let [start, end] = [seconds.start, seconds.end].map(|seconds| {
        let ms = (seconds * 1e3).round() as u64;
        format!("{:02}:{:02}:{:02},{:03}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60, ms % 1000)
    });
    format!("{number}\n{start} --> {end}\n{MARK}{}\n\n", serde_json::json!(pose))
}

pub(super) fn is_ours(file: &str) -> bool {
    file.lines().nth(2).is_some_and(|first_record| first_record.starts_with(MARK))
}

/// `None` if the record is not one of ours. One that is damaged has an empty pose.
pub(super) fn pose(record: &str) -> Option<Pose> {
    let json = record.lines().find_map(|line| line.strip_prefix(MARK))?;
    let read = || {
        let fields: serde_json::Map<_, _> = serde_json::from_str(json).ok()?;
        let is_sound = fields.values().filter_map(serde_json::Value::as_f64).all(|number| number.abs() < LARGEST);
        let pose: Pose = serde_json::from_value(fields.into()).ok().filter(|_| is_sound)?;
        Some(Pose {
            position: pose.position.and_then(|at| fix(at.latitude, at.longitude)),
            focal_length_mm: pose.focal_length_mm.filter(|&millimetres| millimetres > 0.0),
            ..pose
        })
    };
    Some(read().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::telemetry::srt::parse;

    #[test]
    fn a_cue_cut_anywhere_gives_its_whole_pose_or_none() {
        let pose = Pose {
            position: fix(48.25, -101.5),
            above_canopy_m: Some(3.75),
            heading_deg: Some(271.5),
            ..Pose::default()
        };
        let text = cue(1, 3661.25..3661.35, &pose);
        for length in 0..=text.len() {
            let read = parse(&text[..length]).unwrap_or_default().pop().filter(|record| record.pose != Pose::default());
            let expected = (length >= text.trim_end().len()).then_some((3661.25, pose));
            assert_eq!(read.map(|record| (record.seconds, record.pose)), expected);
        }
    }

    #[test]
    fn impossible_values_are_left_out() {
        for json in [r#"{"above_canopy_m":1e300}"#, r#"{"position":{"latitude":91,"longitude":0}}"#, "[]"] {
            assert_eq!(pose(&format!("{MARK}{json}")), Some(Pose::default()));
        }
    }
}

//! The camera's pose over a recorded flight, from a DJI .SRT or a MAVLink .tlog. `docs/telemetry.md` is the manual.

#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod interpolate;
pub mod kept;
mod pointing;
mod pose_decoder;
mod srt;
mod tlog;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use interpolate::LONGEST_GAP_S;
pub use interpolate::pose_at;
pub use pointing::Pointing;
pub use pose_decoder::PoseDecoder;

use crate::files;
use crate::pose::{Pose, Position};

const MAX_FILE_MIB: u64 = 256;
/// Nine hours at 60 a second. A record takes far more memory than the fewest bytes that can stand for one.
const MAX_RECORDS: usize = 2_000_000;
/// An .srt ends with its video, to within one record and a few frames. A log ends when somebody stops it.
const SRT_OVERRUN_S: f64 = 0.3;
const LOG_MISMATCH_S: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
struct Record {
    seconds: f64,
    pose: Pose,
}

#[derive(Debug)]
pub struct Telemetry {
    /// Strictly in order of time.
    records: Vec<Record>,
    offset_s: f64,
    clock: Clock,
}

/// What its times are counted from.
#[derive(Clone, Copy, Debug)]
enum Clock {
    /// The start of its video as it was recorded, which may have been trimmed since.
    Camera,
    /// The start of a kept segment, whose end a power cut may have taken.
    Segment,
    GroundStation,
}

impl Telemetry {
    pub fn read(path: &Path) -> Result<Telemetry> {
        let (records, clock) = read_records(path).with_context(|| path.display().to_string())?;
        let telemetry = Telemetry { clock, ..Self::in_order(records) };
        if telemetry.records.iter().all(|record| record.pose == Pose::default()) {
            log::warn!("{}: no position, height or lens is recorded in it", path.display());
        }
        Ok(telemetry)
    }

    /// The .SRT that a DJI aircraft writes next to its video.
    pub fn beside(video: &Path) -> Option<PathBuf> {
        ["srt", "SRT"].map(|extension| video.with_extension(extension)).into_iter().find(|path| path.is_file())
    }

    /// Says that the video's first frame was taken this long after the telemetry began.
    pub fn with_offset(self, offset_s: f64) -> Telemetry {
        Telemetry { offset_s, ..self }
    }

    /// Whether its length suggests that a video of `duration_s` starts at another moment than it does.
    pub fn may_be_out_of_step(&self, duration_s: f64) -> bool {
        let period_s = (self.end_s() / self.records.len() as f64).min(1.0);
        match self.clock {
            Clock::Camera => self.end_s() > duration_s + period_s + SRT_OVERRUN_S,
            Clock::Segment => false,
            Clock::GroundStation => (self.end_s() - duration_s).abs() > LOG_MISMATCH_S,
        }
    }

    /// The video time of the last record.
    pub fn end_s(&self) -> f64 {
        self.records.last().map_or(0.0, |record| record.seconds) - self.offset_s
    }

    pub fn at(&self, video_seconds: f64) -> Option<Pose> {
        let seconds = video_seconds + self.offset_s;
        let (earlier, later) = self.records.split_at(self.records.partition_point(|record| record.seconds <= seconds));
        let timed = |record: &Record| (record.seconds, record.pose);
        pose_at(seconds, earlier.last().map(timed), later.first().map(timed))
    }

    /// The same at the video's start or end, which a record each second may fall short of.
    pub fn near(&self, video_seconds: f64) -> Option<Pose> {
        let nearest_s = video_seconds.clamp(self.records.first()?.seconds - self.offset_s, self.end_s());
        self.at(if (nearest_s - video_seconds).abs() <= LONGEST_GAP_S / 2.0 { nearest_s } else { video_seconds })
    }

    fn in_order(unchecked: Vec<Record>) -> Telemetry {
        let mut records: Vec<Record> = Vec::with_capacity(unchecked.len());
        for record in unchecked {
            // One stamp far in the future must not shut out everything after it.
            if let [.., before, last] = records[..]
                && before.seconds < record.seconds
                && record.seconds + LONGEST_GAP_S < last.seconds
            {
                records.pop();
            }
            if records.last().is_none_or(|last| last.seconds < record.seconds) {
                records.push(record);
            }
        }
        Telemetry { records, offset_s: 0.0, clock: Clock::Camera }
    }
}

fn read_records(path: &Path) -> Result<(Vec<Record>, Clock)> {
    let parse = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "srt" => |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes);
            Ok((srt::parse(&text)?, if kept::is_ours(&text) { Clock::Segment } else { Clock::Camera }))
        },
        Some(extension) if extension == "tlog" => |bytes: &[u8]| Ok((tlog::parse(bytes)?, Clock::GroundStation)),
        _ => bail!("telemetry must be a DJI .srt or a MAVLink .tlog"),
    };
    files::check_regular(path)?;
    parse(&files::read(path, MAX_FILE_MIB)?)
}

fn check_count(records: usize) -> Result<()> {
    ensure!(records <= MAX_RECORDS, "it has more than the limit of {MAX_RECORDS} records");
    Ok(())
}

/// Receivers without a fix report 0, 0.
fn fix(latitude: f64, longitude: f64) -> Option<Position> {
    let is_on_earth = latitude.abs() <= 90.0 && longitude.abs() <= 180.0;
    (is_on_earth && (latitude, longitude) != (0.0, 0.0)).then_some(Position { latitude, longitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// None, with a word about it, where the shared material is absent.
    pub fn shared_sample(name: &str) -> Option<PathBuf> {
        let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
        let path = std::env::var_os("CROPCOUNT_SHARED").map_or(beside, PathBuf::from).join("data").join(name);
        if !path.exists() {
            eprintln!("skipped: {} is absent", path.display());
        }
        path.exists().then_some(path)
    }

    fn heights(records: &[(f64, f64)]) -> Telemetry {
        let record =
            |&(seconds, height)| Record { seconds, pose: Pose { above_take_off_m: Some(height), ..Pose::default() } };
        Telemetry::in_order(records.iter().map(record).collect())
    }

    fn height_at(telemetry: &Telemetry, seconds: f64) -> Option<f64> {
        telemetry.at(seconds)?.above_take_off_m
    }

    #[test]
    fn short_gaps_are_bridged_and_long_ones_are_not() {
        let telemetry = heights(&[(1.0, 4.0), (2.0, 6.0), (20.0, 9.0)]);
        let seen =
            [-1.0, 0.0, 1.25, 3.0, 10.0, 19.0, 21.0, 22.0, f64::NAN].map(|seconds| height_at(&telemetry, seconds));
        assert_eq!(seen, [None, Some(4.0), Some(4.5), Some(6.0), None, Some(9.0), Some(9.0), None, None]);
    }

    #[test]
    fn the_offset_is_where_the_video_starts_in_the_log() {
        let telemetry = heights(&[(60.0, 4.0), (61.0, 6.0)]).with_offset(60.0);
        assert_eq!((height_at(&telemetry, 0.5), telemetry.end_s()), (Some(5.0), 1.0));
    }

    #[test]
    fn only_a_length_that_trimming_or_another_clock_would_explain_is_suspect() {
        let suspect = |clock| {
            let telemetry = Telemetry { clock, ..heights(&[(0.0, 4.0), (9.0, 4.0)]) };
            [2.0, 7.5, 8.0, 11.0, 20.0].map(|duration_s| telemetry.may_be_out_of_step(duration_s))
        };
        assert_eq!(suspect(Clock::Camera), [true, true, false, false, false]);
        assert_eq!(suspect(Clock::Segment), [false; 5]);
        assert_eq!(suspect(Clock::GroundStation), [true, false, false, false, true]);
    }

    #[test]
    fn records_out_of_order_are_left_out() {
        let telemetry = heights(&[(0.0, 1.0), (9e9, 50.0), (1.0, 2.0), (0.5, 50.0), (1.0, 50.0), (2.0, 3.0)]);
        assert_eq!([0.5, 1.5].map(|seconds| height_at(&telemetry, seconds)), [Some(1.5), Some(2.5)]);
    }

    #[test]
    fn the_srt_beside_a_video_is_found_in_either_case() {
        let folder = tempfile::tempdir().unwrap();
        for (video, srt) in [("DJI_0001.MP4", "DJI_0001.SRT"), ("field.2.mp4", "field.2.srt")] {
            assert_eq!(Telemetry::beside(&folder.path().join(video)), None);
            std::fs::write(folder.path().join(srt), "").unwrap();
            assert_eq!(Telemetry::beside(&folder.path().join(video)), Some(folder.path().join(srt)));
        }
    }

    #[test]
    fn a_bad_file_is_named_with_its_fault() {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes, cause) in [
            ("empty.srt", Some(0), "no subtitle records"),
            ("zeros.tlog", Some(999), "no MAVLink"),
            ("huge.tlog", Some((MAX_FILE_MIB << 20) + 1), "256 MiB"),
            ("flight.csv", Some(9), ".srt or a MAVLink .tlog"),
            ("absent.srt", None, "No such file"),
        ] {
            let path = folder.path().join(name);
            if let Some(bytes) = bytes {
                std::fs::File::create(&path).unwrap().set_len(bytes).unwrap();
            }
            let complaint = format!("{:#}", Telemetry::read(&path).unwrap_err());
            assert!(complaint.contains(name) && complaint.contains(cause), "{complaint}");
        }
    }
}

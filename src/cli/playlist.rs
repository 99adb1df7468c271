//! Several video files and their telemetry, played as one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::Usage;
use super::overwrite::is_same_file;
use crate::pose::{Pose, Position};
use crate::telemetry::Telemetry;
use crate::video::{Frame, Source, Video};

/// A file continues the one before if it starts, in the air, within this many metres of where that one ended.
const SAME_PLACE_M: f64 = 3.0;
const AIRBORNE_M: f64 = 1.0;
/// Some aircraft write only one record a second.
const NOTABLE_SHORTFALL_S: f64 = 1.5;
/// Another flight starts on the next whole hour of the survey's clock, so that nothing expects GPS to have held still.
const NEXT_FLIGHT_S: f64 = 3600.0;

pub struct Playlist {
    parts: Vec<Part>,
}

struct Part {
    path: PathBuf,
    duration_s: Option<f64>,
    /// When it starts on the survey's clock, and on one that does not wait between flights.
    starts_s: f64,
    played_s: f64,
    telemetry: Option<Telemetry>,
    /// Why the telemetry may not start when the video does.
    doubt: Option<String>,
}

impl Playlist {
    /// Tries every file, so that a bad one is found before the others have been counted. `log` spans them all.
    pub fn open(videos: &[PathBuf], log: Option<&Path>, offset_s: Option<f64>) -> Result<(Self, Video)> {
        let (mut parts, mut only) = (Vec::<Part>::new(), None);
        for path in videos {
            let is_new = parts.iter().all(|part| !is_same_file(&part.path, path));
            ensure!(is_new, Usage(anyhow!("{} is given twice", path.display())));
            let duration_s = match videos {
                [_] => only.insert(Video::open(&Source::File(path.clone()))?).duration_s(),
                _ => Video::exact_duration_s(path)?,
            };
            let known =
                |part: &Part| part.duration_s.with_context(|| format!("{} has no known length", part.path.display()));
            let before = parts.last().map(|part| anyhow::Ok((part, known(part)?))).transpose()?;
            let (starts_s, played_s) = before.map_or((0.0, 0.0), |(part, s)| (part.starts_s + s, part.played_s + s));
            let mut part = Part { path: path.clone(), duration_s, starts_s, played_s, telemetry: None, doubt: None };
            let into_log_s = match (log, before) {
                (None, Some(_)) => 0.0,
                _ => offset_s.unwrap_or(0.0) + played_s,
            };
            let is_last = parts.len() + 1 == videos.len();
            part.read_telemetry(log, into_log_s, offset_s.is_none() && (log.is_none() || is_last))?;
            if before.is_some_and(|(before, end_s)| is_another_flight(before.pose_near(end_s), part.pose_near(0.0))) {
                part.starts_s = (starts_s / NEXT_FLIGHT_S).ceil() * NEXT_FLIGHT_S;
                log::info!("{} is another flight; its time counts from {} s", path.display(), part.starts_s);
            }
            parts.push(part);
        }
        if parts.iter().any(|part| part.telemetry.is_some()) {
            let bare = parts.iter().filter(|part| part.telemetry.is_none());
            bare.for_each(|part| log::warn!("{} has no .srt beside it, as the others do", part.path.display()));
        }
        let playlist = Self { parts };
        let video = only.map_or_else(|| playlist.play_in_turn(), Ok)?;
        Ok((playlist, video))
    }

    /// A wrong start moves every plant along the track, which spoils places but hardly the totals.
    pub fn check_start(&self, places_matter: bool) -> Result<()> {
        for doubt in self.parts.iter().filter_map(|part| part.doubt.as_ref()) {
            ensure!(!places_matter, Usage(anyhow!("{doubt}")));
            log::warn!("{doubt}");
        }
        Ok(())
    }

    pub fn duration_s(&self) -> Option<f64> {
        self.parts.iter().map(|part| part.duration_s).sum()
    }

    /// A position for each second.
    pub fn track(&self) -> Vec<Position> {
        let poses = self.parts.iter().flat_map(|part| {
            let end_s = part.duration_s.or(part.telemetry.as_ref().map(Telemetry::end_s)).unwrap_or(0.0);
            (0..=end_s as u32).filter_map(|second| part.pose(second.into()))
        });
        poses.filter_map(|pose| pose.position).collect()
    }

    /// These two take a time on the survey's clock.
    pub fn pose(&self, seconds: f64) -> Option<Pose> {
        let part = self.part(seconds);
        part.pose(seconds - part.starts_s)
    }

    pub fn played_s(&self, seconds: f64) -> f64 {
        let part = self.part(seconds);
        part.played_s + seconds - part.starts_s
    }

    fn part(&self, seconds: f64) -> &Part {
        &self.parts[self.parts.partition_point(|part| part.starts_s <= seconds).saturating_sub(1)]
    }

    fn play_in_turn(&self) -> Result<Video> {
        let parts = Vec::from_iter(self.parts.iter().map(|part| (part.path.clone(), part.starts_s)));
        let mut last_s = f64::NEG_INFINITY;
        let frames = parts.into_iter().flat_map(|(path, starts_s)| frames(path, starts_s)).zip(0..).map(
            move |(frame, index)| {
                let mut frame = frame?;
                // A container may understate its length.
                last_s = frame.seconds.max(last_s + 1e-3);
                (frame.index, frame.seconds) = (index, last_s);
                Ok(frame)
            },
        );
        Video::from_frames("the videos", frames)
    }
}

/// A file's frames, and then its error if it has one.
fn frames(path: PathBuf, starts_s: f64) -> impl Iterator<Item = Result<Frame>> {
    let mut playing = Some(Video::open(&Source::File(path)));
    std::iter::from_fn(move || match playing.as_ref()?.as_ref().ok().and_then(|video| video.frames().recv().ok()) {
        Some(mut frame) => {
            frame.seconds += starts_s;
            Some(Ok(frame))
        }
        None => playing.take()?.and_then(Video::finish).err().map(Err),
    })
}

fn is_another_flight(ended: Option<Pose>, began: Option<Pose>) -> bool {
    let Some((ended, began)) = ended.zip(began) else { return false };
    let has_moved =
        ended.position.zip(began.position).is_some_and(|(from, to)| to.east_north_of(from).length() > SAME_PLACE_M);
    has_moved || began.above_take_off_m.is_some_and(|height_m| height_m < AIRBORNE_M)
}

impl Part {
    fn pose(&self, seconds: f64) -> Option<Pose> {
        self.telemetry.as_ref()?.at(seconds)
    }

    fn pose_near(&self, seconds: f64) -> Option<Pose> {
        self.telemetry.as_ref()?.near(seconds)
    }

    fn read_telemetry(&mut self, log: Option<&Path>, offset_s: f64, should_end_together: bool) -> Result<()> {
        let Some(path) = log.map(Path::to_owned).or_else(|| Telemetry::beside(&self.path)) else { return Ok(()) };
        let (telemetry, name) = (self.telemetry.insert(Telemetry::read(&path)?.with_offset(offset_s)), path.display());
        let end_s = telemetry.end_s();
        if self.duration_s.is_some_and(|video_s| end_s < video_s - NOTABLE_SHORTFALL_S) {
            let when =
                if end_s < 0.0 { "before the video starts".into() } else { format!("{end_s:.0} s into the video") };
            log::warn!("{name} ends {when}, which has no position from then on");
        }
        let is_suspect = |video_s: &f64| should_end_together && telemetry.may_be_out_of_step(*video_s);
        if self.duration_s.as_ref().is_some_and(is_suspect)
            && let Some(video_s) = Video::exact_duration_s(&self.path)?.filter(is_suspect)
        {
            let remedy = if log.is_none() && self.played_s > 0.0 {
                "give --telemetry-offset 0 if they start together, or else count it by itself"
            } else {
                "say with --telemetry-offset how many seconds into it the video starts, or 0"
            };
            self.doubt = Some(format!("{name} lasts {end_s:.1} s and the video {video_s:.1} s: {remedy}"));
        }
        Ok(())
    }
}

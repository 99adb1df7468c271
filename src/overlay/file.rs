//! The overlay as an H.264 file.

use std::path::Path;

use anyhow::Result;

use super::Caption;
use super::canvas::{self, HEIGHT, WIDTH};
use crate::pipeline::Report;
use crate::record::Tally;
use crate::video::Recorder;

pub struct FileWriter {
    recorder: Recorder,
    engine: String,
}

impl FileWriter {
    /// The name must end in .mp4 or .mkv.
    pub fn create(path: &Path, engine: &str) -> Result<Self> {
        Ok(Self { recorder: Recorder::create(path, WIDTH as u32, HEIGHT as u32, 0)?, engine: engine.to_owned() })
    }

    /// Adds the report's frame, if it has one, waiting for the encoder when it falls behind.
    pub fn write(&mut self, report: &Report) -> Result<()> {
        let Some(frame) = report.frame else { return Ok(()) };
        let crop = report.status.crop.unwrap_or_default();
        let caption = Caption {
            headline: Tally::new(1, crop, report.status.totals(crop)).headline(),
            detail: format!("{} on {}", crop.name(), self.engine),
            warning: report.status.flags.iter().next().map(|flag| flag.advice().to_owned()),
        };
        self.recorder.write(canvas::draw(Some(&frame.picture()), report.plants, &caption), frame.seconds)
    }

    /// Completes the file, which is unplayable until then.
    pub fn finish(self) -> Result<()> {
        self.recorder.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::Status;
    use crate::video::{Frame, Source, Video};

    fn write(path: &Path, frames: u64) -> Result<()> {
        let mut writer = FileWriter::create(path, "cpu")?;
        let mut frame = Frame::from_i420(64, 48, vec![128; 64 * 48 * 3 / 2])?;
        for index in 0..frames {
            frame.seconds = index as f64 / 25.0;
            writer.write(&Report {
                status: &Status::default(),
                index,
                seconds: frame.seconds,
                arrived: None,
                tracked: None,
                view: Default::default(),
                optics: Default::default(),
                looked: false,
                frame: Some(&frame),
                plants: &[],
                tracks: &[],
                survey: None,
            })?;
        }
        writer.finish()
    }

    #[test]
    fn the_file_plays_back_every_frame_at_its_time() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a b.mp4", "c.MKV"] {
            let path = folder.path().join(name);
            write(&path, 12).unwrap();
            let video = Video::open(&Source::File(path)).unwrap();
            let milliseconds = Vec::from_iter(video.frames().iter().map(|frame| (frame.seconds * 1e3).round() as u32));
            assert_eq!(milliseconds, Vec::from_iter((0..12).map(|index| index * 40)), "{name}");
            video.finish().unwrap();
        }
    }

    #[test]
    fn a_full_disk_is_an_error_and_not_a_hang() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("full.mkv");
        std::os::unix::fs::symlink("/dev/full", &path).unwrap();
        assert!(format!("{:#}", write(&path, 200).unwrap_err()).contains("space"));
    }
}

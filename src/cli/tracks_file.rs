//! `count --tracks`: each counted plant's box in every frame, as MOTChallenge text.
//!
//! Whether a plant counts is only certain at the end, so rows wait in a temporary file until then.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::geometry::Rect;
use crate::pipeline::Report;
use crate::survey::{PlantId, Survey};
use crate::track::mot;

/// Less of a plant than this in the picture is not a sighting.
const MIN_VISIBLE: f32 = 0.3;

pub struct TracksFile {
    path: PathBuf,
    /// The first error takes its place, and is reported at the end.
    spool: io::Result<BufWriter<File>>,
    /// The latest frame's rows, which a late look at it replaces.
    frame: u64,
    rows: Vec<Row>,
    plant_by_track: HashMap<u64, PlantId>,
}

/// Frame, track, and the bits of the box's x, y, width and height.
type Row = [u64; 6];

impl TracksFile {
    /// Fails now if the folder cannot be written to, but leaves `path` itself alone until [`Self::finish`].
    pub fn create(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let spool = tempfile::tempfile_in(path.parent().unwrap_or(&path)).with_context(|| cannot_write(&path))?;
        Ok(Self { path, spool: Ok(BufWriter::new(spool)), frame: 0, rows: Vec::new(), plant_by_track: HashMap::new() })
    }

    pub fn add(&mut self, report: &Report) {
        if std::mem::replace(&mut self.frame, report.index) != report.index {
            self.flush_frame();
        }
        self.rows.clear();
        // Detected first, since only the first track of a plant is kept.
        let [detected, coasting] =
            [true, false].map(|found| report.tracks.iter().filter(move |track| track.score.is_some() == found));
        for track in detected.chain(coasting) {
            self.plant_by_track
                .extend(report.survey.and_then(|survey| survey.plant_of(track.id)).map(|plant| (track.id, plant)));
            let visible = track.rect.intersection(&report.view.ground);
            if visible.area() >= MIN_VISIBLE * track.rect.area() {
                let [x, y, w, h] =
                    [visible.min.x, visible.min.y, visible.size().x, visible.size().y].map(|v| v.to_bits().into());
                self.rows.push([report.index + 1, track.id, x, y, w, h]);
            }
        }
    }

    fn flush_frame(&mut self) {
        let Ok(spool) = &mut self.spool else { return };
        if let Err(error) =
            self.rows.drain(..).try_for_each(|row| spool.write_all(row.map(u64::to_ne_bytes).as_flattened()))
        {
            self.spool = Err(error);
        }
    }

    pub fn finish(mut self, survey: &Survey) -> Result<()> {
        self.flush_frame();
        let write = || {
            let (mut spool, mut out) =
                (BufReader::new(self.spool?.into_inner()?), BufWriter::new(File::create(&self.path)?));
            spool.rewind()?;
            let (mut last_frame, mut bytes) = (HashMap::new(), [[0; 8]; 6]);
            while !spool.fill_buf()?.is_empty() {
                spool.read_exact(bytes.as_flattened_mut())?;
                let [frame, track, rect @ ..] = bytes.map(u64::from_ne_bytes);
                let Some((id, true)) = self.plant_by_track.get(&track).and_then(|&plant| survey.describe(plant)) else {
                    continue;
                };
                if last_frame.insert(id, frame) != Some(frame) {
                    let [x, y, w, h] = rect.map(|bits| f32::from_bits(bits as u32));
                    mot::write_row(&mut out, frame, id.into(), Rect::from_xywh(x, y, w, h))?;
                }
            }
            out.flush()
        };
        write().with_context(|| cannot_write(&self.path))
    }
}

/// Whether it is a file with nothing in it, or one that starts as those written here do.
pub fn holds_tracks(path: &Path) -> bool {
    const LONGEST_ROW: u64 = 256;
    let first_row = |file: File| BufReader::new(file.take(LONGEST_ROW)).lines().next().transpose();
    path.is_file()
        && File::open(path).and_then(first_row).is_ok_and(|row| row.is_none_or(|row| row.ends_with(mot::ROW_END)))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write tracks to {}", path.display())
}

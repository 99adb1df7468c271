//! What the pipeline shows to those who watch it.

use std::time::Instant;

use super::Resumption;
use crate::crop::Crop;
use crate::geometry::Rect;
use crate::motion::View;
use crate::quality::Flags;
use crate::survey::{Optics, Survey, Totals, Tracked};
use crate::video::Frame;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// How many times a new survey has been started.
    pub survey: u32,
    /// What is being counted; `None` when idle.
    pub crop: Option<Crop>,
    /// Frames since start-up: taken in, lost before that, and run through the network.
    pub frames: u64,
    pub dropped: u64,
    pub looks: u64,
    /// How many times a stage has failed and been started afresh.
    pub failures: u64,
    /// The GPU has failed, and the CPU has taken over.
    pub engine_fell_back: bool,
    /// What is wrong now, or was within the last second.
    pub flags: Flags,
    pub resumption: Resumption,
    /// In the order of [`Crop::ALL`].
    pub by_crop: [Totals; 2],
}

impl Status {
    pub fn totals(&self, crop: Crop) -> &Totals {
        &self.by_crop[crop as usize]
    }
}

pub struct Report<'a> {
    pub status: &'a Status,
    /// The latest frame's number, time, and moment of leaving the decoder. A frame is reported again
    /// after a command, and after a look at it that was decided on late.
    pub index: u64,
    pub seconds: f64,
    pub arrived: Option<Instant>,
    /// When its tracks were ready.
    pub tracked: Option<Instant>,
    pub view: View,
    pub optics: Optics,
    /// Whether the network has just run on it.
    pub looked: bool,
    /// Only if it is looked at or pictures are wanted, and only the first time that it is reported.
    pub frame: Option<&'a Frame>,
    pub plants: &'a [PlantInView],
    /// Every track, on the map or not, and the map of the crop being counted.
    pub tracks: &'a [Tracked],
    pub survey: Option<&'a Survey>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlantInView {
    pub id: u32,
    /// In pixels, within the picture.
    pub rect: Rect,
    pub counted: bool,
}

//! The stages that turn frames into counts, each on its own thread: motion, detection, tracking and the survey.
//!
//! One [`Step`] passes down the line for each frame, and is then used again, so that nothing is allocated for it.
//! Detection lies beside that line: see [`looks`].

mod detect;
mod looks;
mod motion;
mod report;
mod resume;
mod survey;
#[cfg(test)]
mod tests;
mod track;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
pub use detect::Detectors;
pub use report::{PlantInView, Report, Status};
pub use resume::{Earlier, Resumption};
pub use survey::Outcome;

use crate::crop::Crop;
use crate::geometry::Detection;
use crate::motion::Motion;
use crate::pose::Pose;
use crate::quality::{Flag, Flags};
pub use crate::survey::Totals;
use crate::survey::{Optics, Tracked};
use crate::video::Frame;

/// Steps are small, so enough can queue for motion to carry on through a slow look.
const QUEUED_STEPS: usize = 128;

/// Another stage has stopped, and will say why.
struct Stopped;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Live input cannot wait, so it gets fewer looks when the detector falls behind. A file always gets the same ones.
    pub live: bool,
    pub every_frame: bool,
    /// `None` idles.
    pub crop: Option<Crop>,
    pub optics: Optics,
    /// Whether pictures are wanted from the first frame on.
    pub pictures: bool,
    /// Whether a stage that fails starts afresh, as a flight needs, instead of ending the pipeline.
    pub recover: bool,
}

impl Options {
    /// `None` if `work` has panicked and its stage is to recover.
    fn attempt<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        #[cfg(test)]
        let work = || tests::trip_after(work);
        if self.recover { crate::survive(work) } else { Some(work()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    /// `None` idles. Each crop's totals are kept.
    Count(Option<Crop>),
    NewSurvey,
    SetOptics(Optics),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Event {
    #[default]
    Frame,
    /// A look at the frame of the step before.
    LookBack,
    Command(Command),
    /// Sent when there is no frame, to show that the stages still turn.
    Pulse,
}

#[derive(Default)]
struct Step {
    event: Event,
    /// The frame's number, time, and moment of leaving the decoder.
    index: u64,
    seconds: f64,
    arrived: Option<Instant>,
    dropped: u32,
    /// Only if it is looked at, or while pictures are wanted.
    frame: Option<Frame>,
    motion: Motion,
    pose: Pose,
    flags: Flags,
    crop: Option<Crop>,
    optics: Optics,
    /// Present if its frame is looked at.
    ticket: Option<looks::Ticket>,
    detections: Vec<Detection>,
    tracks: Vec<Tracked>,
    tracked: Option<Instant>,
    /// A stage failed on it, though a second try may have made that good.
    failed: bool,
    engine_fell_back: bool,
}

impl Step {
    fn is_look(&self) -> bool {
        self.ticket.is_some()
    }

    /// Leaves its ground out of both count and area.
    fn abandon(&mut self) {
        (self.failed, self.ticket) = (true, None);
        self.flags.insert(Flag::Interrupted);
        self.tracks.clear();
    }
}

pub struct Pipeline {
    commands: Sender<Command>,
    pictures_wanted: Arc<AtomicBool>,
    progress: Arc<AtomicU64>,
    early_stages: Vec<JoinHandle<Result<()>>>,
    survey: JoinHandle<Outcome>,
}

impl Pipeline {
    /// `observer` is called on the survey's thread after each frame and command. On live input it must not block.
    pub fn start(
        frames: Receiver<Frame>,
        detectors: Detectors,
        options: Options,
        poses: impl FnMut(&Frame) -> Option<Pose> + Send + 'static,
        observer: impl FnMut(&Report) + Send + 'static,
    ) -> Pipeline {
        Self::resume(Earlier::default(), frames, detectors, options, poses, observer)
    }

    /// The same, carrying on with an earlier survey if the first fix is near it. See [`Resumption`].
    pub fn resume(
        earlier: Earlier,
        frames: Receiver<Frame>,
        detectors: Detectors,
        options: Options,
        poses: impl FnMut(&Frame) -> Option<Pose> + Send + 'static,
        observer: impl FnMut(&Report) + Send + 'static,
    ) -> Pipeline {
        let [(moved, to_track), (tracked, to_survey), (used, spare)] = [(); 3].map(|()| bounded(QUEUED_STEPS));
        let (commands, commands_to_motion) = unbounded();
        let pictures_wanted = Arc::new(AtomicBool::new(options.pictures));
        let tallies = detectors.tallies();
        let detectors = detectors.apart();
        let (looks, lanes, findings) = looks::lanes(detectors.len());
        let outlet = motion::Outlet { steps: moved, looks, spare, pictures_wanted: pictures_wanted.clone() };
        let mut early_stages = vec![
            spawn("motion", move || motion::run(&frames, &commands_to_motion, options, poses, outlet)),
            spawn("track", move || track::run(&to_track, findings, &tracked, tallies, options)),
        ];
        for (detectors, lane) in detectors.into_iter().zip(lanes) {
            early_stages.push(spawn("detect", move || detectors.serve(&lane, options)));
        }
        let progress = Arc::<AtomicU64>::default();
        let passed = progress.clone();
        let survey =
            spawn("survey", move || survey::run(&to_survey, &used, &passed, options, tallies, earlier, observer));
        Pipeline { commands, pictures_wanted, progress, early_stages, survey }
    }

    /// Takes effect between two frames.
    pub fn command(&self, command: Command) {
        // It fails only once the pipeline has stopped, which `is_running` and `finish` report.
        let _ = self.commands.send(command);
    }

    /// Whether reports should carry their frames, which holds the decoder's buffers for longer.
    pub fn want_pictures(&self, wanted: bool) {
        self.pictures_wanted.store(wanted, Ordering::Relaxed);
    }

    pub fn is_running(&self) -> bool {
        !self.survey.is_finished()
    }

    /// Whether `finish` would return at once.
    pub fn has_ended(&self) -> bool {
        !self.is_running() && self.early_stages.iter().all(JoinHandle::is_finished)
    }

    /// How many steps have passed every stage unharmed. With or without video it keeps rising, unless a stage hangs.
    pub fn progress(&self) -> u64 {
        self.progress.load(Ordering::Relaxed)
    }

    /// Waits for the frames to end, or for a stage to fail.
    pub fn finish(self) -> Result<Status> {
        Ok(self.finish_with_maps()?.status)
    }

    pub fn finish_with_maps(self) -> Result<Outcome> {
        let outcome = join(self.survey);
        self.early_stages.into_iter().try_for_each(|stage| join(stage)?)?;
        outcome
    }
}

fn spawn<T: Send + 'static>(name: &str, stage: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    std::thread::Builder::new().name(name.into()).spawn(stage).expect("the system can start a thread")
}

fn join<T>(stage: JoinHandle<T>) -> Result<T> {
    let name = stage.thread().name().unwrap_or_default().to_owned();
    stage.join().map_err(|_| anyhow!("the {name} stage panicked"))
}

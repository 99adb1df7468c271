//! Decoded frames from files and live sources, by way of GStreamer. `docs/video.md` is the manual.

mod backlog;
mod container;
mod decoding;
mod disposal;
mod file;
mod frame;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod graph;
mod keeping;
mod live;
mod muxer;
mod preset;
mod recorder;
mod redact;
mod sink;
mod source;
mod stream;
#[cfg(test)]
mod tests;
mod timeline;

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, Sender};

pub use frame::{Frame, MAX_SIDE};
use keeping::Tap;
pub use keeping::{Keeper, Packet};
pub use preset::Target;
pub use recorder::Recorder;
pub use source::Source;

#[derive(Clone, Debug, PartialEq)]
pub enum SourceState {
    /// No frame yet, and nothing has gone wrong.
    Connecting,
    Flowing,
    /// The source is being reopened, until frames come again.
    Retrying {
        reason: String,
    },
    /// A recording has reached its end, or failed.
    Ended,
}

impl fmt::Display for SourceState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Connecting => f.write_str("connecting"),
            Self::Flowing => f.write_str("flowing"),
            Self::Retrying { reason } => write!(f, "retrying: {reason}"),
            Self::Ended => f.write_str("ended"),
        }
    }
}

/// What a live source did that the operator should hear of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Incident {
    /// Frames have begun, come back, or changed size.
    Receiving { width: usize, height: usize },
    /// Once for each connection, however often they do.
    TimestampsJumped,
}

/// Incidents beyond this many are dropped, if nobody takes them.
const QUEUED_INCIDENTS: usize = 8;

/// An open source. Dropping it stops it.
pub struct Video {
    name: String,
    reader: Option<JoinHandle<Result<()>>>,
    frames: Receiver<Frame>,
    packets: Option<Receiver<Packet>>,
    duration_s: Option<f64>,
    state: Arc<Mutex<SourceState>>,
    incidents: Receiver<Incident>,
    has_stuck_pipeline: Arc<AtomicBool>,
    keep_reading: Option<Sender<()>>,
}

/// The reading thread's end of a [`Video`].
struct Control {
    state: Arc<Mutex<SourceState>>,
    incidents: Sender<Incident>,
    has_stuck_pipeline: Arc<AtomicBool>,
    /// Never carries a message: it disconnects when reading must stop.
    stop: Receiver<()>,
}

type Reader = Box<dyn FnOnce(&Control) -> Result<()> + Send>;

/// What opening a source yields.
struct Opened {
    frames: Receiver<Frame>,
    duration_s: Option<f64>,
    read: Reader,
}

impl Video {
    /// Fails on an unreadable file, bad pipeline text or a missing plugin, but not on a live source that is absent.
    pub fn open(source: &Source) -> Result<Video> {
        Self::open_with(source, None)
    }

    /// The same, with [`Self::take_packets`] if it is live. A file is kept already.
    pub fn open_to_keep(source: &Source) -> Result<Video> {
        let (tap, packets) = source.is_live().then(Tap::new).unzip();
        let mut video = Self::open_with(source, tap)?;
        video.packets = packets;
        Ok(video)
    }

    fn open_with(source: &Source, tap: Option<Tap>) -> Result<Video> {
        let name = source.to_string();
        decoding::init()?;
        let (opened, state) = match source {
            Source::File(path) => (file::open(path), SourceState::Flowing),
            _ => (live::open(source, tap), SourceState::Connecting),
        };
        Self::start(name.clone(), opened.context(name)?, state)
    }

    /// A file's length, exactly enough for another to follow on from it. It may have to be read through.
    pub fn exact_duration_s(path: &Path) -> Result<Option<f64>> {
        let stated_s = Self::open(&Source::File(path.into()))?.duration_s();
        Ok(file::measure_s(path)?.or(stated_s))
    }

    /// Frames made in this process, which are numbered and timed already. As from a file, none is dropped.
    pub fn from_frames(name: &str, made: impl Iterator<Item = Result<Frame>> + Send + 'static) -> Result<Video> {
        let (consumer, frames) = crossbeam_channel::bounded(1);
        let read = Box::new(move |control: &Control| {
            for frame in made {
                if !control.hand_over(frame?, &consumer) {
                    break;
                }
            }
            Ok(())
        });
        Self::start(name.into(), Opened { frames, duration_s: None, read }, SourceState::Flowing)
    }

    fn start(name: String, Opened { frames, duration_s, read }: Opened, state: SourceState) -> Result<Video> {
        let state = Arc::new(Mutex::new(state));
        let (keep_reading, stop) = crossbeam_channel::bounded(0);
        let (tell, incidents) = crossbeam_channel::bounded(QUEUED_INCIDENTS);
        let has_stuck_pipeline = Arc::<AtomicBool>::default();
        let control =
            Control { state: state.clone(), incidents: tell, has_stuck_pipeline: has_stuck_pipeline.clone(), stop };
        let reader = std::thread::Builder::new().name("video".into()).spawn(move || {
            let outcome = read(&control);
            control.show(SourceState::Ended);
            outcome
        })?;
        Ok(Video {
            name,
            reader: Some(reader),
            frames,
            packets: None,
            duration_s,
            state,
            incidents,
            has_stuck_pipeline,
            keep_reading: Some(keep_reading),
        })
    }

    /// Closes at the end of a recording, or when the video is stopped.
    pub fn frames(&self) -> Receiver<Frame> {
        self.frames.clone()
    }

    /// The video before decoding, for a [`Keeper`].
    pub fn take_packets(&mut self) -> Option<Receiver<Packet>> {
        self.packets.take()
    }

    pub fn duration_s(&self) -> Option<f64> {
        self.duration_s
    }

    pub fn state(&self) -> SourceState {
        self.state.lock().expect("nothing panics under this lock").clone()
    }

    pub fn incidents(&self) -> impl Iterator<Item = Incident> {
        self.incidents.try_iter()
    }

    /// Whether there are no frames while an old pipeline will not stop. It may hold the port or the device, which only
    /// a new process would get back.
    pub fn is_wedged(&self) -> bool {
        self.has_stuck_pipeline.load(Ordering::Relaxed) && self.state() != SourceState::Flowing
    }

    /// Closes the frames, without waiting for the source.
    pub fn ask_to_stop(&mut self) {
        self.keep_reading = None;
    }

    /// Whether `finish` would return at once, and leave nothing of GStreamer running.
    pub fn has_ended(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished) && !self.has_stuck_pipeline.load(Ordering::Relaxed)
    }

    /// Leaves its thread to end when it can.
    pub fn abandon(mut self) {
        self.reader = None;
    }

    /// Stops reading. Fails if a recording turned out to be damaged or cut short.
    pub fn finish(mut self) -> Result<()> {
        self.stop().with_context(|| self.name.clone())
    }

    fn stop(&mut self) -> Result<()> {
        self.ask_to_stop();
        self.reader.take().map_or(Ok(()), |reader| reader.join().map_err(|_| anyhow!("the video thread panicked"))?)
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        // Whoever cares how it ended calls `finish`.
        let _ = self.stop();
    }
}

impl Control {
    /// Returns whether this is news.
    fn show(&self, state: SourceState) -> bool {
        let mut shown = self.state.lock().expect("nothing panics under this lock");
        let is_news = *shown != state;
        *shown = state;
        is_news
    }

    fn tell(&self, incident: Incident) {
        self.incidents.try_send(incident).ok();
    }

    /// Returns false, and sooner, if reading must stop.
    fn pause(&self, duration: Duration) -> bool {
        self.stop.recv_timeout(duration).is_err_and(|error| error.is_timeout())
    }

    /// Waits for the consumer. Returns false if reading must stop instead.
    fn hand_over(&self, frame: Frame, consumer: &Sender<Frame>) -> bool {
        crossbeam_channel::select! {
            send(consumer, frame) -> sent => sent.is_ok(),
            recv(self.stop) -> _ => false,
        }
    }

    fn is_stopped(&self) -> bool {
        self.stop.try_recv().is_err_and(|error| error.is_disconnected())
    }
}

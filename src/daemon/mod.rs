//! Joins the video, the pipeline and the outputs. The thread that serves the operator waits for no frame or disk.

mod allocator;
mod archive;
pub mod control;
mod data_dir;
mod desk;
mod input;
mod monitor;
mod operation;
mod service;
mod wall_clock;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_channel::select_biased;
use signal_hook::consts::{SIGINT, SIGTERM};

pub use self::data_dir::DataDir;
use self::input::Ending;
pub use self::input::Poses;
use self::operation::Operation;
use self::service::Service;
use crate::crop::Crop;
use crate::engine::Model;
use crate::link::{TICK, transport};
use crate::pipeline::{Detectors, Status};
use crate::plots::{self, Hints, Plot};
use crate::record::Tally;
use crate::settings::Settings;
use crate::survey::CameraProfile;
use crate::video::Video;

/// Reads that may wait for the daemon's thread before the links are held back.
const QUEUED_READS: usize = 256;
/// How long the stages get to stop. After a signal the power may be about to go, and the record needs the rest of 2 s.
const PATIENCE_AFTER_SIGNAL: Duration = Duration::from_secs(1);
const PATIENCE_AT_THE_END: Duration = Duration::from_secs(30);

/// What the settings name, read and checked.
pub struct Equipment {
    camera: CameraProfile,
    /// In the order of [`Crop::ALL`].
    models: [Model; 2],
    plots: Vec<Plot>,
}

impl Equipment {
    pub fn load(settings: &Settings) -> Result<Self> {
        settings.check()?;
        let mut models = Crop::ALL.map(Model::embedded);
        for (crop, path) in Crop::ALL.into_iter().filter_map(|crop| Some((crop, settings.model(crop)?))) {
            let model = Model::load(path)?;
            let (wanted, found) = (crop.name(), model.card().crop().name());
            ensure!(found == wanted, "{wanted}_model is {}, which is a {found} model", path.display());
            models[crop as usize] = model;
        }
        let camera = settings.camera.as_deref().map(CameraProfile::load).transpose()?.unwrap_or_default();
        let plots = settings.plots.as_deref().map(|path| plots::read(path, &Hints::default())).transpose()?;
        Ok(Self { camera, models, plots: plots.unwrap_or_default() })
    }

    pub fn models(&self) -> &[Model] {
        &self.models
    }
}

pub struct Input {
    pub video: Video,
    /// A recording is played at its own speed, and slower if it must be to lose no frame.
    pub live: bool,
    /// Without them, poses come from the autopilot.
    pub poses: Option<Poses>,
}

pub struct Outcome {
    pub status: Status,
    pub engine: String,
    /// Every survey of this run.
    pub tallies: Vec<Tally>,
    ending: Ending,
}

impl Outcome {
    /// An orderly exit would unload the engine and the decoder under a thread that is still in them, or wait for it.
    pub fn exit_if_stuck(&self) {
        if self.ending == Ending::Abandoned {
            signal_hook::low_level::exit(0);
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.tallies.iter().try_for_each(|tally| writeln!(f, "{tally}"))?;
        write!(f, "{} frames, {} dropped, engine {}", self.status.frames, self.status.dropped, self.engine)
    }
}

/// Counts until the video ends, or until SIGINT or SIGTERM. Totals are sent and recorded even when it fails.
///
/// `open` is called once the networks are loaded, so that a live source does not overflow meanwhile.
pub fn run(settings: &Settings, equipment: Equipment, open: impl FnOnce() -> Result<Input>) -> Result<Outcome> {
    allocator::give_frames_back();
    let data_dir = DataDir::claim(&settings.data_dir)?;
    let detectors = Detectors::open(settings.engine, &equipment.models)?;
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal does not wait.
        signal_hook::flag::register_conditional_shutdown(signal, 1, stopping.clone())?;
        signal_hook::flag::register(signal, stopping.clone())?;
    }
    let (page_calls, from_page) = crossbeam_channel::bounded(0);
    let ask = control::asker(page_calls.clone());
    let mut operation = Operation::start(settings, &data_dir, &equipment, detectors, open()?, ask)?;

    let (link_events, from_links) = crossbeam_channel::bounded(QUEUED_READS);
    transport::open(&settings.links, &link_events)?;
    let (control_calls, from_control) = crossbeam_channel::bounded(0);
    if let Err(error) = control::serve(data_dir.path(), control_calls.clone()) {
        log::warn!("`cropcount ctl` will not work: {error:#}");
    }

    let mut service = Service::ready();
    let mut next_tick = Instant::now();
    while operation.is_counting() && !stopping.load(Ordering::Relaxed) {
        if Instant::now() >= next_tick {
            operation.tick();
            service.tend(operation.progress(), || operation.summary());
            next_tick = Instant::now() + TICK;
        }
        select_biased! {
            recv(from_control) -> call => call?.answer(|request| operation.obey(request)),
            recv(from_links) -> event => operation.hear(event?),
            recv(from_page) -> call => call?.answer(|request| operation.obey(request)),
            default(next_tick.saturating_duration_since(Instant::now())) => {}
        }
    }
    service.stopping();
    operation.finish(if stopping.load(Ordering::Relaxed) { PATIENCE_AFTER_SIGNAL } else { PATIENCE_AT_THE_END })
}

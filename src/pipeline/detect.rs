//! The second stage: runs the network on the frames that were picked.

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded};

use super::{Options, Step};
use crate::crop::Crop;
use crate::engine::{self, Card, Choice, Model, Shape};
use crate::quality::Flag;
use crate::seedling::SeedlingCounter;
use crate::survey::Tally;
use crate::video::Frame;
use crate::wheat::{HeadFinder, VideoDetector};

/// The networks, loaded before the first frame so that a change of mode loses none.
#[derive(Default)]
pub struct Detectors {
    wheat: Option<VideoDetector>,
    seedlings: Option<SeedlingCounter>,
    engines: Vec<String>,
    /// What it takes to open them again.
    models: Vec<Model>,
    threads: usize,
    partner: Option<Box<Detectors>>,
}

struct Job {
    step: Box<Step>,
    /// Present while it is still to be looked at.
    frame: Option<Frame>,
}

impl Detectors {
    /// Both crops: from `models`, or else the built-in ones.
    pub fn open(choice: Choice, models: &[Model]) -> Result<Self> {
        let model = |crop| {
            models.iter().find(|model| model.card().crop() == crop).cloned().unwrap_or_else(|| Model::embedded(crop))
        };
        Self::open_only(choice, &Crop::ALL.map(model), crate::cores_beside_decoder())
    }

    pub fn open_only(choice: Choice, models: &[Model], threads: usize) -> Result<Self> {
        let mut detectors = Self { models: models.to_vec(), threads, ..Self::default() };
        for model in models {
            let engine = engine::open(choice, model, Shape::for_video(model.card().crop()), threads)?;
            detectors.engines.push(engine.name().to_owned());
            match *model.card() {
                Card::Wheat { threshold, object_px } => {
                    detectors.wheat = Some(VideoDetector::new(HeadFinder::new(engine, threshold, object_px)));
                }
                Card::Seedling { metres_per_pixel } => {
                    detectors.seedlings = Some(SeedlingCounter::new(engine, metres_per_pixel))
                }
            }
        }
        detectors.engines.dedup();
        Ok(detectors)
    }

    /// Adds a second copy that takes every other look. Two networks on a core each outrun one on two.
    pub fn paired(mut self, choice: Choice) -> Result<Self> {
        self.partner = Some(Box::new(Self::open_only(choice, &self.models, self.threads)?));
        Ok(self)
    }

    /// Both names, wheat's first, if the crops run on different engines.
    pub fn engine_name(&self) -> String {
        self.engines.join("+")
    }

    /// In the order of [`Crop::ALL`].
    pub(super) fn tallies(&self) -> [Tally; 2] {
        [Tally::Threshold(self.wheat.as_ref().map_or(1.0, VideoDetector::threshold)), Tally::Density]
    }

    pub(super) fn run(
        mut self,
        steps: &Receiver<Box<Step>>,
        looks: &Receiver<Frame>,
        next: &Sender<Box<Step>>,
        options: Options,
    ) -> Result<()> {
        let jobs = steps.iter().map(|step| Job { frame: step.look.then(|| looks.recv().ok()).flatten(), step });
        let finish = |job: Job| next.send(job.step).is_ok();
        let Some(mut partner) = self.partner.take() else { return self.serve(jobs, || true, finish, options) };
        // The partner comes next in line and takes the looks that are passed over here, so steps stay in order.
        std::thread::scope(|scope| {
            let (pass, passed) = bounded(2);
            let partner = scope.spawn(move || partner.serve(passed.into_iter(), || true, finish, options));
            let mut is_own_turn = false;
            let takes_look = || {
                is_own_turn = !is_own_turn;
                is_own_turn
            };
            self.serve(jobs, takes_look, move |job| pass.send(job).is_ok(), options)?;
            partner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Until the jobs end, or `hand_on` finds the next stage gone.
    fn serve(
        &mut self,
        jobs: impl Iterator<Item = Job>,
        mut takes_look: impl FnMut() -> bool,
        hand_on: impl Fn(Job) -> bool,
        options: Options,
    ) -> Result<()> {
        for mut job in jobs {
            if let Some(frame) = job.frame.take_if(|_| takes_look()) {
                self.look_or_recover(&frame, &mut job.step, options)
                    .with_context(|| format!("detection failed at frame {}", job.step.index + 1))?;
            }
            if !hand_on(job) {
                break;
            }
        }
        Ok(())
    }

    /// A CUDA error can outlast every new context in the process, so the second try is always on the CPU.
    fn look_or_recover(&mut self, frame: &Frame, step: &mut Step, options: Options) -> Result<()> {
        let look = |detectors: &mut Self, step: &mut Step| {
            options.attempt(|| detectors.look(frame, step)).unwrap_or_else(|| Err(anyhow!("it panicked")))
        };
        let error = match look(self, step) {
            Err(error) if options.recover => error,
            outcome => return outcome,
        };
        let failed = self.engine_name();
        log::error!("the {failed} engine failed: {error:#}; opening the CPU engine");
        *self = Self::open_only(Choice::Cpu, &self.models, self.threads).context(error)?;
        (step.failed, step.engine_fell_back) = (true, failed != self.engine_name());
        if look(self, step).is_err() {
            step.abandon();
        }
        Ok(())
    }

    fn look(&mut self, frame: &Frame, step: &mut Step) -> Result<()> {
        let (picture, view) = (frame.picture(), step.motion.view);
        let too_small = match step.crop {
            Some(Crop::Wheat) => {
                self.wheat.as_mut().context("no wheat model is loaded")?.look(&picture, view, &mut step.detections)?
            }
            _ => {
                let counter = self.seedlings.as_mut().context("no seedling model is loaded")?;
                let metres_per_pixel = step.optics.project(Crop::Seedling, view, &step.pose, 0.0).metres_per_pixel();
                let density = counter.density(&picture, view.ground, metres_per_pixel)?;
                density.hills(&mut step.detections);
                if density.is_diffuse() {
                    step.flags.insert(Flag::Unfamiliar);
                }
                counter.is_too_coarse(metres_per_pixel)
            }
        };
        if too_small {
            step.flags.insert(Flag::TooSmall);
        }
        Ok(())
    }
}

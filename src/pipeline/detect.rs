//! The second stage: runs the network on the frames that were picked.

use anyhow::{Context, Result, anyhow};

use super::Options;
use super::looks::{Findings, Lane, Look};
use crate::crop::Crop;
use crate::engine::{self, Card, Choice, Model, Shape};
use crate::quality::Flag;
use crate::seedling::SeedlingCounter;
use crate::survey::Tally;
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

    /// One for each lane.
    pub(super) fn apart(mut self) -> Vec<Self> {
        let partner = self.partner.take().map(|partner| *partner);
        std::iter::once(self).chain(partner).collect()
    }

    pub(super) fn serve(mut self, lane: &Lane, options: Options) -> Result<()> {
        for look in &lane.looks {
            let mut findings =
                Findings { detections: lane.spare.try_recv().unwrap_or_default(), ..Findings::default() };
            self.look_or_recover(&look, &mut findings, options)
                .with_context(|| format!("detection failed at frame {}", look.frame.index + 1))?;
            if lane.findings.send(findings).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// A CUDA error can outlast every new context in the process, so the second try is always on the CPU.
    fn look_or_recover(&mut self, look: &Look, findings: &mut Findings, options: Options) -> Result<()> {
        let attempt = |detectors: &mut Self, findings: &mut Findings| {
            options.attempt(|| detectors.look(look, findings)).unwrap_or_else(|| Err(anyhow!("it panicked")))
        };
        let error = match attempt(self, findings) {
            Err(error) if options.recover => error,
            outcome => return outcome,
        };
        let failed = self.engine_name();
        log::error!("the {failed} engine failed: {error:#}; opening the CPU engine");
        *self = Self::open_only(Choice::Cpu, &self.models, self.threads).context(error)?;
        (findings.failed, findings.engine_fell_back) = (true, failed != self.engine_name());
        findings.abandoned = attempt(self, findings).is_err();
        Ok(())
    }

    fn look(&mut self, look: &Look, findings: &mut Findings) -> Result<()> {
        let (picture, view) = (look.frame.picture(), look.view);
        let too_small = match look.crop {
            Some(Crop::Wheat) => self.wheat.as_mut().context("no wheat model is loaded")?.look(
                &picture,
                view,
                &mut findings.detections,
            )?,
            _ => {
                let counter = self.seedlings.as_mut().context("no seedling model is loaded")?;
                let metres_per_pixel = look.optics.project(Crop::Seedling, view, &look.pose, 0.0).metres_per_pixel();
                let density = counter.density(&picture, view.ground, metres_per_pixel)?;
                density.hills(&mut findings.detections);
                if density.is_diffuse() {
                    findings.flags.insert(Flag::Unfamiliar);
                }
                counter.is_too_coarse(metres_per_pixel)
            }
        };
        if too_small {
            findings.flags.insert(Flag::TooSmall);
        }
        Ok(())
    }
}

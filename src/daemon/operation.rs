//! The running daemon: carries the operator's wishes to the pipeline, and its results to the outputs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::archive::Archive;
use super::control::State;
use super::data_dir::{DataDir, FIELD_SETTINGS, KEPT_VIDEO, SIGNING};
use super::desk::Desk;
use super::input::Stages;
use super::monitor::Monitor;
use super::wall_clock::WallClock;
use super::{Equipment, Input, Outcome, allocator};
use crate::link::transport::{Event, Outlets};
use crate::link::{Link, Notice};
use crate::overlay::{self, Caption};
use crate::pipeline::{Command, Detectors, Options, Report, Resumption, Status};
use crate::settings::{Controls, FieldChange, Parameter, Request, Settings};
use crate::survey::{CameraProfile, Optics};
use crate::survive;
use crate::video::{Incident, Keeper, SourceState};
use crate::web::{Ask, Page};

const LAST_WRITE: Duration = Duration::from_secs(10);
const LAST_VIDEO_WRITE: Duration = Duration::from_millis(300);

pub struct Operation {
    stages: Stages,
    camera: CameraProfile,
    /// The controls as the pipeline was last given them.
    enacted: Controls,
    desk: Desk,
}

impl Operation {
    pub fn start(
        settings: &Settings,
        data_dir: &DataDir,
        equipment: &Equipment,
        detectors: Detectors,
        input: Input,
        ask: Ask,
    ) -> Result<Self> {
        let (epoch, engine, camera) = (Instant::now(), detectors.engine_name(), equipment.camera);
        let wall_clock = WallClock::new();
        let Archive { recorder, journal, first_survey, earlier, dating } = Archive::open(settings, equipment, &engine)?;
        // None of these is worth losing a flight for.
        let mut warnings = Vec::new();
        let mut warn = |text: &str, error: anyhow::Error| {
            log::warn!("{error:#}");
            warnings.push(Notice::Warning(text.into()));
        };
        let changes = data_dir.read(FIELD_SETTINGS).map_err(|error| warn("Field settings were lost", error));
        let changes: Vec<FieldChange> = changes.unwrap_or_default();
        let memory = data_dir.read(SIGNING).map_err(|error| warn("Signing timestamps were lost", error));
        let overlay = settings.overlay.map(overlay::Server::start);
        let overlay = overlay.and_then(|server| server.map_err(|error| warn("No overlay stream", error)).ok());

        let controls = Controls::new(settings.tuning, &changes, first_survey);
        let stream = overlay.as_ref().map(overlay::Server::announcement);
        log::info!("engine {engine}; survey {first_survey} in {}", data_dir.path().display());
        log::info!("{controls}");
        for change in controls.field_changes().iter().filter(|change| changes.contains(change)) {
            log::info!("{} = {} was set in the field", change.key, change.value);
        }
        stream.iter().for_each(|stream| log::info!("overlay at {}", stream.url));
        let mut link = Link::new(settings, &engine, stream, memory.unwrap_or_default());
        warnings.into_iter().for_each(|warning| _ = link.notify(warning, Duration::ZERO));

        let (crop, optics) = (controls.tuning().mode, optics(camera, &controls));
        let options = Options { live: input.live, crop, optics, recover: true, ..Options::default() };
        let mut feed = overlay.as_ref().map(overlay::Server::feed);
        let page = settings.web.0.map(|address| Page::start(address, settings, equipment.plots.clone(), ask));
        let (page, mut watcher) = page.transpose()?.unzip();
        let mut record = recorder.observer(journal);
        let show = move |report: &Report| {
            record(report);
            // A view that panics is not worth the count.
            feed.take_if(|feed| survive(|| feed.offer(report)).is_none());
            watcher.take_if(|watcher| survive(|| watcher.offer(report)).is_none());
        };
        let (mut stages, mut taps) = Stages::start(input, detectors, options, earlier, show, epoch)?;
        let keep =
            |packets| Keeper::start(data_dir.path().join(KEPT_VIDEO), first_survey, packets, taps.follow_poses());
        let keeper = stages.video.take_packets().map(keep);
        let desk = Desk {
            epoch,
            engine,
            first_survey,
            wall_clock,
            dating,
            controls,
            taps,
            status: Status { crop, ..Status::default() },
            pose: None,
            tallies: BTreeMap::new(),
            monitor: Monitor::default(),
            link,
            endpoints: settings.links.clone(),
            outlets: Outlets::default(),
            overlay,
            page,
            recorder,
            keeper: keeper.transpose()?,
        };
        Ok(Self { stages, camera, enacted: controls, desk })
    }

    pub fn is_counting(&self) -> bool {
        self.stages.pipeline.is_running()
    }

    pub fn progress(&self) -> Option<u64> {
        self.stages.progress()
    }

    pub fn summary(&self) -> String {
        let Caption { headline, detail, warning } = self.desk.caption();
        Vec::from_iter(warning.into_iter().chain([headline, detail])).join("; ")
    }

    pub fn hear(&mut self, event: Event) {
        let desk = &mut self.desk;
        match event {
            Event::Opened(peer, outlet) => {
                desk.link.open(peer);
                desk.outlets.open(peer, outlet);
            }
            Event::Closed(peer) => {
                desk.link.close(peer);
                desk.outlets.close(peer);
            }
            Event::Bytes(peer, bytes) => {
                let output = desk.link.receive(peer, &bytes, desk.time(), &mut desk.controls);
                self.enact();
                self.desk.deliver(output);
            }
        }
    }

    pub fn obey(&mut self, request: Request) -> Result<State> {
        let controls = &mut self.desk.controls;
        match request {
            Request::Status => {}
            Request::Counting(counting) => controls.set_counting(counting),
            Request::NewSurvey => controls.new_survey(),
            Request::Reset => controls.reset(),
            Request::Set { key, value } => {
                let parameter =
                    Parameter::with_key(&key).with_context(|| format!("{key} cannot be set in the field"))?;
                controls.set(parameter, value).context(key)?;
            }
        }
        self.enact();
        self.desk.catch_up();
        Ok(self.desk.state(&self.stages.video.state()))
    }

    pub fn tick(&mut self) {
        let desk = &mut self.desk;
        desk.review(self.stages.video.state() == SourceState::Flowing, false);
        for incident in self.stages.video.incidents() {
            desk.tell_of(incident);
            if let Incident::Receiving { .. } = incident {
                allocator::give_holes_back();
            }
        }
        desk.follow_wall_clock();
        let time = desk.time();
        if desk.status.resumption == Resumption::Elsewhere && desk.controls.survey() == desk.first_survey {
            desk.controls.new_survey();
        }
        self.stages.pipeline.want_pictures(desk.overlay_watched() || desk.picture_watched());
        if let Some(overlay) = &desk.overlay {
            overlay.set_caption(desk.caption());
        }
        let output = desk.link.tick(time, &mut desk.controls);
        self.enact();
        self.desk.deliver(output);
    }

    pub fn finish(self, patience: Duration) -> Result<Outcome> {
        let Self { stages, mut desk, .. } = self;
        let video_flowing = stages.video.state() == SourceState::Flowing;
        let ending = stages.finish(patience);
        desk.review(video_flowing, ending.is_err());
        desk.conclude(&desk.status.clone());
        desk.notify(Notice::Warning("Counter has shut down".into()));
        let output = desk.link.farewell(desk.time(), &desk.controls);
        desk.deliver(output);
        desk.outlets.flush();
        if let Err(error) = desk.recorder.finish(LAST_WRITE) {
            log::warn!("not everything could be saved: {error:#}");
        }
        desk.keeper.into_iter().for_each(|keeper| keeper.finish(LAST_VIDEO_WRITE));
        let tallies = desk.tallies.into_values().collect();
        Ok(Outcome { status: desk.status, engine: desk.engine, tallies, ending: ending? })
    }

    /// Carries out whatever has changed in the controls.
    fn enact(&mut self) {
        let (desk, pipeline) = (&mut self.desk, &self.stages.pipeline);
        let (before, controls) = (std::mem::replace(&mut self.enacted, desk.controls), desk.controls);
        if controls == before {
            return;
        }
        for survey in before.survey() + 1..=controls.survey() {
            pipeline.command(Command::NewSurvey);
            desk.keeper.iter().for_each(|keeper| keeper.set_survey(survey));
            desk.notify(Notice::Info(format!("Survey {survey} started")));
        }
        if optics(self.camera, &controls) != optics(self.camera, &before) {
            pipeline.command(Command::SetOptics(optics(self.camera, &controls)));
        }
        if controls.tuning().mode != before.tuning().mode {
            pipeline.command(Command::Count(controls.tuning().mode));
        }
        if controls.to_string() != before.to_string() {
            desk.notify(Notice::Info(controls.to_string()));
        }
        if controls.field_changes() != before.field_changes() {
            desk.recorder.keep(FIELD_SETTINGS, &controls.field_changes());
        }
        desk.show_readings();
    }
}

fn optics(camera: CameraProfile, controls: &Controls) -> Optics {
    Optics { camera, canopy_height_m: controls.tuning().canopy_height_m.map(f64::from) }
}

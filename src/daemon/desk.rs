//! What the operator is shown and told. It outlasts the pipeline, so that the last results can be sent and recorded.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use super::archive::Dating;
use super::control::{LinkState, State};
use super::data_dir::SIGNING;
use super::input::Taps;
use super::monitor::{Edges, Monitor, Trouble};
use super::wall_clock::WallClock;
use crate::crop::Crop;
use crate::link::transport::Outlets;
use crate::link::{Link, Notice, Output, Readings, Time};
use crate::overlay::{self, Caption};
use crate::pipeline::{Resumption, Status};
use crate::pose::Pose;
use crate::record::{Recorder, Tally};
use crate::settings::{Controls, Endpoint};
use crate::video::{Incident, Keeper, SourceState};
use crate::web::Page;

pub struct Desk {
    pub epoch: Instant,
    pub engine: String,
    pub first_survey: u32,
    pub wall_clock: WallClock,
    pub dating: Dating,
    pub controls: Controls,
    pub taps: Taps,
    pub status: Status,
    pub pose: Option<Pose>,
    /// By survey and crop.
    pub tallies: BTreeMap<(u32, usize), Tally>,
    pub monitor: Monitor,
    pub link: Link,
    pub endpoints: Vec<Endpoint>,
    pub outlets: Outlets,
    pub overlay: Option<overlay::Server>,
    pub page: Option<Page>,
    pub recorder: Recorder,
    pub keeper: Option<Keeper>,
}

impl Desk {
    pub fn time(&self) -> Time {
        Time { since_start: self.epoch.elapsed(), unix: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() }
    }

    pub fn deliver(&mut self, output: Output) {
        output.frames.into_iter().for_each(|(peer, frame)| self.outlets.send(peer, frame));
        let delay = Duration::from_millis(self.controls.tuning().video_delay_ms.into());
        output.poses.into_iter().for_each(|pose| self.taps.give_pose(pose, delay));
        output.signing_memory.iter().for_each(|memory| self.recorder.keep(SIGNING, memory));
    }

    pub fn notify(&mut self, notice: Notice) {
        if self.link.notify(notice.clone(), self.epoch.elapsed()) {
            match notice {
                Notice::Info(text) | Notice::Result(text) => log::info!("{text}"),
                Notice::Warning(text) | Notice::Fault(text) => log::warn!("{text}"),
            }
        }
    }

    pub fn tell_of(&mut self, incident: Incident) {
        match incident {
            Incident::Receiving { width, height } => {
                self.link.forget(&Trouble::NoVideo.notice());
                self.notify(Notice::Info(format!("Receiving video, {width}x{height}")));
            }
            Incident::TimestampsJumped => self.notify(Notice::Warning("Video timestamps jumped: retimed".into())),
        }
    }

    pub fn follow_wall_clock(&mut self) {
        let Some(step_s) = self.wall_clock.take_step_s() else { return };
        self.notify(Notice::Info(format!("Clock set by {:+.1} minutes", step_s as f64 / 60.0)));
        self.recorder.shift_times(self.dating.first_new_survey, step_s);
        if self.dating.outdates_earlier(step_s) && self.controls.survey() == self.first_survey {
            self.notify(Notice::Warning(format!("Survey {} was too old to carry on", self.first_survey)));
            self.controls.new_survey();
        }
    }

    pub fn catch_up(&mut self) {
        if let Ok(status) = self.taps.status.try_recv() {
            self.status = status;
        }
        if self.status.engine_fell_back {
            "cpu".clone_into(&mut self.engine);
        }
        self.pose = self.taps.frame_pose.try_recv().unwrap_or(self.pose);
        while let Ok(status) = self.taps.final_statuses.try_recv() {
            self.conclude(&status);
            // It may have overtaken the latest status, which must not then be shown over it.
            let progress = |status: &Status| (status.survey, status.frames, status.looks);
            if progress(&status) > progress(&self.status) {
                self.status = status;
            }
        }
    }

    pub fn review(&mut self, video_flowing: bool, failed: bool) {
        self.catch_up();
        let now = self.epoch.elapsed();
        let (saving, autopilot_heard) = (!self.recorder.is_failing(), self.link.hears_autopilot(now));
        let packets_kept = self.keeper.as_ref().map(Keeper::packets_kept);
        let edges = Edges { video_flowing, failed, saving, autopilot_heard, packets_kept };
        for trouble in self.monitor.update(now, &self.status, edges) {
            self.notify(trouble.notice());
        }
        self.show_readings();
    }

    pub fn show_readings(&mut self) {
        let Tally { survey, count, area_m2, per_m2, .. } = self.shown();
        let (frames_per_s, health) = (self.monitor.frames_per_s(), self.monitor.health());
        self.link.set_readings(Readings { survey, count, area_m2, per_m2, frames_per_s, health });
    }

    fn tally(&self, status: &Status, crop: Crop) -> Tally {
        Tally::new(self.first_survey + status.survey, crop, status.totals(crop))
    }

    /// The survey and crop that the operator has asked for, even in the moment before the pipeline gets to them.
    fn shown(&self) -> Tally {
        let tally = self.tally(&self.status, self.controls.crop());
        let asked_for = self.controls.survey();
        if tally.survey == asked_for { tally } else { Tally::new(asked_for, tally.crop, &Default::default()) }
    }

    /// Keeps and announces the result of a spell of counting.
    pub fn conclude(&mut self, status: &Status) {
        if status.resumption != Resumption::Settled {
            return;
        }
        let begun = |&crop: &Crop| status.crop == Some(crop) || *status.totals(crop) != Default::default();
        let tallies = Vec::from_iter(Crop::ALL.into_iter().filter(begun).map(|crop| self.tally(status, crop)));
        self.tallies.extend(tallies.iter().map(|tally| ((tally.survey, tally.crop as usize), *tally)));
        if let Some(tally) = status.crop.map(|crop| self.tally(status, crop)) {
            self.notify(Notice::Result(format!("Survey {}: {}", tally.survey, tally.headline())));
        }
    }

    fn mode(&self) -> &'static str {
        self.controls.tuning().mode.map_or("idle", Crop::name)
    }

    pub fn caption(&self) -> Caption {
        let (tally, worst) = (self.shown(), self.monitor.troubles().first().map(|trouble| trouble.text()));
        let idle = self.controls.tuning().mode.is_none().then_some("Idle, not counting");
        Caption {
            headline: tally.headline(),
            detail: format!("survey {}, {}, {}", tally.survey, self.mode(), self.engine),
            warning: worst.or(idle).map(str::to_owned),
        }
    }

    pub fn overlay_watched(&self) -> bool {
        self.overlay.as_ref().is_some_and(overlay::Server::is_watched)
    }

    pub fn picture_watched(&self) -> bool {
        self.page.as_ref().is_some_and(Page::wants_pictures)
    }

    pub fn state(&self, source: &SourceState) -> State {
        let (system_id, component_id) = self.link.address();
        let link_state = |(link, endpoint): (u8, &Endpoint)| LinkState {
            address: endpoint.to_string(),
            open: self.outlets.has_peer_on(link),
        };
        State {
            mode: self.mode(),
            tally: self.shown(),
            health: self.monitor.health(),
            troubles: self.monitor.troubles().iter().map(|trouble| trouble.text()).collect(),
            engine: self.engine.clone(),
            source: source.to_string(),
            frames: self.status.frames,
            dropped: self.status.dropped,
            frames_per_s: self.monitor.frames_per_s(),
            system_id,
            component_id,
            links: (0..=u8::MAX).zip(&self.endpoints).map(link_state).collect(),
            autopilot: self.link.hears_autopilot(self.epoch.elapsed()),
            pose: self.pose,
            overlay: self.overlay.as_ref().map(|overlay| overlay.announcement().url),
            overlay_watched: self.overlay_watched(),
            page: self.page.as_ref().and_then(Page::url),
            picture_watched: self.picture_watched(),
            settings: *self.controls.tuning(),
        }
    }
}

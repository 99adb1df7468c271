//! The first stage: measures motion, picks the frames to look at, and slots commands in between frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, select_biased};

use super::looks::{Dealer, Look, Ticket};
use super::{Command, Event, Options, Step, Stopped};
use crate::motion::schedule::{Load, Scheduler};
use crate::motion::{Estimator, Motion, View};
use crate::pose::Pose;
use crate::quality::{Flag, Flags};
use crate::video::Frame;

/// After this long without a live frame, the last one is looked at, as it may be the last for good.
const STALL: Duration = Duration::from_millis(500);

pub struct Outlet {
    pub steps: Sender<Box<Step>>,
    pub looks: Dealer,
    pub spare: Receiver<Box<Step>>,
    pub pictures_wanted: Arc<AtomicBool>,
}

struct Stage {
    options: Options,
    outlet: Outlet,
    estimator: Estimator,
    scheduler: Scheduler,
    latest: Option<(Frame, View, Pose)>,
    looked_at_latest: bool,
}

pub fn run(
    frames: &Receiver<Frame>,
    commands: &Receiver<Command>,
    options: Options,
    mut poses: impl FnMut(&Frame) -> Option<Pose>,
    outlet: Outlet,
) -> Result<()> {
    let scheduler = Scheduler::new(options.every_frame);
    let mut stage =
        Stage { options, outlet, estimator: Estimator::default(), scheduler, latest: None, looked_at_latest: false };
    let mut serve = || loop {
        select_biased! {
            recv(commands) -> command => stage.command(command.map_err(|_| Stopped)?)?,
            recv(frames) -> frame => match frame {
                Ok(frame) => {
                    let taken = options.attempt(|| stage.frame(poses(&frame).unwrap_or_default(), frame));
                    taken.unwrap_or_else(|| stage.recover())?
                }
                Err(_) => return stage.close(),
            },
            default(STALL) => stage.idle()?,
        }
    };
    let (Ok(()) | Err(Stopped)) = serve();
    Ok(())
}

impl Stage {
    fn frame(&mut self, pose: Pose, frame: Frame) -> Result<(), Stopped> {
        let load = if self.options.live { self.outlet.looks.load() } else { Load::Free };
        let early = self.look_early(&frame, pose, load)?;
        let motion = self.estimator.step(&frame.picture(), frame.seconds);
        let plan = self.options.crop.map(|_| self.scheduler.plan(&motion, frame.seconds, load)).unwrap_or_default();
        if plan.look_back {
            self.look_back()?;
        }
        let lost = motion.flow.is_none() && self.latest.is_some();
        let raised =
            [(lost, Flag::MotionLost), (plan.overrun, Flag::TooFast), (frame.dropped_before > 0, Flag::DroppedFrames)];
        let flags = Flags::from_iter(
            raised.into_iter().filter(|(raised, _)| *raised).map(|(_, flag)| flag).chain(motion.fault),
        );
        let (dropped, shown) = (
            frame.dropped_before,
            (plan.look || self.outlet.pictures_wanted.load(Ordering::Relaxed)).then(|| frame.clone()),
        );
        let ticket = match early {
            _ if !plan.look => None,
            Some((view, ticket)) if view == motion.view && !plan.look_back => Some(ticket),
            _ => Some(self.look(&frame, motion.view, pose)?),
        };
        (self.latest, self.looked_at_latest) = (Some((frame, motion.view, pose)), plan.look);
        self.send(Event::Frame, |step| {
            (step.motion, step.flags, step.dropped, step.frame, step.ticket) = (motion, flags, dropped, shown, ticket)
        })
    }

    /// When every frame is looked at, this one is all but sure to be, so the network need not wait for its motion.
    fn look_early(&mut self, frame: &Frame, pose: Pose, load: Load) -> Result<Option<(View, Ticket)>, Stopped> {
        let is_likely = self.options.every_frame && self.looked_at_latest && load == Load::Free;
        let view = self.latest.as_ref().map(|&(_, view, _)| view);
        let view = view
            .filter(|view| is_likely && self.options.crop.is_some() && view.size == frame.picture().bounds().size());
        view.map(|view| Ok((view, self.look(frame, view, pose)?))).transpose()
    }

    fn look(&mut self, frame: &Frame, view: View, pose: Pose) -> Result<Ticket, Stopped> {
        let Options { crop, optics, .. } = self.options;
        self.outlet.looks.deal(Look { frame: frame.clone(), view, pose, crop, optics })
    }

    fn look_back(&mut self) -> Result<(), Stopped> {
        let Some((frame, view, pose)) = self.latest.clone() else { return Ok(()) };
        let ticket = self.look(&frame, view, pose)?;
        self.send(Event::LookBack, |step| step.ticket = Some(ticket))
    }

    fn command(&mut self, command: Command) -> Result<(), Stopped> {
        match command {
            Command::Count(crop) if crop == self.options.crop => {}
            Command::SetOptics(optics) => self.options.optics = optics,
            Command::Count(_) | Command::NewSurvey => {
                self.close()?;
                self.scheduler = Scheduler::new(self.options.every_frame);
            }
        }
        if let Command::Count(crop) = command {
            self.options.crop = crop;
        }
        self.send(Event::Command(command), |_| {})
    }

    fn idle(&mut self) -> Result<(), Stopped> {
        if self.options.live {
            self.close()?;
        }
        self.send(Event::Pulse, |_| {})
    }

    /// The next frame is matched to nothing, so the later stages take it as a break.
    fn recover(&mut self) -> Result<(), Stopped> {
        (self.estimator, self.scheduler) = (Estimator::default(), Scheduler::new(self.options.every_frame));
        self.send(Event::Pulse, Step::abandon)
    }

    /// Looks at whatever ground has come into view since the last look.
    fn close(&mut self) -> Result<(), Stopped> {
        if self.scheduler.take_last_look() { self.look_back() } else { Ok(()) }
    }

    /// Sends a step about the latest frame.
    fn send(&mut self, event: Event, fill: impl FnOnce(&mut Step)) -> Result<(), Stopped> {
        let mut step = self.outlet.spare.try_recv().unwrap_or_default();
        let (detections, tracks) = (std::mem::take(&mut step.detections), std::mem::take(&mut step.tracks));
        *step =
            Step { event, crop: self.options.crop, optics: self.options.optics, detections, tracks, ..Step::default() };
        if let Some((frame, view, pose)) = &self.latest {
            (step.index, step.seconds, step.arrived) = (frame.index, frame.seconds, Some(frame.arrived));
            (step.motion, step.pose) = (Motion { view: *view, ..Motion::default() }, *pose);
        }
        fill(&mut step);
        self.outlet.steps.send(step).map_err(|_| Stopped)
    }
}

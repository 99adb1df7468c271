//! The detour that picked frames take through the detectors, while their steps go straight on to tracking.
//!
//! Each detector has a lane. Looks are dealt to the lanes in turn and collected in the same order.

use crossbeam_channel::{Receiver, Sender, bounded};

use super::{QUEUED_STEPS, Step, Stopped};
use crate::crop::Crop;
use crate::geometry::Detection;
use crate::motion::View;
use crate::motion::schedule::Load;
use crate::pose::Pose;
use crate::quality::Flags;
use crate::survey::Optics;
use crate::video::Frame;

/// Frames are large, and those waiting for the detector are what makes a count late.
const QUEUED_LOOKS: usize = 3;

pub struct Look {
    pub frame: Frame,
    pub view: View,
    pub pose: Pose,
    pub crop: Option<Crop>,
    pub optics: Optics,
}

#[derive(Default)]
pub struct Findings {
    pub detections: Vec<Detection>,
    pub flags: Flags,
    /// The engine failed, though a second try may have made that good.
    pub failed: bool,
    pub engine_fell_back: bool,
    /// The second try failed too.
    pub abandoned: bool,
}

/// A look's place in line.
#[derive(Clone, Copy)]
pub struct Ticket(usize);

pub struct Lane {
    pub looks: Receiver<Look>,
    pub findings: Sender<Findings>,
    /// Lists that have been read, to be filled again.
    pub spare: Receiver<Vec<Detection>>,
}

pub struct Dealer {
    lanes: Vec<Sender<Look>>,
    dealt: usize,
}

pub struct Collector {
    lanes: Vec<Receiver<Findings>>,
    spare: Sender<Vec<Detection>>,
    collected: usize,
}

pub fn lanes(count: usize) -> (Dealer, Vec<Lane>, Collector) {
    let (used, spare) = bounded(QUEUED_STEPS);
    let mut dealer = Dealer { lanes: Vec::new(), dealt: 0 };
    let mut collector = Collector { lanes: Vec::new(), spare: used, collected: 0 };
    let lanes = (0..count).map(|_| {
        let ((deal, looks), (findings, collect)) = (bounded(QUEUED_LOOKS), bounded(QUEUED_STEPS));
        dealer.lanes.push(deal);
        collector.lanes.push(collect);
        Lane { looks, findings, spare: spare.clone() }
    });
    let lanes = lanes.collect();
    (dealer, lanes, collector)
}

impl Dealer {
    pub fn deal(&mut self, look: Look) -> Result<Ticket, Stopped> {
        self.next_lane().send(look).map_err(|_| Stopped)?;
        self.dealt += 1;
        Ok(Ticket(self.dealt))
    }

    pub fn load(&self) -> Load {
        match self.next_lane().len() {
            0 => Load::Free,
            // Room is kept for a look back and a look in one go.
            waiting if waiting + 2 <= QUEUED_LOOKS => Load::Busy,
            _ => Load::Full,
        }
    }

    fn next_lane(&self) -> &Sender<Look> {
        &self.lanes[self.dealt % self.lanes.len()]
    }
}

impl Collector {
    /// Waits for the look that `step` holds a ticket for. Earlier ones that no step has claimed leave only their failures.
    pub fn complete(&mut self, step: &mut Step) -> Result<(), Stopped> {
        let Some(Ticket(place)) = step.ticket else { return Ok(()) };
        while self.collected < place {
            let mut findings = self.lanes[self.collected % self.lanes.len()].recv().map_err(|_| Stopped)?;
            self.collected += 1;
            step.failed |= findings.failed;
            step.engine_fell_back |= findings.engine_fell_back;
            if self.collected == place {
                std::mem::swap(&mut step.detections, &mut findings.detections);
                step.flags = step.flags.union(findings.flags);
                if findings.abandoned {
                    step.abandon();
                }
            }
            // With enough in stock, this one is simply freed.
            let _ = self.spare.try_send(findings.detections);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quality::Flag;

    #[test]
    fn each_step_gets_its_own_findings_and_only_the_failures_of_unclaimed_ones() {
        let (_, lanes, mut collector) = lanes(2);
        for place in 1..=5 {
            let findings = Findings {
                detections: vec![Detection { rect: Default::default(), score: place as f32 }],
                flags: Flags::from_iter((place == 3).then_some(Flag::TooSmall)),
                engine_fell_back: place == 3,
                ..Findings::default()
            };
            lanes[(place - 1) % 2].findings.send(findings).unwrap();
        }
        let outcomes = [1, 4, 5].map(|place| {
            let mut step = Step { ticket: Some(Ticket(place)), ..Step::default() };
            assert!(collector.complete(&mut step).is_ok());
            (step.detections[0].score, step.flags.contains(Flag::TooSmall), step.engine_fell_back)
        });
        assert_eq!(outcomes, [(1.0, false, false), (4.0, false, true), (5.0, false, false)]);
    }
}

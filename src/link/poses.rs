//! The last few seconds of poses, to look up the moment at which a frame was taken.

use std::collections::VecDeque;
use std::time::Duration;

use crate::pose::Pose;
use crate::telemetry::pose_at;

/// Covers the longest video delay, at 50 poses a second.
const CAPACITY: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimedPose {
    /// When it was measured, on our clock.
    pub at: Duration,
    pub pose: Pose,
}

#[derive(Default)]
pub struct PoseHistory(VecDeque<TimedPose>);

impl PoseHistory {
    pub fn push(&mut self, pose: TimedPose) {
        // The estimate of the autopilot's clock can step back.
        while self.0.back().is_some_and(|last| last.at >= pose.at) {
            self.0.pop_back();
        }
        if self.0.len() == CAPACITY {
            self.0.pop_front();
        }
        self.0.push_back(pose);
    }

    pub fn at(&self, moment: Duration) -> Option<Pose> {
        let next = self.0.partition_point(|known| known.at <= moment);
        let timed = |index: usize| self.0.get(index).map(|known| (known.at.as_secs_f64(), known.pose));
        pose_at(moment.as_secs_f64(), next.checked_sub(1).and_then(timed), timed(next))
    }
}

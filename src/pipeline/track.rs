//! The third stage: OC-SORT, on boxes carried along by the picture's motion.

use std::time::Instant;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};

use super::looks::Collector;
use super::{Command, Event, Options, Step};
use crate::survey::{Tally, Tracked};
use crate::track::{FixedCamera, Settings, Tracker};

const TIME_STEPS_PER_S: f64 = 30.0;

/// Every detection gets a track, and the map, not a run of hits, confirms it. The flow has taken out
/// nearly all motion, sway included, so a plant is presumed to stand still until it shows otherwise.
fn settings(tally: Tally) -> Settings {
    let confident_score = match tally {
        // Smear and compression cost every head some of the score that it has in a photograph.
        Tally::Threshold(threshold) => 0.6 * threshold,
        Tally::Density => 0.3,
    };
    Settings {
        min_score: 0.0,
        confident_score,
        min_iou: 0.25,
        inertia: 0.05,
        min_hits: 0,
        rate_variance: 0.01,
        ..Settings::PUBLISHED
    }
}

pub fn run(
    steps: &Receiver<Box<Step>>,
    mut findings: Collector,
    next: &Sender<Box<Step>>,
    tallies: [Tally; 2],
    options: Options,
) -> Result<()> {
    let mut trackers = tallies.map(|tally| Tracker::new(settings(tally)));
    let (mut counting, mut looked_at) = (None, 0.0);
    let mut follow = |trackers: &mut [Tracker; 2], step: &mut Step| {
        let lost = step.event == Event::Frame && step.motion.flow.is_none();
        if std::mem::replace(&mut counting, step.crop) != step.crop
            || lost
            || step.event == Event::Command(Command::NewSurvey)
        {
            forget(trackers);
        }
        step.tracks.clear();
        if let Some(crop) = step.crop {
            let tracker = &mut trackers[crop as usize];
            let dt = (step.seconds - looked_at) * TIME_STEPS_PER_S;
            let look = step.is_look();
            match (&step.motion.flow, look) {
                (Some(flow), true) => tracker.update(&step.detections, flow, dt),
                (None, true) => tracker.update(&step.detections, &FixedCamera, dt),
                (Some(flow), false) => tracker.follow(flow),
                (None, false) => {}
            }
            looked_at = if look { step.seconds } else { looked_at };
            // Beyond the picture, the map remembers a plant better than a track can.
            tracker.retain(|track| track.rect().intersection(&step.motion.view.ground).area() > 0.0);
            step.tracks.extend(tracker.tracks().iter().map(|track| {
                let found = track.detection.filter(|_| look);
                Tracked {
                    id: track.id,
                    rect: found.map_or_else(|| track.rect(), |found| found.rect),
                    score: found.map(|found| found.score),
                }
            }));
        }
    };
    for mut step in steps {
        if findings.complete(&mut step).is_err() {
            break;
        }
        if options.attempt(|| follow(&mut trackers, &mut step)).is_none() {
            forget(&mut trackers);
            step.abandon();
        }
        step.tracked = Some(Instant::now());
        if next.send(step).is_err() {
            break;
        }
    }
    Ok(())
}

/// New trackers would not do: they would give out the ids that the map knows other plants by.
fn forget(trackers: &mut [Tracker]) {
    trackers.iter_mut().for_each(|tracker| tracker.retain(|_| false));
}

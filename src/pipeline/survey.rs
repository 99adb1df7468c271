//! The last stage: keeps each crop's map, and reports.

use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam_channel::{Receiver, Sender};

use super::{Command, Earlier, Event, Options, PlantInView, Report, Resumption, Status, Step};
use crate::crop::Crop;
use crate::quality::{Flag, Flags};
use crate::survey::{Survey, Tally, Tracked};

/// A flag stays up this long, so that an output that samples the status does not miss it.
const FLAG_HOLD_S: f64 = 1.0;

pub struct Outcome {
    pub status: Status,
    /// In the order of [`Crop::ALL`].
    pub surveys: [Survey; 2],
}

pub fn run(
    steps: &Receiver<Box<Step>>,
    spare: &Sender<Box<Step>>,
    progress: &AtomicU64,
    options: Options,
    tallies: [Tally; 2],
    mut earlier: Earlier,
    mut observer: impl FnMut(&Report),
) -> Outcome {
    let begin = || Crop::ALL.map(|crop| Survey::new(crop, tallies[crop as usize]));
    let (mut surveys, mut status, mut plants) =
        (begin(), Status { crop: options.crop, ..Status::default() }, Vec::new());
    let earlier_track = earlier.track();
    if !earlier_track.is_empty() {
        surveys = Crop::ALL.map(|crop| {
            let saved = std::mem::take(&mut earlier.maps[crop as usize]);
            Survey::restore(crop, tallies[crop as usize], saved, earlier.pause_s)
        });
        (status.by_crop, status.resumption) = (surveys.each_ref().map(Survey::totals), Resumption::Waiting);
    }
    let mut raised_at = Flag::ALL.map(|_| f64::NEG_INFINITY);
    for mut step in steps {
        progress.fetch_add(u64::from(!step.failed), Ordering::Relaxed);
        if step.event == Event::Pulse && !step.failed {
            continue;
        }
        let mapped = options.attempt(|| {
            match step.event {
                Event::Frame => {
                    surveys
                        .iter_mut()
                        .for_each(|survey| survey.follow(&step.motion, step.pose, &step.optics, step.seconds));
                    status.frames += 1;
                    if status.resumption == Resumption::Waiting {
                        status.resumption =
                            Resumption::judge(&earlier_track, step.pose.position, step.seconds, &step.tracks);
                    }
                    status.dropped += u64::from(step.dropped);
                }
                Event::Command(Command::NewSurvey) => {
                    (surveys, status.by_crop, status.resumption) = (begin(), Default::default(), Resumption::Settled);
                    status.survey += 1;
                }
                Event::Command(_) | Event::LookBack | Event::Pulse => {}
            }
            status.crop = step.crop;
            status.looks += u64::from(step.is_look());
            plants.clear();
            if let Some(crop) = step.crop {
                let survey = &mut surveys[crop as usize];
                if step.is_look() && status.resumption == Resumption::Settled {
                    survey.look(&step.tracks, step.event == Event::LookBack);
                }
                if survey.is_oblique() {
                    step.flags.insert(Flag::Oblique);
                }
                survey.raise(step.flags);
                status.by_crop[crop as usize] = survey.totals();
                plants.extend(step.tracks.iter().filter_map(|track| in_view(survey, track, &step)));
            }
        });
        if mapped.is_none() {
            step.abandon();
            surveys.iter_mut().for_each(Survey::rebuild);
            step.crop.into_iter().for_each(|crop| surveys[crop as usize].raise(step.flags));
            status.by_crop = surveys.each_ref().map(Survey::totals);
        }
        status.failures += u64::from(step.failed);
        status.engine_fell_back |= step.engine_fell_back;
        step.flags.iter().for_each(|flag| raised_at[flag as usize] = step.seconds);
        let held = Flag::ALL.into_iter().filter(|&flag| step.seconds - raised_at[flag as usize] < FLAG_HOLD_S);
        status.flags = Flags::from_iter(held.chain(step.crop.and_then(|crop| status.totals(crop).scale?.flag)));

        observer(&Report {
            status: &status,
            index: step.index,
            seconds: step.seconds,
            arrived: step.arrived,
            tracked: step.tracked,
            view: step.motion.view,
            optics: step.optics,
            looked: step.is_look(),
            frame: step.frame.take().as_ref(),
            plants: &plants,
            tracks: &step.tracks,
            survey: step.crop.map(|crop| &surveys[crop as usize]),
        });
        if let Some(arrived) = step.arrived.filter(|_| step.event == Event::Frame) {
            log::trace!("frame {} counted {} us after decoding", step.index, arrived.elapsed().as_micros());
        }
        // With enough in stock, this one is simply freed.
        let _ = spare.try_send(step);
    }
    Outcome { status, surveys }
}

fn in_view(survey: &Survey, track: &Tracked, step: &Step) -> Option<PlantInView> {
    let (id, counted) = survey.describe(survey.plant_of(track.id)?)?;
    Some(PlantInView { id, rect: track.rect.intersection(&step.motion.view.ground), counted })
}

//! Keeps a live source open: whenever it fails, ends or stalls, it is built afresh.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use crossbeam_channel::Sender;

use super::disposal::Disposal;
use super::frame::Frame;
use super::graph::{Graph, PULL_WAIT, Pulled};
use super::keeping::Tap;
use super::source::Source;
use super::stream::Stream;
use super::{Control, Incident, Opened, SourceState, backlog};
use crate::picture::Picture;

const STALL: Duration = Duration::from_millis(1500);
/// A first frame waits for a handshake and then for a keyframe.
const FIRST_FRAME_PATIENCE: Duration = Duration::from_secs(10);
/// The least time from the start of one attempt to the start of the next.
const RETRY_PERIOD: Duration = Duration::from_millis(250);
const UNDECODABLE: &str =
    "packets came but held no picture; check the codec, and that the sender repeats its parameter sets (SPS and PPS)";

struct Supervisor<'a> {
    source: &'a Source,
    control: &'a Control,
    decoded: Sender<Frame>,
    stream: Stream,
    disposal: Disposal,
    tap: Option<Tap>,
    /// Launch text may read a file. Reopening that would count it twice.
    is_recording: bool,
}

pub fn open(source: &Source, tap: Option<Tap>) -> Result<Opened> {
    let graph = Graph::build(source)?;
    let source = source.clone();
    let (consumer, frames) = crossbeam_channel::bounded(0);
    let read = Box::new(move |control: &Control| {
        let (decoded, undelivered) = crossbeam_channel::bounded(1);
        std::thread::scope(|scope| {
            scope.spawn(move || backlog::relay(&undelivered, &consumer, &control.stop));
            let (stream, disposal) = (Stream::new(true), Disposal::default());
            Supervisor { source: &source, control, decoded, stream, disposal, tap, is_recording: false }.run(graph)
        })
    });
    Ok(Opened { frames, duration_s: None, read })
}

/// Only a source that fails at once needs sparing. A keyframe missed in a pause costs the wait for the next.
fn pause_after(attempt: Duration) -> Duration {
    RETRY_PERIOD.saturating_sub(attempt)
}

impl Supervisor<'_> {
    fn run(mut self, mut graph: Graph) -> Result<()> {
        loop {
            let began = Instant::now();
            let outcome = crate::survive(|| self.follow(&graph)).unwrap_or_else(|| bail!("reading it panicked"));
            let reason = match outcome {
                Err(error) if !self.is_recording => format!("{error:#}"),
                outcome => return outcome,
            };
            if self.control.show(SourceState::Retrying { reason: reason.clone() }) {
                log::warn!("{}: {reason}; retrying", self.source);
            }
            self.disposal.take(graph)?;
            if !self.rest(pause_after(began.elapsed())) {
                return Ok(());
            }
            self.stream.reconnect();
            graph = Graph::build(self.source)?;
        }
    }

    /// Lasts longer while too many pipelines are stuck. Returns false if reading must stop.
    fn rest(&mut self, mut pause: Duration) -> bool {
        loop {
            let goes_on = self.control.pause(pause);
            self.note_stuck_pipelines();
            if !goes_on || !self.disposal.is_full() {
                return goes_on;
            }
            pause = RETRY_PERIOD;
        }
    }

    fn note_stuck_pipelines(&mut self) {
        self.control.has_stuck_pipeline.store(self.disposal.stuck() > 0, Ordering::Relaxed);
    }

    /// Succeeds when told to stop, or at the end of a recording.
    fn follow(&mut self, graph: &Graph) -> Result<()> {
        self.tap.iter().for_each(|tap| graph.for_every_element(tap.fitter()));
        self.is_recording = graph.open()?;
        graph.play(self.is_recording)?;
        let (mut is_flowing, mut has_jumped) = (false, false);
        let mut patience = FIRST_FRAME_PATIENCE;
        // Summed from waits, not read from a clock, so that being starved of CPU does not look like a stall.
        let mut silence = Duration::ZERO;
        while !self.control.is_stopped() {
            self.note_stuck_pipelines();
            match graph.pull()? {
                Pulled::Sample(sample) => {
                    silence = Duration::ZERO;
                    let Some(frame) = self.stream.admit(&sample)? else { continue };
                    if is_flowing && self.stream.has_jumped() && !std::mem::replace(&mut has_jumped, true) {
                        self.control.tell(Incident::TimestampsJumped);
                    }
                    if !std::mem::replace(&mut is_flowing, true) || frame.restarted {
                        self.control.show(SourceState::Flowing);
                        let Picture { width, height, .. } = frame.picture();
                        self.control.tell(Incident::Receiving { width, height });
                    }
                    patience =
                        STALL.max(Duration::from_secs_f64(2.0 * self.stream.period_s())).min(FIRST_FRAME_PATIENCE);
                    if self.decoded.send(frame).is_err() {
                        break;
                    }
                }
                Pulled::Nothing if graph.awaits_first_packet() => {}
                Pulled::Nothing => silence += PULL_WAIT,
                Pulled::End if self.is_recording => break,
                Pulled::End => bail!("the stream ended"),
            }
            if silence >= patience {
                ensure!(is_flowing || !graph.is_listener(), UNDECODABLE);
                bail!("no frame for {:.1} s", patience.as_secs_f64());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_stalled_or_timed_out_is_reopened_at_once_and_one_that_refused_is_spared() {
        assert_eq!([STALL, FIRST_FRAME_PATIENCE].map(pause_after), [Duration::ZERO; 2]);
        let refusal = Duration::from_millis(10);
        assert_eq!(refusal + pause_after(refusal), RETRY_PERIOD);
    }
}

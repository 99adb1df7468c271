//! From raw frames in host memory to tracks and the map, with the network on every frame and no decoding:
//! `cargo run --release --example raw_frames -- VIDEO --engine tensorrt`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use cropcount::crop::Crop;
use cropcount::engine::{Choice, Model};
use cropcount::pipeline::{Detectors, Options, Pipeline, Report};
use cropcount::video::{Frame, Source, Video};

const DECODED_FRAMES: usize = 120;
const WARM_UP_FRAMES: usize = 20;

#[derive(Parser)]
struct Args {
    video: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    engine: Choice,
    /// An ONNX file to time instead of the built-in model
    #[arg(long)]
    model: Option<PathBuf>,
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    frames: u32,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let count = args.frames as usize;
    let decoded: Vec<Frame> = Video::open(&Source::File(args.video))?.frames().iter().take(DECODED_FRAMES).collect();
    let there_and_back = decoded[1..].iter().chain(decoded.iter().rev().skip(1)).cycle();
    let mut frames = (0..).zip(there_and_back).map(|(index, frame)| {
        let mut frame = frame.clone();
        (frame.index, frame.seconds, frame.arrived) = (index, index as f64 / 60.0, Instant::now());
        frame
    });

    let model = args.model.map_or_else(|| Ok(Model::embedded(Crop::Wheat)), |path| Model::load(&path))?;
    let options = Options { every_frame: true, crop: Some(model.card().crop()), ..Options::default() };
    let detectors = Detectors::open_only(args.engine, &[model], 1)?.paired(args.engine)?;
    println!("engine {}", detectors.engine_name());
    let ((feed, fed), (report, reports)) = (crossbeam_channel::bounded(4), crossbeam_channel::unbounded());
    let mut reported = 0;
    let observer = move |seen: &Report| {
        if std::mem::replace(&mut reported, seen.status.frames) != seen.status.frames {
            report
                .send(seen.arrived.zip(seen.tracked).map(|(arrived, tracked)| [tracked - arrived, arrived.elapsed()]))
                .ok();
        }
    };
    let pipeline = Pipeline::start(fed, detectors, options, |_| None, observer);

    let mut delays = Vec::new();
    for frame in frames.by_ref().take(WARM_UP_FRAMES + count) {
        feed.send(frame)?;
        delays.extend(reports.recv()?);
    }
    for (stage, name) in ["tracks", "count"].into_iter().enumerate() {
        let mut delays: Vec<_> = delays[WARM_UP_FRAMES..].iter().map(|delay| delay[stage]).collect();
        delays.sort();
        let [p50, p99] = [50, 99].map(|percent| delays[delays.len() * percent / 100]);
        println!("one at a time, frame to {name}: p50 {p50:.2?}, p99 {p99:.2?}");
    }

    let began = Instant::now();
    frames.take(count).try_for_each(|frame| feed.send(frame))?;
    drop(feed);
    let status = pipeline.finish()?;
    println!("pipelined: {:.0} frames a second", count as f64 / began.elapsed().as_secs_f64());
    println!("{} looks at {} frames", status.looks, status.frames);
    Ok(())
}

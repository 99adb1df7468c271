//! `cropcount count`: the pipeline on files.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::count_outputs::{Outputs, Recording};
use super::network::NetworkArgs;
use super::optics::OpticsArgs;
use super::playlist::Playlist;
use super::results::ResultsArgs;
use super::tracks_file::{TracksFile, holds_tracks};
use super::{Usage, overwrite};
use crate::crop::Crop;
use crate::overlay::FileWriter;
use crate::pipeline::{Detectors, Options, Pipeline, Report, Status, Totals};
use crate::record::{Atlas, Provenance};
use crate::results::Results;
use crate::survey::ScaleSource;
use crate::telemetry::Telemetry;
use crate::video::Frame;

#[derive(clap::Args)]
pub struct Args {
    /// Several are one survey, in the order given: the parts of a split recording, or flights over one field
    #[arg(required = true, value_name = "VIDEO")]
    videos: Vec<PathBuf>,
    #[command(flatten)]
    network: NetworkArgs,
    /// A DJI .SRT or a MAVLink .tlog [default: the .srt beside each video]
    #[arg(long, value_name = "FILE")]
    telemetry: Option<PathBuf>,
    /// How many seconds into the telemetry the video starts
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    telemetry_offset: Option<f64>,
    /// Write each counted plant's box in every frame, as MOTChallenge text
    #[arg(long, value_name = "FILE")]
    tracks: Option<PathBuf>,
    /// Write the video with boxes and the count drawn on it, as .mp4 or .mkv
    #[arg(long, value_name = "FILE")]
    overlay: Option<PathBuf>,
    #[command(flatten)]
    optics: OpticsArgs,
    /// Run the network on every frame, not only where there is new ground
    #[arg(long)]
    every_frame: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    results: ResultsArgs,
}

#[derive(Serialize)]
struct Summary<'a> {
    unit: &'static str,
    #[serde(flatten)]
    totals: &'a Totals,
    per_m2: Option<f64>,
    frames: u64,
    looks: u64,
    engine: &'a str,
    result: Value,
}

pub fn run(args: Args) -> Result<()> {
    let optics = args.optics.optics()?;
    let model = args.network.model()?;
    let crop = model.card().crop();
    let wanted = args.results.options(crop)?;
    let (playlist, video) = Playlist::open(&args.videos, args.telemetry.as_deref(), args.telemetry_offset)?;
    let playlist = Arc::new(playlist);
    playlist.check_start(args.results.out.is_some())?;
    wanted.check(&playlist.track()).map_err(Usage)?;
    args.check_outputs()?;
    args.results.make_folder()?;
    let tracks = args.tracks.as_deref().map(TracksFile::create).transpose()?;
    let threads = crate::cores().div_ceil(2);
    let detectors = Detectors::open_only(args.network.engine, std::slice::from_ref(&model), threads)?;
    // On every frame the network is most of the work; otherwise the decoder is.
    let detectors = if args.every_frame { detectors.paired(args.network.engine)? } else { detectors };
    let engine = detectors.engine_name();
    let overlay = args.overlay.as_deref().map(|path| FileWriter::create(path, &engine)).transpose()?;
    let outputs = Outputs { tracks, overlay: overlay.map(Ok), progress: Outputs::progress_bar(playlist.duration_s()) };
    let outputs = Arc::new(Mutex::new(outputs));
    let provenance = Provenance::new(&engine, &model, args.settings());
    let recording = args.results.out.as_deref().map(Recording::start).transpose()?;

    let observer = {
        let (outputs, playlist) = (outputs.clone(), playlist.clone());
        let mut record = recording.as_ref().map(|recording| recording.observer(provenance.clone()));
        move |report: &Report| {
            record.iter_mut().for_each(|record| record(report));
            outputs.lock().expect("only this thread locks it").add(report, playlist.played_s(report.seconds));
        }
    };
    let pictures = args.overlay.is_some();
    let options = Options { every_frame: args.every_frame, crop: Some(crop), optics, pictures, ..Options::default() };
    let poses = move |frame: &Frame| playlist.pose(frame.seconds);
    let outcome = Pipeline::start(video.frames(), detectors, options, poses, observer).finish_with_maps();
    // Whatever went wrong, what was counted until then stays in the record.
    let recorded = recording.map(|recording| recording.finish(crop));
    let outcome = outcome?;
    let mut outputs = outputs.lock().expect("the pipeline has ended well");
    outputs.progress.finish_and_clear();
    video.finish()?;
    let survey = &outcome.surveys[crop as usize];
    outputs.finish(survey)?;

    let atlas = recorded.unwrap_or_else(|| Ok(Atlas::unrecorded(crop, survey, provenance)))?;
    let results = Results::new(&atlas, &wanted).map_err(|error| match &args.results.out {
        Some(folder) => {
            error.context(format!("the survey is kept for `cropcount export --data-dir {}`", folder.display()))
        }
        None => error,
    });
    let results = results.map_err(Usage)?;
    args.results.deliver(&results)?;
    print(&args, &outcome.status, crop, &engine, &results).context("cannot print the result")
}

impl Args {
    fn check_outputs(&self) -> Result<()> {
        let named = self.videos.iter().chain(&self.telemetry).chain(self.results.inputs()).cloned();
        let inputs = Vec::from_iter(named.chain(self.videos.iter().filter_map(|video| Telemetry::beside(video))));
        let check = |path, is_ours| overwrite::check(path, &inputs, is_ours || self.results.overwrite);
        self.overlay.iter().try_for_each(|path| check(path, false))?;
        self.tracks.iter().try_for_each(|path| check(path, holds_tracks(path)))
    }

    fn settings(&self) -> Value {
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        json!({
            "videos": Vec::from_iter(self.videos.iter().map(name)),
            "telemetry": self.telemetry.as_ref().map(name),
            "telemetry_offset_s": self.telemetry_offset,
            "every_frame": self.every_frame,
        })
    }
}

fn print(args: &Args, status: &Status, crop: Crop, engine: &str, results: &Results) -> Result<()> {
    let (totals, mut out) = (status.totals(crop), std::io::stdout().lock());
    if args.json {
        let summary = Summary {
            unit: crop.unit(),
            totals,
            per_m2: totals.per_m2(),
            frames: status.frames,
            looks: status.looks,
            engine,
            result: results.summary(),
        };
        return Ok(writeln!(out, "{}", serde_json::to_string(&summary)?)?);
    }
    writeln!(out, "count    {} {}", totals.count, crop.unit())?;
    match (totals.area_m2, totals.per_m2(), totals.scale) {
        (Some(area), Some(density), Some(scale)) => {
            let source = if scale.source == ScaleSource::Gps { "distance flown" } else { "height and lens" };
            writeln!(out, "area     {area:.2} m², ±{:.0}%, from {source}", 200.0 * scale.error)?;
            writeln!(out, "density  {density:.1} {}/m²", crop.unit())?;
        }
        _ => writeln!(out, "area     unknown: it needs telemetry with height and lens, or some metres of GPS track")?,
    }
    writeln!(out, "frames   {}, of which {} went through the network, on {engine}", status.frames, status.looks)?;
    for flag in totals.flags.iter() {
        writeln!(out, "warning  {}: {}", flag.name(), flag.advice())?;
    }
    args.results.print(results, &mut out)
}

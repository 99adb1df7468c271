//! `cropcount demo`: the daemon, over a field that it draws itself.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::overwrite;
use crate::crop::Crop;
use crate::daemon::{self, Equipment, Input};
use crate::demo::Flight;
use crate::engine::Choice;
use crate::settings::{Endpoint, PageAddress, Settings};

#[derive(clap::Args)]
pub struct Args {
    /// Each seed draws another field
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Also report to a ground station, such as udpout:127.0.0.1:14550; not for a link with an aircraft on it
    #[arg(long, value_name = "URL")]
    mavlink: Vec<Endpoint>,
    /// What runs the network
    #[arg(long, value_enum, default_value_t)]
    engine: Choice,
    /// Fly up and down the field until Ctrl-C, to leave time for the live page
    #[arg(long)]
    keep_flying: bool,
    /// Count nothing: write the flight as an .mp4 or .mkv, with its .srt, to try the other commands on
    #[arg(long, value_name = "FILE", conflicts_with_all = ["mavlink", "keep_flying"])]
    save: Option<PathBuf>,
    /// Replace a video or .srt that is already there
    #[arg(long, requires = "save")]
    overwrite: bool,
}

pub fn run(args: Args) -> Result<()> {
    for path in args.save.iter().flat_map(|video| [video.clone(), video.with_extension("srt")]) {
        overwrite::check(&path, &[], args.overwrite)?;
    }
    let flight = Flight::draw(args.seed);
    println!("This field is synthetic: it shows that cropcount works here, not how well it counts real wheat.");
    println!("drawn    {}", figures(flight.heads() as f64, Some(Flight::AREA_M2)));
    let Some(path) = &args.save else { return fly(flight, args) };
    flight.save(path)?;
    println!("saved    {}; count it with --canopy-height {}", path.display(), Flight::CANOPY_M);
    Ok(())
}

fn fly(flight: Flight, args: Args) -> Result<()> {
    // A drawn field has no place among real surveys.
    let data_dir = tempfile::tempdir().context("cannot make a temporary folder")?;
    let settings = Settings {
        data_dir: data_dir.path().into(),
        engine: args.engine,
        links: args.mavlink,
        standalone: true,
        // Any free port, so as not to take a real daemon's.
        web: PageAddress::on_loopback(0),
        ..Settings::default()
    };
    let outcome = daemon::run(&settings, Equipment::load(&settings)?, || {
        if args.keep_flying {
            log::info!("flying up and down a synthetic field until Ctrl-C");
        } else {
            log::info!(
                "flying over a synthetic field for {} s; --keep-flying leaves time for the page",
                Flight::SECONDS
            );
        }
        Ok(Input {
            video: flight.video(args.keep_flying)?,
            live: false,
            poses: Some(Box::new(|frame| Some(Flight::pose(frame.seconds)))),
        })
    })?;

    let totals = outcome.status.totals(Crop::Wheat);
    println!("counted  {}", figures(totals.count as f64, totals.area_m2));
    for flag in totals.flags.iter() {
        println!("flagged  {}", flag.advice());
    }
    println!("engine   {}, {} frames", outcome.engine, outcome.status.frames);
    drop(data_dir);
    outcome.exit_if_stuck();
    Ok(())
}

fn figures(heads: f64, area_m2: Option<f64>) -> String {
    match area_m2.filter(|&area| area > 0.0) {
        Some(area) => format!("{heads} heads on {area:.2} m2, {:.1} per m2", heads / area),
        None => format!("{heads} heads"),
    }
}

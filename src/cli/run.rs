//! `cropcount run`: the daemon.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Usage;
use crate::daemon::{self, Equipment, Input, Poses};
use crate::engine::Choice;
use crate::pose::Pose;
use crate::settings::{Endpoint, PageAddress, Settings};
use crate::telemetry::Telemetry;
use crate::video::{Source, Video};

/// How `run` and `ctl` find the same daemon.
#[derive(clap::Args)]
pub struct Home {
    /// A TOML file of settings, which the options override
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
    /// Where surveys and field settings are kept [default: ~/.local/share/cropcount]
    #[arg(long, value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
}

impl Home {
    pub fn settings(self) -> Result<Settings, Usage> {
        let settings = self.config.as_deref().map(Settings::read).transpose().map_err(Usage)?.unwrap_or_default();
        Ok(Settings { data_dir: self.data_dir.unwrap_or(settings.data_dir), ..settings })
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    home: Home,
    /// A URL, a preset, GStreamer launch text, or a file to play once at its own speed
    #[arg(long, value_name = "URI|PRESET|PIPELINE")]
    source: Option<String>,
    /// udpin:HOST:PORT, udpout:, tcpin:, tcpout: or serial:DEVICE:BAUD; repeat it for several links
    #[arg(long, value_name = "URL")]
    mavlink: Vec<Endpoint>,
    /// Where to serve the live page; anywhere but loopback needs `web_token` in the --config file [default: 8750]
    #[arg(long, value_name = "PORT|IP:PORT|off")]
    web: Option<PageAddress>,
    /// What runs the networks [default: auto]
    #[arg(long)]
    engine: Option<Choice>,
}

impl Args {
    pub fn config(&self) -> Option<&Path> {
        self.home.config.as_deref()
    }

    pub fn settings(self) -> Result<Settings, Usage> {
        let settings = self.home.settings()?;
        Ok(Settings {
            source: self.source.or(settings.source),
            engine: self.engine.unwrap_or(settings.engine),
            web: self.web.unwrap_or(settings.web),
            links: if self.mavlink.is_empty() { settings.links } else { self.mavlink },
            ..settings
        })
    }
}

pub fn run(args: Args) -> Result<()> {
    let settings = args.settings()?;
    let source = settings.source.as_ref().context("no video source: give --source, or `source` in the --config file");
    let source = source.and_then(|text| Source::parse(text)).map_err(Usage)?;
    let equipment = Equipment::load(&settings).map_err(Usage)?;

    let outcome = daemon::run(&settings, equipment, || {
        let video = if settings.keep_video { Video::open_to_keep(&source) } else { Video::open(&source) };
        let input = Input { video: video?, live: source.is_live(), poses: recorded_poses(&source)? };
        log::info!("source {source}");
        if settings.links.is_empty() {
            log::info!("no MAVLink: give --mavlink to report to a ground station");
        }
        Ok(input)
    })?;
    println!("{outcome}");
    outcome.exit_if_stuck();
    Ok(())
}

fn recorded_poses(source: &Source) -> Result<Option<Poses>> {
    let Source::File(video) = source else { return Ok(None) };
    let Some(path) = Telemetry::beside(video) else { return Ok(None) };
    let telemetry = Telemetry::read(&path)?;
    let is_doubtful = Video::exact_duration_s(video)?.is_some_and(|video_s| telemetry.may_be_out_of_step(video_s));
    if is_doubtful {
        log::warn!("{} outlasts the video, so its positions are not used; `count` takes an offset", path.display());
    }
    log::info!("poses from {}", path.display());
    Ok(Some(Box::new(move |frame| {
        telemetry.at(frame.seconds).map(|pose| Pose { position: pose.position.filter(|_| !is_doubtful), ..pose })
    })))
}

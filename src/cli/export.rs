//! `cropcount export`: results from a recorded survey.

use std::io::Write;

use anyhow::{Context, Result};

use super::Usage;
use super::results::ResultsArgs;
use super::run::Home;
use crate::crop::Crop;
use crate::record::{Record, Row};
use crate::results::{Export, Results};

#[derive(clap::Args)]
#[command(mut_arg("out", |out| out.required(true)))]
pub struct Args {
    /// Its number, as `cropcount surveys` lists it [default: the last in which anything was counted]
    survey: Option<u32>,
    /// Which crop, if the survey has both [default: the one with more counted]
    #[arg(long)]
    mode: Option<Crop>,
    #[command(flatten)]
    home: Home,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    results: ResultsArgs,
}

pub fn run(mut args: Args) -> Result<()> {
    let settings = args.home.settings()?;
    args.results.default_to(&settings);
    let record = Record::read_only(&settings.data_dir)?;
    let is_asked_for = |Row { tally, .. }: &Row| {
        args.survey.is_none_or(|survey| survey == tally.survey) && args.mode.is_none_or(|crop| crop == tally.crop)
    };
    let asked_for = record.rows()?.into_iter().filter(is_asked_for).map(|row| row.tally);
    let tally = asked_for.max_by_key(|tally| (tally.count > 0, tally.survey, tally.count));
    let tally = tally.context("there is no such survey; `cropcount surveys` lists them").map_err(Usage)?;
    let options = args.results.options(tally.crop)?;
    args.results.make_folder()?;
    let atlas = record.atlas(tally.survey, tally.crop)?;
    let results = Results::new(&atlas, &options).map_err(Usage)?;
    args.results.deliver(&results)?;

    let mut out = std::io::stdout().lock();
    if args.json {
        return Export::Summary.write(&results, &mut out);
    }
    writeln!(out, "survey   {}, {}", tally.survey, tally.crop.name())?;
    args.results.print(&results, &mut out)
}

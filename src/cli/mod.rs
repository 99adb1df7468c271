//! The command line: results on stdout, progress and logs on stderr.

mod count;
mod count_outputs;
mod ctl;
mod demo;
mod detect;
mod doctor;
mod export;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod installing;
mod network;
mod optics;
mod overwrite;
mod plan;
mod playlist;
mod prepare;
mod results;
mod run;
mod sowing;
mod surveys;
mod track;
mod tracks_file;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

const MORE_HELP: &str = "\
Results go to stdout, and logs to stderr; CROPCOUNT_LOG=debug shows more. The exit code is 0 on success, 2 on bad usage \
or configuration, and 1 otherwise. The manual is the docs folder, which a package puts in /usr/share/doc/cropcount.";

#[derive(Parser)]
#[command(version, about, after_long_help = MORE_HELP)]
enum Command {
    /// Count a synthetic field through the whole daemon; needs no input
    Demo(demo::Args),
    /// Count live video and report over MAVLink
    Run(run::Args),
    /// Count the plants in video files
    Count(count::Args),
    /// List the recorded surveys
    Surveys(surveys::Args),
    /// Write a recorded survey's plot table, maps and report
    Export(export::Args),
    /// Count the plants in photographs
    Detect(detect::Args),
    /// Track MOTChallenge detections with OC-SORT's published defaults
    Track(track::Args),
    /// Query or command the running daemon
    Ctl(ctl::Args),
    /// Build the TensorRT engines ahead of a flight
    Prepare(prepare::Args),
    /// Work out the height and speed to fly a camera at
    Plan(plan::Args),
    /// Try everything that `run` needs, and say how to mend what fails
    Doctor(doctor::Args),
    /// Download ONNX Runtime, which the CPU engine needs; this takes python3 and pip
    FetchOnnxruntime {
        /// Where to put it [default: ~/.local/share/cropcount]
        folder: Option<PathBuf>,
    },
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    ManPages { folder: PathBuf },
}

/// Marks an error as bad usage or configuration, which exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Usage(pub anyhow::Error);

fn within(low: f64, high: f64, unit: &'static str) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (low..=high).contains(number));
        number.ok_or_else(|| format!("expected {unit}, from {low} to {high}"))
    }
}

pub fn main() -> ExitCode {
    crate::logging::init();
    let outcome = match Command::parse() {
        Command::Demo(args) => demo::run(args),
        Command::Run(args) => run::run(args),
        Command::Count(args) => count::run(args),
        Command::Surveys(args) => surveys::run(args),
        Command::Export(args) => export::run(args),
        Command::Detect(args) => detect::run(args),
        Command::Track(args) => track::run(args),
        Command::Ctl(args) => ctl::run(args),
        Command::Prepare(args) => prepare::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::FetchOnnxruntime { folder } => installing::fetch_onnxruntime(folder),
        Command::Completions { shell } => installing::completions(shell),
        Command::ManPages { folder } => installing::man_pages(folder),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cropcount: {error:#}");
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

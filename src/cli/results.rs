//! The options that turn a survey into results, which `count` and `export` share.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};

use super::sowing::SowingArgs;
use super::{Usage, overwrite, within};
use crate::crop::Crop;
use crate::plots::{self, Crs, Hints};
use crate::results::{Export, FrameCount, KnownPoint, Options, Quadrat, Results};
use crate::settings::Settings;
use crate::survey::Positioning;

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ResultsArgs {
    /// Write plots.csv, plots.geojson, plants.csv, summary.json and report.html into this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace files that are already there
    #[arg(long)]
    pub overwrite: bool,
    /// GeoJSON, KML, a shapefile, or a CSV of corners [default: a grid]
    #[arg(long, value_name = "FILE")]
    plots: Option<PathBuf>,
    /// The field or column that names each plot [default: plot, plot_id, name, id or the like]
    #[arg(long, value_name = "FIELD", requires = "plots")]
    plot_id: Option<String>,
    /// The projection of a plot or boundary file that does not name its own, such as EPSG:32631
    #[arg(long, value_name = "EPSG")]
    plot_crs: Option<Crs>,
    /// The side of a grid cell [default: to suit the field]
    #[arg(long, value_name = "M", value_parser = within(0.25, 1000.0, "metres"), conflicts_with = "plots")]
    grid: Option<f64>,
    /// Leave out the ground outside this file's polygons
    #[arg(long, value_name = "FILE")]
    boundary: Option<PathBuf>,
    /// Leave out this much of each plot's edge
    #[arg(long, value_name = "M", value_parser = within(0.0, 100.0, "metres"), requires = "plots")]
    edge_buffer: Option<f64>,
    /// How far off the aircraft's positions may be: 0.05 with an RTK fix [default: as telemetry says, or 2.5]
    #[arg(long, value_name = "M", value_parser = within(0.01, 100.0, "metres"))]
    gps_accuracy: Option<f64>,
    /// A marker in the video and its true place, as 12.5s:X,Y=LAT,LON; give two or more
    #[arg(long, value_name = "SEEN=LAT,LON", allow_hyphen_values = true)]
    align: Vec<KnownPoint>,
    /// How much later than its telemetry each picture came
    #[arg(long, value_name = "S", value_parser = within(-5.0, 5.0, "seconds"), allow_negative_numbers = true)]
    video_delay: Option<f64>,
    /// Your own count of a sample frame in the report, to correct the bias; give three or more
    #[arg(long, value_name = "FRAME=COUNT")]
    frame_count: Vec<FrameCount>,
    /// Or your own count of a quadrat in a plot, as A7=112/0.25; give three or more
    #[arg(long, value_name = "PLOT=COUNT/M2", conflicts_with = "frame_count", allow_hyphen_values = true)]
    quadrat: Vec<Quadrat>,
    /// Wheat: grains in a head, to estimate yield
    #[arg(long, value_name = "N", value_parser = within(1.0, 200.0, "grains"), requires = "grain_weight")]
    grains_per_head: Option<f64>,
    /// Wheat: milligrams in a grain, which is also grams in a thousand
    #[arg(long, value_name = "MG", value_parser = within(5.0, 100.0, "milligrams"), requires = "grains_per_head")]
    grain_weight: Option<f64>,
    #[command(flatten)]
    sowing: SowingArgs,
}

impl ResultsArgs {
    pub fn options(&self, crop: Crop) -> Result<Options> {
        ensure!(
            self.grain_weight.is_none() || crop == Crop::Wheat,
            Usage(anyhow!("--grain-weight needs --mode wheat"))
        );
        ensure!(
            self.plots.is_none() || self.out.is_some(),
            Usage(anyhow!("--plots needs --out, to write their rows to"))
        );
        let hints = Hints { id_field: self.plot_id.clone(), crs: self.plot_crs.clone() };
        let plots = self.plots.as_deref().map(|path| plots::read(path, &hints)).transpose().map_err(Usage)?;
        let hints = Hints { id_field: None, ..hints };
        let boundary =
            self.boundary.as_deref().map(|path| plots::read_boundary(path, &hints)).transpose().map_err(Usage)?;
        Ok(Options {
            plots: plots.unwrap_or_default(),
            grid_m: self.grid,
            boundary: boundary.unwrap_or_default(),
            edge_buffer_m: self.edge_buffer.unwrap_or(0.0),
            positioning: Positioning { error_m: self.gps_accuracy, video_delay_s: self.video_delay.unwrap_or(0.0) },
            known_points: self.align.clone(),
            frame_counts: self.frame_count.clone(),
            quadrats: self.quadrat.clone(),
            head_weight_g: self.grains_per_head.zip(self.grain_weight).map(|(grains, mg)| grains * mg / 1000.0),
            sowing: self.sowing.sowing(crop)?,
        })
    }

    /// The configured plots stand in if neither plots nor a grid were asked for.
    pub fn default_to(&mut self, settings: &Settings) {
        if self.plots.is_none() && self.grid.is_none() {
            (self.plots, self.edge_buffer) = (settings.plots.clone(), Some(settings.edge_buffer_m.into()));
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.plots.iter().chain(&self.boundary)
    }

    /// Makes the folder for the results, once it is certain that they would destroy nothing.
    pub fn make_folder(&self) -> Result<()> {
        let Some(folder) = &self.out else { return Ok(()) };
        let inputs = Vec::from_iter(self.inputs().cloned());
        for export in Export::ALL {
            overwrite::check(&folder.join(export.file_name()), &inputs, self.overwrite)?;
        }
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))
    }

    pub fn deliver(&self, results: &Results) -> Result<()> {
        results.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        self.out.iter().try_for_each(|folder| results.write_into(folder))
    }

    pub fn print(&self, results: &Results, out: &mut impl Write) -> Result<()> {
        let written =
            self.out.as_ref().map(|folder| ("report", folder.join(Export::Report.file_name()).display().to_string()));
        for (label, text) in results.headlines().into_iter().chain(written) {
            writeln!(out, "{label:<8} {text}")?;
        }
        Ok(())
    }
}

//! The files that results are written as.

mod geojson;
mod map;
mod report;
mod table;

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Results;
use crate::crop::Crop;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Export {
    Report,
    PlotsCsv,
    PlotsGeoJson,
    PlantsCsv,
    GapsGeoJson,
    Summary,
}

impl Export {
    pub const ALL: [Export; 6] =
        [Self::Report, Self::PlotsCsv, Self::PlotsGeoJson, Self::PlantsCsv, Self::GapsGeoJson, Self::Summary];

    pub fn file_name(self) -> &'static str {
        self.names().0
    }

    pub fn media_type(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Report => ("report.html", "text/html; charset=utf-8"),
            Self::PlotsCsv => ("plots.csv", "text/csv; charset=utf-8"),
            Self::PlotsGeoJson => ("plots.geojson", "application/geo+json"),
            Self::PlantsCsv => ("plants.csv", "text/csv; charset=utf-8"),
            Self::GapsGeoJson => ("gaps.geojson", "application/geo+json"),
            Self::Summary => ("summary.json", "application/json"),
        }
    }

    pub fn applies_to(self, crop: Crop) -> bool {
        self != Self::GapsGeoJson || crop == Crop::Seedling
    }

    pub fn write(self, results: &Results, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Report => report::write(results, out),
            Self::PlotsCsv => table::write_plots(results, out),
            Self::PlotsGeoJson => geojson::write_plots(results, out),
            Self::PlantsCsv => table::write_plants(results, out),
            Self::GapsGeoJson => geojson::write_gaps(results, out),
            Self::Summary => {
                let summary = json!({ "survey": results.atlas.row, "result": results.summary() });
                Ok(writeln!(out, "{summary:#}")?)
            }
        }
    }
}

impl Results<'_> {
    /// No file is replaced until all have been written whole.
    pub fn write_into(&self, folder: &Path) -> Result<()> {
        let draft = |export: Export| {
            let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o666);
            let mut file = BufWriter::new(tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?);
            export.write(self, &mut file)?;
            anyhow::Ok((file.into_inner().map_err(|error| error.into_error())?, folder.join(export.file_name())))
        };
        let write = || {
            let (exports, others): (Vec<_>, _) =
                Export::ALL.into_iter().partition(|export| export.applies_to(self.atlas.row.tally.crop));
            for (draft, path) in exports.into_iter().map(draft).collect::<Result<Vec<_>>>()? {
                draft.persist(path)?;
            }
            // One left by the other crop would pass for part of these results.
            let others = others.into_iter().map(|export| folder.join(export.file_name()));
            others.filter(|path| path.exists()).try_for_each(std::fs::remove_file)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write the results into {}", folder.display()))
    }

    pub fn summary(&self) -> Value {
        let rows = self.crop_rows.as_ref().map(
            |rows| json!({ "spacing_m": rows.spacing_m, "share_in_rows": rows.share_in_rows, "gaps": rows.gaps.len() }),
        );
        json!({
            "unit": self.unit(),
            "field": self.whole,
            "plots": self.options.plots.len(),
            "withheld": self.rows.iter().filter(|row| row.withheld.is_some()).count(),
            "grid_m": self.field.scale.and(self.zones.grid_side),
            "edge_buffer_m": self.options.edge_buffer_m,
            "known_points": self.options.known_points.len(),
            "correction": self.correction,
            "rows": rows,
            "warnings": self.warnings,
        })
    }

    /// The result for the whole field, as labelled lines for people.
    pub fn headlines(&self) -> Vec<(&'static str, String)> {
        let (whole, unit) = (&self.whole, self.unit());
        let area = whole.area_m2.map_or(", on an unknown area".into(), |area| format!(" on {area:.2} m²"));
        let density = whole.per_m2.zip(whole.interval_95);
        let gaps = self.crop_rows.as_ref().map(|rows| {
            let length_m = rows.gaps.iter().fold(0.0, |sum, gap| sum + gap.length_m);
            format!("{} of {} m or more, {length_m:.1} m in all", rows.gaps.len(), self.options.sowing.min_gap_m)
        });
        let correction = Some(self.correction).filter(|correction| correction.samples > 0);
        let lines = [
            ("field", Some(format!("{:.0} {unit}{area}", whole.count))),
            (
                "mean",
                density.map(|(mean, [low, high])| format!("{mean:.1} {unit}/m², 95% interval {low:.1} to {high:.1}")),
            ),
            (
                "bias",
                correction
                    .map(|it| format!("counts are multiplied by {:.3}, from {} of your own", it.factor, it.samples)),
            ),
            ("yield", whole.yield_t_ha.map(|tonnes| format!("{tonnes:.2} t/ha"))),
            ("emerged", whole.emergence.map(|share| format!("{:.0}% of the seeds sown", 100.0 * share))),
            ("gaps", gaps),
        ];
        lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

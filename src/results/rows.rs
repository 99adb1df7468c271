//! The figures for one plot, and how far to trust them.

use serde::Serialize;

use super::Options;
use super::bias::{Correction, Z_95};
use super::field::Field;
use super::zones::{Sum, Zone, Zones};
use crate::quality::{Flag, Flags};
use crate::survey::PLAIN_GPS_ERROR_M;

/// Misses and false finds that fall by chance, as a variance for each plant counted.
const CHANCE_ERRORS: f64 = 0.2;
/// With none found, the number that cannot be ruled out at 95%.
const RULE_OF_THREE: f64 = 3.0;
/// One standard deviation of an area that has been corrected for a slope, unless the correction itself is less.
const SLOPE_ERROR: f64 = 0.05;
const NOTABLE_SLOPE_CORRECTION: f64 = 0.1;
const FULLY_SEEN: std::ops::RangeInclusive<f64> = 0.9..=1.1;
pub const OVERLAPS: &str = "overlaps";

pub struct Row {
    pub plot: String,
    /// `None` if it was not seen, or is withheld.
    pub figures: Option<Figures>,
    /// Why, and what would mend it.
    pub withheld: Option<String>,
    pub position_error_m: Option<f64>,
    pub flags: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Figures {
    /// After the correction for bias, and before it.
    pub count: f64,
    pub detected: f64,
    /// The ground seen, and its share of the plot.
    pub area_m2: Option<f64>,
    #[serde(skip)]
    pub covered: f64,
    pub per_m2: Option<f64>,
    pub interval_95: Option<[f64; 2]>,
    pub yield_t_ha: Option<f64>,
    pub emergence: Option<f64>,
    /// The length of the row gaps whose middles are here.
    pub gaps_m: Option<f64>,
}

pub struct Reckoning<'a> {
    pub field: &'a Field<'a>,
    pub zones: &'a Zones,
    pub options: &'a Options,
    pub correction: Correction,
    /// A doubt about the scale, which every row shares.
    pub scale_flag: Option<Flag>,
}

impl Zone {
    /// Whether what was seen here may well be the neighbour's.
    pub fn is_lost(&self, sum: &Sum) -> bool {
        self.width_m.is_some_and(|width_m| sum.error_m > width_m / 2.0)
    }
}

impl Reckoning<'_> {
    pub fn row(&self, zone: &Zone, sum: &Sum) -> Row {
        let (is_seen, is_lost, covered) = (sum.area > 0.0, zone.is_lost(sum), sum.placed_area / zone.rings.area());
        let is_shown = is_seen && !is_lost;
        let marks = [
            (zone.shape.0.is_empty(), "outside-boundary"),
            (!is_seen, "not-seen"),
            (is_lost, "withheld"),
            (self.zones.is_overlapped(zone), OVERLAPS),
            (is_shown && covered < *FULLY_SEEN.start(), "partly-seen"),
            (is_shown && covered > *FULLY_SEEN.end(), "seen-twice"),
        ];
        let slope_flag = (sum.slope_correction > NOTABLE_SLOPE_CORRECTION).then_some(Flag::ScaleContradicted);
        let scale_flags = self.scale_flag.into_iter().chain(slope_flag).filter(|_| is_shown);
        let doubts = sum.flags.union(Flags::from_iter(scale_flags));
        Row {
            plot: zone.id.clone(),
            figures: is_shown.then(|| self.figures(sum, covered)),
            withheld: zone.width_m.filter(|_| is_lost).map(|width_m| self.why_withheld(sum.error_m, width_m)),
            position_error_m: Some(sum.error_m).filter(|error_m| is_seen && error_m.is_finite()),
            flags: marks
                .into_iter()
                .filter(|mark| mark.0)
                .map(|mark| mark.1)
                .chain(doubts.iter().map(Flag::name))
                .collect(),
        }
    }

    pub fn figures(&self, sum: &Sum, covered: f64) -> Figures {
        let Correction { factor, error: bias, covers_scale, .. } = self.correction;
        let (count, scale) = (sum.detected * factor, self.field.scale);
        let area_m2 = scale.map(|scale| sum.area * scale.metres_per_unit.powi(2));
        let per_m2 = area_m2.filter(|&area| area > 0.0).map(|area| count / area);
        let area_error = scale.filter(|_| !covers_scale).map_or(0.0, |scale| 2.0 * scale.error);
        let area_error = area_error.hypot(sum.slope_correction.min(SLOPE_ERROR));
        // The part that was not seen is known only as well as a random sample tells it.
        let chance = (CHANCE_ERRORS + (1.0 - covered).max(0.0)) / sum.detected.max(1.0);
        let spread = (Z_95 * (bias.powi(2) + area_error.powi(2) + chance).sqrt()).exp();
        let interval = |(per_m2, area): (f64, f64)| [per_m2 / spread, (per_m2 * spread).max(RULE_OF_THREE / area)];
        Figures {
            count,
            detected: sum.detected,
            area_m2,
            covered,
            per_m2,
            interval_95: per_m2.zip(area_m2).map(interval),
            // A gram to the square metre is a hundredth of a tonne to the hectare.
            yield_t_ha: per_m2.zip(self.options.head_weight_g).map(|(per_m2, grams)| per_m2 * grams / 100.0),
            emergence: per_m2.zip(self.options.sowing.seeds_per_m2).map(|(per_m2, seeds)| per_m2 / seeds),
            gaps_m: None,
        }
    }

    fn why_withheld(&self, error_m: f64, width_m: f64) -> String {
        let is_plain = self.field.sheets.iter().any(|sheet| sheet.placed.gps_error_m > 0.9 * PLAIN_GPS_ERROR_M);
        let remedy = if !self.options.known_points.is_empty() {
            "Add --align points that were flown over closer in time to this plot, or fly with RTK"
        } else if is_plain && self.options.positioning.error_m.is_none() {
            "The telemetry states no accuracy, so it is taken for plain GPS. Give two known points with --align, \
             or if the aircraft had an RTK fix, say so with --gps-accuracy 0.05"
        } else {
            "GPS is too coarse here, or disagrees with the picture. Give two known points with --align, \
             and check --video-delay"
        };
        format!("position may be {error_m:.2} m off, more than half the plot's {width_m:.2} m width. {remedy}")
    }
}

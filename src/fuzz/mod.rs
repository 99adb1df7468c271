//! What must hold of every parser, whatever it is given. Each module keeps its own in a `fuzz.rs`.
//!
//! The tests here try damaged samples, from a fixed seed. `scripts/fuzz` gives the same checks to libFuzzer.

mod damage;

pub use self::damage::damage;
use crate::pose::Pose;
use crate::settings::{PARAMETERS, Tuning};
use crate::{cli, engine, link, photo, plots, results, settings, telemetry, track, video, web};

pub struct Parser {
    /// As `scripts/fuzz` takes it.
    pub name: &'static str,
    /// Good inputs, to start from.
    pub samples: fn() -> Vec<Vec<u8>>,
    /// Panics if the parser breaks a promise. Returns whether it accepted the input.
    pub check: fn(&[u8]) -> bool,
}

pub const PARSERS: [Parser; 23] = [
    link::fuzz::STREAM,
    link::fuzz::MESSAGES,
    plots::fuzz::CORNERS,
    plots::fuzz::GEOJSON,
    plots::fuzz::KML,
    plots::fuzz::SHAPEFILE,
    plots::fuzz::PROJECTION,
    telemetry::fuzz::SRT,
    telemetry::fuzz::TLOG,
    track::fuzz::MOT,
    settings::fuzz::FILE,
    settings::fuzz::CAMERA,
    settings::fuzz::ADDRESS,
    video::fuzz::SOURCE,
    photo::fuzz::EXIF,
    photo::fuzz::XMP,
    engine::fuzz::ONNX,
    video::fuzz::CONTAINER,
    web::fuzz::HTTP,
    settings::fuzz::REQUEST,
    settings::fuzz::FIELD_CHANGES,
    cli::fuzz::COMMAND_LINE,
    results::fuzz::OPTIONS,
];

pub(crate) fn texts(samples: &[&str]) -> Vec<Vec<u8>> {
    samples.iter().map(|&sample| sample.into()).collect()
}

pub(crate) fn text(input: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(input)
}

#[track_caller]
pub(crate) fn assert_possible(pose: &Pose) {
    let measures = [
        pose.position_error_m,
        pose.above_take_off_m,
        pose.above_canopy_m,
        pose.heading_deg,
        pose.gimbal_pitch_deg,
        pose.aircraft_pitch_deg,
        pose.focal_length_mm,
    ];
    assert!(measures.into_iter().flatten().all(f64::is_finite), "{pose:?}");
    assert!(pose.focal_length_mm.is_none_or(|millimetres| millimetres > 0.0), "{pose:?}");
    assert!(pose.position.is_none_or(|at| at.latitude.abs() <= 90.0 && at.longitude.abs() <= 180.0), "{pose:?}");
}

#[track_caller]
pub(crate) fn assert_in_range(tuning: &Tuning) {
    for parameter in &PARAMETERS {
        let (value, range) = ((parameter.get)(tuning), parameter.range);
        assert!(parameter.unset == Some(value) || (range.min..=range.max).contains(&value), "{tuning:?}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUNDS: usize = 5000;

    #[test]
    fn every_parser_keeps_its_promises_on_damaged_input() {
        for Parser { name, samples, check } in PARSERS {
            let (samples, mut random) = (samples(), fastrand::Rng::with_seed(7));
            assert!(samples.iter().all(|sample| check(sample)), "{name} refuses one of its samples");
            let mut accepted = 0;
            for sample in samples.iter().cycle().take(ROUNDS) {
                let mut input = sample.clone();
                (0..random.usize(1..5)).for_each(|_| damage(&mut input, &mut random));
                let verdict = std::panic::catch_unwind(|| check(&input));
                accepted += usize::from(verdict.unwrap_or_else(|_| panic!("{name}: b\"{}\"", input.escape_ascii())));
            }
            // With either verdict rare, the checks would have had little to check.
            assert!((20..ROUNDS - 20).contains(&accepted), "{name} accepted {accepted} of {ROUNDS}");
        }
    }
}

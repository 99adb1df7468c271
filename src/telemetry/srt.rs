//! The subtitles in which DJI aircraft record their pose. Every model words them differently.

use std::f64::consts::{FRAC_PI_2, PI};

use anyhow::{Result, ensure};

use super::pointing::Pointing;
use super::{Record, check_count, fix, kept};
use crate::pose::{Pose, Position};

pub fn parse(text: &str) -> Result<Vec<Record>> {
    check_count(text.matches("-->").count())?;
    // Each piece holds one record's text and ends with the next one's start time.
    let pieces: Vec<&str> = text.split("-->").collect();
    let record = |[before, text]: &[&str; 2]| {
        Some(Record { seconds: start_time(before)?, pose: kept::pose(text).unwrap_or_else(|| pose(text)) })
    };
    let records: Vec<Record> = pieces.array_windows().filter_map(record).collect();
    ensure!(
        !records.is_empty(),
        "it holds no subtitle records in UTF-8, which start like `00:00:01,000 --> 00:00:02,000`"
    );
    Ok(records)
}

fn start_time(before_arrow: &str) -> Option<f64> {
    let stamp = before_arrow.split_whitespace().next_back()?.trim_start_matches('\u{feff}');
    let parts: Vec<f64> =
        stamp.split([':', ',', '.']).map(|part| part.parse::<u16>().map(f64::from).ok()).collect::<Option<_>>()?;
    let [hours, minutes, seconds, milliseconds] = parts[..] else { return None };
    Some(hours * 3600.0 + minutes * 60.0 + seconds + milliseconds / 1000.0)
}

fn pose(text: &str) -> Pose {
    let (gimbal, position) = (gimbal(text), position(text));
    Pose {
        position,
        position_error_m: position.and(rounding_error_m(text)),
        // Never `altitude` or `abs_alt`, which are above the sea.
        above_take_off_m: field(text, "rel_alt")
            .or_else(|| number_after(text, "BAROMETER", &['M', ' ', '\r', '\n']))
            .or_else(|| number_after(text, ", H ", &['m'])),
        heading_deg: gimbal.map(|pointing| pointing.heading_deg),
        gimbal_pitch_deg: gimbal.map(|pointing| pointing.pitch_deg),
        aircraft_pitch_deg: triple(text, "F.PRY").and_then(|[pitch, ..]| degrees(pitch)),
        focal_length_mm: focal_length_mm(text),
        above_canopy_m: None,
    }
}

fn position(text: &str) -> Option<Position> {
    if let Some(latitude) = field(text, "latitude") {
        let longitude = field(text, "longitude").or_else(|| field(text, "longtitude"))?;
        // As degrees this would be open sea in the Gulf of Guinea, so it is an Air 2 writing radians.
        let is_radians = latitude.abs() <= FRAC_PI_2 && longitude.abs() <= PI;
        return if is_radians { fix(latitude.to_degrees(), longitude.to_degrees()) } else { fix(latitude, longitude) };
    }
    let [first, second, third] = triple(text, "GPS").or_else(|| triple(text, "RTK"))?;
    let (first, second) = (degrees(first)?, degrees(second)?);
    // The Matrice 300 ends in metres and puts latitude first. The rest end in satellites and put it second.
    if third.ends_with('M') { fix(first, second) } else { fix(second, first) }
}

/// Four decimals are steps of 11 m, which leave a lane further off than the receiver's own error does.
fn rounding_error_m(text: &str) -> Option<f64> {
    let [first, second, _] = triple(text, "GPS")?;
    let is_coarse = |degrees: &str| degrees.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 4);
    (is_coarse(first) && is_coarse(second)).then_some(6.0)
}

fn gimbal(text: &str) -> Option<Pointing> {
    let [pitch, roll, yaw] = match triple(text, "G.PRY") {
        Some(angles) => angles.map(degrees),
        None => ["gb_pitch", "gb_roll", "gb_yaw"].map(|key| field(text, key)),
    };
    Pointing::from_degrees(pitch?, roll?, yaw?)
}

fn focal_length_mm(text: &str) -> Option<f64> {
    // Older firmware counts in tenths of a millimetre and ten-thousandths of zoom, and writes no decimal point.
    let written = numeral_after(text, "focal_len", &[']'])?;
    let number: f64 = written.parse().ok()?;
    let millimetres = if written.contains('.') || number < 100.0 { number } else { number / 10.0 };
    let zoom = field(text, "dzoom_ratio").map_or(1.0, |zoom| if zoom >= 1000.0 { zoom / 10_000.0 } else { zoom });
    Some(millimetres * zoom.max(1.0)).filter(|&millimetres| millimetres > 0.0)
}

/// A number in square brackets, such as `[rel_alt: 4.8 abs_alt: 124.8]`.
fn field(text: &str, key: &str) -> Option<f64> {
    number_after(text, key, &[']', ' ', ','])
}

fn number_after(text: &str, key: &str, endings: &[char]) -> Option<f64> {
    numeral_after(text, key, endings)?.parse().ok()
}

/// Without one of its `endings`, a number may have lost digits to a truncated record.
fn numeral_after<'a>(text: &'a str, key: &str, endings: &[char]) -> Option<&'a str> {
    let rest = text.split_once(key)?.1.trim_start_matches([' ', ':']);
    let (numeral, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c))?);
    let has_decimal_comma = after.strip_prefix(',').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    (after.starts_with(endings) && !has_decimal_comma && numeral.len() < 20).then_some(numeral)
}

/// The three parts of `KEY (a, b, c)`.
fn triple<'a>(text: &'a str, key: &str) -> Option<[&'a str; 3]> {
    let line = text.split_once(key)?.1.lines().next()?;
    let inside = line.trim_start().strip_prefix('(')?.split_once(')')?.0;
    inside.split(',').map(str::trim).collect::<Vec<_>>().try_into().ok()
}

fn degrees(text: &str) -> Option<f64> {
    text.trim_end_matches('°').parse().ok().filter(|degrees: &f64| degrees.abs() <= 360.0)
}

#[cfg(test)]
mod tests {
    use super::super::Telemetry;
    use super::super::fuzz::{LAYOUTS, subtitle};
    use super::super::tests::shared_sample;
    use super::*;

    fn is_near(position: Option<Position>, latitude: f64, longitude: f64) -> bool {
        position.is_some_and(|at| (at.latitude - latitude).hypot(at.longitude - longitude) < 1e-5)
    }

    #[test]
    fn every_layout_gives_the_same_place() {
        for (body, height, focal_length) in LAYOUTS {
            for text in [subtitle(body), format!("\u{feff}{}", subtitle(body).replace('\n', "\r\n"))] {
                let [Record { seconds, pose }] = parse(&text).unwrap()[..] else { panic!("{text}") };
                assert!(is_near(pose.position, 48.25, -101.5), "{text}: {pose:?}");
                assert_eq!(
                    (seconds, pose.above_take_off_m, pose.focal_length_mm),
                    (62.5, height, focal_length),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn a_position_in_steps_of_eleven_metres_says_that_it_is_coarse() {
        let bodies = ["GPS(-101.5000,48.2500,16)", "GPS (-101.500000, 48.250000, 17)", "GPS(0.0000,0.0000,0)"];
        assert_eq!(bodies.map(|body| pose(body).position_error_m), [Some(6.0), None, None]);
    }

    #[test]
    fn gimbal_angles_come_in_two_spellings() {
        for body in ["[gb_yaw: -30.0 gb_pitch: -80.0 gb_roll: 0.0]", "G.PRY (-80.0°, 0.0°, -30.0°)"] {
            let pose = pose(body);
            assert_eq!(
                (pose.heading_deg.map(f64::round), pose.gimbal_pitch_deg.map(f64::round)),
                (Some(330.0), Some(-80.0))
            );
        }
        assert_eq!(pose("F.PRY (-5.5°, 2.0°, 28.0°), G.PRY (-80.0°, 0.0°, 28.0°)").aircraft_pitch_deg, Some(-5.5));
    }

    #[test]
    fn what_is_not_a_reading_is_absent() {
        for body in [
            "[latitude: 0.000000] [longitude: 0.000000] [altitude: 35.0] [focal_len: 0.00]",
            "GPS (n/a, n/a, 0), D n/a, H n/a, H.S 2.00m/s",
            "GPS (nan, inf, 3), D 1.0ft, H 30.0ft",
            "[latitude: 98.2] [longitude: 1.5] [rel_alt: 4,8 abs_alt: 9,0]",
            "A line of dialogue.",
        ] {
            assert_eq!(pose(body), Pose::default(), "{body}");
        }
    }

    #[test]
    fn a_record_cut_anywhere_is_right_or_silent() {
        for (body, height, focal_length) in LAYOUTS {
            let whole = subtitle(body);
            for cut in 0..whole.len() {
                for Record { seconds, pose } in parse(&whole[..cut]).unwrap_or_default() {
                    assert_eq!(seconds, 62.5);
                    assert!(pose.position.is_none() || is_near(pose.position, 48.25, -101.5), "{}", &whole[..cut]);
                    assert!([None, height].contains(&pose.above_take_off_m), "{}", &whole[..cut]);
                    assert!([None, focal_length].contains(&pose.focal_length_mm), "{}", &whole[..cut]);
                }
            }
        }
    }

    #[test]
    fn too_many_records_are_refused() {
        let refusal = parse(&"0:0:0,0 -->".repeat(super::super::MAX_RECORDS + 1)).unwrap_err();
        assert!(refusal.to_string().contains("limit of 2000000 records"), "{refusal}");
    }

    #[test]
    fn real_recordings_start_where_they_say() {
        for (name, latitude, longitude, height, focal_length) in [
            ("Avata360.SRT", 53.365080, 6.460739, Some(5.4), Some(28.0)),
            ("MAVIC3.srt", 3.41531, -3.37440, Some(-2.4), Some(24.0)),
            ("Mini5PRO.SRT", 53.365108, 6.460719, Some(6.0), Some(24.0)),
            ("air2s.srt", 41.424724, 2.234156, None, Some(24.0)),
            ("air3S.SRT", 34.270373, -84.176160, Some(0.0), Some(24.0)),
            ("matrice_300.srt", 36.6146, -6.1120, Some(0.3), None),
            ("mavic_2pro_new.SRT", -35.080155, -60.286702, None, Some(28.0)),
            ("mavic_mini.SRT", 48.0771, -121.7458, Some(200.7), None),
            ("mavic_pro.SRT", -20.2533, 149.0251, Some(1.9), None),
            ("neo2.SRT", 45.607181, 13.753860, Some(0.0), None),
            ("p4p_sample.SRT", 47.4692, 8.2090, Some(45.6), None),
        ] {
            let Some(path) = shared_sample(&format!("srt/{name}")) else { return };
            let telemetry = Telemetry::read(&path).unwrap();
            let pose = telemetry.near(0.0).unwrap();
            assert!(is_near(pose.position, latitude, longitude), "{name}: {pose:?}");
            assert_eq!((pose.above_take_off_m, pose.focal_length_mm), (height, focal_length), "{name}");
            assert!(telemetry.records.iter().all(|record| record.pose.position.is_some()), "{name}");
        }
        let Some(without_position) = shared_sample("srt/mavic_air.SRT") else { return };
        assert_eq!(Telemetry::read(&without_position).unwrap().at(0.0), None);
    }
}

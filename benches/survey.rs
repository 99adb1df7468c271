//! Time for each frame of the ground map, as it grows to a million plants and through a long hover.

#[allow(dead_code, reason = "the tests use the rest of it")]
#[path = "../tests/survey/flight.rs"]
mod flight;

use std::time::Instant;

use flight::{Flight, Place};

const LANE_M: f64 = 100.0;
const OVERLAPPING_M: f64 = 0.7;
const ROUND_TRIPS: u32 = 8;

fn report(flight: &mut Flight, label: &str, fly: impl FnOnce(&mut Flight)) {
    let (began, frames) = (Instant::now(), flight.frames);
    fly(flight);
    let micros = began.elapsed().as_secs_f64() * 1e6 / (flight.frames - frames) as f64;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let memory = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("").trim();
    println!("{label:8} {:8} plants {micros:6.1} us a frame {memory:>10}", flight.survey.totals().count);
}

fn main() {
    let mut flight = Flight::new(1);
    (flight.truth, flight.speed, flight.wander) = (None, 2.0, 0.015);
    for _ in 0..5 {
        report(&mut flight, "hover", |flight| {
            let centre = flight.place;
            (0..120).for_each(|second| {
                _ = flight.go(Place { at: centre.at + 0.005 * glam::DVec2::from_angle(second.into()), ..centre }, 1.0)
            });
        });
    }
    // The field has 100 plants to the square metre, and a picture is 1 by 0.56 m.
    let mut width_m = 1.0 - OVERLAPPING_M;
    while flight.survey.totals().count < 1_000_000 {
        report(&mut flight, "overlap", |flight| flight.lanes(ROUND_TRIPS, LANE_M, OVERLAPPING_M));
        width_m += f64::from(2 * ROUND_TRIPS) * OVERLAPPING_M;
    }
    let truth = 100.0 * width_m * (LANE_M + 0.56);
    println!("the count is {:+.1}% off", 100.0 * (flight.survey.totals().count as f64 / truth - 1.0));
    // Lanes that pass near each other without touching are searched for a match all the way.
    flight.fly(2.0, 0.0);
    report(&mut flight, "near", |flight| flight.lanes(1, LANE_M, 1.5));
}

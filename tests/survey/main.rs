//! The ground map against simulated flights whose truth is exact.

mod flight;
mod results;
mod trial;

use std::f64::consts::PI;

use cropcount::pose::Pose;
use cropcount::quality::Flag;
use cropcount::survey::{Placement, Positioning, ScaleSource};
use flight::{Field, Flight, Place};
use glam::DVec2;

#[track_caller]
fn assert_true_to(tolerance: f64, fly: impl Fn(&mut Flight)) {
    for seed in 1..=3 {
        let mut flight = Flight::new(seed);
        fly(&mut flight);
        let (count, area) = flight.errors();
        assert!(count.abs() < tolerance && area.abs() < tolerance, "seed {seed}: count {count:+.3}, area {area:+.3}");
    }
}

fn blind(flight: &mut Flight, to: Place) {
    flight.blind = true;
    flight.go(to, 2.0);
    flight.blind = false;
}

#[test]
fn one_threshold_serves_slow_and_fast_flights() {
    // At 3 m/s some plants get only two clear looks, and one miss then loses them.
    for (speed, tolerance) in [(0.1, 0.01), (1.0, 0.01), (3.0, 0.025)] {
        assert_true_to(tolerance, |flight| {
            flight.speed = speed;
            flight.fly(0.0, 8.0);
        });
    }
}

#[test]
fn ten_minutes_of_hover_add_nothing() {
    let mut flight = Flight::new(1);
    flight.sway_m = 0.015;
    flight.fly(0.0, 1.0);
    let (before, centre) = (flight.survey.totals(), flight.place);
    for second in 0..600 {
        flight.go(Place { at: centre.at + 0.005 * DVec2::from_angle(f64::from(second)), ..centre }, 1.0);
    }
    let after = flight.survey.totals();
    assert!(after.count.abs_diff(before.count) <= 3, "{before:?} {after:?}");
    assert!(after.area_m2.unwrap() < 1.03 * before.area_m2.unwrap(), "{before:?} {after:?}");
}

#[test]
fn flying_back_and_forth_adds_nothing() {
    assert_true_to(0.02, |flight| {
        flight.fly(0.0, 20.0).fly(0.0, -20.0).fly(0.0, 20.0);
    });
}

#[test]
fn ground_left_behind_keeps_evidence_only_along_its_edges() {
    let mut flight = Flight::new(1);
    // A break leaves plants that are still in view, and the next lane reopens those along the last.
    for _ in 0..10 {
        let place = flight.fly(0.0, 2.0).place;
        blind(&mut flight, place);
    }
    flight.lanes(2, 10.0, 0.7);
    let left_behind = flight.survey.submaps().len();
    flight.fly(10.0, 0.0);
    let plants = flight.survey.submaps()[..left_behind].iter().map(|submap| &submap.plants);
    let (whole, all) = plants.fold((0, 0), |(whole, all), plants| (whole + plants.kept_whole(), all + plants.len()));
    assert!(all > 4000 && whole < all / 4, "{whole} of {all}");
}

#[test]
fn turning_and_climbing_add_only_the_new_ground() {
    assert_true_to(0.03, |flight| {
        let place = flight.fly(0.0, 3.0).place;
        flight.go(Place { heading: 2.0 * PI, ..place }, 8.0);
        flight.go(Place { heading: 2.0 * PI, height: 8.0, ..place }, 4.0).fly(0.0, 3.0);
    });
}

#[test]
fn overlapping_lanes_are_counted_once() {
    for spacing in [0.3, 0.6, 0.85] {
        assert_true_to(0.02, |flight| {
            for lane in 0..4 {
                let place = flight.fly(0.0, if lane % 2 == 0 { 15.0 } else { -15.0 }).fly(spacing, 0.0).place;
                flight.go(Place { heading: place.heading + PI, ..place }, 4.0);
            }
        });
    }
}

#[test]
fn errors_do_not_grow_from_each_lane_to_the_next() {
    for (spacing, seed) in [(0.3, 1), (0.7, 2)] {
        let mut flight = Flight::new(seed);
        (flight.speed, flight.wander) = (2.0, 0.015);
        flight.lanes(15, 25.0, spacing);
        let (count, area) = flight.errors();
        assert!(count.abs() < 0.015 && area.abs() < 0.01, "{spacing} m apart: count {count:+.3}, area {area:+.3}");
    }
}

#[test]
fn the_last_lane_is_found_again_beyond_a_bare_alley() {
    for decimetres in [10, 50] {
        assert_true_to(0.03, |flight| {
            (flight.speed, flight.wander, flight.field) = (2.0, 0.015, Field::Alleys(decimetres));
            flight.lanes(2, 30.0, 0.7);
        });
    }
}

#[test]
fn a_lane_that_odometry_has_put_too_near_is_put_right() {
    assert_true_to(0.025, |flight| {
        flight.field = Field::Alleys(40);
        // Over the bare alley, the aircraft is blown aside without the picture showing it.
        flight.fly(0.0, 19.0).fly(0.2, 0.0).fly(0.0, -8.3).place.at.x += 0.4;
        flight.fly(0.0, -10.0);
    });
}

#[test]
fn plain_gps_may_wander_between_lanes_that_are_tied_together_but_rtk_may_not() {
    let mut flight = Flight::new(1);
    flight.lanes(6, 20.0, 0.4);
    let median_error_m = |error_m| {
        let positioning = Positioning { error_m, video_delay_s: 0.0 };
        let placement = Placement::new(flight.survey.submaps(), flight.survey.totals().scale, positioning);
        let mut errors = Vec::from_iter(placement.submaps.iter().map(|placed| placed.unwrap().fit_error_m));
        errors.sort_by(f64::total_cmp);
        errors[errors.len() / 2]
    };
    let (plain, rtk) = (median_error_m(None), median_error_m(Some(0.05)));
    assert!(plain < 0.25 && rtk > 0.25, "{plain:.2} m with plain GPS, {rtk:.2} m with RTK");
}

#[test]
fn lanes_that_only_drift_says_overlap_are_both_counted() {
    for field in [Field::Scattered, Field::Grid] {
        for drift in [-0.003, 0.003] {
            assert_true_to(0.015, |flight| {
                (flight.field, flight.drift) = (field, drift);
                flight.fly(0.0, 30.0).fly(1.3, 0.0).fly(0.0, -30.0);
            });
        }
    }
}

#[test]
fn a_loop_closes_on_the_plants_without_any_telemetry() {
    let mut flight = Flight::new(1);
    flight.telemetry = |_| Pose::default();
    flight.fly(0.0, 10.0).fly(5.0, 0.0).fly(0.0, -10.0).fly(-4.6, 0.0).fly(0.0, 10.0);
    assert!(flight.errors().0.abs() < 0.015, "{:?}", flight.errors());
    assert_eq!(flight.survey.totals().area_m2, None);
}

#[test]
fn gps_proposes_a_revisit_that_drift_has_put_far_away() {
    assert_true_to(0.02, |flight| {
        flight.drift = 0.003;
        flight.fly(0.0, 60.0).fly(20.0, 0.0).fly(0.0, -60.0).fly(-19.8, 0.0).fly(0.0, 30.0);
    });
}

#[test]
fn finds_its_place_again_after_losing_the_picture() {
    assert_true_to(0.035, |flight| {
        let place = flight.fly(0.0, 10.0).place;
        blind(flight, Place { at: place.at + DVec2::new(0.1, 8.0), height: 4.6, heading: 2.0 });
        flight.fly(0.0, 12.0);
    });
}

#[test]
fn ground_passed_blind_stays_out_of_the_area() {
    assert_true_to(0.02, |flight| {
        let place = flight.fly(0.0, 5.0).place;
        blind(flight, Place { at: place.at - 2.0 * DVec2::Y, ..place });
        flight.fly(0.0, 5.0);
    });
}

#[test]
fn bare_soil_has_an_area_but_no_plants() {
    let mut flight = Flight::new(1);
    flight.field = Field::Bare;
    flight.fly(0.0, 6.0).fly(0.5, 0.0).fly(0.0, -6.0);
    assert_eq!(flight.survey.totals().count, 0);
    assert!(flight.errors().1.abs() < 0.03, "{:?}", flight.errors());
}

#[test]
fn a_wrong_height_is_caught_and_replaced_by_gps() {
    let mut flight = Flight::new(1);
    flight.height_error_m = -1.0;
    flight.fly(0.0, 30.0);
    let totals = flight.survey.totals();
    assert!(totals.flags.contains(Flag::ScaleContradicted) && totals.scale.unwrap().source == ScaleSource::Gps);
    assert!(flight.errors().1.abs() < 0.04, "{:?}", flight.errors());
}

#[test]
fn a_guessed_canopy_is_flagged_until_gps_has_measured_the_scale() {
    let mut flight = Flight::new(1);
    flight.optics.canopy_height_m = None;
    assert!(flight.fly(0.0, 2.0).survey.totals().flags.contains(Flag::ScaleAssumed));
    assert!(flight.fly(0.0, 40.0).survey.totals().flags.is_empty());
}

#[test]
fn gps_alone_gives_the_area() {
    assert_true_to(0.04, |flight| {
        flight.telemetry = |pose| Pose { position: pose.position, ..Pose::default() };
        flight.fly(0.0, 30.0);
    });
}

#[test]
fn a_camera_looking_ahead_maps_nothing() {
    let mut flight = Flight::new(1);
    flight.telemetry = |pose| Pose { gimbal_pitch_deg: Some(-20.0), ..pose };
    flight.fly(0.0, 3.0);
    assert!(flight.survey.is_oblique());
    assert_eq!(flight.survey.totals().count, 0);
}

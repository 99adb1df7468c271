//! Plot rows and the record, on maps whose truth is exact.

use cropcount::crop::Crop;
use cropcount::record::{Atlas, Entry, Record, Tally};
use cropcount::results::{KnownPoint, Options, Results};
use cropcount::survey::{self, Positioning, Survey};
use glam::DVec2;

use crate::flight::{Flight, Place};
use crate::trial::{Trial, provenance};

const RTK: Positioning = Positioning { error_m: Some(0.05), video_delay_s: 0.0 };

/// Each plot's relative error in density; `None` where it is withheld or was not seen.
fn errors(trial: &Trial, options: Options) -> Vec<Option<f64>> {
    let (atlas, options) = (trial.atlas(), Options { plots: trial.plots(), ..options });
    let rows = Results::new(&atlas, &options).unwrap().rows.into_iter().enumerate();
    rows.map(|(plot, row)| Some((row.figures?.per_m2? / trial.density(plot) as f64 - 1.0).abs())).collect()
}

#[track_caller]
fn assert_all_within(tolerance: f64, errors: &[Option<f64>]) {
    assert!(errors.iter().all(|error| error.is_some_and(|error| error < tolerance)), "{errors:.3?}");
}

fn aligned(trial: &Trial, times: &[f64]) -> Options {
    Options { known_points: times.iter().map(|&at| trial.marker(at).parse().unwrap()).collect(), ..Options::default() }
}

#[test]
fn with_rtk_a_drifting_map_is_put_straight() {
    for has_compass in [true, false] {
        let trial = Trial { has_compass, ..Trial::new(6, 20) };
        assert_all_within(0.08, &errors(&trial, Options { positioning: RTK, ..Options::default() }));
    }
}

#[test]
fn plain_gps_is_withheld_until_it_is_aligned() {
    let trial =
        Trial { gps_error: |at| DVec2::new(1.5, -1.3) + 0.5 * DVec2::from_angle(at / 200.0), ..Trial::new(3, 4) };
    assert_eq!(errors(&trial, Options::default()), [None; 12]);
    assert_all_within(0.08, &errors(&trial, aligned(&trial, &[1.0, 35.0])));
}

#[test]
fn alignment_does_not_vouch_for_plots_flown_long_after() {
    let trial = Trial::new(10, 20);
    let early = errors(&trial, aligned(&trial, &[1.0, 59.0]));
    assert!(early[..20].iter().all(Option::is_some) && early[150..].iter().all(Option::is_none));
    let throughout = errors(&trial, aligned(&trial, &[1.0, 100.0, 200.0, 300.0, 400.0, 500.0, 599.0]));
    assert!(throughout[150..].iter().flatten().count() > 30, "{throughout:.3?}");
}

#[test]
fn a_video_delay_is_taken_out() {
    let trial = Trial { video_delay_s: 0.6, ..Trial::new(1, 12) };
    let given = |video_delay_s| Options { positioning: Positioning { video_delay_s, ..RTK }, ..Options::default() };
    assert!(errors(&trial, given(0.0)).into_iter().flatten().any(|error| error > 0.15));
    assert_all_within(0.05, &errors(&trial, given(0.6)));
}

#[test]
fn wrong_known_points_are_refused() {
    let (trial, atlas) = (Trial::new(1, 6), Trial::new(1, 6).atlas());
    let [first, last] = [1.0, 16.0].map(|at| trial.marker(at));
    for (points, cause) in [
        ([first.replace("1s", "16s"), last.replace("16s", "1s")], "swapped"),
        ([first.clone(), last.replace("16s", "90s")], "known point 2: the video was not showing new ground"),
        ([first.replace("s=", "s:2000,9="), last.clone()], "outside the picture"),
        ([first.replace("=-", "="), last.clone()], "from where it was seen"),
        ([first.clone(), trial.marker(2.0)], "1.0 m apart"),
    ] {
        let options = Options { known_points: points.map(|it| it.parse().unwrap()).into(), ..Options::default() };
        let message = format!("{:#}", Results::new(&atlas, &options).err().unwrap());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_known_point_that_is_a_few_metres_out_is_refused() {
    let trial = Trial::new(1, 10);
    let points = [trial.marker(1.0), trial.marker(28.0).replace("28s", "25s")];
    let options = Options { known_points: points.map(|it| it.parse().unwrap()).into(), ..Options::default() };
    let message = format!("{:#}", Results::new(&trial.atlas(), &options).err().unwrap());
    assert!(message.contains("at 1 s and 25 s disagree by 3.0 m"), "{message}");
    let options = Options { positioning: Positioning { error_m: Some(10.0), ..RTK }, ..options };
    assert!(Results::new(&trial.atlas(), &options).is_ok(), "a receiver that is 10 m off may wander that far");
}

#[test]
fn a_position_that_sticks_gives_no_plot_its_neighbours_plants_and_loses_no_area() {
    let trial = Trial { gps_error: |at| DVec2::NEG_Y * (at - 16.5).max(0.0), ..Trial::new(1, 14) };
    let errors = errors(&trial, Options { positioning: RTK, ..Options::default() });
    assert_all_within(0.08, &errors[..3]);
    assert!(errors[5..].iter().all(Option::is_none), "{errors:.3?}");
    let (atlas, options) = (trial.atlas(), Options { positioning: RTK, ..Options::default() });
    let area_m2 = Results::new(&atlas, &options).unwrap().whole.area_m2.unwrap();
    assert!((area_m2 / 42.0 - 1.0).abs() < 0.02, "{area_m2}");
}

/// The density of each 10 m of a lane, as the ground falls by so much under a level or a terrain-following aircraft.
fn densities_on_a_slope(fall_m: f64, follows_terrain: bool, positioning: Positioning) -> Vec<f64> {
    let mut flight = Flight::new(1);
    (flight.speed, flight.wander, flight.truth) = (2.0, 0.015, None);
    for metre in 1..=100 {
        let fallen_m = fall_m * (f64::from(metre) / 100.0 - 0.5);
        flight.height_error_m = -fallen_m;
        let height = if follows_terrain { 4.0 } else { 4.0 + fallen_m };
        flight.go(Place { at: flight.place.at - DVec2::Y, height, ..flight.place }, 0.5);
    }
    let atlas = Atlas::unrecorded(Crop::Wheat, &flight.survey, provenance());
    let options = Options { positioning, grid_m: Some(10.0), ..Options::default() };
    let figures = Results::new(&atlas, &options).unwrap().rows.into_iter().filter_map(|row| row.figures);
    figures.filter(|it| it.area_m2.unwrap() > 3.0).map(|it| it.per_m2.unwrap()).collect()
}

#[test]
fn a_slope_is_not_taken_for_a_change_in_density() {
    for (positioning, fall_m, tolerance) in
        [(RTK, 0.0, 4.0), (RTK, 2.0, 9.0), (Positioning::default(), 0.0, 4.0), (Positioning::default(), 2.0, 14.0)]
    {
        for follows_terrain in [false, true] {
            let densities = densities_on_a_slope(fall_m, follows_terrain, positioning);
            let worst = densities.iter().map(|per_m2| (per_m2 - 100.0).abs()).fold(0.0, f64::max);
            println!(
                "falling {fall_m} m, {:?} m off, following it {follows_terrain}: {worst:.1}%",
                positioning.error_m
            );
            assert!(densities.len() >= 9 && worst < tolerance, "{densities:.0?}");
        }
    }
}

#[test]
fn a_mistyped_known_point_is_never_off_the_earth() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..20_000 {
        let mut text = *random.choice([b"12.5s:960,540=-35.01,147.2", b"-35.001,147.2=-35.01,147.2"]).unwrap();
        text[random.usize(..26)] = *random.choice(b"09-e.,=s: ").unwrap();
        let text = str::from_utf8(&text).unwrap();
        if text.parse::<KnownPoint>().is_ok() {
            let mut truly = [180.0, 90.0].into_iter().zip(text.rsplit(['=', ',']));
            assert!(truly.all(|(limit, degrees)| degrees.trim().parse::<f64>().unwrap().abs() <= limit), "{text}");
            accepted += 1;
        }
    }
    assert!((2000..18_000).contains(&accepted), "{accepted}");
}

#[test]
fn take_off_and_transit_stay_out_of_the_result() {
    let mut flight = Flight::new(1);
    flight.place.height = 0.5;
    flight.field = crate::Field::Bare;
    flight.go(Place { height: 12.0, ..flight.place }, 8.0).fly(0.0, 20.0);
    flight.go(Place { height: 4.0, ..flight.place }, 8.0);
    flight.fly(0.0, 2.0).field = crate::Field::Scattered;
    flight.fly(0.0, 30.0);
    let (atlas, options) = (Atlas::unrecorded(Crop::Wheat, &flight.survey, provenance()), Options::default());
    let per_m2 = Results::new(&atlas, &options).unwrap().whole.per_m2.unwrap();
    assert!(flight.survey.totals().per_m2().unwrap() < 50.0 && (per_m2 - 100.0).abs() < 10.0, "{per_m2}");
}

#[test]
fn a_survey_recorded_piece_by_piece_is_carried_on_without_counting_twice() {
    let folder = tempfile::tempdir().unwrap();
    let (mut record, mut flight, mut revision) = (Record::create(folder.path()).unwrap(), Flight::new(2), 0);
    for (east, north) in [(0.0, 4.0), (0.0, 4.0), (0.7, 0.0), (0.0, -4.0), (0.0, -4.0)] {
        let survey = &flight.fly(east, north).survey;
        let changed = survey.changed_since(std::mem::replace(&mut revision, survey.revision()));
        let entry = Entry {
            tally: Tally::new(1, Crop::Wheat, &survey.totals()),
            scale: survey.scale_memory(),
            provenance: provenance(),
            submaps: changed.map(|(index, submap)| (index, submap.clone())).collect(),
            pictures: Default::default(),
            marks: Default::default(),
        };
        record.save([&entry]).unwrap();
    }
    let (before, saved) = (flight.survey.totals(), record.atlas(1, Crop::Wheat).unwrap().map);
    flight.survey = Survey::restore(Crop::Wheat, survey::Tally::Threshold(0.3), saved, 300.0);
    assert_eq!(flight.survey.totals().count, before.count);
    assert!((flight.survey.totals().area_m2.unwrap() / before.area_m2.unwrap() - 1.0).abs() < 1e-6);

    flight.place = Place { at: flight.place.at + DVec2::new(-0.3, -1.0), ..flight.place };
    let (count, area) = flight.fly(0.0, 12.0).errors();
    assert!(count.abs() < 0.04 && area.abs() < 0.04, "count {count:+.3}, area {area:+.3}");
}

use glam::{Affine2, Vec2};

use super::schedule::{Load, Plan, Scheduler};
use super::*;
use crate::picture::{Pixels, Plane, YuvColour};
use crate::track::CameraMotion;

const SIZE: Vec2 = Vec2::new(480.0, 270.0);

/// Endless ground, with detail at every size down to a pixel.
fn ground(point: Vec2) -> f32 {
    let knot = |x: f32, y: f32| {
        let mixed = ((x as i64 as u64) << 32 ^ y as i64 as u32 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56) as f32
    };
    let octave = |at: Vec2| {
        let (cell, part) = (at.floor(), at - at.floor());
        let across = |y: f32| knot(cell.x, y) * (1.0 - part.x) + knot(cell.x + 1.0, y) * part.x;
        across(cell.y) * (1.0 - part.y) + across(cell.y + 1.0) * part.y
    };
    [1.7, 4.3, 11.0, 29.0].into_iter().map(|wavelength| octave(point / wavelength)).sum::<f32>() / 4.0
}

#[derive(Default)]
struct Camera {
    estimator: Estimator,
    frames: u32,
}

impl Camera {
    fn film(&mut self, size: Vec2, mut level: impl FnMut(Vec2) -> f32) -> Motion {
        let (width, height) = (size.x as usize, size.y as usize);
        let pixel = |index: usize| Vec2::new((index % width) as f32, (index / width) as f32) + 0.5;
        let data: Vec<u8> = (0..width * height).map(|index| level(pixel(index)) as u8).collect();
        let (y, colour) = (Plane { data: &data, stride: width }, YuvColour { full_range: true, ..YuvColour::BT709 });
        self.frames += 1;
        self.estimator
            .step(&Picture { width, height, pixels: Pixels::Nv12 { y, uv: y, colour } }, f64::from(self.frames) / 30.0)
    }

    fn shoot(&mut self, level: impl FnMut(Vec2) -> f32) -> Motion {
        self.film(SIZE, level)
    }
}

fn shift_at(motion: &Motion, point: Vec2) -> Vec2 {
    motion.flow.as_ref().expect("motion was measured").at(point).unwrap().to - point
}

#[test]
fn measures_shift_turn_and_zoom_from_a_standing_start_through_a_change_of_exposure() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..12 {
        let mut spread = |limit: f32| limit * (2.0 * random.f32() - 1.0);
        let (zoom, turn, shift) = (1.0 + spread(0.01), spread(0.015), SIZE * Vec2::new(spread(0.3), spread(0.3)));
        let moved = Affine2::from_scale_angle_translation(Vec2::splat(zoom), turn, shift);
        let mut camera = Camera::default();
        assert!(camera.shoot(ground).flow.is_none());
        let motion = camera.shoot(|pixel| 1.05 * ground(moved.inverse().transform_point2(pixel)));
        let point = (SIZE - shift) / 2.0;
        assert!(shift_at(&motion, point).distance(moved.transform_point2(point) - point) < 0.2, "{moved}");
        assert_eq!(motion.fault, None);
    }
}

#[test]
fn the_mesh_follows_wind() {
    let sway = |pixel: Vec2| Vec2::X * 2.0 * (pixel.y / 50.0).sin();
    let mut camera = Camera::default();
    camera.shoot(ground);
    let motion = camera.shoot(|pixel| ground(pixel - sway(pixel)));
    for point in [Vec2::new(100.0, 80.0), Vec2::new(300.0, 235.0)] {
        assert!(shift_at(&motion, point).distance(sway(point)) < 0.4);
    }
}

#[test]
fn text_and_black_bars_do_not_hold_the_estimate_back() {
    for pace in [1.0, 25.0] {
        let (mut camera, mut travelled) = (Camera::default(), 0.0);
        for frame in 0..=20 {
            let motion = camera.shoot(|pixel| match pixel {
                Vec2 { y: ..30.0 | 240.0.., x: 100.0..380.0 } => 255.0 * f32::from(ground(pixel * 1.5 + 999.0) > 128.0),
                Vec2 { x: ..60.0 | 420.0.., .. } => 0.0,
                _ => ground(pixel - Vec2::Y * pace * frame as f32),
            });
            assert_eq!((motion.view.ground.min.x, motion.view.ground.max.x), (62.0, 418.0));
            travelled += motion.flow.map_or(0.0, |flow| flow.affine.transform_point2(SIZE / 2.0).y - SIZE.y / 2.0);
        }
        assert!((travelled / (20.0 * pace) - 1.0).abs() < 0.02, "{travelled} at {pace}");
    }
}

#[test]
fn failure_is_reported_and_never_passed_off_as_standing_still() {
    let (mut camera, mut random) = (Camera::default(), fastrand::Rng::with_seed(5));
    for cut in 0..5 {
        assert!(camera.shoot(|pixel| ground(pixel + 5000.0 * cut as f32)).flow.is_none());
    }
    for _ in 0..5 {
        assert!(camera.shoot(|_| 255.0 * random.f32()).flow.is_none());
    }
    assert!([(); 2].map(|()| camera.shoot(|_| 128.0)).iter().all(|motion| motion.flow.is_none()));
}

#[test]
fn spoilt_frames_are_flagged_and_cost_no_motion() {
    let mut random = fastrand::Rng::with_seed(6);
    for (spoilt, flag) in [(4..5, Flag::Dark), (4..10, Flag::Dark), (4..7, Flag::DroppedFrames)] {
        let (mut camera, mut travelled) = (Camera::default(), 0.0);
        camera.shoot(ground);
        for frame in 1..=12 {
            let motion = camera.shoot(|pixel| match flag {
                _ if !spoilt.contains(&frame) => ground(pixel - Vec2::Y * 15.0 * frame as f32),
                Flag::Dark => 0.0,
                _ => 255.0 * random.f32(),
            });
            assert_eq!(motion.fault, spoilt.contains(&frame).then_some(flag));
            travelled += shift_at(&motion, SIZE * 0.25).y;
        }
        assert!((travelled - 180.0).abs() < 0.5, "{travelled}");
    }
}

#[test]
fn a_cut_or_a_long_blackout_is_a_break_and_not_a_glitch() {
    let breaks = |level: fn(Vec2) -> f32| {
        let mut camera = Camera::default();
        camera.shoot(ground);
        camera.shoot(|pixel| ground(pixel + 3.0));
        (0..10).position(|_| camera.shoot(level).flow.is_none())
    };
    assert_eq!((breaks(|pixel| ground(pixel + 5000.0)), breaks(|_| 0.0)), (Some(1), Some(7)));
}

#[test]
fn darkness_blur_and_a_freeze_are_named() {
    assert_eq!(Camera::default().shoot(|pixel| ground(pixel) / 20.0).fault, Some(Flag::Dark));
    for stretch in [Vec2::splat(8.0), Vec2::new(1.0, 20.0)] {
        assert_eq!(Camera::default().shoot(|pixel| ground(pixel / stretch)).fault, Some(Flag::Blurred), "{stretch}");
    }
    let mut camera = Camera::default();
    let faults = [(); 20].map(|()| camera.shoot(ground).fault);
    assert_eq!((faults[10], faults[19]), (None, Some(Flag::Frozen)));
}

#[test]
fn any_size_may_follow_any_other() {
    let mut camera = Camera::default();
    for size in
        [(1, 1), (2, 900), (900, 2), (37, 41), (270, 480), (1001, 563)].map(|(x, y)| Vec2::new(x as f32, y as f32))
    {
        assert!(camera.film(size, ground).flow.is_none());
        assert_eq!(camera.film(size, |pixel| ground(pixel + 3.0)).flow.is_some(), size.min_element() > 100.0, "{size}");
    }
}

fn advancing(share: f32) -> Motion {
    let flow = Flow::uniform(Affine2::from_translation(Vec2::Y * SIZE * share), SIZE);
    Motion { flow: Some(flow), view: View::whole(SIZE), fault: None }
}

fn plans(motions: impl IntoIterator<Item = Motion>, load: Load) -> Vec<Plan> {
    let mut scheduler = Scheduler::new(false);
    let first = Motion { flow: None, ..advancing(0.0) };
    (0..)
        .zip([first].into_iter().chain(motions))
        .map(|(frame, motion)| scheduler.plan(&motion, f64::from(frame) / 60.0, load))
        .collect()
}

fn looks(plans: &[Plan]) -> usize {
    plans.iter().map(|plan| usize::from(plan.look) + usize::from(plan.look_back)).sum()
}

#[test]
fn looks_follow_the_ground_not_the_clock() {
    assert_eq!(looks(&plans(vec![advancing(0.1); 300], Load::Free)), 101);
    assert_eq!(looks(&plans(vec![advancing(0.0); 3000], Load::Free)), 1);
}

#[test]
fn a_busy_detector_gets_fewer_looks_and_an_overrun_is_reported() {
    let busy = plans(vec![advancing(0.1); 80], Load::Busy);
    assert!(looks(&busy) == 11 && busy.iter().all(|plan| !plan.overrun));
    assert!(plans(vec![advancing(0.6); 3], Load::Free)[3].overrun);
}

#[test]
fn the_last_good_frame_before_a_fault_gets_a_look_and_faulty_ones_none() {
    let dark = Motion { fault: Some(Flag::Dark), ..advancing(0.1) };
    let plans = plans([advancing(0.1), advancing(0.1), dark.clone(), dark.clone(), dark], Load::Free);
    assert_eq!((plans[3].look_back, looks(&plans[3..])), (true, 1));
}

#[test]
fn the_furthest_frame_before_turning_back_gets_a_look() {
    let plans = plans([advancing(0.1), advancing(0.1), advancing(-0.1)], Load::Free);
    assert_eq!((looks(&plans[2..3]), plans[3].look_back), (0, true));
}

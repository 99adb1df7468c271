//! A simulated flight over an endless field, with a fallible detector and drifting odometry but no pictures.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use cropcount::crop::Crop;
use cropcount::geometry::Rect;
use cropcount::motion::{Flow, Motion, View};
use cropcount::pose::{Pose, Position};
use cropcount::survey::{Optics, Survey, Tally, Tracked};
use glam::{Affine2, DAffine2, DVec2, IVec2, Vec2};

const SIZE: Vec2 = Vec2::new(1920.0, 1080.0);
/// The picture is this many metres wide for each metre of height.
const WIDTH_PER_METRE: f64 = 0.25;
const CANOPY_M: f64 = 0.8;
/// One plant grows in each square of this side, in metres.
const SPACING: f64 = 0.1;
const TRUTH_CELL: f64 = 0.01;

/// Metres east, south and above the canopy, and radians clockwise from north.
#[derive(Clone, Copy)]
pub struct Place {
    pub at: DVec2,
    pub height: f64,
    pub heading: f64,
}

impl Place {
    fn pixel_to_ground(&self) -> DAffine2 {
        let scale = DVec2::splat(self.height * WIDTH_PER_METRE / f64::from(SIZE.x));
        DAffine2::from_scale_angle_translation(scale, self.heading, self.at)
            * DAffine2::from_translation(-SIZE.as_dvec2() / 2.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Scattered,
    /// Identical plants at exact intervals.
    Grid,
    Bare,
    /// Scattered, with a bare alley this many decimetres wide at every ten metres northwards.
    Alleys(i32),
}

impl Field {
    fn grows_at(self, cell: IVec2) -> bool {
        match self {
            Field::Bare => false,
            Field::Alleys(width) => cell.y.rem_euclid(100) >= width,
            Field::Scattered | Field::Grid => true,
        }
    }
}

pub struct Flight {
    pub survey: Survey,
    pub place: Place,
    pub field: Field,
    /// Radians of false turn for each metre flown.
    pub drift: f64,
    /// The random part of that, and of false zoom, over one metre. In rendered flights it is about 0.015.
    pub wander: f64,
    pub sway_m: f64,
    pub speed: f64,
    pub height_error_m: f64,
    pub optics: Optics,
    /// Applied to each pose before the survey gets it.
    pub telemetry: fn(Pose) -> Pose,
    pub blind: bool,
    /// The plants and the cells of ground that have been in view; `None` saves the time of keeping them.
    pub truth: Option<(HashSet<IVec2>, HashSet<IVec2>)>,
    pub frames: u64,
    looked_from: Option<(Place, u64)>,
    random: fastrand::Rng,
    wandering: fastrand::Rng,
}

impl Flight {
    pub fn new(seed: u64) -> Self {
        Self {
            survey: Survey::new(Crop::Wheat, Tally::Threshold(0.3)),
            place: Place { at: DVec2::new(seed as f64 * 1000.0, 0.0), height: 4.0, heading: 0.0 },
            field: Field::Scattered,
            drift: 0.002,
            wander: 0.0,
            sway_m: 0.004,
            speed: 1.0,
            height_error_m: 0.0,
            optics: Optics { canopy_height_m: Some(CANOPY_M), ..Optics::default() },
            telemetry: |pose| pose,
            blind: false,
            truth: Some(Default::default()),
            frames: 0,
            looked_from: None,
            random: fastrand::Rng::with_seed(seed),
            wandering: fastrand::Rng::with_seed(!seed),
        }
    }

    pub fn fly(&mut self, east: f64, north: f64) -> &mut Self {
        let to = Place { at: self.place.at + DVec2::new(east, -north), ..self.place };
        self.go(to, east.hypot(north) / self.speed)
    }

    /// North and back by turns, moving east after each lane.
    pub fn lanes(&mut self, round_trips: u32, length_m: f64, apart_m: f64) {
        for _ in 0..round_trips {
            self.fly(0.0, length_m).fly(apart_m, 0.0).fly(0.0, -length_m).fly(apart_m, 0.0);
        }
    }

    pub fn go(&mut self, to: Place, seconds: f64) -> &mut Self {
        let (from, frames) = (self.place, (seconds * 30.0).ceil() as u32);
        for frame in 1..=frames {
            let share = f64::from(frame) / f64::from(frames);
            let between = |from: f64, to: f64| from + (to - from) * share;
            let place = Place {
                at: from.at.lerp(to.at, share),
                height: between(from.height, to.height),
                heading: between(from.heading, to.heading),
            };
            self.frame(place, frame == frames);
        }
        self
    }

    /// The relative errors of count and area.
    pub fn errors(&self) -> (f64, f64) {
        let (totals, (plants, cells)) = (self.survey.totals(), self.truth.as_ref().unwrap());
        let area = totals.area_m2.unwrap_or(f64::NAN) / (cells.len() as f64 * TRUTH_CELL * TRUTH_CELL);
        (totals.count as f64 / plants.len() as f64 - 1.0, area - 1.0)
    }

    fn frame(&mut self, place: Place, last: bool) {
        let before = std::mem::replace(&mut self.place, place);
        let centre = DAffine2::from_translation(SIZE.as_dvec2() / 2.0);
        let flown = place.at.distance(before.at);
        let [turn, zoom] = [(); 2].map(|()| self.wander * (12.0 * flown).sqrt() * (self.wandering.f64() - 0.5));
        let error =
            DAffine2::from_scale_angle_translation(DVec2::splat(1.0 + zoom), self.drift * flown + turn, DVec2::ZERO);
        let error = centre * error * centre.inverse();
        let moved: Affine2 = (error * place.pixel_to_ground().inverse() * before.pixel_to_ground()).as_affine2();
        let flow = (!self.blind).then(|| Flow::uniform(moved, SIZE));
        let motion = Motion { flow, view: View::whole(SIZE), fault: None };
        self.frames += 1;
        self.survey.follow(&motion, (self.telemetry)(self.pose()), &self.optics, self.frames as f64 / 30.0);
        let due = self
            .looked_from
            .is_none_or(|(from, frame)| from.at.distance(place.at) > 0.035 * place.height || self.frames >= frame + 15);
        if !self.blind && (due || last) {
            self.looked_from = Some((place, self.frames));
            let tracks = self.detect();
            self.survey.look(&tracks, last);
        }
    }

    fn pose(&self) -> Pose {
        let seconds = self.frames as f64 / 30.0;
        let fix = self.place.at + DVec2::new(1.5, -1.0) + 0.5 * DVec2::from_angle(seconds / 40.0);
        Pose {
            position: Some(Position { latitude: -fix.y / 110_574.3, longitude: fix.x / 111_319.5 }),
            above_take_off_m: Some(self.place.height + CANOPY_M + self.height_error_m),
            heading_deg: Some(self.place.heading.to_degrees() + 7.0),
            focal_length_mm: Some(36.0 / WIDTH_PER_METRE),
            ..Pose::default()
        }
    }

    fn detect(&mut self) -> Vec<Tracked> {
        let (to_ground, picture) = (self.place.pixel_to_ground(), View::whole(SIZE).ground);
        let to_picture = to_ground.inverse();
        let corners = picture.corners().map(|corner| to_ground.transform_point2(corner.as_dvec2()));
        let cells = |side: f64| {
            let [low, high] = [DVec2::min, DVec2::max]
                .map(|pick| (corners.into_iter().reduce(pick).unwrap() / side).floor().as_ivec2());
            (low.y..=high.y).flat_map(move |y| (low.x..=high.x).map(move |x| IVec2::new(x, y)))
        };
        let in_view = |point: DVec2| picture.contains(to_picture.transform_point2(point).as_vec2());
        if let Some((_, ground)) = &mut self.truth {
            ground.extend(cells(TRUTH_CELL).filter(|cell| in_view((cell.as_dvec2() + 0.5) * TRUTH_CELL)));
        }
        let mut tracks = Vec::new();
        for cell in cells(SPACING).filter(|&cell| self.field.grows_at(cell)) {
            let name = (cell.x as u32 as u64) << 32 | cell.y as u32 as u64;
            // Hashed, since neighbouring seeds give alike numbers.
            let mut traits = fastrand::Rng::with_seed(BuildHasherDefault::<DefaultHasher>::new().hash_one(name));
            let mut vary = || if self.field == Field::Grid { 0.5 } else { traits.f64() };
            let (root, side) = ((cell.as_dvec2() + DVec2::new(vary(), vary())) * SPACING, 0.03 + 0.04 * vary());
            if let Some((plants, _)) = self.truth.as_mut().filter(|_| in_view(root)) {
                plants.insert(cell);
            }
            let sway = self.sway_m * 2.0 * (DVec2::new(self.random.f64(), self.random.f64()) - 0.5);
            let centre = to_picture.transform_point2(root + sway).as_vec2();
            let rect = Rect::around(centre, Vec2::splat((side * to_picture.x_axis.length()) as f32));
            if picture.grown(10.0).contains(centre) {
                // Tracks break every second, and one sighting in fifty is missed.
                let id = name ^ ((self.frames + name % 30) / 30) << 48;
                tracks.push(Tracked { id, rect, score: (self.random.f32() > 0.02).then_some(0.75) });
            }
        }
        let ghost = Rect::around(SIZE * Vec2::new(self.random.f32(), self.random.f32()), Vec2::splat(90.0));
        tracks.push(Tracked { id: self.random.u64(..), rect: ghost, score: Some(0.25) });
        tracks
    }
}

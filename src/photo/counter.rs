//! Counts one photograph at a time.

use std::path::Path;

use anyhow::{Context, Result};
use glam::Vec2;
use serde_json::Number;

use super::decode::Photo;
use super::doubt::Doubt;
use super::ground::Ground;
use super::heat_map;
use super::report::{Detail, GapReport, Report, RowsReport};
use crate::crop::Crop;
use crate::engine::{Card, Engine};
use crate::geometry::Detection;
use crate::motion::Estimator;
use crate::quality::Flag;
use crate::seedling::{Gap, Seedling, SeedlingCounter, Sowing, Stand};
use crate::survey::Optics;
use crate::wheat::{self, HeadFinder};

/// Coarser than this a head is a few pixels across, and the detector finds none whose size would give that away.
const COARSEST_WHEAT_M: f64 = 0.004;
const UNKNOWN_SCALE: &str = "counted as if at the model's resolution, with no area or gaps: give --mm-per-pixel";

#[derive(Clone, Copy)]
pub struct Options {
    pub optics: Optics,
    pub metres_per_pixel: Option<f64>,
    /// Which heads are listed. Those counted are always the ones above the model's threshold.
    pub min_score: Option<f32>,
    pub sowing: Sowing,
}

pub struct Counter {
    network: Network,
    crop: Crop,
    engine: String,
    options: Options,
}

enum Network {
    Wheat(HeadFinder),
    Seedling(SeedlingCounter),
}

/// A photograph, and the ground that it shows if that is known.
struct Scene {
    photo: Photo,
    ground: Option<Ground>,
    area_m2: Option<f64>,
}

struct Found {
    count: Number,
    doubt: Option<Doubt>,
    detail: Detail,
}

impl Counter {
    pub fn new(engine: Box<dyn Engine>, card: &Card, options: Options) -> Self {
        let name = engine.name().into();
        let network = match *card {
            Card::Wheat { threshold, object_px } => Network::Wheat(HeadFinder::new(engine, threshold, object_px)),
            Card::Seedling { metres_per_pixel } => Network::Seedling(SeedlingCounter::new(engine, metres_per_pixel)),
        };
        Self { network, crop: card.crop(), engine: name, options }
    }

    pub fn count(&mut self, path: &Path, heat_map: Option<&Path>) -> Result<Report> {
        let (mut photo, Options { optics, metres_per_pixel, min_score, sowing }) = (Photo::read(path)?, self.options);
        // Only a picture whose scale has to be given can be an orthomosaic.
        if metres_per_pixel.is_some() {
            photo.leave_out_margin()?;
        }
        let size = photo.picture().bounds().size();
        let (ground, scale_doubt) = Ground::of(&photo.tags, size, self.crop, optics, metres_per_pixel);
        let area_m2 = ground.as_ref().map(|ground| ground.area_m2() * photo.opaque_share());
        let scene = Scene { photo, ground, area_m2 };
        let found = match &mut self.network {
            Network::Wheat(finder) => scene.heads(finder, min_score)?,
            Network::Seedling(counter) => scene.seedlings(counter, sowing, heat_map)?,
        };
        let is_unscaled = self.crop == Crop::Seedling && scene.ground.is_none();
        let doubts = [
            scene.fault(self.crop),
            found.doubt,
            scale_doubt.or(is_unscaled.then_some(Doubt::ScaleAssumed(UNKNOWN_SCALE))),
        ];
        Ok(Report {
            image: path.display().to_string(),
            unit: self.crop.unit(),
            engine: self.engine.clone(),
            flags: doubts.into_iter().flatten().collect(),
            width: scene.photo.pixels.width(),
            height: scene.photo.pixels.height(),
            mm_per_pixel: scene.metres_per_pixel().map(|metres| 1000.0 * metres),
            area_m2,
            per_m2: found.count.as_f64().zip(area_m2).map(|(count, area)| count / area),
            position: scene.photo.tags.pose.position,
            footprint: scene.ground.as_ref().and_then(Ground::footprint),
            count: found.count,
            detail: found.detail,
        })
    }
}

impl Scene {
    fn metres_per_pixel(&self) -> Option<f64> {
        self.ground.as_ref().map(|ground| ground.metres_per_pixel)
    }

    fn fault(&self, crop: Crop) -> Option<Doubt> {
        match Estimator::default().step(&self.photo.picture(), 0.0).fault {
            Some(Flag::Dark) => Some(Doubt::Dark),
            _ if crop == Crop::Seedling && self.photo.is_grey() => Some(Doubt::Grey),
            fault => fault.map(|_| Doubt::Blurred),
        }
    }

    fn heads(&self, finder: &mut HeadFinder, min_score: Option<f32>) -> Result<Found> {
        let threshold = finder.threshold();
        let min_score = min_score.unwrap_or(threshold);
        let (heads, too_small) = wheat::detect_photo(finder, &self.photo.picture(), min_score.min(threshold))?;
        let down_to = |score: f32| heads.iter().filter(move |head| head.score >= score);
        let as_box =
            |Detection { rect, score }: &Detection| [rect.min.x, rect.min.y, rect.size().x, rect.size().y, *score];
        let is_coarse = self.metres_per_pixel().is_some_and(|metres| metres > COARSEST_WHEAT_M);
        Ok(Found {
            count: down_to(threshold).count().into(),
            doubt: (too_small || is_coarse).then_some(Doubt::TooSmall),
            detail: Detail::Wheat { boxes: down_to(min_score).map(as_box).collect() },
        })
    }

    fn seedlings(&self, counter: &mut SeedlingCounter, sowing: Sowing, heat_map: Option<&Path>) -> Result<Found> {
        let (picture, mut hills) = (self.photo.picture(), Vec::new());
        let too_small = counter.is_too_coarse(self.metres_per_pixel());
        let density = counter.density(&picture, picture.bounds(), self.metres_per_pixel())?;
        density.hills(&mut hills);
        let count = hills.iter().fold(0.0, |sum, hill| sum + f64::from(hill.score));
        let (emergence, rows) = self.stand(&hills, sowing).unwrap_or_default();
        if let Some(path) = heat_map {
            let gaps = rows.iter().flat_map(|rows| &rows.gaps).map(|gap| gap.pixels.map(Vec2::from));
            let drawn = heat_map::draw(&self.photo.pixels, density, gaps);
            drawn.save(path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let count = Number::from_f64((count * 10.0).round() / 10.0).filter(|_| density.total().is_finite());
        Ok(Found {
            count: count.context("the model's density is not a number")?,
            doubt: too_small.then_some(Doubt::TooSmall).or(density.is_diffuse().then_some(Doubt::Unfamiliar)),
            detail: Detail::Seedling { emergence, rows, heat_map: heat_map.map(|path| path.display().to_string()) },
        })
    }

    fn stand(&self, hills: &[Detection], sowing: Sowing) -> Option<(Option<f64>, Option<RowsReport>)> {
        let ground = self.ground.as_ref()?;
        let plant = |hill: &Detection| Seedling { place: ground.metres(hill.rect.centre()), share: hill.score.into() };
        let plants: Vec<_> = hills.iter().map(plant).collect();
        let stand = Stand::assess(&plants, self.area_m2?, |point| self.photo.shows(ground.pixel(point)), sowing)?;
        let report = |&Gap { ends: [from, to], length_m }: &Gap| GapReport {
            length_m,
            pixels: [from, to].map(|end| ground.pixel(end).round().into()),
            positions: ground.position(from).zip(ground.position(to)).map(Into::into),
        };
        let rows = stand.rows.map(|rows| RowsReport {
            spacing_m: rows.spacing_m,
            share_in_rows: rows.share_in_rows,
            min_gap_m: sowing.min_gap_m,
            gaps: rows.gaps.iter().map(report).collect(),
        });
        Some((stand.emergence, rows))
    }
}

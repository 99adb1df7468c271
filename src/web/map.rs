//! The page's own copy of the survey's map, kept up with the pipeline's without ever making it wait.

use std::sync::{Arc, Mutex};

use super::raster::{Patch, Raster};
use crate::crop::Crop;
use crate::pipeline::Report;
use crate::survey::{Estimate, Placed, Placement, Plants, Positioning, Submap, Survey};

#[derive(Default)]
pub struct LiveMap(Mutex<Copies>);

#[derive(Default)]
struct Copies {
    survey: u32,
    /// The crop last counted.
    shown: Crop,
    by_crop: [Outline; 2],
}

/// A map without its plants.
#[derive(Default)]
struct Outline {
    revision: u64,
    submaps: Vec<Submap>,
    /// How many plants each held.
    amounts: Vec<f64>,
    scale: Option<Estimate>,
    /// Until the next change, so that many viewers cost no more than one.
    drawn: Option<Arc<Raster>>,
}

impl LiveMap {
    /// While a viewer is drawing it does nothing, and catches up on a later frame.
    pub fn follow(&self, report: &Report) {
        let Ok(mut copies) = self.0.try_lock() else { return };
        if copies.survey != report.status.survey {
            *copies = Copies { survey: report.status.survey, shown: copies.shown, ..Copies::default() };
        }
        if let Some((crop, survey)) = report.status.crop.zip(report.survey) {
            copies.shown = crop;
            copies.by_crop[crop as usize].catch_up(survey, report.status.totals(crop).scale);
        }
    }

    pub fn draw(&self) -> Arc<Raster> {
        let copies = &mut *self.0.lock().expect("nothing panics under this lock");
        let outline = &mut copies.by_crop[copies.shown as usize];
        let raster = outline.drawn.take().unwrap_or_else(|| Arc::new(outline.draw()));
        outline.drawn.insert(raster).clone()
    }
}

impl Outline {
    fn catch_up(&mut self, survey: &Survey, scale: Option<Estimate>) {
        let known = self.submaps.len();
        if (self.revision, known, self.scale) == (survey.revision(), survey.submaps().len(), scale) {
            return;
        }
        for (index, submap) in survey.changed_since(self.revision).filter(|&(index, _)| index < known) {
            (self.submaps[index], self.amounts[index]) = summarise(submap);
        }
        for (submap, amount) in survey.submaps().iter().skip(known).map(summarise) {
            self.submaps.push(submap);
            self.amounts.push(amount);
        }
        (self.revision, self.scale, self.drawn) = (survey.revision(), scale, None);
    }

    fn draw(&self) -> Raster {
        let placement = Placement::new(&self.submaps, self.scale, Positioning::default());
        let patches = self.submaps.iter().zip(&self.amounts).zip(placement.submaps).filter_map(|(patch, placed)| {
            let ((submap, &amount), Placed { to_ground, relief, .. }) = (patch, placed?);
            let footprints = submap.looks.iter().map(|look| look.footprint.moved(&to_ground)).collect();
            Some(Patch { footprints, amount, area: submap.looks.iter().map(|look| look.area() * relief.powi(2)).sum() })
        });
        Raster::draw(&Vec::from_iter(patches), self.scale.is_some(), placement.origin.is_some())
    }
}

fn summarise(submap: &Submap) -> (Submap, f64) {
    let (looks, neighbours) = (submap.looks.clone(), submap.neighbours.clone());
    (Submap { plants: Plants::default(), looks, neighbours, ..*submap }, submap.count())
}

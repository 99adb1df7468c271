//! A survey put away, and taken up again.

use super::Survey;
use super::map::Submap;
use super::plant::Tally;
use super::revisit::LOST_WIDTHS;
use super::scale::{Scale, ScaleMemory};
use crate::crop::Crop;
use crate::quality::Flags;

#[derive(Clone, Default)]
pub struct Saved {
    pub submaps: Vec<Submap>,
    pub scale: ScaleMemory,
    pub flags: Flags,
}

impl Survey {
    /// What a survey that has been restored, and not yet added to, has as its [`Self::revision`].
    pub const RESTORED: u64 = 1;

    pub fn scale_memory(&self) -> ScaleMemory {
        self.scale.memory()
    }

    pub fn saved(&self) -> Saved {
        Saved { submaps: self.map.submaps.clone(), scale: self.scale_memory(), flags: self.totals().flags }
    }

    /// Works out everything afresh from the submaps, after a panic that may have left the rest half changed.
    pub fn rebuild(&mut self) {
        let (revision, began_s) = (self.map.revision + 1, self.began_s);
        *self = Self::restore(self.crop, self.tally, self.saved(), 0.0);
        (self.map.revision, self.began_s) = (revision, began_s);
        (0..self.map.submaps.len()).for_each(|submap| self.map.mark_changed(submap));
    }

    /// Carries on `pause_s` after its last look. The camera could be anywhere by then, just as when motion is lost.
    pub fn restore(crop: Crop, tally: Tally, saved: Saved, pause_s: f64) -> Self {
        let mut survey = Self { scale: Scale::from(saved.scale), flags: saved.flags, ..Self::new(crop, tally) };
        for submap in saved.submaps {
            for plant in submap.plants.iter() {
                survey.plants = survey.plants.max(plant.number);
                survey.map.count += f64::from(plant.amount);
            }
            for look in &submap.looks {
                (survey.looks, survey.began_s) = (look.serial, look.seconds + pause_s);
                survey.map.area += look.area();
            }
            (survey.odometry.pose, survey.odometry.travelled) = (submap.pose, submap.travelled);
            survey.map.open(submap);
        }
        // A gap in the numbers tells later looks that these belong to an earlier pass.
        survey.looks += 1;
        survey.odometry.lose(LOST_WIDTHS);
        survey
    }
}

//! Entries into rows.

use anyhow::Result;
use rusqlite::{Connection, params};
use serde_json::to_string as json;

use super::shapes::{BearingsShape, LinkShape, LookShape, PoseShape};
use super::{Entry, Provenance, Record, Tally};
use crate::survey::{Estimate, Submap};

const TOTALS: &str = "
    INSERT INTO totals (survey, crop, unit, count, area_m2, per_m2, flags, scale, engine, model_hash, version, settings)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (survey, crop) DO UPDATE SET count = excluded.count, area_m2 = excluded.area_m2,
        per_m2 = excluded.per_m2, flags = excluded.flags, scale = excluded.scale, settings = excluded.settings,
        engine = excluded.engine, updated = excluded.updated";

/// Never beyond now, since a row may have been stamped between the step and our noticing it.
const SHIFT_TIMES: &str = "
    UPDATE totals SET
        started = strftime('%Y-%m-%dT%H:%M:%SZ', min(datetime(started, ?2 || ' seconds'), datetime())),
        updated = strftime('%Y-%m-%dT%H:%M:%SZ', min(datetime(updated, ?2 || ' seconds'), datetime()))
    WHERE survey >= ?1";

impl Record {
    /// Writes all or nothing, so that the totals always agree with the map.
    pub fn save<'a>(&mut self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        let transaction = self.0.transaction()?;
        entries.into_iter().try_for_each(|entry| save_entry(&transaction, entry))?;
        Ok(transaction.commit()?)
    }

    /// Corrects the surveys from `first` on, which were stamped by a clock that has since been set forward by `step_s`.
    pub fn shift_times(&self, first: u32, step_s: i64) -> Result<()> {
        self.0.execute(SHIFT_TIMES, (first, step_s))?;
        Ok(())
    }
}

fn save_entry(file: &Connection, entry: &Entry) -> Result<()> {
    let Tally { survey, crop, unit, count, area_m2, per_m2, flags } = entry.tally;
    let Provenance { engine, model_hash, version, settings } = &entry.provenance;
    let (crop, count, flags) = (crop.name(), i64::try_from(count)?, flags.to_string());
    let (scale, settings) = (json(&entry.scale)?, json(settings)?);
    let totals =
        params![survey, crop, unit, count, area_m2, per_m2, flags, scale, engine, model_hash, version, settings];
    file.execute(TOTALS, totals)?;
    for (&index, submap) in &entry.submaps {
        save_submap(file, (survey, crop, index.try_into()?), submap, entry.scale.estimate())?;
    }
    for (look, picture) in &entry.pictures {
        let sample = params![survey, crop, look, picture.jpeg()?];
        file.execute("REPLACE INTO samples VALUES (?, ?, ?, '[]', ?)", sample)?;
    }
    for (look, marks) in &entry.marks {
        let marks = params![json(marks)?, survey, crop, look];
        file.execute("UPDATE samples SET marks = ? WHERE survey = ? AND crop = ? AND look = ?", marks)?;
    }
    Ok(())
}

fn save_submap(file: &Connection, key: (u32, &str, u32), submap: &Submap, scale: Option<Estimate>) -> Result<()> {
    let (survey, crop, index) = key;
    let (pose, bearings) = (json(&PoseShape::from(submap.pose))?, json(&BearingsShape::from(submap.bearings))?);
    let links = json(&Vec::from_iter(submap.neighbours.iter().map(LinkShape::of)))?;
    let row = params![survey, crop, index, submap.travelled, pose, bearings, links];
    file.execute("REPLACE INTO submaps VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;

    let mut insert = file.prepare("REPLACE INTO looks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for look in &submap.looks {
        let (latitude, longitude) = look.pose.position.map(|at| (at.latitude, at.longitude)).unzip();
        let (flags, pose, shape) = (look.flags.to_string(), json(&look.pose)?, json(&LookShape::of(look))?);
        let (serial, seconds, factor) = (look.serial, look.seconds, look.area_factor);
        insert
            .execute(params![survey, crop, index, serial, seconds, latitude, longitude, flags, factor, pose, shape])?;
    }

    file.execute("DELETE FROM plants WHERE survey = ? AND crop = ? AND submap = ?", key)?;
    let mut insert = file.prepare("INSERT INTO plants VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let place = scale.and_then(|scale| submap.rough_place(scale));
    for plant in submap.plants.iter().filter(|plant| plant.amount > 0.0) {
        let (centre, size) = (plant.rect.centre(), plant.rect.size());
        let position = place.map(|(origin, to_ground)| origin.moved_east_south(to_ground.apply(centre.into())));
        let (latitude, longitude) = position.map(|at| (at.latitude, at.longitude)).unzip();
        let (number, score, amount, whole) = (plant.number, plant.mean_score(), plant.amount, plant.was_seen_clearly());
        let ([x, y], [width, height]) = (centre.to_array(), size.to_array());
        insert
            .execute((survey, crop, index, number, latitude, longitude, score, amount, whole, x, y, width, height))?;
    }
    Ok(())
}

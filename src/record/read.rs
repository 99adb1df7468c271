//! Rows back into maps.

use anyhow::{Context, Result};
use clap::ValueEnum;
use glam::Vec2;
use rusqlite::{Params, RowIndex};
use serde::de::DeserializeOwned;

use super::shapes::{BearingsShape, LinkShape, LookShape, PoseShape};
use super::{Atlas, Provenance, Record, Row, Sample, Tally};
use crate::crop::Crop;
use crate::geometry::Rect;
use crate::quality::Flags;
use crate::survey::{Look, Plant, Plants, Saved, Submap};

const TOTALS: &str = "SELECT *, strftime('%s', 'now') - strftime('%s', updated) AS age_s FROM totals";

impl Record {
    pub fn rows(&self) -> Result<Vec<Row>> {
        self.all(&format!("{TOTALS} ORDER BY survey, crop DESC"), [], read_row)
    }

    /// As of one moment, even while the daemon is writing.
    pub fn atlas(&self, survey: u32, crop: Crop) -> Result<Atlas> {
        let _moment = self.0.unchecked_transaction()?;
        let key = (survey, crop.name());
        let of_survey = |table: &str, order: &str| format!("{table} WHERE survey = ? AND crop = ? ORDER BY {order}");
        let totals = self.all(&of_survey(TOTALS, "crop"), key, |row| Ok((read_row(row)?, json(row, "scale")?)))?.pop();
        let (row, scale) = totals.with_context(|| format!("there is no {} survey {survey}", crop.name()))?;

        let mut submaps = link_up(self.all(&of_survey("SELECT * FROM submaps", "submap"), key, read_submap)?)?;
        self.all(&of_survey("SELECT submap, * FROM looks", "submap, look"), key, |row| {
            owner(&mut submaps, row)?.looks.push(read_look(row)?);
            Ok(())
        })?;
        let plants = "SELECT submap, plant, score, amount, whole, x, y, width, height FROM plants";
        self.all(&of_survey(plants, "submap, plant"), key, |row| {
            let [centre, size] = [Vec2::new(row.get(5)?, row.get(6)?), Vec2::new(row.get(7)?, row.get(8)?)];
            let plant = Plant::restore(row.get(1)?, Rect::around(centre, size), row.get(2)?, row.get(3)?, row.get(4)?);
            owner(&mut submaps, row)?.plants.push(plant);
            Ok(())
        })?;
        let samples = self.all(&of_survey("SELECT * FROM samples", "look"), key, |row| {
            Ok(Sample { look: row.get("look")?, jpeg: row.get("jpeg")?, marks: json(row, "marks")? })
        })?;
        Ok(Atlas { map: Saved { submaps, scale, flags: row.tally.flags }, row, samples })
    }

    fn all<T>(&self, query: &str, key: impl Params, read: impl FnMut(&rusqlite::Row) -> Result<T>) -> Result<Vec<T>> {
        self.0.prepare(query)?.query_and_then(key, read)?.collect()
    }
}

fn owner<'a>(submaps: &'a mut [Submap], row: &rusqlite::Row) -> Result<&'a mut Submap> {
    submaps.get_mut(row.get::<_, u32>(0)? as usize).context("a submap is missing from the record")
}

fn json<T: DeserializeOwned>(row: &rusqlite::Row, column: impl RowIndex) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?)?)
}

fn read_row(row: &rusqlite::Row) -> Result<Row> {
    let crop = Crop::from_str(row.get_ref("crop")?.as_str()?, false).map_err(anyhow::Error::msg)?;
    let tally = Tally {
        survey: row.get("survey")?,
        crop,
        unit: crop.unit(),
        count: row.get::<_, i64>("count")?.try_into()?,
        area_m2: row.get("area_m2")?,
        per_m2: row.get("per_m2")?,
        flags: Flags::named(row.get_ref("flags")?.as_str()?),
    };
    let provenance = Provenance {
        engine: row.get("engine")?,
        model_hash: row.get("model_hash")?,
        version: row.get("version")?,
        settings: json(row, "settings")?,
    };
    Ok(Row { tally, provenance, started: row.get("started")?, updated: row.get("updated")?, age_s: row.get("age_s")? })
}

fn read_submap(row: &rusqlite::Row) -> Result<(Submap, Vec<LinkShape>)> {
    let submap = Submap {
        pose: json::<PoseShape>(row, "pose")?.into(),
        travelled: row.get("travelled")?,
        bearings: json::<BearingsShape>(row, "bearings")?.into(),
        neighbours: Vec::new(),
        plants: Plants::default(),
        looks: Vec::new(),
    };
    Ok((submap, json(row, "neighbours")?))
}

fn link_up(submaps: Vec<(Submap, Vec<LinkShape>)>) -> Result<Vec<Submap>> {
    let poses = Vec::from_iter(submaps.iter().map(|(submap, _)| submap.pose));
    let linked = |(submap, links): (Submap, Vec<LinkShape>)| {
        let neighbours = links.into_iter().map(|link| link.into_link(submap.pose, &poses)).collect::<Option<_>>();
        Ok(Submap { neighbours: neighbours.context("a submap is missing from the record")?, ..submap })
    };
    submaps.into_iter().map(linked).collect()
}

fn read_look(row: &rusqlite::Row) -> Result<Look> {
    let shape: LookShape = json(row, "geometry")?;
    Ok(Look {
        serial: row.get("look")?,
        seconds: row.get("seconds")?,
        pose: json(row, "pose")?,
        flags: Flags::named(row.get_ref("flags")?.as_str()?),
        area_factor: row.get("area_factor")?,
        nadir: shape.nadir.into(),
        facing: shape.facing.into(),
        picture: shape.picture(),
        footprint: shape.footprint(),
        ground: shape.into_ground(),
    })
}

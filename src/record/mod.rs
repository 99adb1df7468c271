//! The survey record: one SQLite file that holds every survey's map. `docs/record.md` describes the format.

mod entry;
mod journal;
mod read;
mod recorder;
mod shapes;
mod snapshot;
mod tally;
mod write;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};

pub use self::entry::{Entry, Provenance};
pub use self::journal::Journal;
pub use self::recorder::Recorder;
pub use self::snapshot::Snapshot;
pub use self::tally::Tally;
use crate::crop::Crop;
use crate::survey::{Saved, Survey};

pub const FILE_NAME: &str = "surveys.sqlite";
const FORMAT_VERSION: u32 = 2;

#[derive(Debug, thiserror::Error)]
#[error(
    "its format is version {0}, and this cropcount knows version {FORMAT_VERSION}: upgrade, or use another data dir"
)]
pub struct NewerFormat(u32);

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// UTC, by the computer's clock.
    pub started: String,
    pub updated: String,
    #[serde(skip)]
    pub age_s: i64,
}

/// All that is recorded of one crop of one survey.
pub struct Atlas {
    pub row: Row,
    pub map: Saved,
    pub samples: Vec<Sample>,
}

/// A frame kept so that the count can be checked by eye.
pub struct Sample {
    /// The serial number of its look.
    pub look: u32,
    pub jpeg: Vec<u8>,
    pub marks: Vec<Mark>,
}

/// A plant in a sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// Left, top, right and bottom, as shares of the picture's width and height.
    pub edges: [f32; 4],
    pub amount: f32,
}

impl Atlas {
    /// For results that are only printed.
    pub fn unrecorded(crop: Crop, survey: &Survey, provenance: Provenance) -> Self {
        let (tally, (started, updated, age_s)) = (Tally::new(1, crop, &survey.totals()), Default::default());
        Self { row: Row { tally, provenance, started, updated, age_s }, map: survey.saved(), samples: Vec::new() }
    }
}

pub struct Record(Connection);

impl Record {
    pub fn create(data_dir: &Path) -> Result<Self> {
        Self::open(data_dir, OpenFlags::default(), |connection| {
            connection.pragma_update(None, "journal_mode", "WAL")?;
            connection.pragma_update(None, "synchronous", "FULL")?;
            let schema = include_str!("schema.sql");
            connection.execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"))
        })
    }

    pub fn read_only(data_dir: &Path) -> Result<Self> {
        ensure!(data_dir.join(FILE_NAME).exists(), "no survey has been recorded in {}", data_dir.display());
        Self::open(data_dir, OpenFlags::SQLITE_OPEN_READ_ONLY, |_| Ok(()))
    }

    fn open(data_dir: &Path, flags: OpenFlags, prepare: fn(&Connection) -> rusqlite::Result<()>) -> Result<Self> {
        let path = data_dir.join(FILE_NAME);
        let open = || -> Result<Self> {
            let connection = Connection::open_with_flags(&path, flags)?;
            let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            ensure!(version <= FORMAT_VERSION, NewerFormat(version));
            prepare(&connection)?;
            Ok(Self(connection))
        };
        open().with_context(|| format!("cannot use {}", path.display()))
    }

    /// A number that no recorded survey has.
    pub fn next_survey(&self) -> Result<u32> {
        Ok(self.0.query_row("SELECT coalesce(max(survey), 0) + 1 FROM totals", [], |row| row.get(0))?)
    }
}

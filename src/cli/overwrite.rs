//! Keeps what the commands write from destroying a user's files.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::Usage;

/// Refuses to write `path` if that would destroy one of `inputs`, or any other file unless it `may_replace` it.
pub fn check(path: &Path, inputs: &[PathBuf], may_replace: bool) -> Result<()> {
    let name = path.display();
    let is_input = inputs.iter().any(|input| is_same_file(input, path));
    ensure!(!is_input, Usage(anyhow!("writing {name} would destroy an input; write somewhere else")));
    ensure!(may_replace || !path.is_file(), Usage(anyhow!("{name} is already there; give --overwrite to replace it")));
    Ok(())
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

//! What `prepare` leaves for a flight. Each file ends in two digests, of its contents and of what it was made from
//! and for, so that a damaged or stale one is never handed to TensorRT or the dynamic loader.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::engine::{Model, Shape};

pub const SHIM_SOURCE: &str = include_str!("shim.cpp");
pub const KERNEL_SOURCE: &str = include_str!("resample.cu");
/// Raise this when the shim starts to build engines differently. Its source would serve, but then a reworded
/// comment would cost every user minutes.
const RECIPE: u32 = 1;
const DIGEST_BYTES: usize = 32;

pub struct Cache {
    pub folder: PathBuf,
}

/// What an engine is tied to, besides its model and shape.
pub struct Platform {
    pub tensorrt: i32,
    pub gpu: String,
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let major = if self.tensorrt < 10_000 { 1_000 } else { 10_000 };
        let version = self.tensorrt;
        write!(f, "TensorRT {}.{}.{} on {}", version / major, version % major / 100, version % 100, self.gpu)
    }
}

impl Cache {
    pub fn locate() -> Result<Self> {
        let chosen = env::var_os("CROPCOUNT_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("cropcount")));
        Ok(Self { folder: folder.context("there is no home folder to keep engines in: set CROPCOUNT_CACHE")? })
    }

    pub fn shim(&self) -> Entry {
        self.entry("shim.so", SHIM_SOURCE)
    }

    pub fn kernel(&self) -> Entry {
        self.entry("resample.ptx", KERNEL_SOURCE)
    }

    pub fn timings(&self, platform: &Platform) -> Entry {
        self.entry("timings.bin", &platform.to_string())
    }

    pub fn engine(&self, platform: &Platform, model: &Model, shape: Shape) -> Entry {
        let name = format!("{}-{}-{shape}.engine", model.card().crop().name(), &model.hash()[..12]);
        self.entry(&name, &format!("{} {shape} {platform} {RECIPE}", model.hash()))
    }

    fn entry(&self, name: &str, origin: &str) -> Entry {
        Entry { path: self.folder.join(name), origin: Sha256::digest(origin).into() }
    }
}

pub struct Entry {
    pub path: PathBuf,
    origin: [u8; DIGEST_BYTES],
}

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{0} is missing")]
    Missing(PathBuf),
    #[error("{0} is damaged")]
    Damaged(PathBuf),
    #[error("{0} was made for another GPU, TensorRT or cropcount")]
    Stale(PathBuf),
    #[error("{0} cannot be read ({1})")]
    Unreadable(PathBuf, io::Error),
}

impl Entry {
    pub fn read(&self) -> Result<Vec<u8>, Unusable> {
        let path = self.path.clone();
        let mut contents = match fs::read(&path) {
            Ok(contents) => contents,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Unusable::Missing(path)),
            Err(error) => return Err(Unusable::Unreadable(path, error)),
        };
        let digests = contents.split_off(contents.len().saturating_sub(2 * DIGEST_BYTES));
        match digests.strip_prefix(&Sha256::digest(&contents)[..]) {
            None => Err(Unusable::Damaged(path)),
            Some(origin) if origin != self.origin => Err(Unusable::Stale(path)),
            Some(_) => Ok(contents),
        }
    }

    /// A power cut leaves the old file or the new one.
    pub fn write(&self, contents: &[u8]) -> Result<()> {
        let write = || -> io::Result<()> {
            let folder = self.path.parent().unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(&[contents, &Sha256::digest(contents), &self.origin].concat())?;
            // The daemon may run as another user than `prepare` did.
            file.as_file().set_permissions(Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::crop::Crop;

    fn platform(tensorrt: i32, gpu: &str) -> Platform {
        Platform { tensorrt, gpu: gpu.into() }
    }

    #[test]
    fn an_engine_serves_only_what_it_was_built_for() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().join("new") };
        let (orin, wheat, shape) = (platform(8502, "Orin"), Model::embedded(Crop::Wheat), Shape::WHEAT_VIDEO);
        cache.engine(&orin, &wheat, shape).write(b"plan").unwrap();
        assert_eq!(cache.engine(&orin, &wheat, shape).read().unwrap(), b"plan");
        for other in [platform(100300, "Orin"), platform(8502, "Xavier")] {
            assert_matches!(cache.engine(&other, &wheat, shape).read(), Err(Unusable::Stale(_)));
        }
        for (model, shape) in [(wheat, Shape::WHEAT_PHOTO), (Model::embedded(Crop::Seedling), shape)] {
            assert_matches!(cache.engine(&orin, &model, shape).read(), Err(Unusable::Missing(_)));
        }
    }

    #[test]
    fn any_cut_or_flipped_bit_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Cache { folder: folder.path().into() }.kernel();
        entry.write(b"a compiled kernel").unwrap();
        let whole = fs::read(&entry.path).unwrap();
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1;
            for damaged in [&flipped[..], &whole[..index]] {
                fs::write(&entry.path, damaged).unwrap();
                assert!(entry.read().is_err(), "damage at byte {index} passed");
            }
        }
    }

    #[test]
    fn both_version_encodings_are_read() {
        assert_eq!(platform(8503, "Orin").to_string(), "TensorRT 8.5.3 on Orin");
        assert_eq!(platform(101601, "Thor").to_string(), "TensorRT 10.16.1 on Thor");
    }
}

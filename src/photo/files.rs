//! Which files are read, and where their heat maps go.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

const EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "png", "webp", "tif", "tiff"];
const UNREADABLE: [&str; 3] = ["dng", "heic", "heif"];
const HEAT_MAP_SUFFIX: &str = ".heat.png";

/// The photographs directly inside a folder, by name; anything else stands for itself.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let lacks_twin = |file: &&PathBuf| !["jpg", "JPG"].iter().any(|twin| file.with_extension(twin).exists());
    for unread in files.iter().filter(|file| is_photograph(file, &UNREADABLE)).filter(lacks_twin) {
        log::warn!("{} is passed over: save it as JPEG or TIFF", unread.display());
    }
    files.retain(|file| is_photograph(file, &EXTENSIONS) && !file.is_dir());
    ensure!(!files.is_empty(), "the folder has no JPEG, PNG, WebP or TIFF files (subfolders are not searched)");
    files.sort();
    Ok(files)
}

fn is_photograph(path: &Path, extensions: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default();
    // macOS leaves a hidden `._NAME.JPG` beside each photograph on a memory card.
    let is_by_product = name.starts_with('.') || name.ends_with(HEAT_MAP_SUFFIX);
    !is_by_product && extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// A different path in `folder` for each photograph, none of which is, or links to, one of them.
pub fn heat_map_paths(photos: &[PathBuf], folder: &Path) -> Result<Vec<PathBuf>> {
    let identity = |path: &PathBuf| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let inputs: HashSet<_> = photos.iter().filter_map(identity).collect();
    let mut taken = HashSet::new();
    let path_for = |photo: &PathBuf| {
        let stem = photo.file_stem().unwrap_or_default().to_string_lossy();
        let mut names = std::iter::once(stem.to_string()).chain((2..).map(|number| format!("{stem}-{number}")));
        // Memory cards do not tell letter cases apart.
        let name = names.find(|name| taken.insert(name.to_lowercase())).expect("the names never run out");
        let path = folder.join(name + HEAT_MAP_SUFFIX);
        let is_input = identity(&path).is_some_and(|file| inputs.contains(&file));
        ensure!(!is_input, "the heat map {} would overwrite one of the photographs", path.display());
        Ok(path)
    };
    photos.iter().map(path_for).collect()
}

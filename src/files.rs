//! Reads the files that users name, each up to a limit. `docs/limits.md` lists the limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// For a file that has to be a regular one. Asked first, since opening a named pipe would wait for a writer.
pub fn check_regular(path: &Path) -> Result<()> {
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    Ok(())
}

/// A file that is too large is refused unread, and a pipe or a device as soon as it has given too much.
pub fn read(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    let max_bytes = max_mib << 20;
    let check = |bytes: u64| {
        ensure!(bytes <= max_bytes, "it is larger than the limit of {max_mib} MiB");
        Ok(bytes as usize)
    };
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(check(file.metadata()?.len())?);
    check(file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}

pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    String::from_utf8(read(path, max_mib)?)
        .ok()
        .context("it is not UTF-8 text; save it as that (a spreadsheet calls it CSV UTF-8)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_read_and_a_byte_more_is_not() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(1 << 20).unwrap();
        assert_eq!(read(file.path(), 1).unwrap().len(), 1 << 20);
        file.as_file().set_len((1 << 20) + 1).unwrap();
        for path in [file.path(), Path::new("/dev/zero")] {
            assert_eq!(read(path, 1).unwrap_err().to_string(), "it is larger than the limit of 1 MiB");
        }
    }
}

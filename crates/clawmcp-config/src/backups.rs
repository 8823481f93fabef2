//! OpenClaw's ring of backups: `<config>.bak`, then `.bak.1` to `.bak.4`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::files;

const RING: [&str; 5] = ["bak", "bak.1", "bak.2", "bak.3", "bak.4"];

/// Backs up `previous` before `next` replaces it.
///
/// A Gateway that finds its config at less than half its last known size takes it for damage and
/// copies `.bak` over it. Once the file has shrunk that far, `.bak` therefore holds the *new* text
/// and the previous one is in `.bak.1`.
pub(crate) fn record(config: &Path, previous: &str, next: &str) -> io::Result<()> {
    let ring = RING.map(|extension| config.with_added_extension(extension));
    let size = |path: &PathBuf| fs::metadata(path).map_or(0, |metadata| metadata.len());
    let known_sizes = ring
        .iter()
        .map(size)
        .chain([size(&config.with_added_extension("last-good")), previous.len() as u64]);
    let largest = known_sizes.max().unwrap_or(0);
    // The size that the Gateway remembers may have left the ring since an earlier shrink.
    let already_guarded = fs::read(&ring[0]).is_ok_and(|backup| backup == previous.as_bytes());

    if !already_guarded {
        push(&ring, previous)?;
    }
    if already_guarded || (largest >= 512 && (next.len() as u64) < largest / 2) {
        push(&ring, next)?;
    }
    Ok(())
}

fn push(ring: &[PathBuf], text: &str) -> io::Result<()> {
    for pair in ring.windows(2).rev() {
        files::if_present(fs::rename(&pair[0], &pair[1]))?;
    }
    files::write_private(&ring[0], text)
}

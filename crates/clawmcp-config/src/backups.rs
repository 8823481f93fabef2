//! OpenClaw's ring of backups: `<config>.bak`, then `.bak.1` to `.bak.4`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempPath;

use crate::files;

const RING: [&str; 5] = ["bak", "bak.1", "bak.2", "bak.3", "bak.4"];

/// Backs up `previous`, then replaces it with `next`. If that fails, the ring is as it was.
///
/// A Gateway that finds its config at less than half its last known size takes it for damage and
/// copies `.bak` over it. Once the file has shrunk that far, `.bak` therefore holds the *new* text
/// and the previous one is in `.bak.1`.
pub(crate) fn replace(config: &Path, previous: &str, next: &str) -> io::Result<()> {
    let ring = RING.map(|extension| config.with_added_extension(extension));
    let size = |path: &PathBuf| fs::metadata(path).map_or(0, |metadata| metadata.len());
    let known_sizes = ring
        .iter()
        .map(size)
        .chain([size(&config.with_added_extension("last-good")), previous.len() as u64]);
    let largest = known_sizes.max().unwrap_or(0);
    // The size that the Gateway remembers may have left the ring since an earlier shrink.
    let already_guarded = files::read_exact_text(&ring[0], previous.len() as u64)
        .is_ok_and(|backup| backup == previous);
    let has_shrunk = largest >= 512 && (next.len() as u64) < largest / 2;

    let mut rotation = Rotation { config, ring, moves: Vec::new(), temporary: Vec::new() };
    if !already_guarded {
        rotation.push(previous)?;
    }
    if already_guarded || has_shrunk {
        rotation.push(next)?;
    }
    // A sweep would take the oldest backup, which now has a temporary name.
    files::replace_unswept(config, next.as_bytes())?;
    rotation.moves.clear();
    Ok(())
}

/// Takes its `moves` back when it is dropped.
struct Rotation<'c> {
    config: &'c Path,
    ring: [PathBuf; 5],
    moves: Vec<(PathBuf, PathBuf)>,
    temporary: Vec<TempPath>,
}

impl Rotation<'_> {
    fn push(&mut self, text: &str) -> io::Result<()> {
        let owner = fs::metadata(self.config)?;
        let newest = files::stage_like(self.config, text.as_bytes(), Some(&owner))?;
        newest.as_file().sync_all()?;
        let oldest = files::stage(self.config, b"")?;
        let chain = [&[newest.path().to_owned()], &self.ring[..], &[oldest.path().to_owned()]];
        self.temporary.extend([newest.into_temp_path(), oldest.into_temp_path()]);
        for pair in chain.concat().windows(2).rev() {
            if files::if_present(files::rename(&pair[0], &pair[1]))?.is_some() {
                self.moves.push((pair[0].clone(), pair[1].clone()));
            }
        }
        Ok(())
    }
}

impl Drop for Rotation<'_> {
    fn drop(&mut self) {
        // Going on after a failure would move one backup over another.
        let _ = self.moves.iter().rev().try_for_each(|(from, to)| files::rename(to, from));
    }
}

//! The files: JSON Lines, two streams for each server, each with one older generation.
//!
//! A stream only ever displaces its own lines, so a server that floods its stderr costs neither
//! the other servers' lines nor the record of its own calls.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clawmcp_config::{Paths, files};
use serde::{Deserialize, Serialize};

use super::{Entry, Event};

const VERSION: u32 = 1;
/// The size from which a file becomes the older generation.
pub(super) const FULL_BYTES: u64 = 128 * 1024;
/// No file of ours comes near this, even with several processes writing at once.
const MAX_READ_BYTES: u64 = 16 * 1024 * 1024;
/// Servers come and go, so the streams that were written longest ago are removed past this.
pub(super) const MAX_STREAMS: usize = 512;

#[derive(Serialize, Deserialize)]
struct Line<E> {
    version: u32,
    #[serde(flatten)]
    entry: E,
}

pub(super) fn directory(paths: &Paths) -> PathBuf {
    paths.own_state_dir().join("activity")
}

/// Servers with very similar names share a stream, which is harmless: each line names its server.
pub(super) fn stream_name(entry: &Entry) -> String {
    let kind = if matches!(entry.event, Event::Output { .. }) { "output" } else { "calls" };
    let plain = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    let server: String = entry.server.chars().take(48).map(plain).collect();
    format!("{kind}-{server}.jsonl")
}

pub(super) fn streams(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let listing = files::if_present(fs::read_dir(directory))?.into_iter().flatten();
    let mut paths = listing.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    Ok(paths)
}

pub(super) fn append(directory: &Path, stream: &str, entries: &[Entry]) -> io::Result<()> {
    let mut text = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut text, &Line { version: VERSION, entry })?;
        text.push(b'\n');
    }
    let path = directory.join(stream);
    let is_full = || fs::metadata(&path).is_ok_and(|file| file.len() >= FULL_BYTES);
    if is_full() {
        // Looks again under the lock, or two processes would both rotate and lose a generation.
        let lock = files::open_private(&directory.join("rotation.lock"))?;
        if lock.try_lock().is_ok() && is_full() {
            fs::rename(&path, older(&path))?;
        }
    } else if !path.exists() {
        make_room(directory)?;
    }
    // One write, so that the lines of several processes do not mix.
    files::open_private(&path)?.write_all(&text)
}

/// Both generations of a stream, up to the last whole line.
pub(super) fn read(stream: &Path) -> io::Result<String> {
    let read = |path: &Path| {
        let mut bytes = Vec::new();
        if let Some(file) = files::if_present(fs::File::open(path))? {
            io::copy(&mut io::Read::take(file, MAX_READ_BYTES), &mut bytes)?;
        }
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        Ok::<_, io::Error>(String::from_utf8_lossy(&bytes).into_owned())
    };
    // In this order, a rotation between the two reads shows as the same lines twice.
    let (newer, older) = (read(stream)?, read(&older(stream))?);
    Ok(if older.starts_with(&newer) { older } else { older + &newer })
}

pub(super) fn parse(line: &str) -> Option<Entry> {
    let line: Line<Entry> = serde_json::from_str(line).ok()?;
    (line.version == VERSION).then_some(line.entry)
}

pub(super) fn modified(stream: &Path) -> Option<(SystemTime, u64)> {
    let file = fs::metadata(stream).ok()?;
    Some((file.modified().ok()?, file.len()))
}

fn older(stream: &Path) -> PathBuf {
    stream.with_added_extension("1")
}

fn make_room(directory: &Path) -> io::Result<()> {
    let mut streams = streams(directory)?;
    if streams.len() >= MAX_STREAMS {
        streams.sort_by_cached_key(|stream| modified(stream));
        for stream in &streams[..=streams.len() - MAX_STREAMS] {
            files::if_present(fs::remove_file(older(stream)))?;
            files::if_present(fs::remove_file(stream))?;
        }
    }
    Ok(())
}

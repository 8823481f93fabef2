use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use clawmcp_config::Paths;

use super::{Entry, store};

/// Reads what was recorded, and then what has been added since.
#[derive(Debug)]
pub struct Reader {
    directory: PathBuf,
    seen: HashMap<PathBuf, Seen>,
    skipped: usize,
}

#[derive(Debug, Default)]
struct Seen {
    modified: Option<(SystemTime, u64)>,
    /// Its time and process make a line unique, so it marks our place even after a rotation.
    last_line: String,
}

impl Reader {
    /// Reads nothing yet.
    pub fn open(paths: &Paths) -> Self {
        Self { directory: store::directory(paths), seen: HashMap::new(), skipped: 0 }
    }

    /// The entries that this reader has not yet returned, oldest first.
    pub fn read(&mut self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for stream in store::streams(&self.directory)? {
            let modified = store::modified(&stream);
            let seen = self.seen.entry(stream.clone()).or_default();
            if seen.modified == modified {
                continue;
            }
            let text = store::read(&stream)?;
            let fresh: Vec<_> = (text.lines().rev().filter(|line| !line.is_empty()))
                .take_while(|line| *line != seen.last_line)
                .collect();
            for line in fresh.iter().rev() {
                match store::parse(line.trim_start_matches('\u{feff}')) {
                    Some(entry) => entries.push(entry),
                    None => self.skipped += 1,
                }
            }
            seen.modified = modified;
            if let Some(last) = fresh.first() {
                (*last).clone_into(&mut seen.last_line);
            }
        }
        entries.sort_by_key(|entry| entry.time);
        Ok(entries)
    }

    /// How many lines so far were damaged, or in a format that this version does not know.
    pub fn skipped(&self) -> usize {
        self.skipped
    }
}

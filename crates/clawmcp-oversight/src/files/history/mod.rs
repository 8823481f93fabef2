//! A file is named for its day, and holds one JSON array a line. Of the lines of a call that waits
//! for a person, the last counts.

mod reader;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clawmcp_config::files;

use super::at;
use crate::history::{Decision, Filter, Outcome, Record};
use crate::store::{Entry, Follower, History};
use crate::{Error, Time};

const VERSION: u64 = 1;
const SEGMENT_BYTES: u64 = 4 * 1024 * 1024;
const MAX_TOTAL_BYTES: u64 = 512 * 1024 * 1024;

pub(super) struct HistoryFiles(pub(super) PathBuf);

impl History for HistoryFiles {
    fn append(&self, batch: &[Entry], days: u32, is_durable: bool) -> Result<(), Error> {
        let mut text = Vec::new();
        for entry in batch {
            entry.record.write_to(&mut text);
        }
        append(&self.0, &text, days, is_durable).map_err(at(&self.0))
    }

    fn scan(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Record) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        reader::scan(&self.0, filter, visit)
    }

    fn follow(&self, filter: Filter) -> Result<Box<dyn Follower>, Error> {
        Ok(Box::new(reader::FileFollower::new(&self.0, filter)?))
    }
}

fn append(directory: &Path, text: &[u8], days: u32, is_durable: bool) -> io::Result<()> {
    let (all, today) = (segments(directory)?, day(Time::now()));
    let last = all.iter().rfind(|segment| segment.day == today);
    let path = if let Some(open) = last.filter(|it| size(it) < SEGMENT_BYTES) {
        open.path.clone()
    } else {
        prune(&all, days);
        let number = last.map_or(0, |full| full.number.saturating_add(1));
        directory.join(format!("{today}.{number}.jsonl"))
    };
    // One write to a file that is open for appending is not mixed with another process's.
    let mut file = files::open_private(&path)?;
    file.write_all(text)?;
    if is_durable { file.sync_data() } else { Ok(()) }
}

fn size(segment: &Segment) -> u64 {
    segment.path.metadata().map_or(0, |metadata| metadata.len())
}

fn prune(all: &[Segment], days: u32) {
    let (oldest, mut total) = (day(Time::now().minus(Duration::from_hours(24) * days)), 0);
    for segment in all.iter().rev() {
        total += size(segment);
        if segment.day < oldest || total > MAX_TOTAL_BYTES - SEGMENT_BYTES {
            let _ = std::fs::remove_file(&segment.path);
        }
    }
}

/// A record as it is stored.
type Line<S, O> = (u64, u64, S, S, S, Option<Decision>, O, O, Outcome, u64, u64, u64, O, O);

impl Record {
    /// The newline comes first, so that half a line from a full disk costs no other.
    fn write_to(&self, text: &mut Vec<u8>) {
        let line: Line<&String, &Option<String>> = (
            VERSION,
            self.time.0,
            &self.client,
            &self.server,
            &self.tool,
            self.decision,
            &self.rule,
            &self.place,
            self.outcome,
            self.duration_ms,
            self.request_bytes,
            self.response_bytes,
            &self.approval,
            &self.arguments,
        );
        text.push(b'\n');
        serde_json::to_writer(text, &line).expect("memory takes any write");
    }

    fn read(text: &[u8]) -> Option<Self> {
        let line: Line<String, Option<String>> = serde_json::from_slice(text).ok()?;
        (line.0 == VERSION).then_some(Self {
            time: Time(line.1),
            client: line.2,
            server: line.3,
            tool: line.4,
            decision: line.5,
            rule: line.6,
            place: line.7,
            outcome: line.8,
            duration_ms: line.9,
            request_bytes: line.10,
            response_bytes: line.11,
            approval: line.12,
            arguments: line.13,
        })
    }
}

/// One file, named `DAY.NUMBER.jsonl`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    day: String,
    number: u32,
    path: PathBuf,
}

/// The oldest first.
fn segments(directory: &Path) -> std::io::Result<Vec<Segment>> {
    let listing = clawmcp_config::files::if_present(std::fs::read_dir(directory))?;
    let segment = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (day, number) = name.strip_suffix(".jsonl")?.split_once('.')?;
        Some(Segment { day: day.to_owned(), number: number.parse().ok()?, path: entry.path() })
    };
    let mut all: Vec<_> = listing.into_iter().flatten().flatten().filter_map(segment).collect();
    all.sort();
    Ok(all)
}

fn day(time: Time) -> String {
    format!("{:.10}", time.to_string())
}

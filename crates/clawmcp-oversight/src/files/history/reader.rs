use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clawmcp_config::files;
use memchr::memmem::Finder;

use super::{at, day, segments};
use crate::Error;
use crate::history::{Filter, Outcome, Record};
use crate::store::Follower;

/// Far more than a writer puts into one file.
const MAX_SEGMENT_BYTES: u64 = 256 * 1024 * 1024;

pub(super) struct FileFollower {
    directory: PathBuf,
    filter: Filter,
    /// How much of each file has been read.
    done: HashMap<PathBuf, u64>,
}

pub(super) fn scan(
    directory: &Path,
    filter: &Filter,
    visit: &mut dyn FnMut(Record) -> ControlFlow<()>,
) -> Result<(), Error> {
    let (mut text, mut seen, first_day) = (Vec::new(), HashSet::new(), day(filter.since));
    let all = segments(directory).map_err(at(directory))?;
    for segment in all.iter().rev().take_while(|segment| segment.day >= first_day) {
        read_from(&segment.path, 0, &mut text).map_err(at(&segment.path))?;
        for record in filter.candidates(&text).into_iter().rev().filter_map(Record::read) {
            let is_latest = record.approval.clone().is_none_or(|id| seen.insert(id));
            if is_latest && filter.takes(&record) && visit(record).is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

impl FileFollower {
    pub(super) fn new(directory: &Path, filter: Filter) -> Result<Self, Error> {
        let all = segments(directory).map_err(at(directory))?.into_iter();
        let done = all.filter_map(|it| Some((it.path.clone(), it.path.metadata().ok()?.len())));
        Ok(Self { directory: directory.to_owned(), filter, done: done.collect() })
    }
}

impl Follower for FileFollower {
    fn read(&mut self) -> Result<Vec<Record>, Error> {
        let (mut records, mut text) = (Vec::new(), Vec::new());
        for segment in segments(&self.directory).map_err(at(&self.directory))? {
            let done = self.done.entry(segment.path.clone()).or_default();
            read_from(&segment.path, *done, &mut text).map_err(at(&segment.path))?;
            // The last line may not be all there yet.
            let last = memchr::memrchr(b'\n', &text).unwrap_or(0);
            text.truncate(if Record::read(&text[last..]).is_some() { text.len() } else { last });
            *done += text.len() as u64;
            records.extend(self.filter.candidates(&text).into_iter().filter_map(Record::read));
        }
        records.retain(|record| self.filter.takes(record) && record.outcome != Outcome::Unfinished);
        Ok(records)
    }
}

impl Filter {
    fn takes(&self, record: &Record) -> bool {
        let is = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|it| it == name);
        record.time >= self.since
            && is(&self.client, &record.client)
            && is(&self.server, &record.server)
            && is(&self.tool, &record.tool)
    }

    /// The lines that hold each wanted name. Searching is many times faster than parsing.
    fn candidates<'t>(&self, text: &'t [u8]) -> Vec<&'t [u8]> {
        // Neighbours in a line are looked for as one text.
        let names = [&self.client, &self.server, &self.tool].map(Option::as_ref);
        let runs = names.split(Option::is_none).filter(|run| !run.is_empty());
        let needle = |run| serde_json::json!(run).to_string().trim_matches(['[', ']']).to_owned();
        let needles: Vec<_> = runs.map(|run| Finder::new(&needle(run)).into_owned()).collect();
        let Some((first, others)) = needles.split_last() else {
            return text.split(|byte| *byte == b'\n').collect();
        };
        let (mut lines, mut rest) = (Vec::new(), text);
        while let Some(at) = first.find(rest) {
            let start = memchr::memrchr(b'\n', &rest[..at]).map_or(0, |newline| newline + 1);
            let end = memchr::memchr(b'\n', &rest[at..]).map_or(rest.len(), |length| at + length);
            let line = &rest[start..end];
            lines.extend(others.iter().all(|it| it.find(line).is_some()).then_some(line));
            rest = &rest[end..];
        }
        lines
    }
}

/// A file that has been pruned meanwhile is empty.
fn read_from(path: &Path, offset: u64, text: &mut Vec<u8>) -> io::Result<()> {
    text.clear();
    if let Some(mut file) = files::if_present(File::open(path))? {
        file.seek(SeekFrom::Start(offset))?;
        file.take(MAX_SEGMENT_BYTES).read_to_end(text)?;
    }
    Ok(())
}

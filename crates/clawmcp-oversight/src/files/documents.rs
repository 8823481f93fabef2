//! Each document is a file, and each change is one atomic write.

use std::fs::{File, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use clawmcp_config::files;

use super::at;
use crate::store::{Document, Documents, Freshness, Turn};
use crate::{Error, lock};

/// Some editors remove a file before they write it.
const REWRITE_GAP: Duration = Duration::from_millis(150);
/// A file's time may not tell two writes apart that are this close.
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub(super) struct DocumentFiles {
    directory: PathBuf,
    /// The rules come first.
    watched: [PathBuf; 4],
    seen: Mutex<Seen>,
}

type Stamp = Result<(Option<SystemTime>, u64, Permissions), io::ErrorKind>;

#[derive(Default)]
struct Seen {
    /// `None` if they cannot be trusted to show the next change.
    stamps: Option<[Stamp; 4]>,
    has_rules_file: bool,
}

struct FileTurn<'f> {
    files: &'f DocumentFiles,
    _lock: File,
}

impl DocumentFiles {
    pub(super) fn new(directory: &Path) -> Self {
        let watched = [Document::Rules, Document::Clients, Document::Pins, Document::Grants];
        let watched = watched.map(|document| directory.join(document.name()));
        Self { directory: directory.to_owned(), watched, seen: Mutex::default() }
    }

    fn path(&self, document: Document) -> PathBuf {
        self.directory.join(document.name())
    }
}

impl Documents for DocumentFiles {
    fn place(&self, document: Document) -> String {
        self.path(document).display().to_string()
    }

    fn read(&self, document: Document) -> Result<Option<String>, Error> {
        let path = &self.path(document);
        match files::if_present(files::read_text(path, document.max_bytes())).map_err(at(path))? {
            None if path.is_symlink() => Err(at(path)("it is a link to nothing")),
            text => Ok(text),
        }
    }

    fn freshness(&self) -> Freshness {
        let (mut seen, stamps) = (lock(&self.seen), self.watched.each_ref().map(|it| stamp(it)));
        let has_rules_file = stamps[0] != Err(io::ErrorKind::NotFound);
        if seen.stamps.as_ref() == Some(&stamps) {
            return Freshness::Same;
        }
        if seen.has_rules_file
            && !has_rules_file
            && is_younger(&stamp(&self.directory), REWRITE_GAP)
        {
            return Freshness::Rewriting;
        }
        let is_settled = !stamps.iter().any(|it| is_younger(it, CLOCK_TICK));
        *seen = Seen { stamps: is_settled.then_some(stamps), has_rules_file };
        Freshness::Changed
    }

    fn take_turn(&self) -> Result<Box<dyn Turn + '_>, Error> {
        let path = self.directory.join("rules.lock");
        Ok(Box::new(FileTurn { files: self, _lock: files::lock(&path).map_err(at(&path))? }))
    }
}

impl Turn for FileTurn<'_> {
    fn read(&mut self, document: Document) -> Result<Option<String>, Error> {
        self.files.read(document)
    }

    fn write(&mut self, document: Document, text: &str) -> Result<(), Error> {
        let path = self.files.path(document);
        // The rules are the user's, and may be a link into a repository.
        let write = if document == Document::Rules { files::replace } else { files::write_private };
        write(&path, text).map_err(at(&path))
    }

    fn commit(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().or_else(|_| path.symlink_metadata()).map_err(|it| it.kind())?;
    Ok((metadata.modified().ok(), metadata.len(), metadata.permissions()))
}

fn is_younger(stamp: &Stamp, age: Duration) -> bool {
    matches!(stamp, Ok((Some(time), ..)) if time.elapsed().is_ok_and(|it| it < age))
}

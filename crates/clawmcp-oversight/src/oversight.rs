//! Keeps the rulebook of one state directory current.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use clawmcp_config::{Paths, StateFile, files};

use crate::clients::Tokens;
use crate::edit::load;
use crate::history::Writer;
use crate::pattern::Patterns;
use crate::pins::Pins;
use crate::rulebook::Grants;
use crate::rules::RulesFile;
use crate::{Error, Rulebook, lock};

const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;
const MAX_PINS_BYTES: u64 = 256 * 1024 * 1024;
/// No command that changes a file ends sooner than this before a call that it should govern.
const FRESH: Duration = Duration::from_millis(1);
/// Some editors remove a file before they write it.
const REWRITE_GAP: Duration = Duration::from_millis(150);
/// A file's time may not tell two writes apart that are this close.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// A file that could not be read may have become readable with no change to show for it.
const RETRY: Duration = Duration::from_millis(500);

/// The clients, rules, grants, pins, approvals and history of one state directory.
pub struct Oversight {
    pub(crate) directory: PathBuf,
    watched: [PathBuf; 4],
    known: Mutex<Option<Known>>,
    pub(crate) history: Writer,
}

type Stamp = Result<(Option<SystemTime>, u64, std::fs::Permissions), io::ErrorKind>;

struct Known {
    rulebook: Arc<Rulebook>,
    /// `None` if they cannot be trusted to show the next change.
    stamps: Option<[Stamp; 4]>,
    has_rules_file: bool,
    read_at: Instant,
    checked_at: Instant,
}

impl Oversight {
    /// Touches nothing. All callers in one process get the same.
    pub fn of(paths: &Paths) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<PathBuf, Weak<Oversight>>>> =
            LazyLock::new(Mutex::default);
        let (directory, mut all) = (paths.own_state_dir(), lock(&ALL));
        all.get(&directory).and_then(Weak::upgrade).unwrap_or_else(|| {
            let names = ["rules.json5", "clients.json", "pins.json", "grants.json"];
            let new = Arc::new(Self {
                watched: names.map(|name| directory.join(name)),
                known: Mutex::default(),
                history: Writer::new(directory.join("history")),
                directory: directory.clone(),
            });
            all.insert(directory, Arc::downgrade(&new));
            new
        })
    }

    /// The file of the rules.
    pub fn rules_path(&self) -> &Path {
        &self.watched[0]
    }

    /// The files that decide what is listed.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.watched[..3]
    }

    pub(crate) fn tokens_file(&self) -> StateFile<Tokens> {
        StateFile::new(self.watched[1].clone(), MAX_FILE_BYTES).pretty()
    }

    pub(crate) fn pins_file(&self) -> StateFile<Pins> {
        StateFile::new(self.watched[2].clone(), MAX_PINS_BYTES)
    }

    pub(crate) fn grants_file(&self) -> StateFile<Grants> {
        StateFile::new(self.watched[3].clone(), MAX_FILE_BYTES).pretty()
    }

    /// As the files are now. If one cannot be used, it denies everything.
    pub fn current(&self) -> Arc<Rulebook> {
        let mut guard = lock(&self.known);
        if let Some(known) = guard.as_ref().filter(|it| it.checked_at.elapsed() < FRESH) {
            return known.rulebook.clone();
        }
        let (now, stamps) = (Instant::now(), self.watched.each_ref().map(|it| stamp(it)));
        let has_rules_file = stamps[0] != Err(io::ErrorKind::NotFound);
        if let Some(known) = guard.as_mut() {
            let is_same = known.stamps.as_ref() == Some(&stamps)
                && (known.rulebook.problem.is_none() || known.read_at.elapsed() < RETRY);
            let is_in_rewrite = || {
                let directory = self.rules_path().parent().map(stamp);
                known.has_rules_file
                    && !has_rules_file
                    && is_younger(directory.as_ref(), REWRITE_GAP)
            };
            if is_same || is_in_rewrite() {
                known.checked_at = now;
                return known.rulebook.clone();
            }
        }
        let rulebook = Arc::new(self.read().unwrap_or_else(|error| Rulebook {
            problem: Some(error.to_string()),
            // Its clients stay connected, and are told why they are refused.
            tokens: self.tokens_file().current().unwrap_or_default(),
            revision: 1,
            file: RulesFile::unknown(),
            ..Rulebook::default()
        }));
        let is_settled = !stamps.iter().any(|it| is_younger(Some(it), CLOCK_TICK));
        let stamps = is_settled.then_some(stamps);
        *guard = Some(Known {
            rulebook: rulebook.clone(),
            stamps,
            has_rules_file,
            read_at: now,
            checked_at: now,
        });
        rulebook
    }

    /// Reads the files, and fails if one cannot be used.
    pub fn read(&self) -> Result<Rulebook, Error> {
        let file = self.rules_text()?.map_or(Ok(RulesFile::default()), |it| RulesFile::parse(&it));
        let file = file.map_err(Error::at(self.rules_path()))?;
        let patterns = Patterns::of(&file.rules);
        let (tokens, pins) = (load(&self.tokens_file())?, load(&self.pins_file())?);
        // Without them, more is asked.
        let grants = load(&self.grants_file()).unwrap_or_default();
        let mut rulebook =
            Rulebook { file, patterns, tokens, grants, pins, problem: None, revision: 0 };
        rulebook.revision = revision(&rulebook);
        Ok(rulebook)
    }

    pub(crate) fn rules_text(&self) -> Result<Option<String>, Error> {
        let path = self.rules_path();
        match files::if_present(files::read_text(path, MAX_FILE_BYTES)).map_err(Error::at(path))? {
            None if path.is_symlink() => Err(Error::at(path)("it is a link to nothing")),
            text => Ok(text),
        }
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().or_else(|_| path.symlink_metadata()).map_err(|it| it.kind())?;
    Ok((metadata.modified().ok(), metadata.len(), metadata.permissions()))
}

fn is_younger(stamp: Option<&Stamp>, age: Duration) -> bool {
    matches!(stamp, Some(Ok((Some(time), ..))) if time.elapsed().is_ok_and(|it| it < age))
}

fn revision(rulebook: &Rulebook) -> u64 {
    let Rulebook { file, tokens, pins, .. } = rulebook;
    let rules: Vec<_> = file.rules.iter().map(ToString::to_string).collect();
    let clients: Vec<_> = file.clients.iter().map(|(name, it)| (name, it.default as u8)).collect();
    let removed: Vec<_> = tokens.clients.keys().filter(|it| rulebook.is_removed(it)).collect();
    let pinned: Vec<_> = pins.servers.iter().map(|(name, pin)| (name, pin.at)).collect();
    if rules.is_empty() && clients.is_empty() && removed.is_empty() && pinned.is_empty() {
        return 0;
    }
    let mut hasher = DefaultHasher::new();
    (rules, clients, removed, pinned).hash(&mut hasher);
    hasher.finish()
}

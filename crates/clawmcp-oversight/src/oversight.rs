//! Keeps the rulebook of one store current.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

use clawmcp_config::{Paths, Stored};
use serde::de::DeserializeOwned;

use crate::clients::Tokens;
use crate::history::Writer;
use crate::pattern::Patterns;
use crate::rulebook::Grants;
use crate::rules::RulesFile;
use crate::store::{Document, Freshness, Outage, Store};
use crate::{Cause, Error, Rulebook, lock};

/// No command that changes a document ends sooner than this before a call that it should govern.
const FRESH: Duration = Duration::from_millis(1);
/// A file that could not be read may have become readable with no change to show for it.
const RETRY: Duration = Duration::from_millis(500);

/// The clients, rules, grants, pins, approvals and history of one state directory or shared store.
pub struct Oversight {
    pub(crate) store: Store,
    pub(crate) writer: Writer,
    inputs: Vec<PathBuf>,
    known: Mutex<Option<Known>>,
}

struct Known {
    rulebook: Arc<Rulebook>,
    /// `None` without an outage, and else whether its grace is over.
    has_lapsed: Option<bool>,
    read_at: Instant,
    checked_at: Instant,
}

impl Oversight {
    /// Touches nothing. All callers in one process get the same.
    pub fn of(paths: &Paths) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<PathBuf, Weak<Oversight>>>> =
            LazyLock::new(Mutex::default);
        let (directory, shared, mut all) =
            (paths.own_state_dir(), paths.shared_store(), lock(&ALL));
        let name = shared.map_or(directory.clone(), |shared| shared.inventory().name().into());
        all.get(&name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let listed = [Document::Rules, Document::Clients, Document::Pins];
            let (store, inputs) = match shared {
                Some(shared) => (shared.part::<Store>().clone(), Vec::new()),
                None => {
                    (Store::in_files(&directory), listed.map(|it| directory.join(it.name())).into())
                }
            };
            let writer = Writer::new(store.history.clone());
            let new = Arc::new(Self { store, writer, inputs, known: Mutex::default() });
            all.insert(name, Arc::downgrade(&new));
            new
        })
    }

    /// The path of the rules file, or else the rules' place in the shared store.
    pub fn rules_place(&self) -> String {
        self.store.documents.place(Document::Rules)
    }

    /// The files that decide what is listed.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Why the store cannot be used now. It does not block.
    pub fn outage(&self) -> Option<Outage> {
        let overflow = self.writer.overflow();
        (overflow.map(|reason| Outage { reason, grace_left: Duration::ZERO }))
            .or_else(|| self.store.documents.outage())
    }

    /// As the documents are now. If one cannot be used, it denies everything.
    pub fn current(&self) -> Arc<Rulebook> {
        let mut guard = lock(&self.known);
        if let Some(known) = guard.as_ref().filter(|it| it.checked_at.elapsed() < FRESH) {
            return known.rulebook.clone();
        }
        let (now, freshness, outage) =
            (Instant::now(), self.store.documents.freshness(), self.outage());
        let has_lapsed = outage.as_ref().map(|outage| outage.grace_left.is_zero());
        if let Some(known) = guard.as_mut() {
            let is_same = freshness == Freshness::Same
                && known.has_lapsed == has_lapsed
                && (known.rulebook.problem.is_none() || known.read_at.elapsed() < RETRY);
            if is_same || freshness == Freshness::Rewriting {
                known.checked_at = now;
                return known.rulebook.clone();
            }
        }
        let mut rulebook = self.read().unwrap_or_else(|error| self.denying_all(error));
        let was_off = guard.as_ref().is_some_and(|it| it.rulebook.settings().history_days == 0);
        if was_off && rulebook.problem.is_some() {
            rulebook.file.settings.history_days = 0;
        }
        if let Some(Outage { reason, grace_left }) = outage {
            // A grant may have been revoked meanwhile.
            (rulebook.grants, rulebook.is_stale) = (Grants::default(), true);
            if grace_left.is_zero() {
                (rulebook.problem, rulebook.revision) = (Some(Cause::Away(reason)), 1);
            }
        }
        let rulebook = Arc::new(rulebook);
        *guard =
            Some(Known { rulebook: rulebook.clone(), has_lapsed, read_at: now, checked_at: now });
        rulebook
    }

    fn denying_all(&self, error: Error) -> Rulebook {
        // Its clients stay connected, and are told why they are refused.
        let tokens: Tokens = self.load(Document::Clients).unwrap_or_default();
        Rulebook {
            problem: Some(match error {
                Error::Away(reason) => Cause::Away(reason),
                other => Cause::Broken(other.to_string()),
            }),
            holders: tokens.by_digest(),
            tokens,
            revision: 1,
            file: RulesFile::unknown(),
            ..Rulebook::default()
        }
    }

    /// Reads the documents, and fails if one cannot be used.
    pub fn read(&self) -> Result<Rulebook, Error> {
        let file = self.rules_text()?.map_or(Ok(RulesFile::default()), |it| RulesFile::parse(&it));
        let file = file.map_err(Error::at(self.rules_place()))?;
        let tokens: Tokens = self.load(Document::Clients)?;
        let mut rulebook = Rulebook {
            patterns: Patterns::of(&file.rules),
            file,
            holders: tokens.by_digest(),
            tokens,
            pins: self.load(Document::Pins)?,
            // Without them, more is asked.
            grants: self.load(Document::Grants).unwrap_or_default(),
            ..Rulebook::default()
        };
        rulebook.revision = revision(&rulebook);
        Ok(rulebook)
    }

    /// The rules as they were written, if there are any.
    pub fn rules_text(&self) -> Result<Option<String>, Error> {
        self.store.documents.read(Document::Rules)
    }

    pub(crate) fn load<S: Default + DeserializeOwned>(&self, it: Document) -> Result<S, Error> {
        self.decode(it, self.store.documents.read(it)?.as_deref())
    }

    pub(crate) fn decode<S: Default + DeserializeOwned>(
        &self,
        document: Document,
        text: Option<&str>,
    ) -> Result<S, Error> {
        let problem = match text.map_or(Stored::Missing, Stored::of) {
            Stored::Missing => return Ok(S::default()),
            Stored::Current(state) => return Ok(state),
            Stored::Newer(_) => "it is from a newer clawmcp; upgrade this one".to_owned(),
            Stored::Damaged(problem) => format!("{problem}; restore or remove it"),
        };
        Err(Error::at(self.store.documents.place(document))(problem))
    }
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

//! Which secrets the encrypted store has. Their values are not read here, so no keychain opens.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::redact::Redactor;
use crate::{
    ConfigError, Environment, Issue, KeyPath, Paths, Server, SharedStore, files, variables_in,
};

/// The store's secrets, as they were when the config was read.
pub struct StoredSecrets {
    paths: Paths,
    process: Environment,
    /// A number for each name, which changes with its value.
    stamps: BTreeMap<String, u64>,
}

crate::opaque_debug!(StoredSecrets);

/// What it takes to finish an entry that refers to stored secrets.
pub(crate) struct Sealed {
    pub(crate) stamps: BTreeMap<String, u64>,
    written: Value,
    environment: Environment,
}

impl StoredSecrets {
    /// It has one file for each secret, `NAME.json`.
    pub fn directory(paths: &Paths) -> PathBuf {
        paths.own_state_dir().join("secrets")
    }

    /// `None` if there are none. `process` has only the variables that take precedence.
    pub(crate) fn read(
        paths: &Paths,
        process: &Environment,
    ) -> Result<Option<Arc<Self>>, ConfigError> {
        let (path, stamps) = match paths.shared_store().map(SharedStore::inventory) {
            Some(shared) => (shared.name().into(), shared.secret_stamps()),
            None => (Self::directory(paths), stamps(&Self::directory(paths))),
        };
        let stamps = stamps.map_err(|source| ConfigError::Read { path, source })?;
        Ok((!stamps.is_empty())
            .then(|| Arc::new(Self { paths: paths.clone(), process: process.clone(), stamps })))
    }

    /// Those of the config that they belong to.
    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The variables of the process that read the config, without those of any `.env`.
    pub fn process(&self) -> &Environment {
        &self.process
    }

    /// Their names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.stamps.keys().map(String::as_str)
    }

    /// Whether or not this process's variables take their place.
    pub(crate) fn hash_those_in(&self, entry: &Value, hasher: &mut impl Hasher) {
        let text = entry.to_string();
        variables_in(&text).filter_map(|name| self.stamps.get(name)).for_each(|it| it.hash(hasher));
    }

    /// Whether `${name}` stands for the stored secret.
    pub(crate) fn answers(&self, name: &str) -> bool {
        self.stamps.contains_key(name) && self.process.stated(name).is_none()
    }
}

impl Sealed {
    /// `None` if the store has none of the `unfilled` references.
    pub(crate) fn new(
        written: &Value,
        environment: &Environment,
        unfilled: &BTreeSet<String>,
    ) -> Option<Self> {
        let store = environment.store()?;
        let stored = unfilled.iter().filter(|name| store.answers(name));
        let stamps: BTreeMap<_, _> = stored.map(|it| (it.clone(), store.stamps[it])).collect();
        (!stamps.is_empty()).then(|| Self {
            stamps,
            written: written.clone(),
            environment: environment.clone(),
        })
    }

    /// A URL that needs a secret can be judged only when that has been read.
    pub(crate) fn defer_url_issue(&self, server: &str, issues: &mut Vec<Issue>) {
        let url = self.written["url"].as_str().unwrap_or_default();
        if variables_in(url).any(|name| self.stamps.contains_key(name)) {
            let path = KeyPath::server(server).join("url");
            issues.retain(|issue| issue.path != path);
            if !self.written["auth"].is_null() {
                let message = "a sign-in belongs to its URL, which cannot take a stored secret; use a variable from `.env`";
                issues.push(Issue::new(path, message));
            }
        }
    }
}

impl Server {
    /// The stored secrets that it refers to. Its launch has their references until
    /// [`Self::with_secrets`].
    #[doc(hidden)]
    pub fn stored_secrets(&self) -> impl Iterator<Item = &str> {
        self.stamps().into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }

    /// Where its stored secrets are, if it has any.
    #[doc(hidden)]
    pub fn secret_store(&self) -> Option<&StoredSecrets> {
        self.sealed.as_ref()?.environment.store()
    }

    /// With the values of [`Self::stored_secrets`], which its redactor masks from now on.
    #[doc(hidden)]
    pub fn with_secrets(&self, values: Vec<(String, String)>) -> Result<Self, ConfigError> {
        let Some(sealed) = &self.sealed else { return Ok(self.clone()) };
        for (name, value) in &values {
            Redactor::reveal(name, value);
        }
        Self::new(self.name(), &sealed.written, &sealed.environment.unsealed(values))
    }

    pub(crate) fn stamps(&self) -> Option<&BTreeMap<String, u64>> {
        self.sealed.as_ref().map(|sealed| &sealed.stamps)
    }
}

fn stamps(directory: &Path) -> std::io::Result<BTreeMap<String, u64>> {
    let stamp = |file: DirEntry| {
        let name = file.file_name().into_string().ok()?.strip_suffix(".json")?.to_owned();
        let (metadata, mut hasher) = (file.metadata().ok()?, DefaultHasher::new());
        (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
        crate::is_variable_name(&name).then(|| (name, hasher.finish()))
    };
    if !directory.is_dir() {
        return Ok(BTreeMap::new());
    }
    let listing = files::if_present(fs::read_dir(directory))?;
    Ok(listing.into_iter().flatten().flatten().filter_map(stamp).collect())
}

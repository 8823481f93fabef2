//! What setups have changed, so that it can be undone. It holds the old entries, secrets included.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clawmcp_config::{Paths, StateFile, Stored, files};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SetupError;
use super::change::Change;
use crate::clients::{Client, ClientError};

const MAX_BYTES: u64 = 256 * 1024 * 1024;

/// A change is recorded before it is made, so the last ones may never have been.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// By [`Client::id`].
    pub(super) clients: BTreeMap<String, ClientRecord>,
    /// The changes to the config, oldest first.
    pub(super) servers: Vec<Saving>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ClientRecord {
    /// The servers that are not news to it. `None` until its first setup has come to an end.
    pub(super) known: Option<BTreeSet<String>>,
    /// Whether it was set up with a hub.
    pub(super) hub: bool,
    pub(super) files: Vec<FileRecord>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FileRecord {
    pub(super) path: PathBuf,
    /// Whether there was no such file.
    pub(super) created: bool,
    /// Oldest first.
    pub(super) changes: Vec<Change>,
}

/// A change to one saved server.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Saving {
    pub(super) name: String,
    pub(super) before: Option<Value>,
    pub(super) after: Value,
}

impl Record {
    pub(super) fn read(paths: &Paths) -> Result<Self, SetupError> {
        let file = file(paths);
        let path = file.path().to_owned();
        let reason = match file.read() {
            Ok(Stored::Missing) => return Ok(Self::default()),
            Ok(Stored::Current(record)) => return Ok(record),
            Ok(Stored::Newer(_)) => "is of a newer clawmcp; use that one".to_owned(),
            Ok(Stored::Damaged(cause)) => format!(
                "is damaged: {cause}; move it away to go on without an undo, and see `replaced` \
                 beside it for the clients' earlier files"
            ),
            Err(cause) => return Err(ClientError::Read { path, cause }.into()),
        };
        Err(SetupError::Record { path, reason })
    }

    /// An empty record is no file.
    pub(super) fn write(&self, paths: &Paths) -> Result<(), ClientError> {
        let file = file(paths);
        let written = if self.clients.is_empty() && self.servers.is_empty() {
            files::if_present(std::fs::remove_file(file.path())).map(drop)
        } else {
            file.write(self)
        };
        written.map_err(|cause| ClientError::Write { path: file.path().to_owned(), cause })
    }

    pub(super) fn known(&self, client: Client) -> Option<&BTreeSet<String>> {
        self.clients.get(client.id())?.known.as_ref()
    }

    pub(super) fn of(&mut self, client: Client) -> &mut ClientRecord {
        self.clients.entry(client.id().to_owned()).or_default()
    }

    /// Whether a setup saved this server.
    pub(super) fn has_added(&self, name: &str) -> bool {
        self.servers.iter().any(|saving| saving.name == name && saving.before.is_none())
    }
}

impl ClientRecord {
    pub(super) fn add(&mut self, path: &Path, changes: Vec<Change>) {
        match self.files.iter_mut().find(|file| file.path == path) {
            Some(file) => file.changes.extend(changes),
            None => self.files.push(FileRecord {
                path: path.to_owned(),
                created: !path.exists(),
                changes,
            }),
        }
    }
}

fn file(paths: &Paths) -> StateFile<Record> {
    StateFile::new(paths.own_state_dir().join("setup.json"), MAX_BYTES).pretty()
}

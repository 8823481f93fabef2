//! Puts clawmcp between the installed clients and their servers, and takes it out again.
//!
//! A [`Plan`] says what becomes of each entry. Its servers are [tried](Plan::trials), and those that
//! fail drop out. It is then applied in an order that leaves every client working after any step:
//! the record for an undo, the saved servers, and one client's file at a time.

mod adopting;
mod applying;
mod change;
mod differences;
mod entries;
mod plan;
mod planning;
mod record;
mod survey;
mod trial;
mod undo;

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use clawmcp_config::{Environment, Paths, files};
pub use plan::{Action, Plan, Step};
use serde_json::Value;
pub use undo::{Fate, Undone, UndoneFile};

use super::own::OwnEntry;
use super::{Client, ClientError, Export, Locations, OwnCommand};
use crate::Registry;

/// The setting up of some clients, or of all that are installed.
#[derive(Debug)]
pub struct Setup {
    /// Where the servers are saved.
    pub registry: Registry,
    /// Where the clients' files are.
    pub locations: Locations,
    /// How a client starts clawmcp.
    pub own: OwnCommand,
    /// If empty, every client.
    pub clients: Vec<Client>,
    /// Whether a client gets one entry for a hub in the place of its own.
    pub hub: bool,
}

/// Why a setup stopped. Every client still works.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The config could not be read or changed.
    #[error(transparent)]
    Registry(#[from] crate::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] ClientError),
    /// A server that the plan was to save has been edited since.
    #[error("the saved servers were edited meanwhile, so nothing was changed; run setup again")]
    Outdated,
    /// The record of earlier setups cannot be used.
    #[error("{}, the record of earlier setups, {reason}", path.display())]
    Record {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and what to do.
        reason: String,
    },
}

impl Setup {
    /// Keeps other setups out until the file is dropped. Calls `waiting` if one is under way.
    pub fn lock(&self, waiting: impl FnOnce()) -> Result<File, SetupError> {
        let path = self.registry.paths().own_state_dir().join("setup.lock");
        let locked = files::open_private(&path).and_then(|file| match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                waiting();
                file.lock().map(|()| file)
            }
            Err(TryLockError::Error(error)) => Err(error),
        });
        Ok(locked.map_err(|cause| ClientError::Write { path, cause })?)
    }

    fn chosen(&self) -> impl Iterator<Item = Client> {
        let targets = Export::TARGETS.iter().copied();
        targets.filter(|client| self.clients.is_empty() || self.clients.contains(client))
    }

    /// The entry's command line, if it starts a clawmcp that reads our config.
    fn serving<'e>(&self, client: Client, entry: &'e Value) -> Option<OwnEntry<'e>> {
        let own = OwnEntry::of(entry)?;
        let stated = entry[client.env_key()].as_object().into_iter().flatten();
        let stated = stated.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        let home = [("HOME", self.locations.home.to_str()?)];
        let environment = Environment::from_vars(home.into_iter().chain(stated));
        let paths = Paths::resolve(&environment, own.profile()).ok()?;
        (paths.config_file() == self.registry.paths().config_file()).then_some(own)
    }
}

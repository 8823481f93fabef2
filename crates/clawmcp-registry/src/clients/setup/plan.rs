//! What a setup is to do with each entry.

use std::path::{Path, PathBuf};

use clawmcp_config::schema::ToolFilter;
use clawmcp_config::{Config, SavedServer};
use serde_json::Value;

use super::adopting::Saves;
use super::record::Saving;
use crate::clients::Client;
use crate::clients::held::Held;

/// What a setup would do, and afterwards what it has done.
pub struct Plan {
    /// The clients that were found.
    pub clients: Vec<Client>,
    /// Those of them that have not been set up before.
    pub newcomers: Vec<Client>,
    /// One for each entry and for each server that a client is given.
    pub steps: Vec<Step>,
    /// Each file that could not be read or written, with the cause.
    pub failures: Vec<String>,
    pub(super) saves: Saves,
    /// As the plan found it.
    pub(super) config: Config,
}

clawmcp_config::opaque_debug!(Plan, Step);

/// What becomes of one entry.
#[non_exhaustive]
pub struct Step {
    /// Whose entry it is.
    pub client: Client,
    /// The file that has it.
    pub file: PathBuf,
    /// The saved server that it stands for, or else its own name.
    pub server: String,
    /// What is done with it.
    pub action: Action,
    /// Why it does not go behind the hub that was asked for.
    pub needs_own_name: Option<String>,
    /// How many tools its server listed, if that was tried.
    pub tools: Option<usize>,
    /// Whether its server lists other tools to a client that can do more.
    pub tools_vary: bool,
    /// Its entry is null if the client has none yet.
    pub(super) held: Held,
    /// What the client is denied of it, for a hub.
    pub(super) filter: ToolFilter,
}

/// What is done with an entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// It is to start `connect --shared`.
    Connect,
    /// The client's hub is to offer it.
    Hub,
    /// It starts clawmcp already, but not this one or not with `--shared`.
    Mend,
    /// It starts clawmcp already.
    Done,
    /// Its server is saved, but the entry stays until clawmcp has a sign-in for it.
    SignIn,
    /// It stays as it is, for this reason.
    Leave(String),
}

impl Step {
    pub(super) fn new(client: Client, file: &Path, held: Held, action: Action) -> Self {
        let (file, server) = (file.to_owned(), held.name().to_owned());
        let filter = ToolFilter::default();
        Self {
            client,
            file,
            server,
            action,
            needs_own_name: None,
            tools: None,
            tools_vary: false,
            held,
            filter,
        }
    }

    /// The entry's name in the client.
    pub fn name(&self) -> &str {
        self.held.name()
    }

    /// The one project that has it.
    pub fn project(&self) -> Option<&Path> {
        self.held.project.as_deref()
    }

    /// Whether the client does not have this server yet.
    pub fn is_new(&self) -> bool {
        self.held.entry.is_null() && !matches!(self.action, Action::Leave(_))
    }

    /// Whether it changes the client's file.
    pub fn is_change(&self) -> bool {
        self.is_tried() || self.action == Action::Mend
    }

    pub(super) fn is_tried(&self) -> bool {
        matches!(self.action, Action::Connect | Action::Hub)
    }
}

impl Plan {
    /// The servers that it adds to the config.
    pub fn additions(&self) -> Vec<String> {
        self.savings().into_iter().filter(|it| it.before.is_none()).map(|it| it.name).collect()
    }

    /// Whether this server is to run once for each client.
    pub fn is_for_one_client(&self, server: &str) -> bool {
        self.entry(server).is_some_and(|entry| entry["clawmcp"]["share"] == "client")
    }

    /// The changes to the config that a step still needs.
    pub(super) fn savings(&self) -> Vec<Saving> {
        let is_needed = |name: &str| {
            let mut steps = self.steps.iter().filter(|step| step.server == name);
            steps.any(|step| step.is_tried() || step.action == Action::SignIn)
        };
        let savings = self.saves.iter().filter(|(name, _)| is_needed(name)).map(|(name, after)| {
            let before = self.config.server(name).map(SavedServer::modernized);
            Saving { name: name.clone(), before, after: after.clone() }
        });
        savings.filter(|saving| saving.before.as_ref() != Some(&saving.after)).collect()
    }

    pub(super) fn entry(&self, server: &str) -> Option<Value> {
        let saved = || self.config.server(server).map(SavedServer::modernized);
        self.saves.get(server).cloned().or_else(saved)
    }
}

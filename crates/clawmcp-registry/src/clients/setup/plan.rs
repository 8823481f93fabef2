//! What a setup is to do with each entry, and what the trial of its server changes about that.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::schema::ToolFilter;
use clawmcp_config::{Config, SavedServer, Server};
use serde_json::Value;

use super::adopting::Saves;
use super::record::Saving;
use crate::clients::Client;
use crate::clients::export::with_real_names;
use crate::clients::held::Held;
use crate::{Probe, ProbeReport};

/// A download may take three minutes, and a list as long as a call may.
const TRIAL_TIMEOUT: Duration = Duration::from_mins(4);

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
        Self { client, file, server, action, needs_own_name: None, tools: None, held, filter }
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

    fn is_tried(&self) -> bool {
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

    /// The directories in which servers are to be tried. `None` is any directory.
    pub fn trials(&self) -> BTreeSet<Option<PathBuf>> {
        self.steps.iter().filter(|it| it.is_tried()).map(|it| it.held.project.clone()).collect()
    }

    /// The trial in one of these, which also fills the cache. `config` is as it is read there.
    pub fn trial(&self, directory: Option<&Path>, config: &Config) -> Probe {
        let steps = self.steps.iter().filter(|it| it.is_tried() && it.project() == directory);
        let servers = steps.filter_map(|step| {
            Server::new(&step.server, &self.entry(&step.server)?, config.environment()).ok()
        });
        let options = crate::cache::probing(config, crate::pool_options(config).await_downloads());
        Probe::new(servers.map(Arc::new), options).within(TRIAL_TIMEOUT)
    }

    /// Takes the result of a [`Self::trial`]. Only a server that works here takes an entry's place.
    pub fn settle(&mut self, directory: Option<&Path>, report: &ProbeReport) {
        for step in self.steps.iter_mut().filter(|it| it.is_tried() && it.project() == directory) {
            let fault = report.diagnostics.iter().find(|it| it.server_name == step.server);
            let saved = self.saves.get_mut(&step.server);
            match (fault, report.servers.get(&step.server)) {
                (Some(fault), _)
                    if fault.is_unauthorized && saved.as_deref().is_none_or(may_sign_in) =>
                {
                    if let Some(entry) = saved {
                        entry["auth"] = "oauth".into();
                    }
                    step.action = Action::SignIn;
                }
                (None, Some(probed)) => {
                    step.tools = Some(probed.tools);
                    step.filter = with_real_names(step.filter.clone(), &probed.catalog);
                }
                (fault, _) => {
                    let cause = fault.map_or("its entry is not valid", |it| &it.message);
                    step.action = Action::Leave(format!("it does not work under clawmcp: {cause}"));
                }
            }
        }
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

    fn entry(&self, server: &str) -> Option<Value> {
        let saved = || self.config.server(server).map(SavedServer::modernized);
        self.saves.get(server).cloned().or_else(saved)
    }
}

/// If an entry has a credential of its own, a refusal means that it is wrong.
fn may_sign_in(entry: &Value) -> bool {
    let mut headers = entry["headers"].as_object().into_iter().flat_map(serde_json::Map::keys);
    let is_credential = |name: &String| {
        ["auth", "key", "token"].iter().any(|word| name.to_lowercase().contains(word))
    };
    entry.get("auth").is_some() || !headers.any(is_credential)
}

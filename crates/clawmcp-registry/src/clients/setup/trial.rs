//! Tries a plan's servers, and changes the plan by what they do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::{Config, Server};
use clawmcp_pool::{Catalog, PoolOptions};
use serde_json::Value;

use super::planning::lacks_shared;
use super::{Action, Plan, Step};
use crate::clients::export::with_real_names;
use crate::clients::own::OwnEntry;
use crate::{Probe, ProbeReport};

/// A download may take three minutes, and a list as long as a call may.
const TRIAL_TIMEOUT: Duration = Duration::from_mins(4);

impl Plan {
    /// The directories in which servers are to be tried. `None` is any directory.
    pub fn trials(&self) -> BTreeSet<Option<PathBuf>> {
        self.steps.iter().filter(|it| it.is_tried()).map(|it| it.held.project.clone()).collect()
    }

    /// The servers that are to be tried in one of these.
    pub fn to_try(&self, directory: Option<&Path>) -> BTreeSet<String> {
        self.tried_in(directory).map(|step| step.server.clone()).collect()
    }

    /// Those of them for which it matters whether they list the same tools to every client.
    pub fn to_compare(&self, directory: Option<&Path>) -> BTreeSet<String> {
        let steps = self.tried_in(directory).filter(|step| self.is_compared(step));
        steps.map(|step| step.server.clone()).collect()
    }

    /// The trial of these servers. `config` is as it is read in their directory.
    pub fn trial(&self, names: &BTreeSet<String>, config: &Config, options: PoolOptions) -> Probe {
        let servers = names
            .iter()
            .filter_map(|name| Server::new(name, &self.entry(name)?, config.environment()).ok());
        Probe::new(servers.map(Arc::new), options.await_downloads()).within(TRIAL_TIMEOUT)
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

    /// Takes, after [`Self::settle`], what the servers have listed to a client that can do nothing
    /// and to one that can do everything. A shared copy would give every agent the second list.
    pub fn compare(&mut self, directory: Option<&Path>, plain: &ProbeReport, able: &ProbeReport) {
        let varies = |step: &Step| {
            let [plain, able] = [plain, able]
                .map(|report| report.servers.get(&step.server).map(|it| tools_of(&it.catalog)));
            step.is_tried()
                && step.project() == directory
                && self.is_compared(step)
                && plain != able
        };
        let varying: Vec<_> = self.steps.iter().map(varies).collect();
        for (step, _) in self.steps.iter_mut().zip(varying).filter(|(_, varies)| *varies) {
            step.tools_vary = true;
            if let Some(entry) = self.saves.get_mut(&step.server) {
                entry["clawmcp"]["share"] = "client".into();
            }
            if step.action == Action::Hub {
                step.needs_own_name = Some("only `connect` tells it what the agent can do".into());
                step.action = match OwnEntry::of(&step.held.entry) {
                    None => Action::Connect,
                    Some(own) if own.has_moved() || lacks_shared(&own) => Action::Mend,
                    Some(_) => Action::Done,
                };
            }
        }
    }

    fn tried_in(&self, directory: Option<&Path>) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.is_tried() && step.project() == directory)
    }

    /// Whether the server is now told what this client can do, and by the plan no longer would be.
    fn is_compared(&self, step: &Step) -> bool {
        let entry = self.entry(&step.server).filter(|_| !step.is_new());
        entry.is_some_and(|entry| match entry["clawmcp"]["share"].as_str() {
            None => OwnEntry::of(&step.held.entry).is_none(),
            Some("client") => step.action == Action::Hub,
            // That is the user's choice.
            Some(_) => false,
        })
    }
}

fn tools_of(catalog: &Catalog) -> BTreeMap<&str, &Value> {
    catalog.tools().map(|tool| (tool.name(), tool.definition())).collect()
}

/// If an entry has a credential of its own, a refusal means that it is wrong.
fn may_sign_in(entry: &Value) -> bool {
    let mut headers = entry["headers"].as_object().into_iter().flat_map(serde_json::Map::keys);
    let is_credential = |name: &String| {
        ["auth", "key", "token"].iter().any(|word| name.to_lowercase().contains(word))
    };
    entry.get("auth").is_some() || !headers.any(is_credential)
}

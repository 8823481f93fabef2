//! The entries that a setup writes.

use std::collections::BTreeMap;

use clawmcp_config::schema::ToolFilter;
use clawmcp_config::{Config, SavedServer, Server, narrowing};
use serde_json::{Value, json};

use super::adopting::CLIENTS_OWN;
use super::differences::is_made_up;
use super::planning::lacks_shared;
use super::{Action, Setup, Step};
use crate::clients::export::{HUB_NAME, LAUNCH_KEYS};
use crate::clients::file::ClientFile;
use crate::clients::own::OwnEntry;
use crate::clients::rules::filter_of;
use crate::clients::{Client, ClientError, Export, Notes};

/// Makes the entries for one of a client's files.
pub(super) struct Entries<'s> {
    setup: &'s Setup,
    /// With the new servers.
    config: &'s Config,
    export: Export,
    client: Client,
    /// OpenCode 2 has another form for timeouts.
    is_nested: bool,
}

impl<'s> Entries<'s> {
    pub(super) fn new(
        setup: &'s Setup,
        config: &'s Config,
        client: Client,
        file: &ClientFile,
    ) -> Result<Self, ClientError> {
        let export = Export::to(client)?.for_file(Some(&file.path));
        let export = export.starting(setup.own.clone()).shared(true);
        Ok(Self { setup, config, export, client, is_nested: file.servers_block(client).len() > 1 })
    }

    /// What takes the place of the step's entry.
    pub(super) fn successor(&self, step: &Step) -> Result<Option<Value>, String> {
        let theirs = &step.held.entry;
        match (&step.action, OwnEntry::of(theirs)) {
            (Action::Hub, _) => Ok(None),
            (_, Some(own)) => {
                let flags = match (lacks_shared(&own), own.client_name()) {
                    (false, _) => vec![],
                    (true, Some(_)) => vec!["--shared"],
                    (true, None) => vec!["--shared", "--client", self.client.id()],
                };
                Ok(Some(own.mended(&self.setup.own.program, &flags)))
            }
            (_, None) => {
                let saved = self.config.server(&step.server).and_then(SavedServer::server);
                let server =
                    saved.ok_or_else(|| format!("`{}` is no longer saved", step.server))?;
                let notes = &mut Notes::about(&step.server);
                let ours = self.export.connect_entry(self.config, server, notes)?.value;
                let ours = self.trimmed(ours, &[server]);
                Ok(Some(if theirs.is_null() { ours } else { with_launch(theirs, &ours) }))
            }
        }
    }

    /// The hub's entry, once it offers the servers of `offered` and not those that `is_hidden`.
    pub(super) fn hub(
        &self,
        existing: Option<&Value>,
        offered: &[&Step],
        is_hidden: impl Fn(&str) -> bool,
    ) -> Result<Value, String> {
        let env = self.client.env_key();
        let stated = existing.and_then(|entry| entry[env][narrowing::VARIABLE].as_str());
        let before = stated.map(narrowing::parse).transpose()?.unwrap_or_default();
        let mut filters: BTreeMap<String, ToolFilter> = before.clone();
        for name in self.config.servers().iter().map(SavedServer::name).filter(|it| is_hidden(it)) {
            filters.insert(name.to_owned(), filter_of(Some(Vec::new()), Vec::new()));
        }
        filters.extend(offered.iter().map(|step| (step.server.clone(), step.filter.clone())));
        filters.retain(|_, filter| *filter != ToolFilter::default());
        if let Some(existing) = existing.filter(|_| offered.is_empty() && filters == before) {
            return Ok(existing.clone());
        }
        let servers = offered.iter().filter_map(|step| self.config.server(&step.server)?.server());
        let servers: Vec<&Server> = servers.map(AsRef::as_ref).collect();
        let notes = &mut Notes::about(HUB_NAME);
        let ours = self.export.hub_entry(self.config, &servers, false, &filters, notes)?.value;
        let ours = self.trimmed(ours, &servers);
        let Some(mut entry) = existing.cloned() else { return Ok(ours) };

        // Its flags and settings are the user's. It only gains the variables of its new servers.
        let mut variables = entry[env].as_object().cloned().unwrap_or_default();
        variables.shift_remove(narrowing::VARIABLE);
        for (name, value) in ours[env].as_object().into_iter().flatten() {
            variables.entry(name).or_insert_with(|| value.clone());
        }
        if !variables.is_empty() || entry.get(env).is_some() {
            entry[env] = variables.into();
        }
        for name in ours["env_vars"].as_array().into_iter().flatten() {
            let mut names = entry["env_vars"].as_array().cloned().unwrap_or_default();
            names.extend((!names.contains(name)).then(|| name.clone()));
            entry["env_vars"] = names.into();
        }
        Ok(entry)
    }

    /// A client that passes on all its variables would trip over a reference to one that is unset.
    fn trimmed(&self, mut entry: Value, servers: &[&Server]) -> Value {
        let saved = servers.iter().filter_map(|server| self.config.server(server.name()));
        let stated = saved.filter_map(|saved| saved.written()["env"].as_object()).flatten();
        if let Some(Value::Object(env)) = entry.get_mut(self.client.env_key()) {
            for (name, _) in stated.filter(|(name, value)| is_made_up(name, value)) {
                env.shift_remove(name);
            }
        }
        if let Value::Object(members) = &mut entry {
            members.retain(|_, value| *value != json!({}));
        }
        if self.is_nested && entry["timeout"].is_number() {
            entry["timeout"] = json!({"request": entry["timeout"]});
        }
        entry
    }
}

/// The client's entry, starting what `ours` does. Each key that stays keeps its place.
fn with_launch(theirs: &Value, ours: &Value) -> Value {
    let mut launch = ours.as_object().cloned().unwrap_or_default();
    launch.retain(|key, _| LAUNCH_KEYS.contains(&key.as_str()));
    let mut entry = theirs.as_object().cloned().unwrap_or_default();
    entry.retain(|key, value| {
        let is_empty_env = key == "env" && *value == json!({});
        CLIENTS_OWN.contains(&key.as_str()) || launch.contains_key(key) || is_empty_env
    });
    entry.extend(launch);
    entry.into()
}

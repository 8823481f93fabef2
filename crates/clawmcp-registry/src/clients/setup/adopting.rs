//! Turns a client's entry into a saved server that runs just as it did.
//!
//! Only the launch moves. Filters, approvals and timeouts stay in the client's entry, where they go
//! on holding for that client alone, so that two clients with other rules still share one server.

use clawmcp_config::{Config, SavedServer, Server};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Setup, differences};
use crate::Level;
use crate::clients::held::Held;
use crate::clients::naming::{add_project, choices, label_of};
use crate::clients::rules::Rules;
use crate::clients::{Client, Import};

/// The keys that a client applies itself, whatever the entry starts.
pub(super) const CLIENTS_OWN: [&str; 23] = [
    "enabled",
    "disabled",
    "required",
    "timeout",
    "startup_timeout_sec",
    "startup_timeout_ms",
    "tool_timeout_sec",
    "supports_parallel_tool_calls",
    "default_tools_approval_mode",
    "tools",
    "enabled_tools",
    "disabled_tools",
    "includeTools",
    "excludeTools",
    "disabledTools",
    "trust",
    "autoApprove",
    "alwaysAllow",
    "alwaysLoad",
    "description",
    "source",
    "gallery",
    "version",
];
/// Keys of ours in which two entries for one server may differ.
const INCIDENTAL: [&str; 10] = [
    "enabled",
    "comment",
    "requestTimeoutMs",
    "connectionTimeoutMs",
    "supportsParallelToolCalls",
    "toolFilter",
    "codex",
    "auth",
    "oauth",
    "clawmcp",
];
const TIMEOUTS: [&str; 2] = ["requestTimeoutMs", "connectionTimeoutMs"];
/// Some clients wait for hours. One that waits less cancels the call itself.
const CALL_TIMEOUT_MS: u32 = 3_600_000;

/// The entries that a setup is to save, by name.
pub(super) type Saves = IndexMap<String, Value>;

impl Setup {
    /// The name of the saved server for this entry. Fails with the reason to leave it alone.
    pub(super) fn adopt(
        &self,
        client: Client,
        held: &Held,
        rules: Rules,
        config: &Config,
        saves: &mut Saves,
    ) -> Result<String, String> {
        let convert = |entry: Value, rules| {
            let named = (held.name().to_owned(), entry);
            Import::convert_alone(named, client, rules, &self.locations, config)
        };
        let mut launch = held.entry.clone();
        if let Value::Object(members) = &mut launch {
            members.retain(|key, _| !CLIENTS_OWN.contains(&key.as_str()));
        }
        let (mut entry, server, notes) = convert(launch, Rules::default())?;
        // What follows the semicolon is about an import.
        let warning = notes.iter().find(|note| note.level != Level::Info);
        let warning = warning.and_then(|note| note.message.split(';').next().map(str::to_owned));
        let environment = self.registry.environment();
        let difference = differences::in_the_entry(client, &held.entry)
            .or(warning)
            .or_else(|| differences::in_the_variables(client, &server, environment));
        if let Some(difference) = difference {
            return Err(format!("clawmcp would run it differently: {difference}"));
        }
        differences::make_up_for(&mut entry, environment);
        let (imported, ..) = convert(held.entry.clone(), rules)?;

        let label = held.project.as_deref().map_or(client.id().to_owned(), label_of);
        for name in choices(server.name(), &label) {
            let saved = || config.server(&name).map(SavedServer::modernized);
            let mut merged = match saves.get(&name).cloned().or_else(saved) {
                None => {
                    held.project.iter().for_each(|project| add_project(&mut entry, project));
                    entry.clone()
                }
                Some(taken) => match reused(&name, taken, &entry, &imported, held, config) {
                    Some(taken) => taken,
                    None => continue,
                },
            };
            lengthen_timeouts(&mut merged, &imported);
            saves.insert(name.clone(), merged);
            return Ok(name);
        }
        Err("there is no name for it".to_owned())
    }
}

/// `taken` as it must be to stand for `entry`, if it is the same server. `imported` is what an
/// import would have made of the client's entry.
fn reused(
    name: &str,
    mut taken: Value,
    entry: &Value,
    imported: &Value,
    held: &Held,
    config: &Config,
) -> Option<Value> {
    let server = Server::new(name, &taken, config.environment()).ok()?;
    let hides_more = taken.get("toolFilter").is_some_and(|it| *it != imported["toolFilter"]);
    if !server.is_enabled() || hides_more || essence(&taken) != essence(entry) {
        return None;
    }
    match &held.project {
        None if server.projects().is_some() => return None,
        Some(project) if !server.is_offered_in(project) => add_project(&mut taken, project),
        _ => {}
    }
    if server.share().is_none() && !entry["clawmcp"]["share"].is_null() {
        taken["clawmcp"]["share"] = entry["clawmcp"]["share"].clone();
    }
    for (variable, value) in entry["env"].as_object().into_iter().flatten() {
        taken["env"][variable] = value.clone();
    }
    Some(taken)
}

/// What an entry starts.
fn essence(entry: &Value) -> Value {
    let mut members = entry.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(env)) = members.get_mut("env") {
        env.retain(|name, value| !differences::is_made_up(name, value));
    }
    members.retain(|key, value| {
        !INCIDENTAL.contains(&key.as_str()) && *value != json!({}) && *value != json!([])
    });
    members.into()
}

/// So that clawmcp does not give up before the client would.
fn lengthen_timeouts(entry: &mut Value, imported: &Value) {
    if entry.get("requestTimeoutMs").is_none() {
        entry["requestTimeoutMs"] = CALL_TIMEOUT_MS.into();
    }
    for key in TIMEOUTS {
        if imported[key].as_f64() > entry.get(key).and_then(Value::as_f64) {
            entry[key] = imported[key].clone();
        }
    }
}

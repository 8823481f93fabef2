//! Puts a projection into a client's own file.

use std::path::{Path, PathBuf};

use clawmcp_config::{Paths, document, files};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Projection;
use super::own_entry::HUB_NAME;
use crate::clients::file::{ClientFile, commit};
use crate::clients::own::{OwnEntry, is_hub};
use crate::clients::{Client, ClientError, toml};

/// Keys that say how to reach a server. Ours replace them all, since a mixture would not start,
/// or would send one server's credentials to another. Any other key is the user's, and stays.
pub(in crate::clients) const LAUNCH_KEYS: [&str; 16] = [
    "type",
    "command",
    "args",
    "env",
    "environment",
    "env_vars",
    "cwd",
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token",
    "bearer_token_env_var",
    "transport",
];
/// Keys that belong to the address or program that the entry had before.
const KEYS_OF_ONE_SERVER: [&str; 6] =
    ["oauth", "auth", "scopes", "oauth_resource", "headersHelper", "envFile"];

/// What [`Projection::merge_into`] did, by server name.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Merged {
    /// The client's file.
    pub path: PathBuf,
    /// Servers that were not in it.
    pub added: Vec<String>,
    /// Servers that were in it, with other values.
    pub updated: Vec<String>,
    /// Servers that were in it as they are.
    pub unchanged: Vec<String>,
    /// Those of them that start a hub of their own, and were left so.
    pub kept_hubs: Vec<String>,
    /// Servers that are disabled or left out, but that the file still has.
    pub still_there: Vec<String>,
    /// A copy of the file as it was, if any entry was updated.
    pub backup: Option<PathBuf>,
}

impl Projection {
    /// Adds or updates these servers in one atomic write. Comments and everything else stay.
    pub fn merge_into(&self, path: &Path) -> Result<Merged, ClientError> {
        let is_toml = self.client == Client::Codex;
        let file = ClientFile::read(path, is_toml)?.unwrap_or_else(|| ClientFile::empty(path));
        let key = self.client.servers_key();
        let nested = file.nested_servers().filter(|_| self.client == Client::OpenCode);
        let mut servers = nested.cloned().map_or_else(|| file.servers(key), Ok)?;
        let mut merged = Merged { path: path.to_owned(), ..Merged::default() };
        merged
            .still_there
            .extend(self.left_out.iter().filter(|it| servers.contains_key(*it)).cloned());
        let mut changes = Map::new();
        for (name, ours) in &self.servers {
            let theirs = servers.get(name);
            // Its tools have other names, which the client's rules may rely on.
            if name != HUB_NAME && theirs.is_some_and(is_hub) {
                merged.unchanged.push(name.clone());
                merged.kept_hubs.push(name.clone());
                continue;
            }
            let mut ours = ours.clone();
            if nested.is_some() && ours["timeout"].is_number() {
                ours["timeout"] = json!({"startup": ours["timeout"], "request": ours["timeout"]});
            }
            let entry = theirs.and_then(|theirs| self.keeping_name(theirs, &ours));
            let entry = entry.unwrap_or_else(|| combine(theirs, &ours));
            match theirs {
                Some(theirs) if *theirs == entry => {
                    merged.unchanged.push(name.clone());
                    continue;
                }
                Some(_) => merged.updated.push(name.clone()),
                None => merged.added.push(name.clone()),
            }
            changes.insert(name.clone(), entry);
        }
        if changes.is_empty() {
            return Ok(merged);
        }
        let text = if is_toml {
            toml::rewrite(&file.text, key, &changes)
        } else {
            servers.extend(changes);
            let mut root = file.root.clone();
            let block = if nested.is_some() { &mut root[key]["servers"] } else { &mut root[key] };
            *block = servers.into();
            // A blank text has no style to follow, and these clients need strict JSON.
            if file.text.trim().is_empty() {
                Ok(format!("{root:#}\n"))
            } else {
                document::rewrite(&file.text, &root).map_err(|error| error.to_string())
            }
        };
        let text = text.map_err(|reason| file.malformed(reason))?;
        if !merged.updated.is_empty() {
            merged.backup = Some(back_up(self.client, &file, &self.paths)?);
        }
        commit(path, &file.text, Some(&text))?;
        Ok(merged)
    }

    /// Rules go by an entry's `--client`, so only a chosen name replaces it. An entry that has none
    /// gains one only if it changes anyway.
    fn keeping_name(&self, theirs: &Value, ours: &Value) -> Option<Value> {
        let default = self.default_name?;
        let own = OwnEntry::of(ours).filter(|own| own.client_name() == Some(default))?;
        let name = OwnEntry::of(theirs)?.client_name();
        let entry = combine(Some(theirs), &own.renamed(name));
        (name.is_some() || entry == *theirs).then_some(entry)
    }
}

/// The copy is kept with our own state, where no secret in it can be committed by accident.
pub(in crate::clients) fn back_up(
    client: Client,
    file: &ClientFile,
    paths: &Paths,
) -> Result<PathBuf, ClientError> {
    let now = clawmcp_config::common::now_ms();
    let copy = paths.own_state_dir().join("replaced").join(format!("{}-{now}.bak", client.id()));
    files::write_private(&copy, &file.text)
        .map_err(|cause| ClientError::Write { path: copy.clone(), cause })?;
    Ok(copy)
}

fn combine(theirs: Option<&Value>, ours: &Value) -> Value {
    let mut entry = theirs.and_then(Value::as_object).cloned().unwrap_or_default();
    let url = |entry: &Value| {
        ["url", "httpUrl", "serverUrl"].iter().find_map(|key| entry.get(key).cloned())
    };
    let is_same_server =
        theirs.and_then(url) == url(ours) && entry.get("command") == ours.get("command");
    entry.retain(|key, _| {
        let key = key.as_str();
        !LAUNCH_KEYS.contains(&key) && (is_same_server || !KEYS_OF_ONE_SERVER.contains(&key))
    });
    for (key, value) in ours.as_object().cloned().unwrap_or_default() {
        match (entry.get_mut(&key), value) {
            // Such as `oauth`, where the user may have added a client id to our scopes.
            (Some(Value::Object(block)), Value::Object(members)) => block.extend(members),
            (_, value) => drop(entry.insert(key, value)),
        }
    }
    entry.into()
}

//! What clients say outside an entry about whether a server, or a tool of it, is on.

use serde_json::Value;

use super::sources::{Found, settings_for};
use crate::clients::file::ClientFile;
use crate::clients::{Client, ClientError, Locations};

#[derive(Default)]
pub(super) struct Switches {
    off: Vec<String>,
    /// If present, every other server is off.
    only: Option<Vec<String>>,
    project_is_untrusted: bool,
    /// Patterns over `SERVER_TOOL`.
    hidden: Vec<String>,
}

impl Switches {
    pub(super) fn read(
        client: Client,
        files: &[ClientFile],
        locations: &Locations,
    ) -> Result<Self, ClientError> {
        let mut switches = Self::default();
        let user_files = locations.user_files(client);
        for ClientFile { root, .. } in files {
            let project = settings_for(root, &locations.project);
            let lists = [&project["disabledMcpServers"], &project["disabledMcpjsonServers"]];
            switches.off.extend(lists.into_iter().flat_map(names));
            if client == Client::Gemini {
                switches.off.extend(names(&root["mcp"]["excluded"]));
                let allowed = &root["mcp"]["allowed"];
                switches.only = switches.only.or(allowed.is_array().then(|| names(allowed)));
            }
            if client == Client::OpenCode {
                switches.hidden.extend(keys_where(&root["tools"], |on| *on == false));
            }
        }
        let beside = |path: &std::path::Path| ClientFile::read(path, false);
        match client {
            Client::Claude => {
                let project = locations.project.join(".claude");
                for path in [
                    locations.home.join(".claude/settings.json"),
                    project.join("settings.json"),
                    project.join("settings.local.json"),
                ] {
                    let settings = beside(&path)?.map(|file| file.root).unwrap_or_default();
                    switches.off.extend(names(&settings["disabledMcpjsonServers"]));
                }
            }
            Client::Gemini => {
                for path in &user_files {
                    let states = beside(&path.with_file_name("mcp-server-enablement.json"))?;
                    let states = states.map(|file| file.root).unwrap_or_default();
                    switches.off.extend(keys_where(&states, |state| state["enabled"] == false));
                }
            }
            Client::Codex => {
                let trusts = |file: &ClientFile| {
                    user_files.contains(&file.path)
                        && settings_for(&file.root, &locations.project)["trust_level"] == "trusted"
                };
                switches.project_is_untrusted = !files.iter().any(trusts);
            }
            _ => {}
        }
        Ok(switches)
    }

    /// Why the client would not start this server.
    pub(super) fn reason(&self, found: &Found) -> Option<&'static str> {
        let is_in = |list: &[String]| list.iter().any(|it| it.eq_ignore_ascii_case(&found.name));
        if is_in(&self.off) || self.only.as_ref().is_some_and(|only| !is_in(only)) {
            Some("it is switched off there")
        } else if self.project_is_untrusted && found.project.is_some() {
            Some("Codex does not trust this project")
        } else {
            None
        }
    }

    /// Patterns for this server's hidden tools. In doubt they hide more, never less.
    pub(super) fn hidden_tools(&self, server: &str) -> Vec<String> {
        let prefix = format!("{server}_");
        let within = |pattern: &String| {
            let pattern = pattern.replace('?', "*");
            if let Some(tool) = pattern.strip_prefix(&prefix) {
                return Some(tool.to_owned());
            }
            let (start, rest) = pattern.split_once('*')?;
            prefix.starts_with(start).then(|| format!("*{}", rest.trim_start_matches('_')))
        };
        self.hidden.iter().filter_map(within).collect()
    }
}

fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn keys_where(block: &Value, holds: fn(&Value) -> bool) -> impl Iterator<Item = String> {
    let members = block.as_object().into_iter().flatten();
    members.filter(move |(_, value)| holds(value)).map(|(key, _)| key.clone())
}

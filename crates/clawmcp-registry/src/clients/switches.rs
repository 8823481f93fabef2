//! What clients say outside an entry about whether a server is on.

use std::path::Path;

use serde_json::Value;

use crate::clients::file::ClientFile;
use crate::clients::{Client, ClientError, Locations};

#[derive(Default)]
pub(super) struct Switches {
    off: Vec<String>,
    /// If present, every other server is off.
    only: Option<Vec<String>>,
    project_is_untrusted: bool,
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
        }
        let beside = |path: &Path| ClientFile::read(path, false);
        match client {
            Client::Claude => {
                for path in locations.claude_settings() {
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
    pub(super) fn reason(&self, name: &str, is_projects: bool) -> Option<&'static str> {
        let is_in = |list: &[String]| list.iter().any(|it| it.eq_ignore_ascii_case(name));
        if is_in(&self.off) || self.only.as_ref().is_some_and(|only| !is_in(only)) {
            Some("it is switched off there")
        } else if self.project_is_untrusted && is_projects {
            Some("Codex does not trust this project")
        } else {
            None
        }
    }
}

/// What a user file of Claude Code or Codex says about the project that `directory` is in.
fn settings_for<'r>(root: &'r Value, directory: &Path) -> &'r Value {
    project_in(root, directory).map_or(&Value::Null, |(_, settings)| settings)
}

/// The one of [`projects`] that `directory` is in.
pub(super) fn project_in<'r>(root: &'r Value, directory: &Path) -> Option<(&'r Path, &'r Value)> {
    let of = |above: &Path| projects(root).find(|(path, _)| *path == above);
    let repository = directory.ancestors().find(|above| above.join(".git").exists());
    of(directory).or_else(|| of(repository?))
}

/// Each project that a user file of Claude Code or Codex knows, with its settings.
pub(super) fn projects(root: &Value) -> impl Iterator<Item = (&Path, &Value)> {
    let all = root["projects"].as_object().into_iter().flatten();
    all.map(|(path, settings)| (Path::new(path), settings)).filter(|(path, _)| path.is_absolute())
}

fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn keys_where(block: &Value, holds: fn(&Value) -> bool) -> impl Iterator<Item = String> {
    let members = block.as_object().into_iter().flatten();
    members.filter(move |(_, value)| holds(value)).map(|(key, _)| key.clone())
}

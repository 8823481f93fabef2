//! What one client has, and what around an entry stands against moving it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::clients::export::{Denials, LAUNCH_KEYS};
use crate::clients::file::{ClientFile, is_read_only};
use crate::clients::held::{Held, readable};
use crate::clients::rules::{Rules, words};
use crate::clients::switches::{Switches, projects};
use crate::clients::{Client, ClientError, Locations};

/// An entry's settings that a hub's one entry cannot have for each server.
const KEYS_OF_ONE_ENTRY: [&str; 2] = ["default_tools_approval_mode", "required"];

pub(super) struct Survey {
    pub(super) client: Client,
    /// Its user files, with an empty one where a new entry would go.
    pub(super) files: Vec<ClientFile>,
    /// The files of the working directory's project.
    pub(super) committed: Vec<ClientFile>,
    /// Those of the other projects that it remembers.
    elsewhere: Vec<ClientFile>,
    locations: Locations,
}

impl Survey {
    /// `None` if there is no sign of the client.
    pub(super) fn read(client: Client, locations: &Locations) -> Result<Option<Self>, ClientError> {
        let (user_files, mut files) = (locations.user_files(client), Vec::new());
        for path in &user_files {
            files.extend(ClientFile::read(path, client == Client::Codex)?);
        }
        let is_installed = |path: &PathBuf| {
            path.parent().is_some_and(|above| above != locations.home && above.is_dir())
        };
        let target = locations.file_to_write(client, false).filter(is_installed);
        files.extend(target.filter(|path| !path.exists()).map(|path| ClientFile::empty(&path)));
        let of_project = |project: &Path| {
            let mut paths = locations.working_in(project).project_files(client);
            paths.retain(|path| !user_files.contains(path));
            readable(client, &paths).collect::<Vec<_>>()
        };
        let others = files.iter().flat_map(|file| projects(&file.root));
        let elsewhere = others.flat_map(|(project, _)| of_project(project)).collect();
        let (committed, locations) = (of_project(&locations.project), locations.clone());
        Ok((!files.is_empty()).then_some(Self { client, files, committed, elsewhere, locations }))
    }

    /// The client's rules about an entry. Fails with the reason to leave it alone.
    pub(super) fn rules_about(&self, file: &ClientFile, held: &Held) -> Result<Rules, String> {
        // What one project says about an entry for all of them goes on holding there, by its name.
        let nowhere = self.locations.home.ancestors().last().unwrap_or(&self.locations.home);
        let locations = self.locations.working_in(held.project.as_deref().unwrap_or(nowhere));
        let read = Switches::read(self.client, &self.files, &locations).and_then(|switches| {
            Ok((switches, Rules::read(self.client, &self.files, &locations)?))
        });
        let (switches, rules) = read.map_err(|error| error.to_string())?;
        let (name, entry) = (held.name(), &held.entry);
        if is_off(entry) || switches.reason(name, false).is_some() {
            Err("it is switched off".to_owned())
        } else if rules.filter(name).exclude.is_some_and(|hidden| hidden == ["*"]) {
            Err("all its tools are denied".to_owned())
        } else if held.project.as_ref().is_some_and(|it| !it.is_absolute() || !it.is_dir()) {
            Err("its project is gone".to_owned())
        } else if let Some(layer) = self.layer_over(file, name) {
            Err(format!("{} changes how it starts", layer.display()))
        } else {
            Ok(rules.about(name))
        }
    }

    /// Why no entry of this file may change.
    pub(super) fn obstacle(&self, file: &ClientFile) -> Option<String> {
        if is_read_only(&file.path) {
            return Some("the file is read-only".to_owned());
        }
        let policy = self.policy_by_launch()?;
        Some(format!("{} allows or denies servers by their command or URL", policy.display()))
    }

    /// Why an entry must keep its own name, and cannot go behind a hub.
    pub(super) fn own_name_needed(&self, held: &Held, denials: &Denials) -> Option<String> {
        let name = held.name();
        let mut known = self.files.iter().flat_map(|file| projects(&file.root));
        let is_named = |(_, settings): &(&Path, &Value)| {
            settings["mcpServers"].get(name).is_some()
                || words(&settings["disabledMcpServers"]).any(|it| it == name)
        };
        let mut project_files = self.committed.iter().chain(&self.elsewhere);
        let has_it = |file: &&ClientFile| file.held(self.client).iter().any(|it| it.name() == name);
        let own_key = KEYS_OF_ONE_ENTRY.iter().find(|key| held.entry.get(key).is_some());
        if held.project.is_some() {
            Some("it belongs to one project".to_owned())
        } else if let Some((project, _)) = known.find(is_named) {
            Some(format!("{} replaces it or switches it off", project.display()))
        } else if let Some(file) = project_files.find(has_it) {
            Some(format!("{} has an entry of that name", file.path.display()))
        } else {
            own_key.map(|key| format!("it has `{key}`")).or_else(|| denials.escaped_rule(name))
        }
    }

    /// These two merge entries of one name key by key, so another file's `args` would go to clawmcp.
    fn layer_over(&self, file: &ClientFile, name: &str) -> Option<&Path> {
        if !matches!(self.client, Client::Codex | Client::OpenCode) {
            return None;
        }
        let mut layers = self.files.iter().chain(&self.committed).chain(&self.elsewhere);
        let changes_launch = |layer: &&ClientFile| {
            let keys = [layer.servers_block(self.client), vec![name.to_owned()]].concat();
            let entry = layer.at(&keys).filter(|_| layer.path != file.path);
            entry.is_some_and(|entry| LAUNCH_KEYS.iter().any(|key| entry.get(key).is_some()))
        };
        layers.find(changes_launch).map(|layer| layer.path.as_path())
    }

    /// A file whose rules would see only clawmcp's command, and so let any server in, or none.
    fn policy_by_launch(&self) -> Option<PathBuf> {
        let paths = match self.client {
            Client::Claude => self.locations.claude_settings_and_managed(),
            Client::Codex => vec![PathBuf::from("/etc/codex/requirements.toml")],
            _ => Vec::new(),
        };
        let by_launch = |file: &ClientFile| {
            let lists = ["allowedMcpServers", "deniedMcpServers"].map(|key| &file.root[key]);
            let mut rules = lists.into_iter().filter_map(Value::as_array).flatten();
            rules.any(|rule| rule.get("serverName").is_none())
                || file.root["mcp_servers"].is_object()
        };
        readable(self.client, &paths).find(by_launch).map(|file| file.path)
    }
}

pub(super) fn is_off(entry: &Value) -> bool {
    entry.get("enabled").is_some_and(|it| it != true)
        || entry.get("disabled").is_some_and(|it| it != false)
}

//! Finds the entries in clients' files.

use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use super::Import;
use crate::clients::file::ClientFile;
use crate::clients::rules::Rules;
use crate::clients::switches::{Switches, settings_for};
use crate::clients::{Client, ClientError, Locations};

/// Where servers may be in a file of unknown origin, and whose key that is.
const KEYS: [(&str, Option<Client>); 5] = [
    ("mcpServers", None),
    ("mcp_servers", Some(Client::Codex)),
    ("context_servers", Some(Client::Zed)),
    ("servers", Some(Client::VsCode)),
    ("mcp", Some(Client::OpenCode)),
];
/// How the path of a client's file ends, where its keys do not give it away.
const ENDINGS: [(&str, Client); 8] = [
    (".claude.json", Client::Claude),
    (".mcp.json", Client::Claude),
    ("claude_desktop_config.json", Client::ClaudeDesktop),
    (".gemini/settings.json", Client::Gemini),
    (".cursor/mcp.json", Client::Cursor),
    ("mcp_config.json", Client::Windsurf),
    ("mcporter.json", Client::Mcporter),
    ("mcporter.jsonc", Client::Mcporter),
];

/// One entry, as its client wrote it.
pub(super) struct Found {
    pub(super) name: String,
    pub(super) entry: Value,
    pub(super) client: Option<Client>,
    pub(super) file: PathBuf,
    /// The project that it belongs to, if it does not apply everywhere.
    pub(super) project: Option<PathBuf>,
    /// Why its client does not start it, if that is said outside the entry.
    pub(super) switched_off: Option<&'static str>,
    /// What its client says about its tools outside the entry.
    pub(super) rules: Rules,
}

impl Import {
    pub(super) fn read_client(&mut self, client: Client) {
        let user_files = self.locations.user_files(client);
        let mut project_files = self.locations.project_files(client);
        project_files.retain(|path| !user_files.contains(path));
        let mut files = Vec::new();
        for path in project_files.iter().chain(&user_files) {
            if !self.files.contains(path) {
                match ClientFile::read(path, client == Client::Codex) {
                    Ok(file) => files.extend(file),
                    Err(error) => self.report(&error),
                }
            }
        }
        let first = self.found.len();
        let project = self.locations.project.clone();
        for file in &files {
            self.take_local(Some(client), file);
        }
        for file in &files {
            let project = project_files.contains(&file.path).then_some(project.as_path());
            // VS Code's portable files have the common key.
            let key = Some(client.servers_key()).filter(|key| file.root.get(key).is_some());
            if let Err(error) = self.take(Some(client), file, key.unwrap_or("mcpServers"), project)
            {
                self.report(&error);
            }
        }
        if client == Client::OpenCode {
            self.merge_layers(first);
        }
        // The settings of a client without servers need not be readable.
        if self.found.len() > first {
            self.apply_switches(first, client, &files, &self.locations.clone());
        }
    }

    pub(super) fn read_file(&mut self, path: &Path) -> Result<(), ClientError> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        let mut file = ClientFile::read(&path, is_toml)?.ok_or_else(|| ClientError::Read {
            path: path.clone(),
            cause: io::Error::new(io::ErrorKind::NotFound, "there is no such file"),
        })?;
        // VS Code's older `settings.json` wraps the same block in `mcp`.
        if file.root["mcp"]["servers"].is_object() {
            file.root = file.root["mcp"].take();
        }
        let by_path = ENDINGS.iter().find(|(ending, _)| path.ends_with(ending));
        let by_key = KEYS.into_iter().find(|(key, _)| file.root.get(key).is_some());
        let (key, client) = match (by_path, by_key) {
            (Some((_, client)), _) => (client.servers_key(), Some(*client)),
            (None, Some(found)) => found,
            (None, None) => {
                let keys = KEYS.map(|(key, _)| format!("`{key}`")).join(", ");
                return Err(file.malformed(format!("it has no servers; expected one of {keys}")));
            }
        };
        let is_users = client.is_some_and(|it| self.locations.user_files(it).contains(&path));
        self.take_local(client, &file);
        let project = project_of(&path).filter(|_| !is_users);
        self.take(client, &file, key, project)?;
        if let Some(client) = client {
            let mut locations = self.locations.clone();
            if let Some(project) = project.filter(|_| !path.ends_with(".claude.json")) {
                project.clone_into(&mut locations.project);
            }
            self.apply_switches(0, client, &[file], &locations);
        }
        // A file that the user names needs no trust of Codex's.
        if client == Some(Client::Codex) {
            self.found.iter_mut().for_each(|found| found.switched_off = None);
        }
        Ok(())
    }

    fn report(&mut self, error: &ClientError) {
        if !self.unreadable.contains(&error.to_string()) {
            self.unreadable.push(error.to_string());
        }
    }

    fn take(
        &mut self,
        client: Option<Client>,
        file: &ClientFile,
        key: &str,
        project: Option<&Path>,
    ) -> Result<(), ClientError> {
        let servers = file.servers(key)?;
        self.found
            .extend(servers.into_iter().map(|named| Found::new(named, client, file, project)));
        self.files.push(file.path.clone());
        Ok(())
    }

    /// Claude Code keeps a user's private servers for each project in its user file.
    fn take_local(&mut self, client: Option<Client>, file: &ClientFile) {
        let project = &self.locations.project;
        let servers = settings_for(&file.root, project)["mcpServers"].as_object().cloned();
        let servers = servers.into_iter().flatten();
        self.found.extend(servers.map(|named| Found::new(named, client, file, Some(project))));
    }

    /// Fills each entry's missing keys from the entries of that name beneath it.
    fn merge_layers(&mut self, first: usize) {
        let mut merged = IndexMap::<String, Found>::new();
        for lower in self.found.split_off(first) {
            match merged.get_mut(&lower.name) {
                Some(upper) => fill(&mut upper.entry, lower.entry),
                None => drop(merged.insert(lower.name.clone(), lower)),
            }
        }
        self.found.extend(merged.into_values());
    }

    fn apply_switches(
        &mut self,
        first: usize,
        client: Client,
        files: &[ClientFile],
        locations: &Locations,
    ) {
        let read = Switches::read(client, files, locations)
            .and_then(|switches| Ok((switches, Rules::read(client, files, locations)?)));
        let (switches, rules) = read.unwrap_or_else(|error| {
            // Without them, a server or a tool that is off there would be on here.
            self.found.truncate(first);
            self.report(&error);
            Default::default()
        });
        for found in &mut self.found[first..] {
            found.switched_off = switches.reason(&found.name, found.project.is_some());
            found.rules = rules.about(&found.name);
        }
    }
}

impl Found {
    fn new(
        (name, entry): (String, Value),
        client: Option<Client>,
        file: &ClientFile,
        project: Option<&Path>,
    ) -> Self {
        let (file, project) = (file.path.clone(), project.map(Path::to_owned));
        Self { name, entry, client, file, project, switched_off: None, rules: Rules::default() }
    }
}

/// The directory that holds a file, or that holds its `.vscode`, `.cursor` or the like.
fn project_of(file: &Path) -> Option<&Path> {
    let directory = file.parent()?;
    let is_settings = [".vscode", ".cursor", ".gemini", ".codex", ".zed"]
        .iter()
        .any(|name| directory.ends_with(name));
    if is_settings { directory.parent() } else { Some(directory) }
}

fn fill(upper: &mut Value, lower: Value) {
    if let (Value::Object(upper), Value::Object(lower)) = (upper, lower) {
        for (key, value) in lower {
            match upper.get_mut(&key) {
                Some(member) => fill(member, value),
                None => drop(upper.insert(key, value)),
            }
        }
    }
}

//! Finds the entries in clients' files.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use super::{Import, snippet};
use crate::clients::file::ClientFile;
use crate::clients::layout::{KEYS, Layout};
use crate::clients::rules::Rules;
use crate::clients::switches::{Switches, project_in};
use crate::clients::{Client, ClientError, Locations};

/// How the path of a client's file ends, where its keys do not give it away.
const ENDINGS: [(&str, Client); 11] = [
    (".claude.json", Client::Claude),
    (".mcp.json", Client::Claude),
    ("claude_desktop_config.json", Client::ClaudeDesktop),
    (".gemini/settings.json", Client::Gemini),
    (".cursor/mcp.json", Client::Cursor),
    ("mcp_config.json", Client::Windsurf),
    ("opencode.json", Client::OpenCode),
    ("opencode.jsonc", Client::OpenCode),
    ("opencode/config.json", Client::OpenCode),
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
    /// Whether its client is known to start it in that project.
    pub(super) starts_in_project: bool,
    /// Why its client does not start it, if that is said outside the entry.
    pub(super) switched_off: Option<&'static str>,
    /// What its client says about its tools outside the entry.
    pub(super) rules: Rules,
    /// Whether a `${NAME:-fallback}` stays one.
    pub(super) keeps_fallbacks: bool,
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
        for file in &files {
            self.take_local(Some(client), file);
        }
        for file in &files {
            let project = project_of(&file.path).filter(|_| project_files.contains(&file.path));
            match file.layout(Some(client)) {
                Ok(layout) => self.take(Some(client), file, layout.unwrap_or_default(), project),
                Err(error) => self.report(&error),
            }
        }
        if client == Client::OpenCode {
            self.merge_layers(first, &files);
        }
        // The settings of a client without servers need not be readable.
        if self.found.len() > first {
            self.apply_switches(first, client, &files, &self.locations.clone());
        }
        for file in files.iter().filter(|file| user_files.contains(&file.path)) {
            self.take_other_projects(Some(client), file);
        }
    }

    pub(super) fn read_file(&mut self, path: &Path) -> Result<(), ClientError> {
        let path = resolve(path, &self.locations.project);
        let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        // A snippet that was saved as it was copied. A pipe cannot be read a second time.
        let as_snippet = || snippet::read(&path, File::open(&path).ok()?, None).ok();
        let file = match ClientFile::read(&path, is_toml) {
            Err(error @ ClientError::Format { .. }) if path.is_file() => {
                as_snippet().ok_or(error)?
            }
            read => read?.ok_or_else(|| ClientError::Read {
                path: path.clone(),
                cause: io::Error::new(io::ErrorKind::NotFound, "there is no such file"),
            })?,
        };
        let owner = ENDINGS.iter().find(|(ending, _)| path.ends_with(ending)).map(|it| it.1);
        let layout = known_layout(&file, owner)?;
        let client = owner.or(layout.client);
        let is_users = client.is_some_and(|it| self.locations.user_files(it).contains(&path));
        self.take_local(client, &file);
        let (project, first) = (project_of(&path).filter(|_| !is_users), self.found.len());
        self.take(client, &file, layout, project);
        let mut locations = self.locations.clone();
        if let Some(project) = project.filter(|_| !path.ends_with(".claude.json")) {
            project.clone_into(&mut locations.project);
        }
        // A copy of a user's file, or a download, is no project's.
        let is_projects = client.is_some_and(|it| locations.project_files(it).contains(&path))
            || path.ends_with("config/mcporter.json");
        self.found[first..].iter_mut().for_each(|found| found.starts_in_project &= is_projects);
        if let Some(client) = client {
            self.apply_switches(0, client, std::slice::from_ref(&file), &locations);
        }
        self.take_other_projects(client, &file);
        // A file that the user names needs no trust of Codex's.
        if client == Some(Client::Codex) {
            self.found.iter_mut().for_each(|found| found.switched_off = None);
        }
        Ok(())
    }

    pub(super) fn read_snippet(&mut self, file: ClientFile) -> Result<(), ClientError> {
        let (layout, locations) = (known_layout(&file, None)?, self.locations.clone());
        let client = layout.client;
        self.take(client, &file, layout, Some(&locations.project));
        self.found.iter_mut().for_each(|found| found.starts_in_project = false);
        // These two keep their denials beside their servers.
        if let Some(client @ (Client::OpenCode | Client::Zed)) = client {
            self.apply_switches(0, client, &[file], &locations);
        }
        Ok(())
    }

    pub(super) fn report(&mut self, error: &ClientError) {
        if !self.unreadable.contains(&error.to_string()) {
            self.unreadable.push(error.to_string());
        }
    }

    pub(super) fn take(
        &mut self,
        client: Option<Client>,
        file: &ClientFile,
        layout: Layout,
        project: Option<&Path>,
    ) {
        let servers = layout.servers.into_iter();
        self.found.extend(servers.map(|named| Found::new(named, client, file, project)));
        self.files.push(file.path.clone());
    }

    /// Claude Code keeps a user's private servers for each project in its user file.
    fn take_local(&mut self, client: Option<Client>, file: &ClientFile) {
        let Some((project, settings)) = project_in(&file.root, &self.locations.project) else {
            return;
        };
        let servers = settings["mcpServers"].as_object().cloned().into_iter().flatten();
        self.found.extend(servers.map(|named| Found::new(named, client, file, Some(project))));
    }

    /// Fills each entry's missing keys from the entries of that name beneath it.
    fn merge_layers(&mut self, first: usize, files: &[ClientFile]) {
        // In OpenCode 2's layout an entry replaces those beneath it.
        let is_whole = |found: &Found| {
            let file = files.iter().find(|file| file.path == found.file);
            file.and_then(ClientFile::nested_servers).is_some_and(|it| it.contains_key(&found.name))
        };
        let mut merged = IndexMap::<String, Found>::new();
        for lower in self.found.split_off(first) {
            match merged.get_mut(&lower.name) {
                Some(upper) if is_whole(upper) => {}
                Some(upper) => fill(&mut upper.entry, lower.entry),
                None => drop(merged.insert(lower.name.clone(), lower)),
            }
        }
        self.found.extend(merged.into_values());
    }

    pub(super) fn apply_switches(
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
    /// The project that it is kept to.
    pub(super) fn scope(&self) -> Option<&Path> {
        self.project.as_deref().filter(|_| self.starts_in_project)
    }

    pub(super) fn new(
        (name, entry): (String, Value),
        client: Option<Client>,
        file: &ClientFile,
        project: Option<&Path>,
    ) -> Self {
        let (file, project) = (file.path.clone(), project.map(Path::to_owned));
        let (starts_in_project, rules) = (project.is_some(), Rules::default());
        Self {
            name,
            entry,
            client,
            file,
            project,
            starts_in_project,
            switched_off: None,
            rules,
            keeps_fallbacks: false,
        }
    }
}

/// An absolute path without leading `..`, since it may be saved as a `cwd`.
fn resolve(path: &Path, working_directory: &Path) -> PathBuf {
    let steps_up = path.components().take_while(|part| *part == Component::ParentDir).count();
    let path = match working_directory.ancestors().nth(steps_up) {
        Some(base) => base.join(path.components().skip(steps_up).collect::<PathBuf>()),
        None => working_directory.join(path),
    };
    path.components().collect()
}

fn known_layout(file: &ClientFile, owner: Option<Client>) -> Result<Layout, ClientError> {
    file.layout(owner)?.or_else(|| owner.map(|_| Layout::default())).ok_or_else(|| {
        let keys = KEYS.map(|(key, _)| format!("`{key}`")).join(", ");
        file.malformed(format!("it has no servers; expected one of {keys}"))
    })
}

/// The directory that holds a file, or that holds its `.vscode`, `.cursor` or the like.
fn project_of(file: &Path) -> Option<&Path> {
    let directory = file.parent()?;
    let is_settings = [".vscode", ".cursor", ".gemini", ".codex", ".zed", ".opencode"]
        .iter()
        .any(|name| directory.ends_with(name))
        || file.ends_with("config/mcporter.json");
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

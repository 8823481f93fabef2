//! The entries that a client reads from one of its files, each with its exact place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::file::ClientFile;
use super::layout::is_entry;
use super::own::OwnEntry;
use super::{Client, Export, Locations};

#[derive(Clone)]
pub(super) struct Held {
    /// The keys from the file's root to the entry. The last is its name.
    pub(super) keys: Vec<String>,
    /// For Claude Code's private server of one project, that project.
    pub(super) project: Option<PathBuf>,
    pub(super) entry: Value,
}

impl Held {
    pub(super) fn name(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }
}

impl ClientFile {
    pub(super) fn held(&self, client: Client) -> Vec<Held> {
        let mut held = Vec::new();
        let mut take = |block: &[String], project: Option<&Path>| {
            let entries = self.at(block).and_then(Value::as_object).into_iter().flatten();
            // OpenCode 2 has settings beside its servers.
            let entries =
                entries.filter(|(_, entry)| client != Client::OpenCode || is_entry(entry));
            held.extend(entries.map(|(name, entry)| Held {
                keys: [block, std::slice::from_ref(name)].concat(),
                project: project.map(Path::to_owned),
                entry: entry.clone(),
            }));
        };
        let block = self.servers_block(client);
        (1..=block.len()).for_each(|depth| take(&block[..depth], None));
        let projects = self.root["projects"].as_object().filter(|_| client == Client::Claude);
        for project in projects.into_iter().flat_map(serde_json::Map::keys) {
            take(&project_block(project), Some(Path::new(project)));
        }
        held
    }

    /// The keys under which a new entry for all projects goes.
    pub(super) fn servers_block(&self, client: Client) -> Vec<String> {
        let nested = self.nested_servers().filter(|_| client == Client::OpenCode);
        let keys = [client.format_of(&self.path).servers_key()].into_iter();
        keys.chain(nested.map(|_| "servers")).map(str::to_owned).collect()
    }

    pub(super) fn at(&self, keys: &[String]) -> Option<&Value> {
        keys.iter().try_fold(&self.root, |value, key| value.get(key))
    }
}

pub(super) fn project_block(project: &str) -> Vec<String> {
    ["projects", project, "mcpServers"].map(str::to_owned).into()
}

/// Those of these files that exist and can be read.
pub(super) fn readable(client: Client, paths: &[PathBuf]) -> impl Iterator<Item = ClientFile> {
    let read = move |path: &PathBuf| ClientFile::read(path, client == Client::Codex).ok()?;
    paths.iter().filter(|path| path.is_file()).filter_map(read)
}

/// A message for each file of a client that starts a clawmcp that is no longer there.
pub(crate) fn moved_programs(locations: &Locations) -> Vec<String> {
    let (mut messages, mut seen) = (Vec::new(), BTreeSet::new());
    for client in Export::TARGETS.iter().copied() {
        let user_files = locations.user_files(client);
        let mut paths = [user_files.clone(), locations.project_files(client)].concat();
        paths.retain(|path| seen.insert(path.clone()));
        for file in readable(client, &paths) {
            let held = file.held(client);
            let own = held.iter().filter_map(|held| OwnEntry::of(&held.entry));
            let gone: BTreeSet<_> = own.filter(OwnEntry::has_moved).map(|it| it.program).collect();
            let cure = if user_files.contains(&file.path) {
                format!("run `clawmcp setup {}`", client.id())
            } else {
                "put the new path there".to_owned()
            };
            let path = file.path.display();
            messages.extend(gone.iter().map(|program| {
                format!("{path} has {client} start {program}, which is not there; {cure}")
            }));
        }
    }
    messages
}

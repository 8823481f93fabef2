//! Takes back what setups changed, and keeps what has been edited since.

use std::path::PathBuf;

use clawmcp_config::{Config, SavedServer};
use indexmap::IndexMap;

use super::change::{Editor, Reverted};
use super::record::{FileRecord, Record};
use super::{Setup, SetupError};
use crate::clients::export::HUB_NAME;
use crate::clients::held::readable;
use crate::clients::own::is_hub;
use crate::clients::{Client, ClientError, Export};

/// What an undo did, or would do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Undone {
    /// The clients' files that a setup had changed.
    pub files: Vec<UndoneFile>,
    /// The saved servers that it had added or changed, by name.
    pub servers: Vec<(String, Fate)>,
    /// Each file that could not be restored, with the cause. Another undo tries it again.
    pub failures: Vec<String>,
}

/// What an undo did to one file.
#[non_exhaustive]
pub struct UndoneFile {
    /// Whose it is.
    pub client: Client,
    /// Where it is.
    pub path: PathBuf,
    /// The entries that a setup had changed, by name.
    pub entries: Vec<(String, Fate)>,
    /// Its entries that may still use a saved server.
    remaining: Vec<serde_json::Value>,
}

clawmcp_config::opaque_debug!(UndoneFile);

/// What an undo does with an entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    /// It is again as it was.
    Restored,
    /// It was not there before.
    Removed,
    /// It stays as it is now, for this reason.
    Kept(String),
}

impl Fate {
    fn undone(is_there: bool) -> Self {
        if is_there { Self::Restored } else { Self::Removed }
    }

    fn edited() -> Self {
        Self::Kept("it was edited since".to_owned())
    }

    /// Whether the entry changes.
    pub fn is_change(&self) -> bool {
        !matches!(self, Self::Kept(_))
    }
}

impl Setup {
    /// Unless it `writes`, it only says what it would do. The caller holds [`Self::lock`].
    pub fn undo(&self, writes: bool) -> Result<Undone, SetupError> {
        let paths = self.registry.paths();
        let (mut record, mut undone) = (Record::read(paths)?, Undone::default());
        for client in self.chosen() {
            let Some(mut own) = record.clients.remove(client.id()) else { continue };
            own.files.retain(|file| match restore(client, file, writes) {
                Ok(file) => {
                    undone.files.push(file);
                    false
                }
                Err(error) => {
                    undone.failures.push(error.to_string());
                    true
                }
            });
            if !own.files.is_empty() {
                record.clients.insert(client.id().to_owned(), own);
            }
        }
        // The saved servers go last, when no client needs them.
        if record.clients.is_empty() {
            self.restore_servers(&mut record, &mut undone, writes)?;
        }
        if writes {
            record.write(paths)?;
        }
        Ok(undone)
    }

    fn restore_servers(
        &self,
        record: &mut Record,
        undone: &mut Undone,
        writes: bool,
    ) -> Result<(), SetupError> {
        let savings = std::mem::take(&mut record.servers);
        if savings.is_empty() {
            return Ok(());
        }
        let config = self.registry.config()?;
        let saved = |config: &Config, name: &str| config.server(name).map(SavedServer::modernized);
        let mut restored = IndexMap::new();
        for saving in savings.iter().rev() {
            let entry =
                restored.entry(&saving.name).or_insert_with(|| saved(&config, &saving.name));
            if entry.as_ref() == Some(&saving.after) {
                entry.clone_from(&saving.before);
            }
        }
        restored.reverse();
        restored.retain(|name, entry| {
            let original = savings.iter().find(|it| it.name == **name).map(|it| &it.before);
            let now = saved(&config, name);
            if now.is_none() || Some(&now) == original {
                return false;
            }
            let fate = if Some(&*entry) == original {
                self.need_of(name, &config, undone)
                    .map_or(Fate::undone(entry.is_some()), Fate::Kept)
            } else {
                Fate::edited()
            };
            undone.servers.push(((*name).clone(), fate.clone()));
            fate.is_change()
        });
        if writes && !restored.is_empty() {
            self.registry.edit(|draft| {
                for (name, entry) in restored {
                    match entry {
                        _ if saved(draft.before(), name) != saved(&config, name) => {}
                        Some(entry) => draft.set_server(name, entry)?,
                        None => drop(draft.remove_server(name)),
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// What would be lost with this saved server.
    fn need_of(&self, name: &str, config: &Config, undone: &Undone) -> Option<String> {
        let server = config.server(name)?.server().filter(|server| server.uses_oauth());
        let status =
            server.and_then(|it| crate::credentials(config).account(it).ok()?.status().ok());
        if status.is_some_and(|status| status.source.is_some()) {
            return Some("you have signed in to it".to_owned());
        }
        Export::TARGETS.iter().copied().find_map(|client| {
            let paths = [self.locations.user_files(client), self.locations.project_files(client)];
            readable(client, &paths.concat()).find_map(|file| {
                let restored = undone.files.iter().find(|it| it.path == file.path);
                let held = || file.held(client).into_iter().map(|held| held.entry).collect();
                let entries = restored.map_or_else(held, |it| it.remaining.clone());
                let is_user = |entry| {
                    self.serving(client, entry)
                        .is_some_and(|own| is_hub(entry) || own.server() == Some(name))
                };
                entries.iter().any(is_user).then(|| format!("{} uses it", file.path.display()))
            })
        })
    }
}

fn restore(client: Client, record: &FileRecord, writes: bool) -> Result<UndoneFile, ClientError> {
    let (path, mut editor) = (record.path.clone(), Editor::open(client, &record.path)?);
    let (original, mut outcomes) = (editor.file.text.clone(), IndexMap::new());
    // A file that is gone is not made again.
    for change in record.changes.iter().rev().filter(|_| path.exists()) {
        let outcome = editor.revert(change)?;
        let known = outcomes.entry(&change.keys).or_insert(outcome);
        if (*known, outcome) != (Reverted::Now, Reverted::Already) {
            *known = outcome;
        }
    }
    if writes && editor.file.text != original {
        let text = Some(editor.file.text.as_str());
        crate::clients::file::commit(
            &editor.file.path,
            &original,
            text.filter(|text| !(record.created && text.is_empty())),
        )?;
    }
    let entries = outcomes.into_iter().rev().filter_map(|(keys, outcome)| {
        let fate = match outcome {
            Reverted::Now => Fate::undone(editor.file.at(keys).is_some()),
            Reverted::Already => return None,
            Reverted::Superseded => Fate::edited(),
        };
        Some((keys.last()?.clone(), fate))
    });
    let entries: Vec<_> = entries.collect();
    // A hub that was there before the setup did not offer the servers that it saved.
    let has_older_hub = entries.contains(&(HUB_NAME.to_owned(), Fate::Restored));
    let remaining = editor.file.held(client).into_iter();
    let remaining = remaining.filter(|held| !(has_older_hub && held.name() == HUB_NAME));
    Ok(UndoneFile { client, path, entries, remaining: remaining.map(|held| held.entry).collect() })
}

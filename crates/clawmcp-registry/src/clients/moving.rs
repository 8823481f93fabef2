//! Moves the literal secrets of the config into the store.

use std::path::PathBuf;

use clawmcp_config::redact::{self, Lifted};
use clawmcp_config::{Config, ConfigError, SavedServer, Scrubbed};
use serde::Serialize;
use serde_json::Value;

use super::{Note, Notes, OpenClawExport};
use crate::registry::find;
use crate::secrets::{SecretNames, SecretUse, has_openclaw, secrets};
use crate::{Error, Level, Registry};

/// Whose secrets to move.
#[derive(Debug)]
pub struct SecretMove {
    /// The absolute path of `clawmcp`, for the entries that OpenClaw starts.
    pub program: String,
    /// Empty means every server.
    pub names: Vec<String>,
}

/// What a [`SecretMove`] did, or would do.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MovedSecrets {
    /// Each secret that is now a reference.
    pub moved: Vec<MovedSecret>,
    /// The servers that OpenClaw now reaches through `clawmcp connect`.
    pub through_clawmcp: Vec<String>,
    /// The backups that were rewritten.
    pub backups: Vec<PathBuf>,
    /// Files that still hold a secret.
    pub remaining: Vec<PathBuf>,
    /// Why a secret stays.
    pub notes: Vec<Note>,
}

/// One secret, without its value.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MovedSecret {
    /// The entry.
    pub server: String,
    /// Where in the entry, such as `env.API_TOKEN`.
    pub place: String,
    /// What the store calls it.
    pub name: String,
}

struct Change<'c> {
    saved: &'c SavedServer,
    lifted: Lifted,
}

impl SecretMove {
    /// What [`Self::apply`] would do to the config.
    pub fn preview(&self, config: &Config) -> Result<MovedSecrets, Error> {
        Ok(self.plan(config)?.1)
    }

    /// Stores the secrets, then edits the config, then its backups. If it is cut short, every
    /// server still works, and running it again finishes the backups.
    pub fn apply(&self, registry: &Registry) -> Result<MovedSecrets, Error> {
        let config = registry.config()?;
        let (changes, mut report) = self.plan(&config)?;
        if !changes.is_empty() {
            commit(registry, &config, &changes)
                .inspect_err(|_| forget_unused(registry, &report))?;
        }
        let Scrubbed { rewritten, remaining } = scrub(registry)?;
        (report.backups, report.remaining) = (rewritten, remaining);
        Ok(report)
    }

    fn plan<'c>(&self, config: &'c Config) -> Result<(Vec<Change<'c>>, MovedSecrets), Error> {
        let chosen: Vec<_> = self
            .names
            .iter()
            .map(|it| Ok(find(config, it)?.name()))
            .collect::<Result<_, Error>>()?;
        let is_chosen = |it: &&SavedServer| chosen.is_empty() || chosen.contains(&it.name());
        let (mut changes, mut report) = (Vec::new(), MovedSecrets::default());
        let (mut names, has_openclaw) = (SecretNames::new(config), has_openclaw(config));
        for saved in config.servers().iter().filter(is_chosen) {
            let (server, mut notes) = (saved.name(), Notes::about(saved.name()));
            let mut lifted = redact::lift(&saved.modernized(), |key| names.next(server, key));
            for place in &lifted.kept {
                notes.warn(format!(
                    "{place} stays, since it is mixed with a variable or a sign-in depends on it"
                ));
            }
            if !lifted.secrets.is_empty() {
                let needs_wrapper = has_openclaw && saved.wrapper().is_none();
                match self.entry(config, saved, &lifted.entry, needs_wrapper) {
                    Ok(entry) => {
                        lifted.entry = entry;
                        report.through_clawmcp.extend(needs_wrapper.then(|| server.to_owned()));
                        report.moved.extend(lifted.secrets.iter().map(|it| MovedSecret {
                            server: server.to_owned(),
                            place: it.place.clone(),
                            name: it.name.clone(),
                        }));
                        changes.push(Change { saved, lifted });
                    }
                    Err(reason) => notes.leave_out(Level::Warning, &reason),
                }
            }
            report.notes.extend(notes.list);
        }
        Ok((changes, report))
    }

    /// What to save, or the reason that the entry stays as it is.
    fn entry(
        &self,
        config: &Config,
        saved: &SavedServer,
        lifted: &Value,
        needs_wrapper: bool,
    ) -> Result<Value, String> {
        saved.require_valid().map_err(|error| error.to_string())?;
        if !needs_wrapper {
            return Ok(lifted.clone());
        }
        OpenClawExport::wrapped(&self.program, config, saved, lifted)
            .map_err(|reason| format!("OpenClaw cannot read the store, and {reason}"))
    }
}

fn commit(registry: &Registry, config: &Config, changes: &[Change]) -> Result<(), Error> {
    // The keychain may keep us waiting, so this is done outside the config's lock.
    let store = secrets(config);
    for secret in changes.iter().flat_map(|change| &change.lifted.secrets) {
        store.set(&secret.name, &secret.value).map_err(Error::Secret)?;
    }
    registry.edit(|draft| {
        for Change { saved, lifted } in changes {
            if draft.before().server(saved.name()).map(SavedServer::written)
                != Some(saved.written())
            {
                let path = config.paths().config_file().to_owned();
                return Err(ConfigError::conflict(path).into());
            }
            draft.set_server(saved.name(), lifted.entry.clone())?;
        }
        Ok(())
    })
}

/// Another move may have saved references to the very same names meanwhile.
fn forget_unused(registry: &Registry, report: &MovedSecrets) {
    let Ok(config) = registry.config() else { return };
    for secret in SecretUse::all(&config).iter().filter(|it| it.servers.is_empty()) {
        if report.moved.iter().any(|moved| moved.name == secret.name) {
            let _ = secrets(&config).remove(&secret.name);
        }
    }
}

fn scrub(registry: &Registry) -> Result<Scrubbed, Error> {
    let config = registry.config()?;
    let (store, mut values) = (secrets(&config), Vec::new());
    for SecretUse { name, servers, problem, .. } in SecretUse::all(&config) {
        if !servers.is_empty() && problem.is_none() {
            values.extend(store.value(&name).map_err(Error::Secret)?.map(|value| (name, value)));
        }
    }
    if values.is_empty() {
        return Ok(Scrubbed::default());
    }
    // `setup --undo` needs these as they are.
    let own = config.paths().own_state_dir();
    let copies = std::fs::read_dir(own.join("replaced")).into_iter().flatten().flatten();
    let others: Vec<_> = copies.map(|it| it.path()).chain([own.join("setup.json")]).collect();
    registry.edit(|draft| Ok(draft.before().scrub_backups(&values, &others)?))
}

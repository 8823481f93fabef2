//! The stored secrets that belong to a config: who uses them, and what to call a new one.

use std::collections::BTreeSet;

use clawmcp_config::redact::shell_word;
use clawmcp_config::{Config, SavedServer, StoredSecrets, variables_in};
use clawmcp_credentials::Secrets;
use serde::Serialize;

use crate::clients::variable_name;

/// How much of a name comes from its server and key.
const LONGEST_STEM: usize = 100;

/// One stored secret, as `secrets list --json` has it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretUse {
    /// What `${…}` calls it.
    pub name: String,
    /// `value` or `command`, unless there is a `problem`.
    pub source: Option<String>,
    /// The entries that refer to it.
    pub servers: Vec<String>,
    /// Whether a variable of this process takes its place.
    pub overridden: bool,
    /// Why it cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl SecretUse {
    /// Every stored secret, by name. Opens no keychain.
    pub fn all(config: &Config) -> Vec<Self> {
        let (environment, store) = (config.environment(), secrets(config));
        let describe = |name: &str| {
            let source = store.source(name);
            Self {
                name: name.to_owned(),
                problem: source.as_ref().err().map(ToString::to_string),
                source: source.ok().flatten(),
                servers: secret_users(config, name).map(|it| it.name().to_owned()).collect(),
                overridden: !environment.is_stored(name),
            }
        };
        environment.store().into_iter().flat_map(StoredSecrets::names).map(describe).collect()
    }
}

/// Gives out names for new secrets that no variable, secret or reference has.
#[derive(Debug)]
pub struct SecretNames(BTreeSet<String>);

impl SecretNames {
    /// Knows what is taken in `config`.
    pub fn new(config: &Config) -> Self {
        let environment = config.environment();
        let section = config.written_section().map(ToString::to_string).unwrap_or_default();
        let stored = environment.store().into_iter().flat_map(StoredSecrets::names);
        let set = environment.expose_vars().keys().map(String::as_str);
        Self(variables_in(&section).chain(stored).chain(set).map(str::to_owned).collect())
    }

    /// Whether this name is taken.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// It is never the bare key, which a shell may one day have with another value.
    pub fn next(&mut self, server: &str, key: &str) -> String {
        let (server, key) = (variable_name(server), variable_name(key.trim_start_matches('-')));
        let prefix = if key.starts_with(&format!("{server}_")) { "MCP" } else { &server };
        let mut stem = format!("{prefix}_{key}");
        stem.truncate(LONGEST_STEM);
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }
}

/// The store that `${NAME}` in this config's entries reads.
pub fn secrets(config: &Config) -> Secrets {
    Secrets::new(config.paths(), config.environment())
}

/// The entries that refer to `${name}`.
pub fn secret_users<'c>(config: &'c Config, name: &str) -> impl Iterator<Item = &'c SavedServer> {
    let refers =
        move |it: &&SavedServer| variables_in(&it.written().to_string()).any(|it| it == name);
    config.servers().iter().filter(refers)
}

/// Whether OpenClaw runs on this config: it has written to it, or it is installed.
pub fn has_openclaw(config: &Config) -> bool {
    let path = config.environment().var("PATH");
    config.has_other_sections() || which::which_in("openclaw", path, "/").is_ok()
}

/// What to tell the user, if OpenClaw's own agent would start this entry without its secrets.
pub fn unreadable_to_openclaw(config: &Config, saved: &SavedServer) -> Option<String> {
    let server = saved.server().filter(|_| saved.wrapper().is_none())?;
    let name = server.stored_secrets().find(|name| config.environment().var(name).is_none())?;
    has_openclaw(config).then(|| {
        format!(
            "OpenClaw cannot read the stored {name}; for its agent, run `clawmcp export openclaw {} --write`",
            shell_word(saved.name())
        )
    })
}

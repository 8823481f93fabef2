//! The file by which `reload` tells every program that follows the config to restart servers.

use std::collections::BTreeMap;
use std::time::SystemTime;

use clawmcp_config::{ConfigError, Paths, StateFile};
use serde::{Deserialize, Serialize};

use crate::cache::DiskCache;
use crate::registry::find;
use crate::{Error, Registry};

/// When all servers were last reloaded, and each one since.
#[derive(Default, Serialize, Deserialize)]
pub struct Reloads {
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    servers: BTreeMap<String, String>,
}

impl Reloads {
    pub(crate) fn file(paths: &Paths) -> StateFile<Self> {
        StateFile::new(paths.own_state_dir().join("reload.json"), 16 * 1024 * 1024)
    }

    /// As the file has them now.
    pub fn read(paths: &Paths) -> Self {
        Self::file(paths).current().unwrap_or_default()
    }

    /// Whether this server has been reloaded since `earlier` was read.
    pub fn asks_since(&self, earlier: &Self, server: &str) -> bool {
        let is_new = |now: Option<&String>, then| now.is_some() && now != then;
        is_new(self.at.as_ref(), earlier.at.as_ref())
            || is_new(self.servers.get(server), earlier.servers.get(server))
    }
}

impl Registry {
    /// Makes every program that follows this config restart its servers and list them anew.
    pub fn reload(&self) -> Result<(), Error> {
        let paths = self.paths();
        if !paths.state_dir().exists() && !paths.config_file().exists() {
            return Ok(());
        }
        let _turn = take_turn(paths)?;
        announce(paths, None, &Reloads { at: Some(now()), servers: BTreeMap::new() })
    }

    /// Like [`Self::reload`], for these servers alone. The others keep their state.
    #[doc(hidden)]
    pub fn reload_only(&self, names: &[String]) -> Result<(), Error> {
        let (config, mut saved_names) = (self.config()?, Vec::new());
        for name in names {
            let saved = find(&config, name)?;
            if !saved.is_enabled() {
                return Err(Error::Disabled(saved.name().to_owned()));
            }
            saved_names.push(saved.name());
        }
        let _turn = take_turn(self.paths())?;
        let mut reloads = Reloads::read(self.paths());
        reloads.servers.extend(saved_names.iter().map(|name| ((*name).to_owned(), now())));
        announce(self.paths(), Some(&saved_names), &reloads)
    }
}

fn take_turn(paths: &Paths) -> Result<std::fs::File, Error> {
    let locked = clawmcp_config::files::lock(&paths.own_state_dir().join("reload.lock"));
    Ok(locked.map_err(|source| ConfigError::write(paths.own_state_dir(), source))?)
}

fn announce(paths: &Paths, only: Option<&[&str]>, reloads: &Reloads) -> Result<(), Error> {
    let written = DiskCache::clear(paths, only).and_then(|()| Reloads::file(paths).write(reloads));
    Ok(written.map_err(|source| ConfigError::write(paths.own_state_dir(), source))?)
}

fn now() -> String {
    humantime::format_rfc3339_nanos(SystemTime::now()).to_string()
}

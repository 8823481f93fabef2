//! Probes a plan and saves it. Nothing is stored before the probe has passed.

use std::sync::Arc;

use clawmcp_config::{Config, SavedServer, Server};
use clawmcp_registry::internal::{SecretNames, probing, secrets};
use clawmcp_registry::{Probe, ProbeReport, Registry, pool_options};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{Error, Input, Plan};

/// A probe that is no reason to give up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trial {
    /// The server has listed its tools.
    Works,
    /// It wants a sign-in, and the entry now says so.
    NeedsSignIn,
}

impl Plan {
    /// Fails if an entry has this name. None is ever replaced by an install.
    pub fn require_unused(config: &Config, name: &str) -> Result<(), Error> {
        config.server(name).map_or(Ok(()), |_| Err(Error::Taken(name.to_owned())))
    }

    /// Fails with every input that it still needs.
    pub fn require_complete(&self) -> Result<(), Error> {
        if self.missing.is_empty() {
            return Ok(());
        }
        Err(Error::Missing(self.missing.iter().map(Input::summary).collect()))
    }

    /// The server as it would be, with its new secrets filled in from memory.
    pub fn server(&self, config: &Config) -> Result<Arc<Server>, Error> {
        self.require_complete()?;
        let mut entry = self.entry.clone();
        entry.shift_remove("enabled");
        if self.is_new_address() {
            // Publishers get it wrong, so the probe tries both.
            entry.shift_remove("transport");
        }
        let values = self
            .secrets
            .iter()
            .map(|(name, value)| (name.clone(), value.expose_secret().to_owned()));
        let environment = config.environment().with_vars(values);
        Ok(Arc::new(Server::new(&self.name, &entry.into(), &environment)?))
    }

    /// A probe of [`Self::server`], whose report goes to [`Self::judge`].
    pub fn probe(&self, config: &Config) -> Result<Probe, Error> {
        let options = probing(config, pool_options(config).await_downloads());
        Ok(Probe::new([self.server(config)?], options))
    }

    /// Notes in the entry what the probe has found.
    pub fn judge(&mut self, report: &ProbeReport) -> Result<Trial, Error> {
        let is_remote = self.entry.contains_key("url");
        if let Some(probed) = report.servers.values().next() {
            if is_remote {
                self.entry.insert("transport".to_owned(), probed.transport.as_str().into());
            }
            return Ok(Trial::Works);
        }
        let failure = report.failures().next();
        let may_sign_in = match &self.replaces {
            // A sign-in belongs to its address.
            Some(old) => !old["auth"].is_null() && self.is_new_address(),
            None => is_remote && !self.has_credentials,
        };
        if may_sign_in && failure.is_some_and(|failure| failure.is_unauthorized) {
            self.entry.insert("auth".to_owned(), "oauth".into());
            return Ok(Trial::NeedsSignIn);
        }
        Err(Error::Probe(failure.map_or("it did not start".to_owned(), |it| it.message.clone())))
    }

    /// Stores the secrets and saves the entry, or does neither. It blocks.
    pub fn save(&self, registry: &Registry) -> Result<(), Error> {
        self.require_complete()?;
        let (mut refusal, mut stored) = (None, Vec::new());
        // Under the config's lock, so that of two installs the loser touches no secret of the winner.
        let saved = registry.edit(|draft| {
            refusal = self.require_unchanged(draft.before()).err();
            if refusal.is_some() {
                return Ok(());
            }
            let store = secrets(draft.before());
            for (name, value) in &self.secrets {
                store.set(name, value).map_err(clawmcp_registry::Error::Secret)?;
                stored.push((store.clone(), name));
            }
            Ok(draft.set_server(&self.name, self.entry.clone().into())?)
        });
        if saved.as_ref().is_err_and(|error| !matches!(error, clawmcp_registry::Error::Orphan(_))) {
            for (store, name) in stored {
                // The first failure is the one to report, and `secrets list` shows what is left.
                let _ = store.remove(name);
            }
        }
        saved?;
        refusal.map_or(Ok(()), Err)
    }

    fn require_unchanged(&self, config: &Config) -> Result<(), Error> {
        match &self.replaces {
            None => Self::require_unused(config, &self.name)?,
            Some(old) if config.server(&self.name).map(SavedServer::written) == Some(old) => {}
            Some(_) => return Err(Error::Overtaken(format!("`{}`", self.name))),
        }
        let taken = SecretNames::new(config);
        let clash = self.secret_names().find(|name| taken.has(name));
        clash.map_or(Ok(()), |name| Err(Error::Overtaken(format!("the secret {name}"))))
    }

    fn is_new_address(&self) -> bool {
        let old: Option<&Value> = self.replaces.as_ref().and_then(|old| old.get("url"));
        self.entry.get("url").is_some_and(|url| Some(url) != old)
    }
}

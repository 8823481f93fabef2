//! Has OpenClaw's own agent reach servers through `clawmcp connect`, and so use our sign-ins.

use clawmcp_config::{Config, SavedServer, Wrapper, redact};
use clawmcp_credentials::{SignInState, TokenSource};
use serde::Serialize;
use serde_json::{Map, Value};

use super::portable::is_per_requester;
use super::variables::{self, PROXIES, SESSION_BUS, SETTINGS};
use crate::clients::own::is_ours;
use crate::clients::{Note, Notes};
use crate::registry::find;
use crate::{Error, Level, Registry};

/// Which of the config's entries to rewrite, or to restore.
#[derive(Debug)]
pub struct OpenClawExport {
    /// The absolute path of `clawmcp`.
    pub program: String,
    /// Empty means each server that we sign in to, hold a secret for or confine, and each that is
    /// rewritten already.
    pub names: Vec<String>,
    /// What rules are to know OpenClaw by, in place of `openclaw` or an entry's earlier name.
    pub client_name: Option<String>,
    /// Restores the entries.
    pub undo: bool,
    /// Also rewrites entries that hold a secret, and shows it.
    pub with_secrets: bool,
}

/// What an [`OpenClawExport`] did, or would do.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Rewritten {
    /// The entries as OpenClaw sees them afterwards.
    pub servers: Map<String, Value>,
    /// Those of them that were written.
    pub updated: Vec<String>,
    /// Why a server is left out, and what remains to be done.
    pub notes: Vec<Note>,
}

impl OpenClawExport {
    /// What [`Self::apply`] would write.
    pub fn preview(&self, config: &Config) -> Result<Rewritten, Error> {
        let mut rewritten = Rewritten::default();
        for saved in self.select(config)? {
            let mut notes = Notes::about(saved.name());
            let entry = match self.wrapper(config, saved.name()) {
                None => {
                    if let Some(name) = saved.server().and_then(|it| it.stored_secrets().next()) {
                        notes.warn(format!("OpenClaw by itself cannot read the stored {name}"));
                    }
                    Ok(saved.written().clone())
                }
                Some(wrapper) => self
                    .check(saved, config, &mut notes)
                    .map(|()| wrapper.wrap(saved.name(), &saved.modernized())),
            };
            match entry {
                Ok(entry) => {
                    let shown = if self.with_secrets { entry } else { redact::entry(&entry) };
                    rewritten.servers.insert(saved.name().to_owned(), shown);
                }
                Err(reason) => notes.leave_out(Level::Error, &reason),
            }
            rewritten.notes.extend(notes.list);
        }
        Ok(rewritten)
    }

    /// Rewrites the entries in one atomic edit. Their sign-ins stay.
    pub fn apply(&self, registry: &Registry) -> Result<Rewritten, Error> {
        // The keychain may keep us waiting, so sign-ins are looked at outside the config's lock.
        let mut rewritten = self.preview(&registry.config()?)?;
        if !rewritten.servers.is_empty() {
            rewritten.updated = registry.edit(|draft| {
                let is_updated = |name: &&String| {
                    let wrapper = self.wrapper(draft.before(), name);
                    draft.set_wrapper(name, wrapper.as_ref())
                };
                Ok(rewritten.servers.keys().filter(is_updated).cloned().collect())
            })?;
        }
        Ok(rewritten)
    }

    /// `entry` in a wrapper for `saved`, unless OpenClaw's agent would then lose that server.
    pub(in crate::clients) fn wrapped(
        program: &str,
        config: &Config,
        saved: &SavedServer,
        entry: &Value,
    ) -> Result<Value, String> {
        let (program, names, mut notes) =
            (program.to_owned(), Vec::new(), Notes::about(saved.name()));
        let export = Self { program, names, client_name: None, undo: false, with_secrets: true };
        export.check(saved, config, &mut notes)?;
        match (export.wrapper(config, saved.name()), notes.list.is_empty()) {
            (Some(wrapper), true) => Ok(wrapper.wrap(saved.name(), entry)),
            _ => Err(format!("would need your `clawmcp login {}` first", saved.name())),
        }
    }

    fn select<'c>(&self, config: &'c Config) -> Result<Vec<&'c SavedServer>, Error> {
        if !self.names.is_empty() {
            return self.names.iter().map(|name| find(config, name)).collect();
        }
        let is_our_sign_in = |saved: &SavedServer| {
            saved.is_enabled()
                && saved.server().is_some_and(|it| it.uses_oauth() && !is_per_requester(it))
                && saved.written()["oauth"]["authProfileId"].is_null()
        };
        let has_secret = |saved: &SavedServer| {
            saved.server().is_some_and(|it| it.secret_store().is_some() && !is_per_requester(it))
        };
        let is_confined = |saved: &SavedServer| {
            saved.is_enabled() && saved.server().is_some_and(|server| server.is_confined())
        };
        let needs_us = |saved| is_our_sign_in(saved) || has_secret(saved) || is_confined(saved);
        let is_meant =
            |saved: &&'c SavedServer| saved.wrapper().is_some() || !self.undo && needs_us(saved);
        Ok(config.servers().iter().filter(is_meant).collect())
    }

    /// Fails with the reason to leave the entry as it is.
    fn check(&self, saved: &SavedServer, config: &Config, notes: &mut Notes) -> Result<(), String> {
        let server = saved.require_valid().map_err(|error| error.to_string())?;
        if server.launch().is_none() {
            return Err("it has neither a `command` nor a `url`".to_owned());
        } else if is_per_requester(server) {
            return Err("each chat sender signs in to it through the Gateway".to_owned());
        } else if is_ours(saved.written()) {
            return Err("it starts clawmcp already".to_owned());
        }
        let secrets = redact::literal_secrets(saved.written());
        if !secrets.is_empty() && !self.with_secrets && saved.wrapper().is_none() {
            return Err(format!(
                "`{}` holds a secret, which OpenClaw may show once it is under `clawmcp`; run \
                 `clawmcp secrets move`, or pass --with-secrets",
                secrets.join("`, `"),
            ));
        }
        // OpenClaw stops renewing a token of its own once it no longer connects by itself.
        let account = crate::credentials(config).account(server).ok();
        if let Some(status) = account.and_then(|account| account.status().ok())
            && (status.state != SignInState::Authorized
                || status.source == Some(TokenSource::Openclaw))
        {
            notes.warn(format!("OpenClaw will need your `clawmcp login {}`", saved.name()));
        }
        Ok(())
    }

    /// OpenClaw passes on only `HOME`, `PATH` and the like, and may run as a service, where a
    /// reference to a variable of this shell would stay as it is written.
    fn wrapper(&self, config: &Config, server: &str) -> Option<Wrapper> {
        let value = |name: &str| config.environment().var(name).filter(|it| !it.is_empty());
        let literal = clawmcp_config::escape_references;
        let mut env = Vec::new();
        for (name, path) in variables::whole_location(config) {
            env.push((name, literal(&path)));
        }
        env.extend(
            SETTINGS.iter().filter_map(|name| Some(((*name).to_owned(), literal(value(name)?)))),
        );
        for name in PROXIES.into_iter().chain(SESSION_BUS) {
            // The bus is found in its usual place without being named.
            let Some(text) = value(name).filter(|it| !it.contains("/run/user/")) else { continue };
            // OpenClaw has references only to names in upper case.
            if name == name.to_ascii_uppercase() {
                env.push((name.to_owned(), format!("${{{name}}}")));
            } else if !text.contains('@') && value(&name.to_ascii_uppercase()).is_none() {
                env.push((name.to_owned(), literal(text)));
            }
        }
        let client_name = match config.server(server).and_then(SavedServer::wrapper) {
            _ if self.client_name.is_some() => self.client_name.clone(),
            Some(earlier) => earlier.client_name().map(str::to_owned),
            None => Some("openclaw".to_owned()),
        };
        (!self.undo).then(|| Wrapper::new(&literal(&self.program), env).calling_as(client_name))
    }
}

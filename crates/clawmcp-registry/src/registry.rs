use std::sync::Arc;

use clawmcp_config::schema::Transport;
use clawmcp_config::{Config, Draft, Environment, Paths, SavedServer, Server, closest};
use clawmcp_pool::{Pool, PoolOptions};
use serde_json::{Map, Value};

use crate::watcher::FileWatcher;
use crate::{Error, by_name};

/// The servers saved in one config file.
#[derive(Debug, Clone)]
pub struct Registry {
    paths: Paths,
    environment: Environment,
    pub(crate) watcher: Option<FileWatcher>,
    pub(crate) further_inputs: Vec<std::path::PathBuf>,
    pub(crate) awaits_mending: bool,
}

impl Registry {
    /// The user's own registry, found as OpenClaw finds it.
    pub fn open() -> Result<Self, Error> {
        let environment = Environment::from_process();
        Ok(Self::at(Paths::resolve(&environment, None)?, environment))
    }

    /// The registry at `paths`, with `environment` for its `${VAR}` references.
    pub fn at(paths: Paths, environment: Environment) -> Self {
        Self {
            paths,
            environment,
            watcher: None,
            further_inputs: Vec::new(),
            awaits_mending: false,
        }
    }

    /// Whatever follows this registry learns of edits from `watcher`, and does not poll for itself.
    #[doc(hidden)]
    #[must_use]
    pub fn watched_by(self, watcher: &FileWatcher) -> Self {
        Self { watcher: Some(watcher.clone()), ..self }
    }

    /// Whatever follows this registry also takes it up anew when one of these files changes.
    #[doc(hidden)]
    #[must_use]
    pub fn also_watching(self, files: &[std::path::PathBuf]) -> Self {
        Self { further_inputs: files.to_vec(), ..self }
    }

    /// Whatever follows this registry may start on a syntax error, and has no servers until that is mended.
    #[doc(hidden)]
    #[must_use]
    pub fn awaiting_mending(self) -> Self {
        Self { awaits_mending: true, ..self }
    }

    /// Where the config and the state are.
    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The variables that it was opened with.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Reads the config as it is now.
    pub fn config(&self) -> Result<Config, Error> {
        Ok(Config::load(&self.paths, &self.environment)?)
    }

    /// The enabled servers as they are saved now, with the user's sign-ins. Starts none of them.
    ///
    /// An entry that is not valid is left out; [`Config::issues`] says why.
    pub fn pool(&self) -> Result<Pool, Error> {
        self.pool_with(|options| options)
    }

    /// Like [`Self::pool`], with a tool policy, a credential store or a client of your own.
    pub fn pool_with(
        &self,
        adjust: impl FnOnce(PoolOptions) -> PoolOptions,
    ) -> Result<Pool, Error> {
        let config = self.config()?;
        let servers = config.servers().iter().filter_map(SavedServer::server).cloned();
        Ok(Pool::new(servers, adjust(crate::pool_options(&config))))
    }

    /// Makes any change to the `mcp` section in one atomic write.
    ///
    /// A server that is removed, moved to another URL or taken off OAuth loses its sign-in. One
    /// that is renamed keeps it.
    #[doc(hidden)]
    pub fn edit<T>(&self, change: impl FnOnce(&mut Draft) -> Result<T, Error>) -> Result<T, Error> {
        let (outcome, edited, renames) = Config::edit(&self.paths, &self.environment, |draft| {
            let outcome = change(draft)?;
            // Only these: by the next read, another program may have changed the others.
            let servers = draft.before().servers().iter().filter_map(SavedServer::server);
            let edited = servers.filter(|it| it.uses_oauth() && draft.has_changed(it.name()));
            Ok::<_, Error>((outcome, edited.cloned().collect::<Vec<_>>(), draft.renames().to_vec()))
        })?;
        if !edited.is_empty() {
            crate::sign_ins::follow_edit(&edited, &self.config()?, &renames)
                .map_err(Error::Orphan)?;
        }
        Ok(outcome)
    }

    /// Saves an entry under a name that is not taken.
    pub fn add(&self, name: &str, entry: Value) -> Result<(), Error> {
        self.edit(|draft| Ok(draft.set_server(unused_name(draft.before(), name)?, single(entry)?)?))
    }

    /// What [`Self::add`] would save, so that it can be probed first.
    #[doc(hidden)]
    pub fn preview_add(config: &Config, name: &str, entry: &Value) -> Result<Arc<Server>, Error> {
        resolve(config, unused_name(config, name)?, entry)
    }

    /// Saves an entry, replacing any of that name.
    pub fn set(&self, name: &str, entry: Value) -> Result<(), Error> {
        self.edit(|draft| Ok(draft.set_server(trimmed(name)?, single(entry)?)?))
    }

    /// Changes an entry, which `change` gets in the current spellings with references unexpanded.
    ///
    /// An entry that held only `enabled: false` overrides a server defined elsewhere, so enabling
    /// it removes it.
    pub fn update(
        &self,
        name: &str,
        change: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<(), Error> {
        self.edit(|draft| {
            let saved = find(draft.before(), name)?;
            let (name, was_enabled, entry) =
                (saved.name().to_owned(), saved.is_enabled(), changed(saved, change));
            if !was_enabled && entry.is_empty() {
                draft.remove_server(&name);
                return Ok(());
            }
            Ok(draft.set_server(&name, entry.into())?)
        })
    }

    /// What [`Self::update`] would save, so that it can be probed first.
    #[doc(hidden)]
    pub fn preview_update(
        config: &Config,
        name: &str,
        change: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<Arc<Server>, Error> {
        let saved = find(config, name)?;
        resolve(config, saved.name(), &changed(saved, change).into())
    }

    /// Removes an entry, even a broken one.
    pub fn unset(&self, name: &str) -> Result<(), Error> {
        self.edit(|draft| {
            let name = find(draft.before(), name)?.name().to_owned();
            draft.remove_server(&name);
            Ok(())
        })
    }
}

/// The entry of this name.
pub fn find<'c>(config: &'c Config, name: &str) -> Result<&'c SavedServer, Error> {
    config.server(name).or_else(|| config.server(name.trim())).ok_or_else(|| Error::UnknownServer {
        name: name.to_owned(),
        path: config.paths().config_file().to_owned(),
        closest: closest(name, config.servers().iter().map(SavedServer::name)).map(str::to_owned),
    })
}

/// Fails if the server is kept for other directories than the one that `config` was read in.
pub fn require_offered(config: &Config, server: &Server) -> Result<(), Error> {
    if server.is_offered_to(config.environment()) {
        return Ok(());
    }
    let projects = server.projects().unwrap_or_default().to_vec();
    Err(Error::OtherProject { name: server.name().to_owned(), projects })
}

/// The named entry, or else all of them sorted by name.
pub fn select<'c>(config: &'c Config, name: Option<&str>) -> Result<Vec<&'c SavedServer>, Error> {
    let mut selected = match name {
        Some(name) => vec![find(config, name)?],
        None => config.servers().iter().collect(),
    };
    selected.sort_by(|a, b| by_name(a.name(), b.name()));
    Ok(selected)
}

fn resolve(config: &Config, name: &str, entry: &Value) -> Result<Arc<Server>, Error> {
    Ok(Arc::new(Server::new(name, entry, config.environment())?))
}

fn changed(
    saved: &SavedServer,
    change: impl FnOnce(&mut Map<String, Value>),
) -> Map<String, Value> {
    let mut entry = saved.modernized().as_object().cloned().unwrap_or_default();
    change(&mut entry);
    entry
}

fn trimmed(name: &str) -> Result<&str, Error> {
    Some(name.trim()).filter(|name| !name.is_empty()).ok_or(Error::BlankName)
}

fn unused_name<'n>(config: &Config, name: &'n str) -> Result<&'n str, Error> {
    let name = trimmed(name)?;
    if config.server(name).is_some() { Err(Error::Exists(name.to_owned())) } else { Ok(name) }
}

/// OpenClaw would save a pasted wrapper as an entry with one unknown key, which never starts.
fn single(entry: Value) -> Result<Value, Error> {
    let is_server = entry.get("command").is_some() || entry.get("url").is_some();
    match ["mcpServers", "mcp_servers", "context_servers", "servers", "mcp"]
        .into_iter()
        .find(|key| entry[key].is_object())
    {
        Some(key) if !is_server => Err(Error::Wrapper(key)),
        _ => Ok(entry),
    }
}

/// Writes a new remote entry's transport down, since OpenClaw takes a bare `url` for SSE. Returns
/// the transport if it is only a guess.
pub fn note_transport(
    entry: &mut Value,
    server: &Server,
    probed: Option<Transport>,
) -> Option<Transport> {
    let url = server.expose_entry()["url"].as_str()?;
    let is_sse = crate::clients::looks_like_sse(url);
    let guess = Some(if is_sse { Transport::Sse } else { Transport::StreamableHttp })
        .filter(|_| probed.is_none() && server.expose_entry()["transport"].is_null());
    entry["transport"] = probed.or(guess)?.as_str().into();
    guess
}

//! A pool that follows the config file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clawmcp_config::{Config, ConfigError, Paths, Server, files};
use clawmcp_credentials::Credentials;
use clawmcp_pool::{Pool, PoolOptions};
use tokio::sync::watch;

use crate::cache::DiskCache;
use crate::{Error, Registry};

/// Files are polled, which works alike through symlinks, includes and network file systems.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

type Adjust = dyn Fn(&Config, PoolOptions) -> Result<PoolOptions, Error> + Send;
type Complain = dyn Fn(&str, &str) + Send;

/// The pool for the config as it is now. Servers whose entries did not change keep running, and
/// what servers list is cached on disk. It follows the file until the last clone is dropped.
#[derive(Clone)]
pub struct LivePool(watch::Receiver<Arc<Pool>>);

impl LivePool {
    /// The current pool.
    pub fn pool(&self) -> Arc<Pool> {
        self.0.borrow().clone()
    }

    /// Waits for an edit, a login or a `reload` that this clone has not yet waited for.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Registry {
    /// Starts following the config, on the current Tokio runtime.
    ///
    /// `adjust` adds to each config's options. An edit that cannot be used leaves the last good
    /// config or entry in force, and `complain` gets the server's name, if any, and the reason.
    #[doc(hidden)]
    pub fn follow(
        &self,
        adjust: impl Fn(&Config, PoolOptions) -> Result<PoolOptions, Error> + Send + 'static,
        complain: impl Fn(&str, &str) + Send + 'static,
    ) -> Result<LivePool, Error> {
        let config = self.config()?;
        let mut follower = Follower {
            registry: self.clone(),
            credentials: crate::credentials(&config),
            servers: Vec::new(),
            watched: watched_files(&config),
            adjust: Box::new(adjust),
            complain: Box::new(complain),
        };
        let stamps = follower.stamps();
        let options = follower.take_up(&config)?;
        let (pools, receiver) =
            watch::channel(Arc::new(Pool::new(follower.servers.clone(), options)));
        tokio::spawn(follower.run(pools, stamps));
        Ok(LivePool(receiver))
    }

    /// Makes every program that follows this config restart its servers and list them anew.
    pub fn reload(&self) -> Result<(), Error> {
        let paths = self.paths();
        if !paths.state_dir().exists() && !paths.config_file().exists() {
            return Ok(());
        }
        let stamp = serde_json::json!({"version": 1, "at": humantime::format_rfc3339_nanos(SystemTime::now()).to_string()});
        let written = DiskCache::clear(paths)
            .and_then(|()| files::write_private(&reload_stamp(paths), stamp.to_string()));
        Ok(written.map_err(|source| ConfigError::write(paths.own_state_dir(), source))?)
    }
}

/// When a file was last changed, and its size.
type Stamp = Option<(SystemTime, u64)>;

struct Follower {
    registry: Registry,
    /// One for all pools, so that a shutdown waits for any pool's renewals.
    credentials: Credentials,
    servers: Vec<Arc<Server>>,
    /// The `reload` stamp comes first.
    watched: Vec<PathBuf>,
    adjust: Box<Adjust>,
    complain: Box<Complain>,
}

impl Follower {
    async fn run(mut self, pools: watch::Sender<Arc<Pool>>, mut applied: Vec<Stamp>) {
        let mut previous = applied.clone();
        let mut complaint = None;
        while tokio::time::timeout(POLL_INTERVAL, pools.closed()).await.is_err() {
            let now = self.stamps();
            // An editor may empty or remove a file before it writes, so a change must hold still.
            if now == previous && now != applied {
                let current = pools.borrow().clone();
                match self.successor(&current, now[0] != applied[0]) {
                    Ok(pool) => {
                        pools.send_replace(Arc::new(pool));
                        applied.clone_from(&now);
                        complaint = None;
                    }
                    // Tried again at each poll: the cure may be in an include that is not watched yet.
                    Err(error) => {
                        let text = format!("keeping the last good config: {error}");
                        if complaint.as_ref() != Some(&text) {
                            (self.complain)("", complaint.insert(text));
                        }
                    }
                }
            }
            previous = now;
        }
    }

    fn successor(&mut self, current: &Pool, restart_all: bool) -> Result<Pool, Error> {
        let config = self.registry.config()?;
        self.watched = watched_files(&config);
        let options = self.take_up(&config)?;
        let emptied = restart_all.then(|| current.successor([], options.clone()));
        Ok(emptied.as_ref().unwrap_or(current).successor(self.servers.clone(), options))
    }

    fn take_up(&mut self, config: &Config) -> Result<PoolOptions, Error> {
        // A misspelt `servers` would otherwise read as "no servers".
        if !self.servers.is_empty()
            && config.servers().is_empty()
            && !config.settings_issues().is_empty()
        {
            return Err(ConfigError::Invalid(config.settings_issues().to_vec()).into());
        }
        let options = (self.adjust)(
            config,
            PoolOptions::from_config(config).credentials(self.credentials.clone()),
        )?;
        let mut servers = Vec::new();
        for saved in config.servers() {
            let last_good = || {
                self.servers
                    .iter()
                    .find(|server| server.name() == saved.name() && saved.is_enabled())
            };
            servers.extend(saved.server().or_else(last_good).cloned());
            for issue in saved.issues() {
                (self.complain)(saved.name(), &issue.to_string());
            }
        }
        self.servers = servers;
        let cache = DiskCache::new(config.paths(), options.capabilities());
        Ok(options.cache(Arc::new(cache)))
    }

    fn stamps(&self) -> Vec<Stamp> {
        let stamp = |path: &PathBuf| {
            std::fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok()
        };
        self.watched.iter().map(stamp).collect()
    }
}

fn watched_files(config: &Config) -> Vec<PathBuf> {
    let paths = config.paths();
    let own = [
        reload_stamp(paths),
        paths.own_state_dir().join("credentials"),
        paths.state_dir().join(".env"),
    ];
    own.into_iter().chain(config.files().map(ToOwned::to_owned)).collect()
}

fn reload_stamp(paths: &Paths) -> PathBuf {
    paths.own_state_dir().join("reload.json")
}

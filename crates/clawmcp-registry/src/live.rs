//! A pool that follows the config file.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clawmcp_config::{Config, ConfigError, Server, SharedStore, StoredSecrets};
use clawmcp_credentials::Credentials;
use clawmcp_pool::{Pool, PoolOptions};
use tokio::sync::watch;

use crate::cache::serving;
use crate::reload::Reloads;
use crate::watcher::{FileWatcher, Stamps};
use crate::{Error, Registry};

/// Files are polled, which works alike through symlinks, includes and network file systems.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A change is taken up once it has held still, or else after this long.
const LONGEST_CHURN: Duration = Duration::from_secs(1);
/// Editors, sync tools and Git empty or remove a file before they write it.
const LONGEST_GAP: Duration = Duration::from_secs(10);
/// Under a watcher, how often a config that cannot be used is read again though it seems unchanged.
const STUCK_RETRY: Duration = Duration::from_secs(30);

type Adjust = dyn Fn(&Config, PoolOptions) -> Result<PoolOptions, Error> + Send;
type Complain = dyn Fn(&str, &str) + Send;

/// The last good config, and its pool.
pub struct Snapshot {
    /// The config.
    pub config: Config,
    /// The pool.
    pub pool: Arc<Pool>,
}

/// A pool that follows the config, as the hub's does, until the last clone is dropped.
#[derive(Clone)]
pub struct LivePool(watch::Receiver<Arc<Snapshot>>);

clawmcp_config::opaque_debug!(LivePool);

impl LivePool {
    /// The pool for the last good config. Ask again at each turn: an older one refuses to start
    /// servers whose entries have changed.
    pub fn pool(&self) -> Arc<Pool> {
        self.0.borrow().pool.clone()
    }

    /// Waits for an edit, a login or a `reload` that this clone has not yet waited for.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Registry {
    /// Like [`Self::pool_with`], for a program that runs for long. Servers whose entries are edited
    /// restart, and a broken edit changes nothing. Lists come from the hub's cache until a server
    /// has started. It must be called inside a Tokio runtime.
    pub fn live_pool(
        &self,
        adjust: impl Fn(PoolOptions) -> PoolOptions + Send + 'static,
    ) -> Result<LivePool, Error> {
        let complain = |server: &str, problem: &str| tracing::warn!(server, "{problem}");
        self.follow(move |_, options| Ok(adjust(options)), complain).map(LivePool)
    }

    /// Follows the config on the current Tokio runtime, until the last receiver is dropped. Servers
    /// that are launched as before keep running, and what servers list is cached on disk.
    ///
    /// `adjust` adds to each config's options. An edit that cannot be used leaves the last good
    /// config or entry in force, and `complain` gets the server's name, if any, and the reason.
    #[doc(hidden)]
    pub fn follow(
        &self,
        adjust: impl Fn(&Config, PoolOptions) -> Result<PoolOptions, Error> + Send + 'static,
        complain: impl Fn(&str, &str) + Send + 'static,
    ) -> Result<watch::Receiver<Arc<Snapshot>>, Error> {
        // Taken before the config is read, so that no edit falls between the two.
        let mut applied = stamps(self, None);
        let config = match self.config() {
            Err(Error::Config(ConfigError::Syntax { .. })) if self.awaits_mending => {
                // The error may be in an include, so each poll tries again.
                applied.0.clear();
                Config::empty(self.paths(), self.environment())?
            }
            config => config?,
        };
        // Other inputs are known only now. As changed ones, they are read again at the first poll.
        for file in Stamps::of(config.inputs()).0.into_keys() {
            applied.0.entry(file).or_default();
        }
        let mut follower = Follower {
            registry: self.clone(),
            credentials: crate::credentials(&config),
            servers: Vec::new(),
            seen: applied.clone(),
            applied,
            reloads: Reloads::read(self.paths()),
            changed_at: None,
            is_stuck: false,
            complaints: HashSet::new(),
            adjust: Box::new(adjust),
            complain: Box::new(complain),
        };
        let options = follower.take_up(&config)?;
        let pool = Arc::new(Pool::new(follower.servers.clone(), options));
        let (snapshots, receiver) = watch::channel(Arc::new(Snapshot { config, pool }));
        tokio::spawn(follower.run(snapshots));
        Ok(receiver)
    }

    /// Resolves once the config, a sign-in or a secret is no longer as it is now. Reads files.
    #[doc(hidden)]
    pub fn next_change(&self, watcher: &FileWatcher) -> impl Future<Output = ()> + use<> {
        let config = self.config();
        let mut files = watched_files(self, config.as_ref().ok());
        if let Err(Error::Config(ConfigError::Syntax { path, .. })) = config {
            files.push(path);
        }
        watcher.change(files.clone(), Stamps::of(files))
    }
}

struct Follower {
    registry: Registry,
    /// One for all pools, so that a shutdown waits for any pool's renewals.
    credentials: Credentials,
    servers: Vec<Arc<Server>>,
    applied: Stamps,
    seen: Stamps,
    reloads: Reloads,
    changed_at: Option<Instant>,
    /// What was seen last could not be taken up.
    is_stuck: bool,
    complaints: HashSet<(String, String)>,
    adjust: Box<Adjust>,
    complain: Box<Complain>,
}

impl Follower {
    async fn run(mut self, snapshots: watch::Sender<Arc<Snapshot>>) {
        loop {
            let current = snapshots.borrow().clone();
            tokio::select! {
                () = snapshots.closed() => return,
                () = self.next_poll(&current) => {}
                () = current.pool.wants_successor() => self.applied.0.clear(),
            }
            drop(current);
            let snapshots = snapshots.clone();
            let polling = tokio::task::spawn_blocking(move || {
                self.poll(&snapshots);
                self
            });
            let Ok(follower) = polling.await else { return };
            self = follower;
        }
    }

    fn next_poll(&self, current: &Snapshot) -> impl Future<Output = ()> + use<> {
        // A watcher sees only files.
        let can_rest = self.registry.paths().shared_store().is_none()
            && (self.is_stuck || self.seen == self.applied);
        let watcher = self.registry.watcher.as_ref().filter(|_| can_rest);
        let retry = if self.is_stuck { STUCK_RETRY } else { Duration::MAX };
        let change = watcher.map(|watcher| {
            watcher.change(watched_files(&self.registry, Some(&current.config)), self.seen.clone())
        });
        async move {
            match change {
                Some(change) => _ = tokio::time::timeout(retry, change).await,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    fn poll(&mut self, snapshots: &watch::Sender<Arc<Snapshot>>) {
        let current = snapshots.borrow().clone();
        let now = stamps(&self.registry, Some(&current.config));
        let before = std::mem::replace(&mut self.seen, now.clone());
        self.is_stuck = false;
        if now == self.applied {
            self.changed_at = None;
            return;
        }
        let waited = self.changed_at.get_or_insert_with(Instant::now).elapsed();
        let is_lost = |file: &PathBuf| self.applied.has(file) && !now.has(file);
        if (now != before && waited < LONGEST_CHURN)
            || (current.config.inputs().iter().any(is_lost) && waited < LONGEST_GAP)
        {
            return;
        }
        let config = self.registry.config();
        // It may have been read between an emptying and the writing.
        if config.as_ref().is_ok_and(|config| config.servers().is_empty())
            && now != stamps(&self.registry, Some(&current.config))
        {
            return;
        }
        match config.and_then(|config| Ok((self.take_up(&config)?, config))) {
            Ok((options, config)) => {
                let reloads = Reloads::read(self.registry.paths());
                let earlier = std::mem::replace(&mut self.reloads, reloads);
                let is_reloaded = |server: &str| self.reloads.asks_since(&earlier, server);
                let (pool, retire) =
                    current.pool.successor(self.servers.clone(), options, is_reloaded);
                snapshots.send_replace(Arc::new(Snapshot { config, pool: pool.into() }));
                retire();
                (self.applied, self.changed_at) = (now, None);
            }
            // Tried again at each poll: the cure may be in an include that is not watched yet.
            Err(error) => {
                self.is_stuck = now == before;
                let complaint = format!("keeping the last good config: {error}");
                self.complain_of([(String::new(), complaint)].into());
            }
        }
    }

    fn take_up(&mut self, config: &Config) -> Result<PoolOptions, Error> {
        // A misspelt `servers` would otherwise read as "no servers".
        if !self.servers.is_empty()
            && config.servers().is_empty()
            && !config.settings_issues().is_empty()
        {
            return Err(ConfigError::Invalid(config.settings_issues().to_vec()).into());
        }
        let options = PoolOptions::from_config(config).credentials(self.credentials.clone());
        let options = (self.adjust)(config, options)?;
        let (mut servers, mut complaints) = (Vec::new(), HashSet::new());
        for saved in config.servers() {
            let last_good =
                || self.servers.iter().find(|it| it.name() == saved.name() && saved.is_enabled());
            servers.extend(saved.server().or_else(last_good).cloned());
            complaints
                .extend(saved.issues().iter().map(|it| (saved.name().to_owned(), it.to_string())));
        }
        self.servers = servers;
        self.complain_of(complaints);
        Ok(serving(config, options))
    }

    /// Says those that are new.
    fn complain_of(&mut self, complaints: HashSet<(String, String)>) {
        complaints
            .difference(&self.complaints)
            .for_each(|(server, it)| (self.complain)(server, it));
        self.complaints = complaints;
    }
}

fn stamps(registry: &Registry, config: Option<&Config>) -> Stamps {
    let mut stamps = Stamps::of(watched_files(registry, config));
    let shared = registry.paths().shared_store().map(SharedStore::inventory);
    stamps.0.extend(shared.map(|shared| (shared.name().into(), shared.revision())));
    stamps
}

fn watched_files(registry: &Registry, config: Option<&Config>) -> Vec<PathBuf> {
    let paths = registry.paths();
    let mut files = config.map_or_else(|| vec![paths.config_file().to_owned()], Config::inputs);
    files.extend([
        Reloads::file(paths).path().to_owned(),
        paths.own_state_dir().join("credentials"),
        StoredSecrets::directory(paths),
    ]);
    files.extend(registry.further_inputs.iter().cloned());
    files
}

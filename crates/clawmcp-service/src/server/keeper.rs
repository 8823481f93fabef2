//! Applies edits and reloads to the instances, once, whether they have clients or not.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clawmcp_config::{Config, Paths};
use clawmcp_pool::sharing::Commons;
use clawmcp_registry::Registry;
use clawmcp_registry::internal::Reloads;

use crate::lock;

pub(super) struct Keeper {
    commons: Commons,
    reloads: Mutex<Reloads>,
    /// One state directory may serve several config files.
    followed: Mutex<HashSet<PathBuf>>,
}

impl Keeper {
    pub(super) fn new(paths: &Paths, commons: Commons) -> Arc<Self> {
        Arc::new(Self { commons, reloads: Reloads::read(paths).into(), followed: Mutex::default() })
    }

    /// For a new client, which must not meet a process that has been reloaded or edited away. From
    /// now on its config is followed. It blocks.
    pub(super) fn welcome(self: &Arc<Self>, registry: &Registry, config: &Config) {
        self.apply(config);
        let mut followed = lock(&self.followed);
        let file = registry.paths().config_file();
        if !followed.contains(file)
            && let Ok(mut snapshots) = registry.follow(|_, it| Ok(it.only(Vec::new())), |_, _| ())
        {
            followed.insert(file.to_owned());
            let this = self.clone();
            tokio::spawn(async move {
                while snapshots.changed().await.is_ok() {
                    let (this, snapshot) = (this.clone(), snapshots.borrow().clone());
                    let _ = tokio::task::spawn_blocking(move || this.apply(&snapshot.config)).await;
                }
            });
        }
    }

    fn apply(&self, config: &Config) {
        let mut known = lock(&self.reloads);
        let earlier = std::mem::replace(&mut *known, Reloads::read(config.paths()));
        self.commons.reload(|server| known.asks_since(&earlier, server));
        self.commons.align(config);
    }
}

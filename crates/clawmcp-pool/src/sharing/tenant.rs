//! One client's claim on a commons.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use clawmcp_config::Server;
use tokio::sync::Notify;

use super::Commons;
use crate::instance::Supervised;
use crate::pool::Retire;
use crate::{Pool, PoolOptions};

/// Who a tenant is.
pub struct Identity {
    /// Whose a server with `share: client` is.
    pub owner: Owner,
    /// What it calls itself.
    pub name: String,
    /// Its process.
    pub pid: u32,
    /// Where it works.
    pub directory: PathBuf,
    /// Where its servers are saved.
    pub config_file: PathBuf,
    /// Whether it can tell a server its roots. `None` takes a server with whatever roots it has.
    pub has_roots: Option<bool>,
    /// Whether the servers that it has used wait for another client when it has gone.
    pub lingers: bool,
    /// Changes when its directory, or a file that variables come from, does.
    pub inputs: u64,
}

/// What counts as one client.
#[derive(Clone, PartialEq)]
pub enum Owner {
    /// One program, by a name that it has drawn at random.
    Program(String),
    /// All commands that are run in this directory.
    Shell(PathBuf),
}

/// Given to a client's pools through [`PoolOptions::tenant`]. It lasts until [`Self::leave`].
pub struct Tenant {
    pub(crate) id: u64,
    pub(super) identity: Arc<Identity>,
    pub(super) has_left: AtomicBool,
    /// Told when one of its instances has turned out not to suit it.
    pub(crate) displaced: Notify,
    commons: Commons,
}

impl Commons {
    /// A client that has no server yet.
    pub fn admit(&self, identity: Identity) -> Arc<Tenant> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let (identity, commons) = (Arc::new(identity), self.clone());
        Arc::new(Tenant { id, identity, has_left: false.into(), displaced: Notify::new(), commons })
    }
}

impl Tenant {
    /// Who it is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Lets go of all its servers.
    pub fn leave(&self) {
        self.has_left.store(true, Ordering::SeqCst);
        self.commons.vacate(self, |_| true);
    }

    /// An instance for each server, and what lets go of the other ones of `earlier`.
    pub(crate) fn rent<'s>(
        self: &Arc<Self>,
        servers: impl Iterator<Item = &'s Arc<Server>> + Clone,
        options: &Arc<PoolOptions>,
        earlier: &Pool,
    ) -> (Vec<Supervised>, Retire) {
        let names: Vec<_> = servers.clone().map(|server| server.name()).collect();
        let rent = |server: &Arc<Server>| {
            self.commons.house(self, server, &names, options, earlier.member(server.name()).ok())
        };
        let rented: Vec<_> = servers.map(rent).collect();
        let (this, kept) = (self.clone(), rented.clone());
        let is_dropped = move |it: &Supervised| !kept.iter().any(|kept| Arc::ptr_eq(kept, it));
        (rented, Box::new(move || this.commons.vacate(&this, is_dropped)))
    }
}

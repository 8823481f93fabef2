//! What happens outside any request, on its way to the clients that want to know.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use clawmcp_pool::List;
use clawmcp_pool::rpc::Json;
use clawmcp_registry::internal::Snapshot;
use tokio::sync::{Notify, broadcast, watch};

use crate::broker::{Core, Events};
use crate::{Client, Surface, lock};

const BACKLOG: usize = 256;
/// Larger notifications are dropped, so the backlog is bounded in bytes too.
const MAX_NOTIFICATION_BYTES: usize = 64 * 1024;
/// Changes that come together are announced together.
const PAUSE: Duration = Duration::from_millis(50);

/// One thing that happened.
#[derive(Clone)]
pub enum Change {
    /// A list now has this [`crate::Listing::digest`].
    List(List, u64),
    /// A server said something that belongs to no call.
    #[expect(missing_docs, reason = "the names are JSON-RPC's")]
    Notification { server: Arc<str>, method: Arc<str>, params: Json },
    /// The reader fell behind, so anything may have changed.
    Missed,
}

/// Hears every change from the moment that it was made.
pub struct Changes(broadcast::Receiver<Change>);

pub(crate) struct Announcer {
    changes: broadcast::Sender<Change>,
    /// For each list that anyone has been given, the digest that all have heard of, if they agree.
    announced: Mutex<HashMap<List, Option<u64>>>,
    outdated: Notify,
    revisions: watch::Sender<()>,
}

impl Client {
    /// Lists are announced only once somebody has been given them.
    pub fn changes(&self) -> Changes {
        Changes(self.core.events.announcer.changes.subscribe())
    }

    /// Changes whenever the config, the rules or a list of any server may have.
    pub fn revisions(&self) -> watch::Receiver<()> {
        self.core.events.announcer.revisions.subscribe()
    }

    /// Whether exactly one [`Changes`] exists.
    pub fn has_one_listener(&self) -> bool {
        self.core.events.announcer.changes.receiver_count() == 1
    }
}

impl Changes {
    /// `None` once the broker has gone.
    pub async fn next(&mut self) -> Option<Change> {
        match self.0.recv().await {
            Ok(change) => Some(change),
            Err(broadcast::error::RecvError::Lagged(_)) => Some(Change::Missed),
            Err(broadcast::error::RecvError::Closed) => None,
        }
    }
}

impl Default for Announcer {
    fn default() -> Self {
        Self {
            changes: broadcast::Sender::new(BACKLOG),
            announced: Mutex::default(),
            outdated: Notify::new(),
            revisions: watch::Sender::default(),
        }
    }
}

impl Announcer {
    pub(crate) fn publish(&self, change: Change) {
        if !matches!(&change, Change::Notification { params, .. } if params.bytes().len() > MAX_NOTIFICATION_BYTES)
        {
            // It is no failure that nobody listens.
            let _ = self.changes.send(change);
        }
    }

    pub(crate) fn look_again(&self) {
        self.outdated.notify_one();
    }

    pub(crate) fn shown(&self, list: List, digest: u64) {
        lock(&self.announced).entry(list).or_insert(Some(digest)).take_if(|it| *it != digest);
    }

    pub(crate) async fn run(
        events: Arc<Events>,
        core: Weak<Core>,
        mut snapshots: watch::Receiver<Arc<Snapshot>>,
    ) {
        let this = &events.announcer;
        loop {
            let is_edited = tokio::select! {
                () = this.outdated.notified() => false,
                Ok(()) = snapshots.changed() => true,
            };
            tokio::time::sleep(PAUSE).await;
            let Some(core) = core.upgrade() else { return };
            this.revisions.send_replace(());
            let surface = if core.options.is_single { Surface::Connect } else { Surface::Hub };
            let client = Client { core, principal: surface.into(), approver: None };
            let wanted: Vec<_> = lock(&this.announced).keys().copied().collect();
            for list in wanted {
                for member in client.members().iter().filter(|_| is_edited) {
                    drop(client.watch(member, list));
                }
                let digest = client.digest(list);
                if lock(&this.announced).insert(list, Some(digest)) != Some(Some(digest)) {
                    this.publish(Change::List(list, digest));
                }
            }
        }
    }
}

//! The sessions of clients that open with `initialize`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clawmcp_pool::rpc::queue;
use tokio_util::sync::DropGuard;

use crate::hub::HubState;
use crate::lock;
use crate::outbox::Outbox;
use crate::session::Session;

const MAX_SESSIONS: usize = 8192;
const SWEEP_EVERY: usize = 64;
/// Many clients leave without saying so.
pub(super) const IDLE_LIFETIME: Duration = Duration::from_hours(24);

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, Entry>>);

#[derive(Clone)]
pub(super) struct Open {
    pub(super) session: Arc<Session>,
    /// What waits for the client's standing stream. Each open stream holds a clone.
    pub(super) standing: Arc<tokio::sync::Mutex<queue::Receiver>>,
    /// Ends the newest standing stream.
    pub(super) stream: Arc<Mutex<Option<DropGuard>>>,
    /// Whether what other replicas have noted of it is yet to be read.
    pub(super) lacks_notes: Arc<tokio::sync::Mutex<bool>>,
}

struct Entry {
    open: Open,
    last_used: Instant,
    _ends_session: DropGuard,
}

impl Entry {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.open.standing) == 1 && self.open.session.requests.is_empty()
    }
}

impl Sessions {
    /// `None` if there is no room, even after ending the longest idle one.
    pub(super) fn create(&self, id: &str, hub: &Arc<HubState>, is_resumed: bool) -> Option<Open> {
        let mut all = lock(&self.0);
        // Not each time, which would cost thousands of clients the square of their number.
        if all.len() < SWEEP_EVERY || all.len().is_multiple_of(SWEEP_EVERY) {
            all.retain(|_, entry| !entry.is_idle() || entry.last_used.elapsed() < IDLE_LIFETIME);
        }
        if all.len() >= MAX_SESSIONS {
            let oldest = all
                .iter()
                .filter(|(_, entry)| entry.is_idle())
                .min_by_key(|(_, entry)| entry.last_used)?
                .0
                .clone();
            all.remove(&oldest);
        }
        let (out, standing) = Outbox::new();
        let session = Session::new(hub, out);
        let open = Open {
            session: session.clone(),
            standing: Arc::new(standing.into()),
            stream: Arc::default(),
            lacks_notes: Arc::new(is_resumed.into()),
        };
        all.insert(
            id.to_owned(),
            Entry {
                open: open.clone(),
                last_used: Instant::now(),
                _ends_session: session.ended.clone().drop_guard(),
            },
        );
        Some(open)
    }

    pub(super) fn get(&self, id: &str) -> Option<Open> {
        let mut all = lock(&self.0);
        let entry = all.get_mut(id)?;
        entry.last_used = Instant::now();
        Some(entry.open.clone())
    }

    pub(super) fn end(&self, id: &str) -> bool {
        lock(&self.0).remove(id).is_some()
    }
}

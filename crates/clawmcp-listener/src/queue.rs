//! Connections that wait for a request, oldest first.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::common::lock;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub(crate) struct Queue {
    timeout: Duration,
    /// Ends every wait, present and future.
    closed: CancellationToken,
    next_number: AtomicU64,
    waiting: Mutex<BTreeMap<u64, Wait>>,
}

#[derive(Clone)]
struct Wait {
    since: Instant,
    ended: CancellationToken,
}

/// A connection's place in a [`Queue`], which it leaves by dropping this.
pub(crate) struct Place {
    queue: Arc<Queue>,
    number: u64,
    wait: Wait,
}

impl Queue {
    pub(crate) fn new(timeout: Duration, closed: CancellationToken) -> Arc<Self> {
        Arc::new(Self { timeout, closed, next_number: 0.into(), waiting: Mutex::default() })
    }

    pub(crate) fn join(self: &Arc<Self>) -> Place {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let wait = Wait { since: Instant::now(), ended: self.closed.child_token() };
        lock(&self.waiting).insert(number, wait.clone());
        Place { queue: self.clone(), number, wait }
    }

    /// Ends the oldest waits until fewer than `limit` are left, but none before it has had `grace`.
    pub(crate) async fn make_room(&self, limit: usize, grace: Duration) {
        while let Some((number, oldest)) = self.oldest_of_at_least(limit) {
            // It may get its request, and leave by itself, before its grace is over.
            let _ = timeout_at(oldest.since + grace, oldest.ended.cancelled()).await;
            self.remove(number);
        }
    }

    /// Ends the oldest wait if it has had `grace`, and tells whether it did.
    pub(crate) fn end_oldest(&self, grace: Duration) -> bool {
        let oldest = self.oldest_of_at_least(1).filter(|(_, wait)| wait.since.elapsed() >= grace);
        oldest.map(|(number, _)| self.remove(number)).is_some()
    }

    fn oldest_of_at_least(&self, length: usize) -> Option<(u64, Wait)> {
        let waiting = lock(&self.waiting);
        let (number, oldest) = waiting.first_key_value()?;
        (waiting.len() >= length).then(|| (*number, oldest.clone()))
    }

    fn remove(&self, number: u64) {
        if let Some(wait) = lock(&self.waiting).remove(&number) {
            wait.ended.cancel();
        }
    }
}

impl Place {
    /// Resolves when the connection has waited too long, or must make room.
    pub(crate) async fn lost(&self) {
        let Wait { since, ended } = &self.wait;
        let _ = timeout_at(*since + self.queue.timeout, ended.cancelled()).await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.queue.remove(self.number);
    }
}

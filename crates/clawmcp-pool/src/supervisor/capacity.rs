//! How many servers of a pool may start at once, and how many may run.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

const STARTS_AT_ONCE: usize = 32;
/// A start that takes longer no longer holds up the next.
const TURN: Duration = Duration::from_secs(1);
/// Three pipes, and one for the process itself.
const DESCRIPTORS_PER_SERVER: u64 = 4;
const ASKING_INTERVAL: Duration = Duration::from_millis(100);
/// After this long, idle servers that have served calls give way too, and lose their state.
const URGENT_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Capacity {
    starts: Semaphore,
    running: Arc<Semaphore>,
    wanted: Notify,
    is_urgent: AtomicBool,
}

impl Capacity {
    /// A quarter of the descriptors is left for everything else.
    pub(crate) fn new(descriptor_limit: Option<u64>) -> Arc<Self> {
        let servers = descriptor_limit.unwrap_or(u64::MAX) / 4 * 3 / DESCRIPTORS_PER_SERVER;
        let servers = usize::try_from(servers).unwrap_or(usize::MAX);
        Arc::new(Self {
            starts: Semaphore::new(STARTS_AT_ONCE),
            running: Arc::new(Semaphore::new(servers.clamp(1, Semaphore::MAX_PERMITS))),
            wanted: Notify::new(),
            is_urgent: AtomicBool::new(false),
        })
    }

    /// Room for one more server. While there is none, the running ones are asked in turn to stop.
    pub(super) async fn room(&self) -> Option<OwnedSemaphorePermit> {
        let (began, mut granted) = (Instant::now(), pin!(self.running.clone().acquire_owned()));
        loop {
            if let Ok(room) = timeout(ASKING_INTERVAL, &mut granted).await {
                return room.ok();
            }
            self.is_urgent.store(began.elapsed() >= URGENT_AFTER, Ordering::Relaxed);
            self.wanted.notify_one();
        }
    }

    /// Resolves when this server is asked to stop, with whether that is urgent.
    pub(super) async fn wanted(&self) -> bool {
        self.wanted.notified().await;
        self.is_urgent.load(Ordering::Relaxed)
    }

    pub(super) async fn in_turn<T>(&self, start: impl Future<Output = T>) -> T {
        let (turn, mut start) = (self.starts.acquire().await, Box::pin(start));
        if let Ok(outcome) = timeout(TURN, &mut start).await {
            return outcome;
        }
        drop(turn);
        start.await
    }
}

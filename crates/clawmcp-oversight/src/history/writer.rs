//! Gathers records into batches, and keeps them while the store is away.

use std::collections::VecDeque;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use clawmcp_config::Token;

use super::Record;
use crate::store::{Entry, History};
use crate::{Error, Oversight, lock};

/// How long records gather before they are written.
const BATCH_TIME: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const MAX_BATCH: usize = 4096;
/// More that wait for a stalled disk are lost. A store that is away stops the calls at half of it.
const MAX_WAITING_BYTES: usize = 128 * 1024 * 1024;

/// Dropping it writes what is waiting.
pub(crate) struct Writer {
    backlog: Arc<Backlog>,
    /// Wakes the writing thread, which ends when this is dropped.
    wake: OnceLock<SyncSender<()>>,
}

struct Backlog {
    store: Arc<dyn History>,
    waiting: Mutex<Waiting>,
    /// Keeps batches in order.
    writing: Mutex<()>,
}

#[derive(Default)]
struct Waiting {
    entries: VecDeque<Entry>,
    bytes: usize,
    /// For how long the history is to be kept.
    days: u32,
    /// With `count`, it makes keys that no other process has.
    id: Option<Token>,
    count: u64,
    /// Why the last batch is still here.
    failure: Option<String>,
    /// Whether the last batch was lost, and that has been said.
    is_losing: bool,
}

impl Oversight {
    /// Has a record written soon, unless history is off. A failure is no reason to fail a call.
    pub fn record(&self, record: &Record) {
        if self.writer.backlog.add(record, self.current().settings().history_days) {
            self.writer.wake();
        }
    }

    /// Like [`Self::record`], and blocks until it is on a disk.
    pub fn record_durably(&self, record: &Record) -> Result<(), Error> {
        let (backlog, days) = (&self.writer.backlog, self.current().settings().history_days);
        let _in_turn = lock(&backlog.writing);
        backlog.add(record, days);
        backlog.write(true).inspect_err(|_| self.writer.wake())
    }

    /// Writes the records that are waiting, on this thread.
    pub fn flush(&self) {
        self.writer.backlog.flush();
    }

    /// How many records wait to be written.
    pub fn unwritten(&self) -> usize {
        lock(&self.writer.backlog.waiting).entries.len()
    }
}

impl Writer {
    pub(crate) fn new(store: Arc<dyn History>) -> Self {
        let backlog = Backlog { store, waiting: Mutex::default(), writing: Mutex::default() };
        Self { backlog: Arc::new(backlog), wake: OnceLock::new() }
    }

    /// Why further calls could not be recorded, if they could not.
    pub(crate) fn overflow(&self) -> Option<String> {
        let waiting = lock(&self.backlog.waiting);
        let failure = waiting.failure.as_ref().filter(|_| waiting.bytes > MAX_WAITING_BYTES / 2)?;
        Some(format!("{failure}, and no more of the history can be held back"))
    }

    fn wake(&self) {
        // A full channel means that the thread has been woken already.
        let _ = self.wake.get_or_init(|| self.start_thread()).try_send(());
    }

    fn start_thread(&self) -> SyncSender<()> {
        let ((wake, woken), backlog) = (sync_channel(1), self.backlog.clone());
        // Without a thread, the records wait for the next flush.
        let _ = std::thread::Builder::new().spawn(move || {
            let mut rest = Duration::MAX;
            while woken.recv_timeout(rest) != Err(RecvTimeoutError::Disconnected) {
                std::thread::sleep(BATCH_TIME);
                rest = if backlog.flush() { Duration::MAX } else { RETRY_PAUSE };
            }
        });
        wake
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.backlog.flush();
    }
}

impl Backlog {
    fn add(&self, record: &Record, days: u32) -> bool {
        let mut waiting = lock(&self.waiting);
        if days > 0 && (waiting.bytes < MAX_WAITING_BYTES || record.approval.is_some()) {
            let Waiting { id, count, .. } = &mut *waiting;
            *count += 1;
            let own =
                || format!("{:.16}-{count}", id.get_or_insert_with(Token::random_hex).expose());
            let entry =
                Entry { key: record.approval_key().unwrap_or_else(own), record: record.clone() };
            waiting.bytes += size(&entry);
            waiting.entries.push_back(entry);
            waiting.days = days;
        }
        days > 0
    }

    /// False if it has to be tried again.
    fn flush(&self) -> bool {
        let _in_turn = lock(&self.writing);
        !matches!(self.write(false), Err(Error::Away(_)))
    }

    /// Writes what is waiting now, and not what comes meanwhile.
    fn write(&self, is_durable: bool) -> Result<(), Error> {
        let mut left = lock(&self.waiting).entries.len();
        while left > 0 {
            let mut waiting = lock(&self.waiting);
            let batch: Vec<_> = waiting.entries.drain(..left.min(MAX_BATCH)).collect();
            let days = waiting.days;
            drop(waiting);
            left -= batch.len();
            let outcome = self.store.append(&batch, days, is_durable);
            let mut waiting = lock(&self.waiting);
            if let Err(Error::Away(reason)) = &outcome {
                waiting.failure = Some(reason.clone());
                batch.into_iter().rev().for_each(|entry| waiting.entries.push_front(entry));
            } else {
                waiting.failure = None;
                let was_losing = std::mem::replace(&mut waiting.is_losing, outcome.is_err());
                if let (Err(error), false, false) = (&outcome, was_losing, is_durable) {
                    tracing::warn!("calls are not being recorded in the history: {error}");
                }
                waiting.bytes -= batch.iter().map(size).sum::<usize>();
            }
            outcome?;
        }
        Ok(())
    }
}

impl Record {
    /// The same for each stage of a call that waits for a person. Ids alone repeat over the years.
    pub(crate) fn approval_key(&self) -> Option<String> {
        Some(format!("{}@{}", self.approval.as_ref()?, self.time.0))
    }
}

/// About what it takes in memory.
fn size(entry: &Entry) -> usize {
    let Record { client, server, tool, rule, arguments, .. } = &entry.record;
    let texts = [&entry.key, client, server, tool].into_iter().chain(rule).chain(arguments);
    size_of::<Entry>() + texts.map(String::len).sum::<usize>()
}

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use clawmcp_config::files;

use super::{Record, Segment, day, segments};
use crate::{Error, Oversight, Time, lock};

/// How long records gather before they are written.
const BATCH_TIME: Duration = Duration::from_millis(100);
/// More that wait for a stalled disk are lost.
const MAX_WAITING_BYTES: usize = 16 * 1024 * 1024;
const SEGMENT_BYTES: u64 = 4 * 1024 * 1024;
const MAX_TOTAL_BYTES: u64 = 512 * 1024 * 1024;

/// Dropping it writes what is waiting.
pub(crate) struct Writer {
    batch: Arc<Batch>,
    /// Wakes the writing thread, which ends when this is dropped.
    wake: OnceLock<SyncSender<()>>,
}

struct Batch {
    directory: PathBuf,
    /// With the days for which the history is to be kept.
    waiting: Mutex<(Vec<u8>, u32)>,
    /// Keeps batches in order.
    writing: Mutex<()>,
}

impl Oversight {
    /// Has a record written soon, unless history is off. A failure is no reason to fail a call.
    pub fn record(&self, record: &Record) {
        if self.history.add(record, self.current().settings().history_days) {
            // A full channel means that the thread has been woken already.
            let _ = self.history.wake.get_or_init(|| self.history.start_thread()).try_send(());
        }
    }

    /// Like [`Self::record`], and blocks until it is on the disk.
    pub fn record_durably(&self, record: &Record) -> Result<(), Error> {
        let _in_turn = lock(&self.history.batch.writing);
        self.history.add(record, self.current().settings().history_days);
        self.history.batch.write(true).map_err(Error::at(&self.history.batch.directory))
    }

    /// Writes the records that are waiting, on this thread.
    pub fn flush(&self) {
        self.history.batch.flush();
    }

    pub(super) fn history_directory(&self) -> &std::path::Path {
        &self.history.batch.directory
    }
}

impl Writer {
    pub(crate) fn new(directory: PathBuf) -> Self {
        let batch = Batch { directory, waiting: Mutex::default(), writing: Mutex::default() };
        Self { batch: Arc::new(batch), wake: OnceLock::new() }
    }

    fn add(&self, record: &Record, days: u32) -> bool {
        let mut waiting = lock(&self.batch.waiting);
        if days > 0 && (waiting.0.len() < MAX_WAITING_BYTES || record.approval.is_some()) {
            record.write_to(&mut waiting.0);
            waiting.1 = days;
        }
        days > 0
    }

    fn start_thread(&self) -> SyncSender<()> {
        let ((wake, woken), batch) = (sync_channel(1), self.batch.clone());
        // Without a thread, the records wait for the next flush.
        let _ = std::thread::Builder::new().spawn(move || {
            while woken.recv().is_ok() {
                std::thread::sleep(BATCH_TIME);
                batch.flush();
            }
        });
        wake
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.batch.flush();
    }
}

impl Batch {
    fn flush(&self) {
        let _in_turn = lock(&self.writing);
        let _ = self.write(false);
    }

    fn write(&self, is_durable: bool) -> io::Result<()> {
        let (text, days) = std::mem::take(&mut *lock(&self.waiting));
        if text.is_empty() {
            return Ok(());
        }
        let (all, today) = (segments(&self.directory)?, day(Time::now()));
        let last = all.iter().rfind(|segment| segment.day == today);
        let path = if let Some(open) = last.filter(|it| size(it) < SEGMENT_BYTES) {
            open.path.clone()
        } else {
            prune(&all, days);
            let number = last.map_or(0, |full| full.number.saturating_add(1));
            self.directory.join(format!("{today}.{number}.jsonl"))
        };
        // One write to a file that is open for appending is not mixed with another process's.
        let mut file = files::open_private(&path)?;
        file.write_all(&text)?;
        if is_durable { file.sync_data() } else { Ok(()) }
    }
}

fn size(segment: &Segment) -> u64 {
    segment.path.metadata().map_or(0, |metadata| metadata.len())
}

fn prune(all: &[Segment], days: u32) {
    let (oldest, mut total) = (day(Time::now().minus(Duration::from_hours(24) * days)), 0);
    for segment in all.iter().rev() {
        total += size(segment);
        if segment.day < oldest || total > MAX_TOTAL_BYTES - SEGMENT_BYTES {
            let _ = std::fs::remove_file(&segment.path);
        }
    }
}

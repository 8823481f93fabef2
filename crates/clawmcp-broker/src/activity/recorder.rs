use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use clawmcp_config::Paths;
use clawmcp_config::common::lock;

use super::{Entry, Event, Outcome, store};

/// How long entries gather before they are written.
const BATCH_TIME: Duration = Duration::from_millis(100);
const MAX_TEXT_BYTES: usize = 4096;
/// About what a line takes beside its text.
const LINE_OVERHEAD: usize = 128;

/// Records activity without making its caller wait for the disk. Dropping it flushes.
///
/// It does not redact. A log that cannot be written is lost in silence, since it is no reason to
/// fail a call.
#[derive(Debug)]
pub struct Recorder {
    batches: Arc<Batches>,
    /// Wakes the writing thread, which ends when this is dropped.
    wake: OnceLock<SyncSender<()>>,
}

#[derive(Debug)]
struct Batches {
    directory: PathBuf,
    pid: u32,
    /// By stream.
    waiting: Mutex<HashMap<String, Batch>>,
    /// Keeps batches in order, and makes a flush wait for a write that has begun.
    writing: Mutex<()>,
}

/// The newest entries of one stream, up to about one file's worth.
#[derive(Debug, Default)]
struct Batch {
    entries: VecDeque<Entry>,
    bytes: u64,
    dropped: u64,
}

impl Recorder {
    /// Touches no file and starts no thread until there is something to write.
    pub fn open(paths: &Paths) -> Self {
        let batches = Arc::new(Batches {
            directory: store::directory(paths),
            pid: std::process::id(),
            waiting: Mutex::default(),
            writing: Mutex::default(),
        });
        Self { batches, wake: OnceLock::new() }
    }

    /// Records a line of a server's stderr.
    pub fn output(&self, server: &str, line: &str) {
        self.record(server, Event::Output { text: bounded(line) });
    }

    /// Records a remark about a server, such as why it stopped.
    pub fn note(&self, server: &str, text: &str) {
        self.record(server, Event::Note { text: bounded(text) });
    }

    /// Records the end of a tool call.
    pub fn call(&self, server: &str, tool: &str, duration: Duration, outcome: Outcome) {
        let duration_ms = u64::try_from((duration.as_micros() + 500) / 1000).unwrap_or(u64::MAX);
        self.record(server, Event::Call { tool: bounded(tool), duration_ms, outcome });
    }

    /// Writes what is waiting, on this thread. It never waits for another process.
    pub fn flush(&self) {
        self.batches.write();
    }

    fn record(&self, server: &str, event: Event) {
        let entry = Entry {
            time: SystemTime::now(),
            pid: self.batches.pid,
            server: bounded(server),
            event,
        };
        let stream = store::stream_name(&entry);
        lock(&self.batches.waiting).entry(stream).or_default().push(entry);
        // A full channel means that the writer has been woken already.
        let _ = self.wake.get_or_init(|| self.start_writer()).try_send(());
    }

    fn start_writer(&self) -> SyncSender<()> {
        let (wake, woken) = sync_channel(1);
        let batches = self.batches.clone();
        // Without a thread, the entries wait for the next flush.
        let _ = std::thread::Builder::new().spawn(move || {
            while woken.recv().is_ok() {
                std::thread::sleep(BATCH_TIME);
                batches.write();
            }
        });
        wake
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Batches {
    fn write(&self) {
        let _writing = lock(&self.writing);
        let batches = std::mem::take(&mut *lock(&self.waiting));
        for (stream, batch) in batches {
            let _ = store::append(&self.directory, &stream, &batch.finish());
        }
    }
}

impl Batch {
    fn push(&mut self, entry: Entry) {
        self.bytes += size(&entry);
        self.entries.push_back(entry);
        while self.bytes > store::FULL_BYTES
            && let Some(oldest) = self.entries.pop_front()
        {
            self.bytes -= size(&oldest);
            self.dropped += 1;
        }
    }

    fn finish(mut self) -> Vec<Entry> {
        if let Some(first) = self.entries.front().filter(|_| self.dropped > 0) {
            let text = format!("{} lines came too fast to be kept", self.dropped);
            self.entries.push_front(Entry { event: Event::Note { text }, ..first.clone() });
        }
        self.entries.into()
    }
}

fn size(entry: &Entry) -> u64 {
    let (Event::Output { text } | Event::Note { text } | Event::Call { tool: text, .. }) =
        &entry.event;
    (LINE_OVERHEAD + entry.server.len() + text.len()) as u64
}

fn bounded(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { text.to_owned() }
}

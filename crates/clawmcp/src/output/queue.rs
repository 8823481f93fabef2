//! Text on its way to a stream that nobody may be reading.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use clawmcp_config::common::lock;

const MAX_BYTES: usize = 1024 * 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// A thread of its own does the writing. What finds no room is dropped whole, and counted.
#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    pushed: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    texts: VecDeque<Vec<u8>>,
    /// Of `texts` and of the one that is being written.
    bytes: usize,
    dropped: u64,
    /// A wait has timed out, and the queue has not been empty since.
    is_stalled: bool,
}

impl Queue {
    pub(super) fn start(output: impl Write + Send + 'static) -> io::Result<Arc<Self>> {
        let queue = Arc::new(Self::default());
        let shared = queue.clone();
        thread::Builder::new().spawn(move || shared.write_to(output))?;
        Ok(queue)
    }

    pub(super) fn push(&self, text: &[u8]) {
        let mut state = lock(&self.state);
        if state.bytes >= MAX_BYTES {
            state.dropped += 1;
        } else if !text.is_empty() {
            state.add(text.to_vec());
            self.pushed.notify_one();
        }
    }

    /// Waits briefly, and not at all for a reader that has been waited for in vain.
    pub(super) fn wait_until_written(&self) {
        let is_busy = |state: &mut State| state.bytes > 0 && !state.is_stalled;
        let waited = self.emptied.wait_timeout_while(lock(&self.state), FLUSH_TIMEOUT, is_busy);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_stalled = state.bytes > 0;
    }

    fn write_to(&self, mut output: impl Write) {
        let mut state = lock(&self.state);
        loop {
            let Some(text) = state.texts.pop_front() else {
                state.is_stalled = false;
                self.emptied.notify_all();
                state = self.pushed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(state);
            // There is nowhere left to report a failure.
            let _ = output.write_all(&text);
            state = lock(&self.state);
            state.bytes -= text.len();
            // Not at the first free byte, or a slow reader would get a count for each line.
            if state.dropped > 0 && state.bytes < MAX_BYTES / 2 {
                let count = std::mem::take(&mut state.dropped);
                let note = format!("warning: log lines dropped, as they were not read: {count}\n");
                state.add(note.into_bytes());
            }
        }
    }
}

impl State {
    fn add(&mut self, text: Vec<u8>) {
        self.bytes += text.len();
        self.texts.push_back(text);
    }
}

/// `tracing` writes each line in one call.
impl Write for &Queue {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.push(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn each_line_that_finds_no_reader_is_kept_whole_or_counted() {
        let (reader, writer) = io::pipe().unwrap();
        let queue = Queue::start(writer).unwrap();
        let (line, pushed) = ("x".repeat(999), 4 * MAX_BYTES / 1000);
        for _ in 0..pushed {
            queue.push(format!("{line}\n").as_bytes());
        }
        queue.wait_until_written();
        assert!(lock(&queue.state).bytes < MAX_BYTES + 1000);

        let mut lines = BufReader::new(reader).lines().map(Result::unwrap).enumerate();
        let (kept, note) = lines.find(|(_, text)| *text != line).unwrap();
        assert!(note.ends_with(&format!("not read: {}", pushed - kept)), "{kept}, then {note}");
        queue.push(b"later\n");
        assert_eq!(lines.next().unwrap().1, "later");
    }
}

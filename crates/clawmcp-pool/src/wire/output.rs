//! What a program prints that is not a message. Redacting is slow, so it is done at a bounded rate
//! and only for the lines that are kept.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use clawmcp_confine::Policy;
use tokio::sync::Notify;

use crate::error::shortened;
use crate::instance::Instance;
use crate::{Event, lock};

pub(super) const MAX_LINE_BYTES: usize = 16 * 1024;
/// What a line weighs beside its text.
pub(super) const LINE_COST: usize = 128;
const MAX_SHOWN_LINE_BYTES: usize = 300;
const QUOTED_LINES: usize = 12;
/// How far back the line that names a failure's cause is looked for, stack frames aside.
const SEARCHED_LINES: usize = 40;
const MAX_UNLOGGED_BYTES: usize = 256 * 1024;
const LOGGED_PER_PAUSE: usize = 4 * 1024;
const PAUSE: Duration = Duration::from_millis(10);

pub(crate) struct Output {
    instance: Arc<Instance>,
    lines: Mutex<Recent>,
    printed: Notify,
    confinement: OnceLock<Box<Policy>>,
}

#[derive(Default)]
struct Recent {
    /// The newest last. The first `logged` are kept only to be quoted.
    lines: VecDeque<Box<[u8]>>,
    logged: usize,
    unlogged_bytes: usize,
    dropped: u64,
}

impl Output {
    pub(super) fn new(instance: &Arc<Instance>) -> Self {
        let (lines, printed, confinement) = Default::default();
        Self { instance: instance.clone(), lines, printed, confinement }
    }

    /// From now on, a quote ends with what would lift a refusal that it tells of.
    pub(super) fn explain_by(&self, policy: Policy) {
        let _ = self.confinement.set(Box::new(policy));
    }

    pub(super) fn push(&self, line: &[u8]) {
        let line = line[..line.len().min(MAX_LINE_BYTES)].trim_ascii_end();
        if line.is_empty() {
            return;
        }
        let mut recent = lock(&self.lines);
        recent.lines.push_back(line.into());
        recent.unlogged_bytes += LINE_COST + line.len();
        while recent.unlogged_bytes > MAX_UNLOGGED_BYTES {
            recent.advance();
            recent.dropped += 1;
        }
        self.printed.notify_one();
    }

    pub(super) async fn keep_logging(self: Arc<Self>) {
        loop {
            self.printed.notified().await;
            while self.log_some() {
                tokio::time::sleep(PAUSE).await;
            }
        }
    }

    pub(super) async fn log_rest(&self) {
        while self.log_some() {
            tokio::task::yield_now().await;
        }
    }

    /// Whether more may be waiting.
    fn log_some(&self) -> bool {
        let (mut recent, mut bytes) = (lock(&self.lines), 0);
        if let dropped @ 1.. = std::mem::take(&mut recent.dropped) {
            self.log(&format!("({dropped} lines came too fast to be kept)"));
        }
        while bytes < LOGGED_PER_PAUSE {
            let Some(line) = recent.lines.get(recent.logged) else { return bytes > 0 };
            bytes += LINE_COST + line.len();
            self.log(&self.shown(line));
            recent.advance();
        }
        true
    }

    fn log(&self, line: &str) {
        tracing::debug!(server = ?self.instance.server.name(), "{line:?}");
        self.instance.report(Event::Output(line));
    }

    fn shown(&self, line: &[u8]) -> String {
        let plain = anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string();
        shortened(self.instance.server.redactor().apply(&plain).trim_end(), MAX_SHOWN_LINE_BYTES)
    }

    /// Text to append to an error: the last lines that are not stack frames, and before them the
    /// line with the cause if it is not among them.
    pub(super) fn quoted(&self) -> String {
        let recent = lock(&self.lines);
        let lines = recent.lines.iter().rev().filter(|line| !is_stack_frame(line));
        let mut lines: Vec<_> = lines.take(SEARCHED_LINES).map(|line| self.shown(line)).collect();
        lines.reverse();
        let (earlier, last) = lines.split_at(lines.len().saturating_sub(QUOTED_LINES));
        let cause = earlier.iter().rfind(|line| names_cause(line));
        let last = match cause.filter(|_| !last.iter().any(|line| names_cause(line))) {
            Some(cause) => format!("{cause}\n…\n{}", last.join("\n")),
            None => last.join("\n"),
        };
        let hint = self.confinement.get().map(|policy| {
            let hint = policy.hint(&lines.join("\n")).or_else(|| policy.argument_hint());
            let hint = hint.as_deref().unwrap_or("it is confined, which may be the cause");
            format!("\nhint: {}", self.instance.server.redactor().apply(hint))
        });
        let heading = if last.is_empty() { "" } else { "; it last printed:\n" };
        format!("{heading}{last}{}", hint.unwrap_or_default())
    }
}

impl Recent {
    /// Counts the oldest unlogged line as dealt with.
    fn advance(&mut self) {
        self.unlogged_bytes -= LINE_COST + self.lines[self.logged].len();
        if is_stack_frame(&self.lines[self.logged]) {
            self.lines.remove(self.logged);
        } else if self.logged < SEARCHED_LINES {
            self.logged += 1;
        } else {
            self.lines.pop_front();
        }
    }
}

/// As Node, Java and .NET print one. Python prints the cause after its frames.
fn is_stack_frame(line: &[u8]) -> bool {
    // Node dims its own frames.
    let line = line.strip_prefix(b"\x1b[90m").unwrap_or(line);
    line.first().is_some_and(u8::is_ascii_whitespace) && line.trim_ascii_start().starts_with(b"at ")
}

/// Whether it begins like `Error: …`, `Error [CODE]: …`, `module.SomeException: …` or `panic: …`.
fn names_cause(line: &str) -> bool {
    let Some((head, _)) = line.trim_start_matches([' ', '|']).split_once(':') else { return false };
    let name = head.split(" [").next().unwrap_or_default();
    !name.contains(' ')
        && (name.ends_with("Error") || name.ends_with("Exception") || name == "panic")
}

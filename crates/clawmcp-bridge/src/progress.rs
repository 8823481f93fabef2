//! How far each transcript has been delivered, so that a message is queued once and in order.
//!
//! While a session is behind, its live messages are left out and only cause its transcript to be
//! read again. Nothing is held back in memory, and a connection may end at any point.

use std::collections::HashMap;
use std::time::Instant;

use clawmcp_gateway::Session;
use serde_json::Value;

use crate::message;
use crate::recent::Recent;

const MAX_MARKS: usize = 50_000;

pub(crate) struct Progress {
    started: Instant,
    has_been_away: bool,
    /// By the Gateway's clock: a session without a mark is owed from here on.
    since_ms: Option<u64>,
    marks: HashMap<String, Mark>,
    /// A live message can come after the transcript has already shown it.
    delivered: Recent<(String, String), ()>,
    /// Until the sessions have been listed, any of them may be behind.
    is_listing: bool,
    /// The sessions that are behind, and whether each has changed since its read began.
    behind: HashMap<String, bool>,
}

/// The last message of a transcript that has been delivered.
#[derive(Clone, Default)]
pub(crate) struct Mark {
    id: Option<String>,
    recorded_at_ms: u64,
    /// The session's `updatedAt` when its transcript was last read to the end.
    read_at_update: Option<u64>,
}

impl Mark {
    /// Whether this row of the transcript, and so every earlier one, is no longer owed.
    pub(crate) fn covers(&self, row: &Value) -> bool {
        (self.id.is_some() && message::id(row) == self.id.as_deref())
            || message::recorded_at_ms(row).is_some_and(|at| at < self.recorded_at_ms)
    }

    pub(crate) fn names_a_message(&self) -> bool {
        self.id.is_some()
    }
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            has_been_away: false,
            since_ms: None,
            marks: HashMap::new(),
            delivered: Recent::default(),
            is_listing: false,
            behind: HashMap::new(),
        }
    }

    pub(crate) fn disconnected(&mut self) {
        self.has_been_away = true;
    }

    pub(crate) fn connected(&mut self, gateway_time_ms: u64) {
        let away = if self.has_been_away { self.started.elapsed().as_millis() } else { 0 };
        self.since_ms.get_or_insert(gateway_time_ms.saturating_sub(away.try_into().unwrap_or(0)));
        self.is_listing = self.has_been_away;
    }

    pub(crate) fn is_catching_up(&self) -> bool {
        self.is_listing || !self.behind.is_empty()
    }

    /// Notes a sign of life from a session. If it is behind, its transcript will be read (again).
    pub(crate) fn defer(&mut self, key: &str) -> bool {
        let is_behind = self.is_listing || self.behind.contains_key(key);
        if is_behind {
            self.behind.insert(key.to_owned(), true);
        }
        is_behind
    }

    /// Takes the sessions as listed, and returns the keys of all that are behind.
    pub(crate) fn listed<'a>(
        &mut self,
        sessions: impl Iterator<Item = &'a Session>,
    ) -> Vec<String> {
        if std::mem::take(&mut self.is_listing) {
            for session in sessions {
                let read_at = self.marks.get(&session.key).and_then(|mark| mark.read_at_update);
                if session
                    .updated_at
                    .is_none_or(|at| Some(at) >= self.since_ms && Some(at) != read_at)
                {
                    self.behind.insert(session.key.clone(), true);
                }
            }
        }
        self.behind.keys().cloned().collect()
    }

    /// Where a read of this transcript, about to begin, may stop.
    pub(crate) fn begin_read(&mut self, key: &str) -> Mark {
        self.behind.insert(key.to_owned(), false);
        self.mark(key).clone()
    }

    /// Whether the session is now up to date, having been still during the read.
    pub(crate) fn end_read(&mut self, session: &Session) -> bool {
        let is_still = self.behind.get(&session.key) != Some(&true);
        if is_still {
            self.behind.remove(&session.key);
            self.mark(&session.key).read_at_update = session.updated_at;
        }
        is_still
    }

    pub(crate) fn give_up(&mut self, key: &str) {
        self.behind.remove(key);
    }

    /// Moves the mark to this row, and says whether it is new.
    pub(crate) fn advance(&mut self, key: &str, row: &Value) -> bool {
        let Some(id) = message::id(row) else { return true };
        if !self.delivered.insert((key.to_owned(), id.to_owned()), ()) {
            return false;
        }
        let recorded_at_ms = message::recorded_at_ms(row);
        if self.marks.len() >= MAX_MARKS && !self.is_catching_up() {
            // Everything so far has been delivered, so one time can stand for every mark.
            self.marks.clear();
            self.since_ms = self.since_ms.max(recorded_at_ms);
        }
        let mark = self.mark(key);
        mark.id = Some(id.to_owned());
        mark.recorded_at_ms = recorded_at_ms.unwrap_or(mark.recorded_at_ms);
        mark.read_at_update = None;
        true
    }

    fn mark(&mut self, key: &str) -> &mut Mark {
        let recorded_at_ms = self.since_ms.unwrap_or_default();
        self.marks
            .entry(key.to_owned())
            .or_insert_with(|| Mark { recorded_at_ms, ..Mark::default() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_seen_both_live_and_in_the_transcript_is_new_once() {
        let row = |id, at| json!({"__openclaw": {"id": id, "recordTimestampMs": at}});
        let mut progress = Progress::new();
        progress.connected(100);
        assert!(progress.advance("one", &row("a", 101)) && progress.advance("two", &row("a", 101)));
        assert!(!progress.advance("one", &row("a", 101)));
        let mark = progress.begin_read("one");
        assert!(
            mark.covers(&row("a", 101))
                && mark.covers(&row("z", 100))
                && !mark.covers(&row("b", 101))
        );
    }
}

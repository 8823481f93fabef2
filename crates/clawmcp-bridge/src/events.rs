//! The bounded queue behind `events_poll` and `events_wait`. Reading does not consume.

use std::collections::VecDeque;
use std::sync::Arc;

use clawmcp_gateway::SessionMessage;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{broadcast, watch};

use crate::claude::PermissionRequest;
use crate::message::{self, Hints};
use crate::now_ms;

const FOREIGN_CURSOR: &str =
    "this process did not give out that cursor; messages_read has what came before it started";
const MAX_UNREAD_CHANGES: usize = 1024;
/// Cursors start from the clock, at a rate that no earlier process can have outrun.
const CURSORS_PER_MS: u64 = 100;
pub(crate) const MAX_EVENTS: usize = 1000;
pub(crate) const MAX_BYTES: usize = 32 * 1024 * 1024;

#[derive(Debug, Serialize)]
pub(crate) struct Event {
    pub(crate) cursor: u64,
    #[serde(flatten)]
    pub(crate) kind: EventKind,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum EventKind {
    Message {
        session_key: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        conversation: Option<Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        message_id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        message_seq: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        role: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        #[serde(flatten)]
        hints: Box<Hints>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        echo: bool,
        raw: Value,
    },
    Gap {
        #[serde(skip_serializing_if = "Option::is_none")]
        session_key: Option<String>,
        reason: String,
    },
    ExecApprovalRequested {
        raw: Value,
    },
    ExecApprovalResolved {
        raw: Value,
    },
    PluginApprovalRequested {
        raw: Value,
    },
    PluginApprovalResolved {
        raw: Value,
    },
    ClaudePermissionRequest(PermissionRequest),
}

/// What an event has changed.
#[derive(Clone)]
pub(crate) enum Change {
    Conversation(String),
    Approvals,
    Unknown,
}

impl EventKind {
    fn change(&self) -> Option<Change> {
        match self {
            Self::Message { session_key: key, .. } | Self::Gap { session_key: Some(key), .. } => {
                Some(Change::Conversation(key.clone()))
            }
            Self::Gap { .. } => Some(Change::Unknown),
            Self::ClaudePermissionRequest(_) => None,
            _ => Some(Change::Approvals),
        }
    }

    pub(crate) fn message(message: SessionMessage, echo: bool) -> Self {
        let SessionMessage { session_key, route, payload, .. } = message;
        let text = message::texts(&payload["message"]).next().map(str::to_owned);
        Self::Message {
            conversation: route.map(|route| {
                let mut conversation = json!(route);
                conversation["sessionKey"] = json!(session_key);
                conversation["updatedAt"] = Value::Null;
                conversation
            }),
            session_key,
            message_id: payload["messageId"].as_str().map(str::to_owned),
            message_seq: payload["messageSeq"].as_u64(),
            role: payload["message"]["role"].as_str().map(str::to_owned),
            text,
            hints: Box::new(Hints::of(&payload["message"])),
            echo,
            raw: payload,
        }
    }
}

impl Event {
    /// The event without the kilobytes of session state that come with each message.
    pub(crate) fn compact(&self) -> Value {
        let EventKind::Message { session_key, echo, raw, .. } = &self.kind else {
            return json!(self);
        };
        let head = [
            ("cursor", json!(self.cursor)),
            ("type", json!("message")),
            ("sessionKey", json!(session_key)),
        ];
        head.into_iter()
            .chain(message::summary(&raw["message"]))
            .chain(echo.then_some(("echo", Value::Bool(true))))
            .collect()
    }

    fn is_in(&self, key: &str) -> bool {
        match &self.kind {
            EventKind::Message { session_key, .. } => session_key == key,
            EventKind::Gap { session_key, .. } => {
                session_key.as_ref().is_none_or(|lost| lost == key)
            }
            _ => false,
        }
    }
}

/// Events after the caller's cursor that the queue has had to drop, or never had.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Gap {
    requested_after_cursor: u64,
    oldest_available_cursor: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

pub(crate) struct Page {
    pub(crate) events: Vec<Arc<Event>>,
    pub(crate) next_cursor: u64,
    pub(crate) gap: Option<Gap>,
}

impl Page {
    pub(crate) fn is_empty(&self) -> bool {
        self.events.is_empty() && self.gap.is_none()
    }
}

pub(crate) struct EventQueue {
    /// The cursor before the first.
    origin: u64,
    window: watch::Sender<Window>,
    changes: broadcast::Sender<Change>,
}

struct Window {
    events: VecDeque<Arc<Event>>,
    bytes: usize,
    last_cursor: u64,
}

impl EventQueue {
    pub(crate) fn new() -> Self {
        Self::starting_after(now_ms().saturating_mul(CURSORS_PER_MS))
    }

    fn starting_after(origin: u64) -> Self {
        Self {
            origin,
            window: watch::Sender::new(Window {
                events: VecDeque::new(),
                bytes: 0,
                last_cursor: origin,
            }),
            changes: broadcast::Sender::new(MAX_UNREAD_CHANGES),
        }
    }

    pub(crate) fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    pub(crate) fn push(&self, kind: EventKind) {
        if let Some(change) = kind.change() {
            // Without a client there is nobody to tell.
            let _ = self.changes.send(change);
        }
        let bytes = serde_json::to_vec(&kind).map_or(0, |json| json.len());
        self.window.send_modify(|window| {
            while (window.events.len() >= MAX_EVENTS || window.bytes + bytes > MAX_BYTES)
                && let Some(oldest) = window.events.pop_front()
            {
                window.bytes -= oldest.bytes;
            }
            window.last_cursor += 1;
            window.bytes += bytes;
            window.events.push_back(Arc::new(Event { cursor: window.last_cursor, kind, bytes }));
        });
    }

    /// Up to `limit` events after the cursor. With a session key, only that session's messages.
    pub(crate) fn page(&self, requested: u64, session_key: Option<&str>, limit: usize) -> Page {
        let window = self.window.borrow();
        let is_ours = (self.origin..=window.last_cursor).contains(&requested);
        let is_foreign = !is_ours && requested != 0;
        let after = if is_ours { requested } else { self.origin };
        let dropped_up_to = window.events.front().map_or(self.origin, |oldest| oldest.cursor - 1);
        let matching = window
            .events
            .iter()
            .filter(|event| event.cursor > after && session_key.is_none_or(|key| event.is_in(key)));
        let events: Vec<_> = matching.take(limit).cloned().collect();
        Page {
            next_cursor: events.last().map_or(after.max(dropped_up_to), |event| event.cursor),
            gap: (is_foreign || after < dropped_up_to).then_some(Gap {
                reason: is_foreign.then_some(FOREIGN_CURSOR),
                requested_after_cursor: requested,
                oldest_available_cursor: dropped_up_to + 1,
            }),
            events,
        }
    }

    /// Waits for the first such event, or for a gap.
    pub(crate) async fn next(&self, after: u64, session_key: Option<&str>) -> Page {
        let mut changes = self.window.subscribe();
        loop {
            let page = self.page(after, session_key, 1);
            if !page.is_empty() || changes.changed().await.is_err() {
                return page;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_dropped_is_reported_as_a_gap() {
        let queue = EventQueue::starting_after(0);
        for _ in 0..MAX_EVENTS + 2 {
            queue.push(EventKind::ExecApprovalRequested { raw: Value::Null });
        }
        for (after, key, next_cursor, has_gap) in [
            (0, None, 3, true),
            (1, None, 3, true),
            (2, None, 3, false),
            (1002, None, 1002, false),
            (0, Some("quiet"), 2, true),
        ] {
            let page = queue.page(after, key, 1);
            let gap = has_gap.then_some(Gap {
                requested_after_cursor: after,
                oldest_available_cursor: 3,
                reason: None,
            });
            assert_eq!((page.next_cursor, page.gap), (next_cursor, gap), "after {after}");
        }
    }

    #[test]
    fn large_events_push_out_old_ones_sooner() {
        let queue = EventQueue::starting_after(0);
        for _ in 0..3 {
            queue.push(EventKind::ExecApprovalRequested { raw: "x".repeat(MAX_BYTES / 3).into() });
        }
        assert_eq!(
            queue.page(0, None, 9).events.iter().map(|event| event.cursor).collect::<Vec<_>>(),
            [2, 3]
        );
    }
}

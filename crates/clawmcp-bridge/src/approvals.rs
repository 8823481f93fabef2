//! The approvals that are open, kept true across reconnections.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use clawmcp_gateway::{Approval, ApprovalKind, Connection, Decision, Error};
use serde_json::{Value, json};

use crate::events::{EventKind, EventQueue};
use crate::{lock, now_ms};

const MAX_WATCHED_SESSIONS: usize = 10_000;
const MAX_OPEN: usize = 1000;

pub(crate) struct Approvals {
    state: Mutex<State>,
    events: Arc<EventQueue>,
}

#[derive(Default)]
struct State {
    open: HashMap<String, Approval>,
    /// Open under an earlier connection, and not yet heard of on this one.
    unconfirmed: HashSet<String>,
    /// The latest settled ids. Answers and events race, so "pending" can come after "settled".
    settled: VecDeque<String>,
    watched: HashSet<String>,
    /// Sessions that were watched until their route changed. Their subscriptions go on.
    hidden: HashSet<String>,
    /// Watched sessions whose subscription failed.
    refused: HashMap<String, Refusal>,
    /// How far the Gateway's clock is ahead of ours.
    clock_offset_ms: i64,
    /// The limit that has made the list incomplete.
    overflow: Option<String>,
}

struct Refusal {
    error: Error,
    is_being_retried: bool,
}

impl Approvals {
    pub(crate) fn new(events: Arc<EventQueue>) -> Self {
        Self { state: Mutex::default(), events }
    }

    /// Subscriptions end with their connection, and a restart cancels approvals without a word.
    pub(crate) fn begin_rebuild(&self, gateway_time_ms: u64) {
        let mut state = lock(&self.state);
        state.clock_offset_ms = gateway_time_ms.wrapping_sub(now_ms()).cast_signed();
        state.unconfirmed = state.open.keys().cloned().collect();
        state.watched.clear();
        state.hidden.clear();
        state.refused.clear();
        state.overflow = None;
    }

    /// Closes the approvals that the Gateway no longer has, as far as it has said.
    pub(crate) fn finish_rebuild(&self) {
        self.close_unconfirmed(|_| true);
    }

    /// Nothing is known of a session that cannot be watched, so its approvals stay.
    fn close_unconfirmed(&self, is_meant: impl Fn(Option<&str>) -> bool) {
        let State { open, unconfirmed, refused, .. } = &mut *lock(&self.state);
        let has_ended = |id: &String, approval: &mut Approval| {
            let session = approval.watched_session.as_deref();
            is_meant(session)
                && session.is_none_or(|it| !refused.contains_key(it))
                && unconfirmed.remove(id)
        };
        for (_, mut approval) in open.extract_if(has_ended) {
            "unknown".clone_into(&mut approval.status);
            self.events.push(resolved_event(&approval));
        }
    }

    /// Takes no new approvals from this session until it is claimed again.
    pub(crate) fn hide(&self, key: &str) {
        let mut state = lock(&self.state);
        if state.watched.remove(key) {
            state.refused.remove(key);
            state.hidden.insert(key.to_owned());
        }
    }

    /// Whether the caller should now watch this session, being the first to ask or to ask again after a refusal.
    pub(crate) fn claim(&self, key: &str) -> bool {
        let mut state = lock(&self.state);
        if state.watched.contains(key) {
            let refusal = state.refused.get_mut(key);
            return refusal.is_some_and(|it| !std::mem::replace(&mut it.is_being_retried, true));
        }
        if state.watched.len() == MAX_WATCHED_SESSIONS {
            state.note_overflow(format!("only {MAX_WATCHED_SESSIONS} sessions are watched"));
            return false;
        }
        state.hidden.remove(key);
        state.watched.insert(key.to_owned())
    }

    pub(crate) fn is_claimed(&self, key: &str) -> bool {
        lock(&self.state).watched.contains(key)
    }

    /// Whether the client has been told of this approval.
    pub(crate) fn knows(&self, id: &str) -> bool {
        let state = lock(&self.state);
        state.open.contains_key(id) || state.settled.iter().any(|settled| settled == id)
    }

    /// Subscribes to a claimed session. A refusal costs only that session's approvals.
    pub(crate) async fn watch(&self, connection: &Connection, key: &str) -> Result<(), Error> {
        match connection.watch_approvals(key).await {
            Ok(open) => {
                let was_refused = lock(&self.state).refused.remove(key).is_some();
                for approval in open {
                    self.record(approval);
                }
                if was_refused {
                    self.close_unconfirmed(|session| session == Some(key));
                }
            }
            Err(error @ Error::Disconnected(_)) => return Err(error),
            Err(error) => {
                let mut state = lock(&self.state);
                if state.refused.is_empty() {
                    tracing::warn!("cannot watch the approvals of {key:?}: {error}");
                }
                state.refused.insert(key.to_owned(), Refusal { error, is_being_retried: false });
            }
        }
        Ok(())
    }

    /// Takes news of an approval from any source, and queues one event for each change.
    pub(crate) fn record(&self, approval: Approval) {
        let mut state = lock(&self.state);
        state.unconfirmed.remove(&approval.id);
        let is_hidden = !state.open.contains_key(&approval.id)
            && approval.watched_session.as_ref().is_some_and(|key| state.hidden.contains(key));
        // Ours are for a person, and hold the arguments of another client's call.
        if approval.is_ours() || is_hidden || state.settled.contains(&approval.id) {
            return;
        }
        if !approval.is_pending() {
            self.events.push(resolved_event(&approval));
            state.open.remove(&approval.id);
            if state.settled.len() == MAX_OPEN {
                state.settled.pop_front();
            }
            state.settled.push_back(approval.id);
        } else if !state.open.contains_key(&approval.id) {
            self.events.push(requested_event(&approval));
            if state.open.len() < MAX_OPEN {
                state.open.insert(approval.id.clone(), approval);
            } else {
                state.note_overflow(format!("more than {MAX_OPEN} were open at once"));
            }
        }
    }

    /// The open approvals, oldest first, and why there may be others.
    pub(crate) fn list(&self) -> (Vec<Value>, Option<String>) {
        let state = lock(&self.state);
        let now = now_ms().saturating_add_signed(state.clock_offset_ms);
        let mut open: Vec<_> = state
            .open
            .values()
            .filter(|approval| approval.expires_at_ms.is_none_or(|at| at > now))
            .collect();
        open.sort_by_key(|approval| (approval.created_at_ms, &approval.id));
        (open.into_iter().map(describe).collect(), state.why_incomplete())
    }
}

impl State {
    fn why_incomplete(&self) -> Option<String> {
        let refusal = (self.refused.iter().next())
            .map(|(key, Refusal { error, .. })| format!("cannot watch {key:?}: {error}"));
        refusal.or_else(|| self.overflow.clone())
    }

    fn note_overflow(&mut self, reason: String) {
        if self.overflow.is_none() {
            tracing::warn!("some approvals may be missed: {reason}");
            self.overflow = Some(reason);
        }
    }
}

fn describe(approval: &Approval) -> Value {
    json!({
        "kind": approval.kind,
        "id": approval.id,
        "request": approval.request,
        "createdAtMs": approval.created_at_ms,
        "expiresAtMs": approval.expires_at_ms,
    })
}

fn requested_event(approval: &Approval) -> EventKind {
    let raw = describe(approval);
    match approval.kind {
        ApprovalKind::Exec => EventKind::ExecApprovalRequested { raw },
        _ => EventKind::PluginApprovalRequested { raw },
    }
}

fn resolved_event(approval: &Approval) -> EventKind {
    let lapsed = matches!(approval.status.as_str(), "expired" | "cancelled");
    let raw = json!({
        "id": approval.id,
        "decision": approval.decision.or(lapsed.then_some(Decision::Deny)),
        "status": approval.status,
        "resolvedBy": approval.resolved_by,
        "ts": approval.resolved_at_ms.unwrap_or_else(now_ms),
        "request": approval.request,
    });
    match approval.kind {
        ApprovalKind::Exec => EventKind::ExecApprovalResolved { raw },
        _ => EventKind::PluginApprovalResolved { raw },
    }
}

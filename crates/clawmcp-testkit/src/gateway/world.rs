//! Everything that the stand-in knows, and the events that changes to it cause.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Author, Fault};

#[derive(Default)]
pub(super) struct World {
    /// Rows of `sessions.list`, oldest first.
    pub(super) sessions: Vec<Value>,
    pub(super) transcripts: HashMap<String, Vec<Value>>,
    pub(super) approvals: Vec<Value>,
    /// Connections by their nonce. Removing one drops its socket.
    pub(super) peers: HashMap<String, Peer>,
    pub(super) paired: HashSet<String>,
    pub(super) pairing_request: Option<String>,
    pub(super) requires_pairing: bool,
    pub(super) is_down: bool,
    pub(super) tick_interval: Option<Duration>,
    pub(super) faults: HashMap<String, Fault>,
    pub(super) requests: Vec<(String, Value)>,
}

pub(super) struct Peer {
    outgoing: mpsc::UnboundedSender<String>,
    /// `None` until `connect` has succeeded.
    pub(super) scopes: Option<Vec<String>>,
    pub(super) hears_sessions: bool,
    pub(super) hears_approvals_of: HashSet<String>,
    pub(super) is_muted: bool,
}

impl Peer {
    pub(super) fn new(outgoing: mpsc::UnboundedSender<String>) -> Self {
        Self {
            outgoing,
            scopes: None,
            hears_sessions: false,
            hears_approvals_of: HashSet::new(),
            is_muted: false,
        }
    }

    pub(super) fn send(&self, text: &str) {
        if !self.is_muted {
            let _ = self.outgoing.send(text.to_owned());
        }
    }

    pub(super) fn emit(&self, event: &str, payload: &Value) {
        self.send(&json!({"type": "event", "event": event, "payload": payload}).to_string());
    }
}

pub(super) fn lock(world: &Mutex<World>) -> MutexGuard<'_, World> {
    world.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() * 1000)
}

impl World {
    pub(super) fn tick_interval(&self) -> Duration {
        self.tick_interval.unwrap_or(Duration::from_secs(30))
    }

    pub(super) fn session(&self, key: &str) -> Option<&Value> {
        self.sessions.iter().find(|row| row["key"] == key)
    }

    pub(super) fn add_session(&mut self, key: &str, route: Value) {
        let mut row = json!({"key": key, "label": null, "updatedAt": self.sessions.len()});
        row["deliveryContext"] = route;
        self.announce("sessions.changed", &json!({"sessionKey": key, "session": row}));
        self.sessions.push(row);
    }

    pub(super) fn append(
        &mut self,
        key: &str,
        author: Author,
        text: &str,
        media: &Value,
    ) -> String {
        let transcript = self.transcripts.entry(key.to_owned()).or_default();
        let seq = transcript.len() + 1;
        let id = format!("message-{seq}");
        let is_owner = (author != Author::Agent).then_some(author == Author::Owner);
        let message = match author {
            Author::Agent => {
                json!({"role": "assistant", "content": [{"type": "text", "text": text}], "__openclaw": {"id": id, "seq": seq}})
            }
            user => json!({
                "role": "user",
                "content": text,
                "__openclaw": {"id": id, "seq": seq, "senderName": format!("{user:?}"), "senderIsOwner": is_owner, "media": media},
            }),
        };
        transcript.push(message.clone());
        let route = &self.session(key).expect("the session was added")["deliveryContext"];
        let payload = json!({
            "sessionKey": key,
            "senderIsOwner": is_owner,
            "message": message,
            "messageId": id,
            "messageSeq": seq,
            "lastChannel": route["channel"],
            "lastTo": route["to"],
            "lastAccountId": route["accountId"],
            "lastThreadId": route["threadId"],
        });
        self.announce("session.message", &payload);
        id
    }

    pub(super) fn raise_approval(&mut self, key: &str, kind: &str, id: &str, subject: &str) {
        let field = if kind == "exec" { "commandText" } else { "title" };
        let approval = json!({
            "id": id,
            "status": "pending",
            "presentation": {"kind": kind, field: subject, "allowedDecisions": ["allow-once", "deny"]},
            "createdAtMs": now_ms(),
            "expiresAtMs": now_ms() + 300_000,
            "sourceSessionKey": key,
        });
        self.announce_approval("pending", &approval);
        self.approvals.push(approval);
    }

    pub(super) fn settle_approval(&mut self, id: &str, status: &str, decision: &Value) -> Value {
        let approval = self
            .approvals
            .iter_mut()
            .find(|approval| approval["id"] == id)
            .expect("the approval was raised");
        approval["status"] = status.into();
        approval["decision"] = decision.clone();
        let approval = approval.clone();
        self.announce_approval("terminal", &approval);
        approval
    }

    fn announce(&self, event: &str, payload: &Value) {
        self.peers
            .values()
            .filter(|peer| peer.hears_sessions)
            .for_each(|peer| peer.emit(event, payload));
    }

    fn announce_approval(&self, phase: &str, approval: &Value) {
        let key = approval["sourceSessionKey"].as_str().unwrap_or_default();
        for peer in self.peers.values().filter(|peer| peer.hears_approvals_of.contains(key)) {
            peer.emit(
                "session.approval",
                &json!({"sessionKey": key, "phase": phase, "approval": approval}),
            );
        }
    }
}

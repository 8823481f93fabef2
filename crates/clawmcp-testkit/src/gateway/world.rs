//! Everything that the stand-in knows, and the events that changes to it cause.

use std::cell::Cell;
use std::collections::{HashMap, HashSet, VecDeque};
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
    /// Messages that resets have discarded, whose ids are not used again.
    discarded: usize,
    pub(super) photo: Option<Vec<u8>>,
    /// The result for each idempotency key, until a restart.
    pub(super) sent: HashMap<String, Value>,
    pub(super) restarts: u32,
    pub(super) config: super::config::Settings,
    pub(super) approvals: Vec<Value>,
    /// Connections by their nonce. Removing one drops its socket.
    pub(super) peers: HashMap<String, Peer>,
    pub(super) paired: HashSet<String>,
    pub(super) pairing_request: Option<String>,
    pub(super) requires_pairing: bool,
    pub(super) is_down: bool,
    pub(super) tick_interval: Option<Duration>,
    pub(super) faults: HashMap<String, VecDeque<Fault>>,
    pub(super) requests: Vec<(String, Value)>,
}

pub(super) struct Peer {
    outgoing: mpsc::UnboundedSender<String>,
    /// `None` until `connect` has succeeded.
    pub(super) scopes: Option<Vec<String>>,
    pub(super) hears_sessions: bool,
    pub(super) hears_approvals_of: HashSet<String>,
    pub(super) is_muted: bool,
    pub(super) skips_next_event: Cell<bool>,
    last_seq: Cell<u64>,
}

impl Peer {
    pub(super) fn new(outgoing: mpsc::UnboundedSender<String>) -> Self {
        Self {
            outgoing,
            scopes: None,
            hears_sessions: false,
            hears_approvals_of: HashSet::new(),
            is_muted: false,
            skips_next_event: Cell::new(false),
            last_seq: Cell::new(0),
        }
    }

    pub(super) fn send(&self, text: &str) {
        if !self.is_muted {
            let _ = self.outgoing.send(text.to_owned());
        }
    }

    pub(super) fn emit(&self, event: &str, payload: &Value) {
        self.last_seq.update(|seq| seq + 1);
        if !self.skips_next_event.take() {
            self.send(&json!({"type": "event", "event": event, "payload": payload, "seq": self.last_seq.get()}).to_string());
        }
    }

    pub(super) fn is_admin(&self) -> bool {
        self.scopes.iter().flatten().any(|scope| scope == "operator.admin")
    }
}

pub(super) fn lock(world: &Mutex<World>) -> MutexGuard<'_, World> {
    world.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn now_ms() -> u64 {
    UNIX_EPOCH
        .elapsed()
        .map_or(0, |elapsed| elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis()))
}

/// An approval in the form that admins get.
pub(super) fn admin_record(approval: &Value) -> Value {
    let shown = &approval["presentation"];
    let request = json!({"command": shown["commandText"], "title": shown["title"], "allowedDecisions": shown["allowedDecisions"]});
    let mut record = json!({"id": approval["id"], "request": request, "createdAtMs": approval["createdAtMs"], "expiresAtMs": approval["expiresAtMs"]});
    if approval["status"] != "pending" {
        record["decision"] = approval["decision"].as_str().unwrap_or("deny").into();
        record["resolvedBy"] = json!(approval["decision"].is_string().then_some("cli"));
    }
    record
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

    pub(super) fn restart(&mut self) {
        self.restarts += 1;
        self.sent.clear();
        self.peers.clear();
    }

    pub(super) fn reset_transcript(&mut self, key: &str) {
        let meta = json!({"kind": "reset", "id": "reset", "seq": 1});
        let old = self.transcripts.insert(
            key.to_owned(),
            vec![json!({"role": "system", "content": "Reset", "__openclaw": meta})],
        );
        self.discarded += old.map_or(0, |rows| rows.len());
        self.touch(key);
    }

    /// Moves the session's `updatedAt` on, and returns its route.
    fn touch(&mut self, key: &str) -> Value {
        let row =
            self.sessions.iter_mut().find(|row| row["key"] == key).expect("the session was added");
        row["updatedAt"] = now_ms().max(row["updatedAt"].as_u64().unwrap_or_default() + 1).into();
        row["deliveryContext"].clone()
    }

    /// `extra` may hold `media` and `idempotencyKey`.
    pub(super) fn append(
        &mut self,
        key: &str,
        author: Author,
        text: &str,
        extra: &Value,
    ) -> String {
        let transcript = self.transcripts.entry(key.to_owned()).or_default();
        let seq = transcript.len() + 1;
        let id = format!("message-{}", seq + self.discarded);
        let is_owner = (author != Author::Agent).then_some(author == Author::Owner);
        let mut message = match author {
            Author::Agent => json!({
                "role": "assistant",
                "content": [{"type": "text", "text": text}],
                "idempotencyKey": extra["idempotencyKey"],
            }),
            user => json!({
                "role": "user",
                "content": text,
                "idempotencyKey": extra["idempotencyKey"],
                "__openclaw": {
                    "senderName": extra["idempotencyKey"].is_null().then(|| format!("{user:?}")),
                    "senderIsOwner": is_owner,
                    "transport": {"messageId": format!("channel-{id}")},
                    "media": extra["media"],
                },
            }),
        };
        let meta = &mut message["__openclaw"];
        meta["id"] = json!(id);
        meta["seq"] = seq.into();
        meta["recordTimestampMs"] = now_ms().into();
        transcript.push(message.clone());
        if let Some((end, _)) = text.char_indices().nth(8000) {
            message["content"] = text[..end].into();
            message["__openclaw"]["truncated"] = true.into();
        }
        let route = self.touch(key);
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

    /// Answers a `chat.send` at once, and always the same.
    pub(super) fn take_turn(&mut self, key: &str, params: &Value) -> Value {
        if self.session(key).is_none() {
            self.add_session(key, Value::Null);
        }
        let run = &params["idempotencyKey"];
        let text = params["message"].as_str().unwrap_or_default();
        if text == "/stop" {
            return json!({"ok": true, "aborted": false, "runIds": []});
        }
        let mark = format!("{}:user", run.as_str().unwrap_or_default());
        self.append(key, Author::Owner, text, &json!({"idempotencyKey": mark}));
        let answer = "This is a **stand-in** for a Gateway, with no model behind it.";
        self.append(key, Author::Agent, answer, &Value::Null);
        self.announce("chat", &json!({"sessionKey": key, "runId": run, "state": "final"}));
        json!({"runId": run, "status": "started"})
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
        let kind = approval["presentation"]["kind"].as_str().unwrap_or_default();
        let change = if phase == "pending" { "requested" } else { "resolved" };
        for peer in self.peers.values().filter(|peer| peer.is_admin()) {
            peer.emit(&format!("{kind}.approval.{change}"), &admin_record(approval));
        }
        let key = approval["sourceSessionKey"].as_str().unwrap_or_default();
        for peer in self.peers.values().filter(|peer| peer.hears_approvals_of.contains(key)) {
            peer.emit(
                "session.approval",
                &json!({"sessionKey": key, "phase": phase, "approval": approval}),
            );
        }
    }
}

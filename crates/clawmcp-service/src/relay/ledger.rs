//! What a relay must remember of a session to carry it over to another service.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use bytes::Bytes;
use clawmcp_pool::List;
use clawmcp_pool::rpc::{Json, Message, RpcError, code, meta};
use indexmap::IndexMap;

const CANCELLED: &str = "notifications/cancelled";
const LISTEN: &str = "subscriptions/listen";
const SUBSCRIBE: &str = "resources/subscribe";
/// These change nothing at a server, and neither do the lists, so they may be sent again.
const HARMLESS: [&str; 6] = [
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    SUBSCRIBE,
    "resources/unsubscribe",
];
/// A request that ends every service is given up.
const MAX_REPEATS: u8 = 5;

#[derive(Default)]
pub(super) struct Ledger {
    /// The agent's requests that have no answer, by their id.
    open: IndexMap<Json, Request>,
    /// What has made the session what it is, by method and URI, with a digest of each answer.
    session: IndexMap<(String, Option<Json>), (Json, u64)>,
    /// Our own repeats of those, by their id.
    replayed: HashMap<Json, (String, Option<Json>)>,
    /// Subscriptions whose repeat has failed, as when their server did not start.
    unrestored: Vec<(String, Option<Json>)>,
    /// How often this service has been sent those again.
    restorations: u8,
    last_replay: u64,
    /// The service's questions that have no answer.
    questions: HashSet<Json>,
    last_question: u64,
}

struct Request {
    method: String,
    /// Only if it may be sent again.
    params: Option<Json>,
    is_stateless: bool,
    repeats: u8,
}

pub(super) fn has_request(line: &Bytes) -> bool {
    Message::read(line).iter().flatten().any(|it| matches!(it, Message::Request { .. }))
}

impl Ledger {
    /// The next service must ask under later ids, or a late answer would fit another question.
    pub(super) fn last_question(&self) -> u64 {
        self.last_question
    }

    /// Whether the agent expects an answer soon.
    pub(super) fn is_waiting(&self) -> bool {
        self.open.values().any(|request| request.method != LISTEN)
    }

    /// Notes a line of the agent's.
    pub(super) fn take_request(&mut self, line: &Bytes) {
        for message in Message::read(line).unwrap_or_default() {
            match message {
                Message::Request { id, method, params } => {
                    let is_stateless =
                        params.get("_meta").and_then(|it| it.get(meta::PROTOCOL_VERSION)).is_some();
                    if method == "resources/unsubscribe" {
                        self.unrestored.retain(|(_, uri)| *uri != params.get("uri"));
                    }
                    let is_harmless =
                        HARMLESS.contains(&&*method) || method == LISTEN || list(&method).is_some();
                    let params = is_harmless.then_some(params);
                    self.open.entry(id).or_insert(Request {
                        method,
                        params,
                        is_stateless,
                        repeats: 0,
                    });
                }
                Message::Notification { method, params } if method == CANCELLED => {
                    self.open.swap_remove(&params.get("requestId").unwrap_or(Json::NULL));
                }
                Message::Response { id, .. } => drop(self.questions.remove(&id)),
                Message::Notification { .. } => {}
            }
        }
    }

    /// Notes a line of the service's, and returns what the agent gets for it.
    pub(super) fn take_answer(&mut self, line: Bytes) -> Option<Bytes> {
        // A service that is killed may leave half a line.
        for message in Message::read(&line).ok()? {
            match message {
                Message::Response { id, outcome } => {
                    if let Some(key) = self.replayed.remove(&id) {
                        if outcome.is_err() && key.0 == SUBSCRIBE && self.restorations < MAX_REPEATS
                        {
                            self.unrestored.push(key.clone());
                        }
                        return self.news(&key, &outcome.ok()?);
                    }
                    if let Some((request, result)) = self.open.swap_remove(&id).zip(outcome.ok()) {
                        self.remember(request, &result);
                    }
                }
                Message::Request { id, .. } => {
                    self.last_question = self.last_question.max(Message::number(&id).unwrap_or(0));
                    self.questions.insert(id);
                }
                Message::Notification { method, params } if method == CANCELLED => {
                    self.questions.remove(&params.get("requestId").unwrap_or(Json::NULL));
                }
                Message::Notification { .. } => {}
            }
        }
        Some(line)
    }

    fn remember(&mut self, request: Request, result: &Json) {
        let Request { method, params: Some(params), is_stateless: false, .. } = request else {
            return;
        };
        match &*method {
            "ping" => {}
            "resources/unsubscribe" => {
                self.session.shift_remove(&(SUBSCRIBE.to_owned(), params.get("uri")));
            }
            _ => drop(self.session.insert((method, params.get("uri")), (params, digest(result)))),
        }
    }

    /// What the agent may have missed while there was no service.
    fn news(&self, key: &(String, Option<Json>), result: &Json) -> Option<Bytes> {
        let (_, before) = self.session.get(key)?;
        let notification = if let (SUBSCRIBE, Some(uri)) = (&*key.0, &key.1) {
            Message::notification("notifications/resources/updated", &Json::object([("uri", uri)]))
        } else {
            let capability = list(&key.0).filter(|_| *before != digest(result))?.capability();
            Message::notification(&format!("notifications/{capability}/list_changed"), &Json::EMPTY)
        };
        Some(notification.bytes().clone())
    }

    /// What the agent is told when the service has gone. With `may_repeat`, harmless requests wait
    /// for the next one.
    pub(super) fn lose_service(&mut self, reason: &str, may_repeat: bool) -> Vec<Bytes> {
        self.replayed.clear();
        (self.unrestored, self.restorations) = (Vec::new(), 0);
        let withdrawn = (self.questions.drain())
            .map(|id| Message::notification(CANCELLED, &Json::object([("requestId", &id)])));
        let is_lost = |_: &Json, request: &mut Request| {
            request.repeats = request.repeats.saturating_add(1);
            let is_repeated =
                may_repeat && request.params.is_some() && request.repeats <= MAX_REPEATS;
            !is_repeated && request.method != LISTEN
        };
        let failed = (self.open.extract_if(.., is_lost))
            .map(|(id, request)| Message::response(&id, request.failure(reason)));
        withdrawn.chain(failed).map(|message| message.bytes().clone()).collect()
    }

    /// What a new service is sent first.
    pub(super) fn replay(&mut self) -> Vec<Bytes> {
        let keys: Vec<_> = self.session.keys().cloned().collect();
        let mut lines: Vec<_> =
            keys.into_iter().filter_map(|key| Some((key.0.clone(), self.repeat(key)?))).collect();
        for (id, Request { method, params, .. }) in &self.open {
            lines.extend(params.as_ref().map(|params| (method.clone(), line(id, method, params))));
        }
        lines.sort_by_key(|(method, _)| method != "initialize");
        lines.into_iter().map(|(_, line)| line).collect()
    }

    /// Another try at the subscriptions that this service does not have yet.
    pub(super) fn restore(&mut self) -> Vec<Bytes> {
        let keys = std::mem::take(&mut self.unrestored);
        self.restorations = self.restorations.saturating_add(u8::from(!keys.is_empty()));
        keys.into_iter().filter_map(|key| self.repeat(key)).collect()
    }

    fn repeat(&mut self, key: (String, Option<Json>)) -> Option<Bytes> {
        self.last_replay += 1;
        let id = Json::of(&format!("clawmcp-replay-{}", self.last_replay));
        let repeated = line(&id, &key.0, &self.session.get(&key)?.0);
        self.replayed.insert(id, key);
        Some(repeated)
    }
}

impl Request {
    fn failure(&self, reason: &str) -> Result<Json, RpcError> {
        if self.method != "tools/call" {
            return Err(RpcError::new(code::INTERNAL_ERROR, reason));
        }
        let result = clawmcp_pool::rpc::tool_error(reason);
        Ok(if self.is_stateless { result.with("resultType", Json::of("complete")) } else { result })
    }
}

fn line(id: &Json, method: &str, params: &Json) -> Bytes {
    Message::request(0, method, params).with("id", id.clone()).bytes().clone()
}

fn list(method: &str) -> Option<List> {
    List::ALL.into_iter().find(|list| list.method() == method)
}

fn digest(result: &Json) -> u64 {
    let mut hasher = DefaultHasher::new();
    result.hash(&mut hasher);
    hasher.finish()
}

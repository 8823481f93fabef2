//! Ties what a server says unasked to the request that it belongs to.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use crate::wire::Scope;
use crate::{Caller, RpcError, caller, lock};

pub(super) struct Switchboard {
    state: Mutex<State>,
    tools_revision: AtomicU64,
}

struct State {
    /// The requests in flight, by our own number, which is also their progress token.
    lines: HashMap<u64, Route>,
    next_number: u64,
    last_used: Instant,
}

struct Route {
    heard: mpsc::Sender<Heard>,
    /// Tells callers apart. `None` for our own requests, such as a list.
    caller: Option<usize>,
    request_id: Option<Value>,
}

pub(super) enum Heard {
    Notification { method: String, params: Value },
    Request { method: String, params: Value, reply: oneshot::Sender<Result<Value, RpcError>> },
}

/// One request's place on the switchboard, until it is dropped.
pub(super) struct Line<'s> {
    switchboard: &'s Switchboard,
    number: u64,
    heard: mpsc::Receiver<Heard>,
}

/// Travels with a request through rmcp, down to the transport.
#[derive(Clone)]
pub(super) struct Ticket {
    pub(super) number: u64,
    pub(super) headers: Vec<(String, String)>,
}

impl Default for Switchboard {
    fn default() -> Self {
        let state = State { lines: HashMap::new(), next_number: 1, last_used: Instant::now() };
        Self { state: Mutex::new(state), tools_revision: AtomicU64::new(0) }
    }
}

impl Switchboard {
    /// Notes the id that rmcp gave to a line's request.
    pub(super) fn sent(&self, number: u64, request_id: &Value) {
        if let Some(route) = lock(&self.state).lines.get_mut(&number) {
            route.request_id = Some(request_id.clone());
        }
    }

    pub(super) fn notification(&self, method: String, params: Value, origin: Option<&Value>) {
        let heard = match method.as_str() {
            // Any change before a subscription began went unheard.
            "notifications/tools/list_changed" | "notifications/subscriptions/acknowledged" => {
                self.tools_revision.fetch_add(1, Ordering::Relaxed);
                None
            }
            "notifications/progress" => {
                let token = &params["progressToken"];
                let number = token.as_u64().or_else(|| token.as_str()?.parse().ok());
                number.and_then(|number| Some(lock(&self.state).lines.get(&number)?.heard.clone()))
            }
            "notifications/message" => self.addressee(origin),
            _ => None,
        };
        // A caller that falls behind loses notifications rather than hold up the others.
        heard.map(|heard| heard.try_send(Heard::Notification { method, params }));
    }

    pub(super) async fn request(
        &self,
        method: String,
        params: Value,
        origin: Option<&Value>,
    ) -> Result<Value, RpcError> {
        let (reply, answer) = oneshot::channel();
        if let Some(heard) = self.addressee(origin).filter(|_| method != "ping") {
            let _ = heard.try_send(Heard::Request { method: method.clone(), params, reply });
            if let Ok(answer) = answer.await {
                return answer;
            }
        }
        caller::decline(&method)
    }

    /// The request on whose stream a message came, or else the latest of the only waiting caller.
    /// With several callers it is nobody: a guess could show one of them the other's business.
    fn addressee(&self, origin: Option<&Value>) -> Option<mpsc::Sender<Heard>> {
        let state = lock(&self.state);
        let route = if origin.is_some() {
            state.lines.values().find(|route| route.request_id.as_ref() == origin)?
        } else {
            let waiting = || state.lines.iter().filter(|(_, route)| route.caller.is_some());
            let (_, latest) = waiting().max_by_key(|(number, _)| **number)?;
            waiting().all(|(_, route)| route.caller == latest.caller).then_some(latest)?
        };
        Some(route.heard.clone())
    }

    pub(super) fn tools_revision(&self) -> u64 {
        self.tools_revision.load(Ordering::Relaxed)
    }

    pub(super) fn has_been_used(&self) -> bool {
        lock(&self.state).next_number > 1
    }

    pub(super) fn touch(&self) {
        lock(&self.state).last_used = Instant::now();
    }

    pub(super) async fn end_when_idle(&self, ttl: Duration, scope: &Scope) {
        let mut remaining = ttl;
        while !scope.has_ended() {
            sleep(remaining).await;
            // The scope ends under the lock, so a caller that has just touched it keeps it.
            let state = lock(&self.state);
            remaining = if state.lines.is_empty() {
                ttl.saturating_sub(state.last_used.elapsed())
            } else {
                ttl
            };
            if remaining.is_zero() {
                scope.end();
            }
        }
    }
}

impl<'s> Line<'s> {
    pub(super) fn new(switchboard: &'s Switchboard, caller: Option<&Arc<dyn Caller>>) -> Self {
        let (sender, heard) = mpsc::channel(1024);
        let mut state = lock(&switchboard.state);
        let number = state.next_number;
        state.next_number += 1;
        state.lines.insert(
            number,
            Route {
                heard: sender,
                caller: caller.map(|caller| Arc::as_ptr(caller).addr()),
                request_id: None,
            },
        );
        Self { switchboard, number, heard }
    }

    pub(super) fn ticket(&self, headers: Vec<(String, String)>) -> Ticket {
        Ticket { number: self.number, headers }
    }

    pub(super) async fn next(&mut self) -> Option<Heard> {
        self.heard.recv().await
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.switchboard.state);
        state.lines.remove(&self.number);
        state.last_used = Instant::now();
    }
}

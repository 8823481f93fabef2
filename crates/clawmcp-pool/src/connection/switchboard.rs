//! Ties what a server says to the request that it belongs to.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::Server;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use crate::wire::Scope;
use crate::{Caller, Error, Event, PoolOptions, RpcError, caller, lock};

/// The ids below are left to rmcp's handshake.
const FIRST_NUMBER: u64 = 10;

type Outcome = Result<Value, Error>;

pub(super) struct Switchboard {
    server: Arc<Server>,
    options: Arc<PoolOptions>,
    state: Mutex<State>,
    tools_revision: AtomicU64,
}

struct State {
    /// The requests in flight, by their id, which is also their progress token.
    lines: HashMap<u64, Route>,
    next_number: u64,
    last_used: Instant,
    /// No answer can come any more.
    is_closed: bool,
}

struct Route {
    /// Boxed, since a channel starts with room for 32, and most requests hear nothing.
    heard: mpsc::Sender<Box<Heard>>,
    /// `None` for our own requests, such as a list.
    caller: Option<ClientKey>,
    answered: Option<oneshot::Sender<Outcome>>,
    /// False for a request that stays open as long as the connection.
    counts_as_use: bool,
}

/// Tells clients apart.
#[derive(Clone, Copy, PartialEq)]
enum ClientKey {
    Stated(u64),
    Address(usize),
}

/// Whose business a server's message is.
enum Addressee {
    Line(mpsc::Sender<Box<Heard>>),
    /// No caller is waiting.
    Nobody,
    /// A guess could show one client another's business.
    Unknown,
}

pub(super) enum Heard {
    Notification { method: String, params: Value },
    Request { method: String, params: Value, reply: oneshot::Sender<Result<Value, RpcError>> },
}

/// One request's place on the switchboard, until it is dropped.
pub(super) struct Line<'s> {
    switchboard: &'s Switchboard,
    number: u64,
    heard: mpsc::Receiver<Box<Heard>>,
}

impl Switchboard {
    pub(super) fn new(server: Arc<Server>, options: Arc<PoolOptions>) -> Self {
        let state = State {
            lines: HashMap::new(),
            next_number: FIRST_NUMBER,
            last_used: Instant::now(),
            is_closed: false,
        };
        Self { server, options, state: Mutex::new(state), tools_revision: AtomicU64::new(0) }
    }

    pub(super) fn answer(&self, number: u64, outcome: Outcome) {
        let waiting =
            lock(&self.state).lines.get_mut(&number).and_then(|route| route.answered.take());
        if let Some(waiting) = waiting {
            let _ = waiting.send(outcome);
        }
    }

    /// Ends every wait for an answer, now and later.
    pub(super) fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        state.lines.values_mut().for_each(|route| route.answered = None);
    }

    pub(super) fn notification(&self, method: String, params: Value, origin: Option<&Value>) {
        let addressee = match method.as_str() {
            "notifications/progress" => self.addressee(Some(&params["progressToken"])),
            "notifications/message" | "notifications/elicitation/complete" => {
                self.addressee(origin)
            }
            "notifications/subscriptions/acknowledged"
                if params["notifications"]["toolsListChanged"] != true =>
            {
                self.addressee(Some(&params["_meta"]["io.modelcontextprotocol/subscriptionId"]))
            }
            // Any change before a subscription began went unheard.
            "notifications/tools/list_changed" | "notifications/subscriptions/acknowledged" => {
                self.tools_revision.fetch_add(1, Ordering::Relaxed);
                return self.options.report(
                    &self.server,
                    Event::Notification("notifications/tools/list_changed", &Value::Null),
                );
            }
            _ => Addressee::Nobody,
        };
        match addressee {
            // A caller that falls behind loses notifications rather than hold up the others.
            Addressee::Line(heard) => {
                drop(heard.try_send(Box::new(Heard::Notification { method, params })))
            }
            Addressee::Nobody => {
                self.options.report(&self.server, Event::Notification(&method, &params))
            }
            Addressee::Unknown => {}
        }
    }

    pub(super) async fn request(
        &self,
        method: String,
        params: Value,
        origin: Option<&Value>,
    ) -> Result<Value, RpcError> {
        match self.addressee(origin) {
            _ if method == "ping" => caller::decline(&method),
            Addressee::Line(heard) => {
                let (reply, answer) = oneshot::channel();
                let _ = heard.try_send(Box::new(Heard::Request {
                    method: method.clone(),
                    params,
                    reply,
                }));
                answer.await.unwrap_or_else(|_| caller::decline(&method))
            }
            Addressee::Nobody => super::ask(self.options.client.as_ref(), &method, params).await,
            Addressee::Unknown => caller::decline(&method),
        }
    }

    /// The request on whose stream a message came, or else the latest of the only waiting client.
    fn addressee(&self, origin: Option<&Value>) -> Addressee {
        let state = lock(&self.state);
        let route = if let Some(origin) = origin {
            number_in(origin).and_then(|number| state.lines.get(&number))
        } else {
            let waiting = || state.lines.iter().filter(|(_, route)| route.caller.is_some());
            let Some((_, latest)) = waiting().max_by_key(|(number, _)| **number) else {
                return Addressee::Nobody;
            };
            waiting().all(|(_, route)| route.caller == latest.caller).then_some(latest)
        };
        route.map_or(Addressee::Unknown, |route| Addressee::Line(route.heard.clone()))
    }

    pub(super) fn tools_revision(&self) -> u64 {
        self.tools_revision.load(Ordering::Relaxed)
    }

    pub(super) fn has_been_used(&self) -> bool {
        lock(&self.state).next_number > FIRST_NUMBER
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
            remaining = if state.lines.values().all(|route| !route.counts_as_use) {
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
                caller: caller.map(|caller| {
                    caller
                        .client_id()
                        .map_or(ClientKey::Address(Arc::as_ptr(caller).addr()), ClientKey::Stated)
                }),
                answered: None,
                counts_as_use: true,
            },
        );
        Self { switchboard, number, heard }
    }

    /// A line that does not keep the connection from being idle, and hears only its answer.
    pub(super) fn standing(switchboard: &'s Switchboard) -> Self {
        let mut line = Self::new(switchboard, None);
        line.heard.close();
        if let Some(route) = lock(&switchboard.state).lines.get_mut(&line.number) {
            route.counts_as_use = false;
        }
        line
    }

    /// The id for this line's request, and where its answer will come.
    pub(super) fn expect_answer(&self) -> (u64, oneshot::Receiver<Outcome>) {
        let (answered, answer) = oneshot::channel();
        let mut state = lock(&self.switchboard.state);
        if let (false, Some(route)) = (state.is_closed, state.lines.get_mut(&self.number)) {
            route.answered = Some(answered);
        }
        (self.number, answer)
    }

    pub(super) async fn next(&mut self) -> Option<Heard> {
        self.heard.recv().await.map(|heard| *heard)
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.switchboard.state);
        if state.lines.remove(&self.number).is_some_and(|route| route.counts_as_use) {
            state.last_used = Instant::now();
        }
    }
}

/// An id or a progress token of ours, which some servers turn into a string.
pub(super) fn number_in(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

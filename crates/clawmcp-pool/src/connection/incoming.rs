//! What a server sends: responses, notifications and questions of its own.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::roots;
use super::router::{Addressee, Asked, Route};
use crate::caller::{FORM, dismissed};
use crate::error::shortened;
use crate::pace::Pace;
use crate::rpc::{Json, Message, code, meta};
use crate::wire::{Incoming, Outgoing};
use crate::{Error, ErrorKind, RpcError, Unattended, lock};

/// More are not answered.
const MAX_QUESTIONS: usize = 4096;
/// How long a question is held for other clients' calls to end, so that it is clear whose it is.
pub(super) const ATTRIBUTION_WAIT: Duration = Duration::from_secs(5);
/// For [`Pace`]: any message that we did not ask for.
const UNASKED_COST: usize = 1024;

impl Link {
    pub(super) async fn receive(self: Arc<Self>, mut inbox: mpsc::Receiver<Incoming>) {
        let (_closes, mut pace) = (Closer(&self), Pace::default());
        loop {
            let Incoming { message, origin } = tokio::select! {
                // A server's last answer counts even if it exits right after.
                biased;
                Some(incoming) = inbox.recv() => incoming,
                () = self.scope.ended() => return,
            };
            let unasked_bytes = match message {
                Some(Message::Response { id, outcome }) => self.response(&id, Some(outcome)),
                Some(Message::Notification { method, params }) => {
                    self.notification(&method, &params, origin);
                    Some(params.bytes().len())
                }
                Some(Message::Request { id, method, params }) => {
                    let bytes = params.bytes().len();
                    self.question(id, method, params, origin);
                    Some(bytes)
                }
                None => self.response(&Json::of(&origin), None),
            };
            if let Some(bytes) = unasked_bytes.filter(|_| !self.scope.has_ended()) {
                pace.spend(UNASKED_COST + bytes).await;
            }
        }
    }

    /// `None` stands for a response that cannot be read. Returns `Some` if nothing waited for it.
    fn response(&self, id: &Json, outcome: Option<Result<Json, RpcError>>) -> Option<usize> {
        let fault =
            |what: &str| Error::new(ErrorKind::Protocol, format!("the server's answer {what}"));
        let may_answer_notification = outcome.as_ref().is_some_and(|outcome| {
            !outcome.as_ref().is_err_and(|error| error.code == code::PARSE_ERROR)
        });
        let outcome = outcome.ok_or_else(|| fault("is not a valid JSON-RPC response"));
        let outcome = outcome.and_then(|outcome| outcome.map_err(|error| self.wire.error(error)));
        let mut router = lock(&self.router);
        let Some(number) = Message::number(id).filter(|id| (1..=router.last_id).contains(id))
        else {
            let id = shortened(&id.to_string(), 40);
            let misaddressed = || fault(&format!("has the id {id}, which no request has"));
            router.stray(outcome.err().unwrap_or_else(misaddressed), may_answer_notification);
            return Some(0);
        };
        let is_awaited = router.requests.contains_key(&number);
        router.answer(number, outcome);
        self.settled.notify_waiters();
        (!is_awaited).then_some(0)
    }

    fn notification(&self, method: &str, params: &Json, origin: Option<u64>) {
        let number = |id: Option<Json>| id.as_ref().and_then(Message::number).unwrap_or_default();
        let mut router = lock(&self.router);
        let addressee = match method {
            "notifications/progress" => {
                let Some(route) =
                    router.requests.get_mut(&number(params.get(meta::PROGRESS_TOKEN)))
                else {
                    return;
                };
                route.has_progressed = true;
                let caller = route.caller.clone();
                router.signs_of_life += 1;
                drop(router);
                return caller.iter().for_each(|caller| caller.notify_raw(method, params.clone()));
            }
            "notifications/subscriptions/acknowledged" => {
                let id = params.get("_meta").and_then(|meta| meta.get(meta::SUBSCRIPTION_ID));
                let route = router.requests.get(&origin.unwrap_or(number(id)));
                return route
                    .iter()
                    .flat_map(|it| &it.acknowledged)
                    .for_each(CancellationToken::cancel);
            }
            // A stateless server asks no questions, and ends a `subscriptions/listen` of ours so.
            "notifications/cancelled" => {
                let id = params.get("requestId");
                let is_listen = |route: &Route| route.acknowledged.is_some();
                router.questions.remove(id.as_ref().unwrap_or(&Json::NULL));
                if router.requests.get(&number(id.clone())).is_some_and(is_listen) {
                    router.answer(number(id), Ok(Json::EMPTY));
                }
                return;
            }
            "notifications/message" | "notifications/elicitation/complete" => {
                router.addressee(origin, router.last_id)
            }
            _ => Addressee::Nobody,
        };
        let caller = match addressee {
            Addressee::Request(caller) => caller,
            Addressee::Nobody => None,
            Addressee::Unknown => return,
        };
        drop(router);
        match caller {
            Some(caller) => caller.notify_raw(method, params.clone()),
            None => self.instance.notified(method, params),
        }
    }

    fn question(self: &Arc<Self>, id: Json, method: String, params: Json, origin: Option<u64>) {
        let mut router = lock(&self.router);
        if router.questions.len() >= MAX_QUESTIONS {
            return;
        }
        let withdrawn = CancellationToken::new();
        router.questions.insert(id.clone(), withdrawn.clone().drop_guard());
        let (last_id, link) = (router.last_id, self.clone());
        let asked = router.attribute(origin, last_id).filter(|_| method != "ping");
        // Where a client has the server to itself, a question during a call is like any other.
        let is_about_roots = method == roots::LIST
            && (self.instance.occupants.are_any() || matches!(asked, Some(Asked::Nobody)));
        if is_about_roots {
            self.instance.occupants.note_roots();
        }
        let answering = async move {
            let asking = async {
                let attributing = timeout(ATTRIBUTION_WAIT, link.attribute(origin, last_id));
                let asked = match asked {
                    None => attributing.await.ok().or_else(|| {
                        let is_form = method.ends_with(FORM);
                        is_form.then(|| lock(&link.router).attribute_to_operator(last_id))?
                    }),
                    known => known,
                };
                link.ask(asked, &method, params).await
            };
            let answer = match &*method {
                "ping" => Ok(Json::EMPTY),
                _ if is_about_roots => link.answer_roots(asking).await,
                _ => asking.await,
            };
            // If the server cannot be reached, its request is lost with the connection.
            let _ = link.wire.send(Outgoing::plain(Message::response(&id, answer))).await;
            lock(&link.router).questions.remove(&id);
        };
        self.scope.spawn_within(async move { _ = withdrawn.run_until_cancelled(answering).await });
    }

    /// The call that has asked a question cannot end before the answer, so it is the one that is left.
    async fn attribute(&self, origin: Option<u64>, last_id: u64) -> Asked {
        loop {
            let settled = self.settled.notified();
            let asked = lock(&self.router).attribute(origin, last_id);
            match asked {
                Some(asked) => return asked,
                None => settled.await,
            }
        }
    }

    async fn ask(
        &self,
        asked: Option<Asked>,
        method: &str,
        params: Json,
    ) -> Result<Json, RpcError> {
        let (caller, calls) = match asked {
            Some(Asked::Nobody) if method == roots::LIST => {
                return self.ask_for_roots(params).await;
            }
            Some(Asked::Nobody) if !self.instance.occupants.several_have_used() => {
                (self.instance.client(), Vec::new())
            }
            Some(Asked::Calls(caller, calls)) => (caller, calls),
            Some(Asked::Nobody) | None => (None, Vec::new()),
        };
        let caller = caller.unwrap_or_else(|| Arc::new(Unattended));
        tokio::select! {
            answer = caller.answer_raw(method, params) => answer,
            _ = join_all(calls.iter().map(|call| call.cancelled())), if !calls.is_empty() => {
                dismissed(method)
            }
        }
    }
}

/// However the receiving task ends, no answer comes without it.
struct Closer<'l>(&'l Link);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.scope.end();
        lock(&self.0.router).requests.clear();
    }
}

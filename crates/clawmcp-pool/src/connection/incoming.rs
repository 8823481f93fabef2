//! What a server sends: responses, notifications and questions of its own.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::roots;
use super::router::{Addressee, Route};
use crate::error::shortened;
use crate::pace::Pace;
use crate::rpc::{Json, Message, code, meta};
use crate::wire::{Incoming, Outgoing};
use crate::{Caller, Error, ErrorKind, RpcError, Unattended, lock};

/// More are not answered.
const MAX_QUESTIONS: usize = 4096;
/// How long a question is held for other clients' calls to end, so that it is clear whose it is.
const ATTRIBUTION_WAIT: Duration = Duration::from_secs(5);
/// For [`Pace`]: any message that we did not ask for.
const UNASKED_COST: usize = 1024;

/// Who is to answer a question, and the calls that wait for that.
type Asked = (Option<Arc<dyn Caller>>, Vec<Arc<CancellationToken>>);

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
        let (addressee, last_id) = (router.addressee(origin, router.last_id), router.last_id);
        let occupants = &self.instance.occupants;
        let is_about_roots = method == roots::LIST && matches!(addressee, Addressee::Nobody);
        if is_about_roots {
            occupants.note_roots();
        }
        let mut doubt = None;
        let mut asked = match addressee {
            _ if method == "ping" => Asked::default(),
            Addressee::Request(caller) => (caller, router.begin_question(origin, last_id)),
            Addressee::Nobody if is_about_roots || !occupants.are_several() => {
                (self.instance.client(), Vec::new())
            }
            Addressee::Nobody | Addressee::Unknown => {
                doubt = origin.is_none().then_some(router.abandoned);
                Asked::default()
            }
        };
        let link = self.clone();
        let answering = async move {
            if let Some(abandoned) = doubt {
                let attributed = timeout(ATTRIBUTION_WAIT, link.attribute(last_id, abandoned));
                asked = attributed.await.unwrap_or_default();
            }
            let (caller, calls) = (asked.0.unwrap_or_else(|| Arc::new(Unattended)), asked.1);
            let calls_ended = join_all(calls.iter().map(|call| call.cancelled()));
            let asking = if is_about_roots {
                Box::pin(link.answer_roots(caller.clone(), params))
            } else {
                caller.answer_raw(&method, params)
            };
            let answer = tokio::select! {
                answer = asking => answer,
                _ = calls_ended, if !calls.is_empty() => Unattended.answer_raw(&method, Json::EMPTY).await,
            };
            drop(calls);
            // If the server cannot be reached, its request is lost with the connection.
            let _ = link.wire.send(Outgoing::plain(Message::response(&id, answer))).await;
            lock(&link.router).questions.remove(&id);
        };
        self.scope.spawn_within(async move { _ = withdrawn.run_until_cancelled(answering).await });
    }

    /// The call that has asked a question cannot end before the answer, so it is the one that is
    /// left. That is no longer sure once any call has been given up.
    async fn attribute(&self, last_id: u64, abandoned: u64) -> Asked {
        loop {
            let settled = self.settled.notified();
            {
                let mut router = lock(&self.router);
                match router.addressee(None, last_id) {
                    _ if router.abandoned != abandoned => return Asked::default(),
                    Addressee::Request(caller) => {
                        return (caller, router.begin_question(None, last_id));
                    }
                    Addressee::Nobody => return Asked::default(),
                    Addressee::Unknown => {}
                }
            }
            settled.await;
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

//! Ties what a server says to the request that it belongs to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::rpc::Json;
use crate::{Caller, Error};

pub(super) type Outcome = Result<Json, Error>;

#[derive(Default)]
pub(super) struct Router {
    /// By their id, which is also their progress token.
    pub(super) requests: BTreeMap<u64, Route>,
    /// The server's open questions, by their id. Dropping one withdraws it.
    pub(super) questions: HashMap<Json, DropGuard>,
    pub(super) last_id: u64,
    /// Responses and progress so far, which show that the server is at work.
    pub(super) signs_of_life: u64,
    /// Requests that were given up, and that the server may go on with until it answers or then.
    orphans: BTreeMap<u64, (Option<u64>, Instant)>,
    /// Responses that fit no request, and so belong to some of those that are `suspected`.
    strays: Vec<Error>,
    /// Some servers respond to notifications. This many may still come, until a later request than
    /// `notified_after` is answered.
    notifications: usize,
    notified_after: u64,
}

pub(super) struct Route {
    pub(super) answer: oneshot::Sender<Outcome>,
    /// `None` for our own requests, such as a list.
    pub(super) caller: Option<Arc<dyn Caller>>,
    /// Present for a `subscriptions/listen`, which stays open.
    pub(super) acknowledged: Option<CancellationToken>,
    pub(super) has_progressed: bool,
    /// Each open question holds a clone, which is cancelled when the request ends.
    pub(super) asking: Option<(Arc<CancellationToken>, DropGuard)>,
    is_suspected: bool,
}

/// Whose business a server's message is.
pub(super) enum Addressee {
    /// That of a request, which has a caller unless it is our own.
    Request(Option<Arc<dyn Caller>>),
    /// No caller is waiting.
    Nobody,
    /// A guess could show one client another's business.
    Unknown,
}

/// Who is to answer a question.
pub(super) enum Asked {
    /// This caller, if it is not our own request. The calls wait for as long as their tokens exist.
    Calls(Option<Arc<dyn Caller>>, Vec<Arc<CancellationToken>>),
    /// No caller is waiting.
    Nobody,
}

impl Router {
    pub(super) fn add(
        &mut self,
        caller: Option<Arc<dyn Caller>>,
        acknowledged: Option<CancellationToken>,
    ) -> (u64, oneshot::Receiver<Outcome>) {
        let (answer, answered) = oneshot::channel();
        self.last_id += 1;
        let (has_progressed, is_suspected) = (false, false);
        let route =
            Route { answer, caller, acknowledged, has_progressed, asking: None, is_suspected };
        self.requests.insert(self.last_id, route);
        (self.last_id, answered)
    }

    /// Whether the request was still waiting. For `doubt`, what the server says may still be about it.
    pub(super) fn abandon(&mut self, id: u64, doubt: Duration) -> bool {
        let route = self.requests.remove(&id);
        if route.as_ref().is_some_and(|route| route.is_suspected) {
            self.strays.pop();
        }
        if let Some(caller) = route.as_ref().and_then(|route| route.caller.as_ref()) {
            let now = Instant::now();
            while self.orphans.first_key_value().is_some_and(|(_, (_, until))| *until <= now) {
                self.orphans.pop_first();
            }
            self.orphans.insert(id, (caller.client_id(), now + doubt));
        }
        route.is_some()
    }

    pub(super) fn answer(&mut self, id: u64, outcome: Outcome) {
        self.signs_of_life += 1;
        self.orphans.remove(&id);
        if id > self.notified_after {
            self.notifications = 0;
        }
        if let Some(route) = self.requests.remove(&id) {
            let _ = route.answer.send(outcome);
            self.blame_strays();
        }
    }

    pub(super) fn notified(&mut self) {
        (self.notifications, self.notified_after) = (self.notifications + 1, self.last_id);
    }

    /// A response without a usable id fails its request as soon as no other can be meant.
    pub(super) fn stray(&mut self, error: Error, may_answer_notification: bool) {
        if may_answer_notification && self.notifications > 0 {
            self.notifications -= 1;
            return;
        }
        for route in self.requests.values_mut() {
            route.is_suspected = route.acknowledged.is_none();
        }
        self.strays.push(error);
        self.blame_strays();
    }

    fn blame_strays(&mut self) {
        let suspects = self.requests.values().filter(|route| route.is_suspected);
        if !self.strays.is_empty() && suspects.count() <= self.strays.len() {
            let blamed = self.requests.extract_if(.., |_, route| route.is_suspected);
            for ((_, route), error) in blamed.zip(self.strays.drain(..)) {
                let _ = route.answer.send(Err(error));
            }
        }
    }

    /// `None` while it is not clear whose a question is.
    pub(super) fn attribute(&mut self, origin: Option<u64>, last_id: u64) -> Option<Asked> {
        match self.addressee(origin, last_id) {
            Addressee::Request(caller) => {
                Some(Asked::Calls(caller, self.begin_question(origin, last_id)))
            }
            Addressee::Nobody => Some(Asked::Nobody),
            // Its request has ended.
            Addressee::Unknown if origin.is_some() => Some(Asked::Calls(None, Vec::new())),
            Addressee::Unknown => None,
        }
    }

    /// For a form that fits the calls of several clients: the user, if one of the calls is theirs.
    pub(super) fn attribute_to_operator(&mut self, last_id: u64) -> Option<Asked> {
        let callers = self.requests.range(..=last_id).filter_map(|(_, it)| it.caller.clone());
        let operator = callers.rev().find(|caller| caller.is_operator())?;
        Some(Asked::Calls(Some(operator), self.begin_question(None, last_id)))
    }

    /// Holds the timeout of each request that a question may belong to, until its token is dropped.
    fn begin_question(&mut self, origin: Option<u64>, last_id: u64) -> Vec<Arc<CancellationToken>> {
        let candidates = self
            .requests
            .range_mut(..=last_id)
            .filter(|(id, route)| origin.map_or(route.caller.is_some(), |origin| origin == **id));
        candidates.map(|(_, route)| route.begin_question()).collect()
    }

    /// The request on whose stream a message came, or else the latest of the only waiting client.
    /// Requests after `last_id` were made after the message came.
    pub(super) fn addressee(&self, origin: Option<u64>, last_id: u64) -> Addressee {
        let mut waiting = (self.requests.range(..=last_id).rev())
            .filter_map(|(id, route)| Some((*id, route.caller.as_ref()?)));
        let id = match (origin, waiting.next()) {
            (Some(origin), _) => Some(origin),
            (None, None) => return Addressee::Nobody,
            (None, Some((id, latest))) => {
                let is_other = |(client, until): &(Option<u64>, Instant)| {
                    *client != latest.client_id() && *until > Instant::now()
                };
                let is_alone = waiting.all(|(_, other)| is_same_client(latest, other));
                (is_alone && !self.orphans.range(..=last_id).any(|(_, it)| is_other(it)))
                    .then_some(id)
            }
        };
        let route = id.and_then(|id| self.requests.get(&id));
        route.map_or(Addressee::Unknown, |route| Addressee::Request(route.caller.clone()))
    }
}

impl Route {
    fn begin_question(&mut self) -> Arc<CancellationToken> {
        let (ended, _) = self.asking.get_or_insert_with(|| {
            let ended = CancellationToken::new();
            (Arc::new(ended.clone()), ended.drop_guard())
        });
        self.has_progressed = true;
        ended.clone()
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asking.as_ref().is_some_and(|(ended, _)| Arc::strong_count(ended) > 1)
    }
}

fn is_same_client(a: &Arc<dyn Caller>, b: &Arc<dyn Caller>) -> bool {
    Arc::ptr_eq(a, b) || a.client_id().is_some_and(|id| b.client_id() == Some(id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_stray_response_fails_only_the_request_that_it_must_belong_to() {
        let (mut router, stray) = (Router::default(), Error::new(ErrorKind::Protocol, "stray"));
        router.notified();
        let (_, mut first) = router.add(None, None);
        router.stray(stray.clone(), true);
        assert!(first.try_recv().is_err(), "it was for the notification");

        let (second_id, mut second) = router.add(None, None);
        router.stray(stray, true);
        let (_, mut later) = router.add(None, None);
        assert!(first.try_recv().is_err(), "it may be either's");
        router.answer(second_id, Ok(Json::EMPTY));
        assert!(first.try_recv().unwrap().is_err() && second.try_recv().unwrap().is_ok());
        assert!(later.try_recv().is_err());
    }
}

//! A server in a session asks for its roots when it starts, and acts on them a moment later. A
//! direct client makes its first call long after that. We may make it at once, and for a client of
//! protocol 2026-07-28, which can be asked only during a call.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{RwLockReadGuard, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Connection;
use super::link::Link;
use crate::rpc::Json;
use crate::{Caller, RpcError, Unattended, lock};

pub(super) const LIST: &str = "roots/list";
pub(crate) const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
/// What a server gets to act on its roots. Nothing tells when it has.
const SETTLING: Duration = Duration::from_millis(150);
/// For the question or the answer, and for a server that answers nothing until it has its roots.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Roots {
    /// The server has asked between calls, and the client has yet to be asked.
    is_owed: bool,
    known: Option<Json>,
    pub(super) open_questions: usize,
    answered_at: Option<Instant>,
    /// What the server was last told between calls.
    given: Option<Json>,
    /// What it is to be told when it next asks.
    next: Option<Json>,
}

struct OpenQuestion<'r>(&'r watch::Sender<Roots>);

impl Link {
    /// Answers a question that came between calls.
    pub(super) async fn answer_roots(
        &self,
        client: Arc<dyn Caller>,
        params: Json,
    ) -> Result<Json, RpcError> {
        self.roots.send_modify(|roots| roots.open_questions += 1);
        let _open = OpenQuestion(&self.roots);
        let next = self.roots.borrow().next.clone();
        let answer = match next {
            Some(next) => next,
            None => self.ask_for_roots(client, params).await?,
        };
        self.roots.send_modify(|roots| roots.given = Some(answer.clone()));
        Ok(answer)
    }

    async fn ask_for_roots(&self, client: Arc<dyn Caller>, params: Json) -> Result<Json, RpcError> {
        if !client.is_stateless() {
            return client.answer_raw(LIST, params).await;
        }
        self.roots.send_modify(|roots| roots.is_owed = roots.known.is_none());
        let mut roots = self.roots.subscribe();
        let known = async { roots.wait_for(|roots| !roots.is_owed).await.ok()?.known.clone() };
        let known = tokio::select! {
            known = known => known,
            () = self.is_blocked() => None,
        };
        match known {
            Some(known) => Ok(known),
            None => Unattended.answer_raw(LIST, params).await,
        }
    }

    /// Resolves once a request has waited a while without any sign of life.
    async fn is_blocked(&self) {
        loop {
            let progress = || {
                let router = lock(&self.router);
                (router.requests.keys().next().copied(), router.signs_of_life)
            };
            let before = progress();
            sleep(LONGEST_WAIT).await;
            if before.0.is_some() && progress() == before {
                return;
            }
        }
    }
}

impl Connection {
    /// Whether it is so new that its question may still be on its way.
    pub(crate) fn may_ask_for_roots(&self) -> bool {
        !self.is_stateless
            && !self.wire().is_dialed()
            && self.link.instance.options.capabilities()["roots"].is_object()
            && self.opened.elapsed() < LONGEST_WAIT
    }

    pub(crate) fn has_unsettled_roots(&self) -> bool {
        let roots = self.link.roots.borrow();
        roots.is_owed
            || roots.open_questions > 0
            || roots.answered_at.is_some_and(|at| at.elapsed() < SETTLING)
    }

    /// Lets the server have its roots before a call of `caller`.
    pub(crate) async fn settle_roots(&self, caller: Option<&Arc<dyn Caller>>) {
        let (roots, mut since) = (&self.link.roots, None);
        if let Some(caller) = caller.filter(|_| roots.borrow().is_owed) {
            let known = caller.answer_raw(LIST, Json::EMPTY).await.ok();
            // If it has given up on its question, it is made to ask again.
            if known.is_some() && roots.borrow().open_questions == 0 {
                since = Some(Instant::now());
                self.notify(ROOTS_CHANGED, Json::EMPTY);
            }
            roots.send_modify(|roots| (roots.is_owed, roots.known) = (false, known));
        }
        self.await_roots(since).await;
    }

    /// On a server that several clients use, gives it the roots of this one. They stay for as long as
    /// the guard does, so calls under different roots take turns.
    pub(crate) async fn with_roots_of(
        &self,
        tenant: u64,
        caller: &Arc<dyn Caller>,
    ) -> Option<RwLockReadGuard<'_, ()>> {
        let Link { roots, roots_in_use, instance, .. } = &*self.link;
        let in_use = roots_in_use.read().await;
        let is_contested = instance.occupants.has_had_several() && roots.borrow().given.is_some();
        let Some(known) = instance.occupants.roots_of(tenant).filter(|_| is_contested) else {
            return Some(in_use);
        };
        drop(in_use);
        let wanted = match known {
            Some(known) => known,
            None => caller.answer_raw(LIST, Json::EMPTY).await.ok()?,
        };
        instance.occupants.set_roots(tenant, Some(wanted.clone()));
        let is_given = || {
            let given = roots.borrow().given.as_ref().and_then(|it| it.get("roots"));
            given.map(|it| it.value()) == wanted.get("roots").map(|it| it.value())
        };
        let in_use = roots_in_use.read().await;
        if is_given() {
            return Some(in_use);
        }
        drop(in_use);
        let exchanging = roots_in_use.write().await;
        if !is_given() {
            roots.send_modify(|roots| roots.next = Some(wanted.clone()));
            self.notify(ROOTS_CHANGED, Json::EMPTY);
            Box::pin(self.await_roots(Some(Instant::now()))).await;
            // A server that does not ask again is not waited for again.
            roots.send_modify(|roots| roots.given = roots.next.take());
        }
        Some(exchanging.downgrade())
    }

    /// Waits until the server has been answered, after `since`, and has had time to act.
    async fn await_roots(&self, since: Option<Instant>) {
        let mut changes = self.link.roots.subscribe();
        let answered =
            changes.wait_for(|roots| roots.open_questions == 0 && roots.answered_at >= since);
        let answered_at =
            timeout(LONGEST_WAIT, answered).await.ok().and_then(|it| it.ok()?.answered_at);
        if let Some(at) = answered_at {
            sleep_until(at + SETTLING).await;
        }
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|roots| {
            (roots.open_questions, roots.answered_at) =
                (roots.open_questions - 1, Some(Instant::now()));
        });
    }
}

//! A server in a session asks for its roots when it starts, and acts on them a moment later. A
//! direct client makes its first call long after that. We may make it at once, and for a client of
//! protocol 2026-07-28, which can be asked only during a call.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Connection;
use super::link::Link;
use crate::rpc::Json;
use crate::{Caller, RpcError, Unattended, lock};

pub(super) const LIST: &str = "roots/list";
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
        let (roots, mut changes) = (&self.link.roots, self.link.roots.subscribe());
        let mut since = None;
        if let Some(caller) = caller.filter(|_| roots.borrow().is_owed) {
            let known = caller.answer_raw(LIST, Json::EMPTY).await.ok();
            // If it has given up on its question, it is made to ask again.
            if known.is_some() && roots.borrow().open_questions == 0 {
                since = Some(Instant::now());
                self.notify("notifications/roots/list_changed", Json::EMPTY);
            }
            roots.send_modify(|roots| (roots.is_owed, roots.known) = (false, known));
        }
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

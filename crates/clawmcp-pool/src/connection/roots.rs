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
    /// What the server was last told.
    pub(super) given: Option<Json>,
    /// Those of the calls whose turn it is, on a shared server. No client is asked meanwhile.
    pub(super) imposed: Option<Json>,
    /// It has been told of a change, and did not ask.
    pub(super) ignores_changes: bool,
}

impl Roots {
    pub(super) fn are_wanted(&self) -> bool {
        self.given.is_some() || self.open_questions > 0
    }
}

pub(crate) fn no_roots() -> Json {
    Json::object([("roots", &Json::array([]))])
}

struct OpenQuestion<'r>(&'r watch::Sender<Roots>);

impl Link {
    /// Answers with what `asking` gets from a client, unless roots are imposed.
    pub(super) async fn answer_roots(
        &self,
        asking: impl Future<Output = Result<Json, RpcError>>,
    ) -> Result<Json, RpcError> {
        self.roots.send_modify(|roots| roots.open_questions += 1);
        let (_open, mut roots) = (OpenQuestion(&self.roots), self.roots.subscribe());
        let imposed =
            async { roots.wait_for(|it| it.imposed.is_some()).await.ok()?.imposed.clone() };
        let answer = tokio::select! {
            biased;
            Some(imposed) = imposed => imposed,
            answer = asking => answer?,
        };
        self.roots.send_modify(|roots| roots.given = Some(answer.clone()));
        Ok(answer)
    }

    /// Gets the answer to a question that came between calls.
    pub(super) async fn ask_for_roots(&self, params: Json) -> Result<Json, RpcError> {
        let client = self.instance.client().unwrap_or_else(|| Arc::new(Unattended));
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

    /// Waits until the server has been answered, after `since`, and has had time to act. False if
    /// it has not asked.
    pub(super) async fn await_roots(&self, since: Option<Instant>) -> bool {
        let mut changes = self.link.roots.subscribe();
        let answered =
            changes.wait_for(|roots| roots.open_questions == 0 && roots.answered_at >= since);
        let answered_at =
            timeout(LONGEST_WAIT, answered).await.ok().and_then(|it| it.ok()?.answered_at);
        if let Some(at) = answered_at {
            sleep_until(at + SETTLING).await;
        }
        answered_at.is_some()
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

//! A session has one set of roots. On a server that several clients use, calls under different
//! roots take turns, and the server is given the right ones in between.

use std::sync::Arc;

use tokio::sync::RwLockReadGuard;
use tokio::time::{Instant, timeout};

use super::Connection;
use super::roots::{LIST, ROOTS_CHANGED};
use crate::rpc::Json;
use crate::{Caller, Error, ErrorKind};

impl Connection {
    /// Gives the server the roots of this client. They stay for as long as the guard does.
    pub(crate) async fn with_roots_of(
        &self,
        tenant: u64,
        caller: &Arc<dyn Caller>,
    ) -> Result<RwLockReadGuard<'_, ()>, Error> {
        let (occupants, in_use) = (&self.link.instance.occupants, &self.link.roots_in_use);
        let is_contested = occupants.have_been_several() && self.link.roots.borrow().are_wanted();
        let wanted = match occupants.roots_of(tenant).filter(|_| is_contested) {
            Some(None) => {
                let given = caller.answer_raw(LIST, Json::EMPTY).await.ok();
                occupants.set_roots(tenant, given.clone());
                given.or_else(|| Some(super::no_roots()))
            }
            known => known.flatten(),
        };
        if wanted.is_none()
            && let Ok(turn) = in_use.try_read()
        {
            return Ok(turn);
        }
        let limit = self.server().request_timeout();
        Box::pin(timeout(limit, self.take_turn(wanted))).await.map_err(|_| {
            let message = format!(
                "nothing was sent: for {limit:?} the server was busy for a client with other roots. \
                 With `share: client`, each gets a copy of its own"
            );
            Error::new(ErrorKind::Timeout, message)
        })
    }

    async fn take_turn(&self, wanted: Option<Json>) -> RwLockReadGuard<'_, ()> {
        let (roots, in_use) = (&self.link.roots, &self.link.roots_in_use);
        let listed = |roots: Option<&Json>| roots?.get("roots").map(|it| it.value());
        let is_given = || listed(roots.borrow().given.as_ref()) == listed(wanted.as_ref());
        let turn = in_use.read().await;
        if wanted.is_none() || is_given() {
            return turn;
        }
        drop(turn);
        let exchanging = in_use.write().await;
        if !is_given() {
            let since = Instant::now();
            roots.send_modify(|roots| roots.imposed.clone_from(&wanted));
            self.notify(ROOTS_CHANGED, Json::EMPTY);
            // One that asks during each call, or only once, is not waited for a second time.
            let is_deaf = roots.borrow().ignores_changes || !self.await_roots(Some(since)).await;
            roots.send_modify(|roots| (roots.given, roots.ignores_changes) = (wanted, is_deaf));
        }
        exchanging.downgrade()
    }

    /// The server's next question goes to a client again.
    pub(crate) fn release_roots(&self) {
        self.link.roots.send_modify(|roots| roots.imposed = None);
    }
}

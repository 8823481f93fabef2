//! Hearing of changes. With a session that is `resources/subscribe`; without one it is a
//! `subscriptions/listen` request that stays open.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Connection;
use super::outbound::{Outbound, Pending};
use super::switchboard::{Heard, Line};
use crate::{Error, ErrorKind};

/// Invalid parameters, no such method, invalid request. Any other error may pass.
const NOT_UNDERSTOOD: [i32; 3] = [-32602, -32601, -32600];

/// A server's promise to tell of changes to one resource. Dropping it unsubscribes.
///
/// Hold only one for each resource of a server, which does not count them.
pub struct Subscription {
    ended: CancellationToken,
    _unsubscribes: DropGuard,
}

impl Subscription {
    /// Resolves if the server dies or is replaced. Subscribe again to go on hearing.
    pub async fn lost(&self) {
        self.ended.cancelled().await;
    }
}

impl Connection {
    pub(crate) async fn subscribe(
        self: Arc<Self>,
        uri: &str,
        retired: CancellationToken,
    ) -> Result<Subscription, Error> {
        let ended = retired.child_token();
        let subscription =
            Subscription { _unsubscribes: ended.clone().drop_guard(), ended: ended.clone() };
        let (report, outcome) = oneshot::channel();
        let uri = uri.to_owned();
        self.scope.clone().spawn_within(async move {
            let _tells_holder = ended.clone().drop_guard();
            if self.is_stateless {
                ended.run_until_cancelled(self.listen_to(&uri, report)).await;
            } else {
                self.hold(&uri, report, &ended).await;
            }
        });
        let lost = || {
            Err(Error::new(ErrorKind::Closed, "the server stopped before it took the subscription"))
        };
        outcome.await.unwrap_or_else(|_| lost()).map(|()| subscription)
    }

    async fn hold(
        &self,
        uri: &str,
        report: oneshot::Sender<Result<(), Error>>,
        ended: &CancellationToken,
    ) {
        let _not_idle = Line::new(&self.switchboard, None);
        let subscribed =
            self.request("resources/subscribe", json!({"uri": uri}), None).await.map(drop);
        let is_subscribed = subscribed.is_ok();
        let _ = report.send(subscribed);
        if is_subscribed {
            ended.cancelled().await;
            // Nobody is left to tell if this fails.
            let _ = self.request("resources/unsubscribe", json!({"uri": uri}), None).await;
        }
    }

    async fn listen_to(&self, uri: &str, report: oneshot::Sender<Result<(), Error>>) {
        let mut line = Line::new(&self.switchboard, None);
        let mut pending = listen(&self.outbound, &line, json!({"resourceSubscriptions": [uri]}));
        let ended = || Error::new(ErrorKind::Protocol, "the server ended the subscription at once");
        let patience = self.server.request_timeout();
        let acknowledged = tokio::select! {
            Some(Heard::Notification { .. }) = line.next() => Ok(()),
            answer = pending.answer() => Err(answer.err().unwrap_or_else(ended)),
            () = tokio::time::sleep(patience) => Err(self.timed_out("subscriptions/listen", patience)),
        };
        let is_listening = acknowledged.is_ok();
        let _ = report.send(acknowledged.map_err(|error| error.redacted(self.server.redactor())));
        if is_listening {
            let _ = pending.answer().await;
        }
    }

    /// Without a session, a server tells of changed lists only to those who ask.
    pub(super) fn watch_lists(&self) {
        let announces = |list: &&str| self.greeting["capabilities"][list]["listChanged"] == true;
        let wanted: Map<String, Value> = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(announces)
            .map(|list| (format!("{list}ListChanged"), true.into()))
            .collect();
        if wanted.is_empty() {
            return;
        }
        let outbound = self.outbound.clone();
        self.scope.spawn_within(async move {
            loop {
                let line = Line::standing(&outbound.switchboard);
                let ending = listen(&outbound, &line, wanted.clone().into()).answer().await;
                let code = ending.err().and_then(|error| Some(error.rpc()?.code));
                if code.is_some_and(|code| NOT_UNDERSTOOD.contains(&code)) {
                    return;
                }
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        });
    }
}

fn listen<'o>(outbound: &'o Outbound, line: &Line, notifications: Value) -> Pending<'o> {
    let params = Map::from_iter([("notifications".to_owned(), notifications)]);
    outbound.request(line, "subscriptions/listen", params, Vec::new())
}

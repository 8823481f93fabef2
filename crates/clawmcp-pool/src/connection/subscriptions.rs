//! Hearing of changes. With a session that is `resources/subscribe`; without one it is a
//! `subscriptions/listen` request that stays open.

use std::pin::pin;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::router::Outcome;
use super::{Connection, Request};
use crate::rpc::{Json, code};
use crate::wire::Reopening;
use crate::{Error, ErrorKind, lock};

/// Any other error may pass.
const NOT_UNDERSTOOD: [i32; 3] =
    [code::INVALID_PARAMS, code::METHOD_NOT_FOUND, code::INVALID_REQUEST];

/// A server's promise to tell of changes to one resource. Dropping it unsubscribes.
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
    /// `lease` is held for as long as the subscription lasts, which is at most until `ended`.
    pub(crate) async fn subscribe(
        self,
        uri: &str,
        lease: impl Send + 'static,
        ended: CancellationToken,
    ) -> Result<Subscription, Error> {
        let subscription =
            Subscription { _unsubscribes: ended.clone().drop_guard(), ended: ended.clone() };
        let ((report, outcome), uri) = (oneshot::channel(), Json::of(uri));
        self.link.scope.clone().spawn_within(async move {
            let _held = (lease, ended.clone().drop_guard());
            if self.is_stateless {
                ended.run_until_cancelled(self.listen_to(&uri, report)).await;
                return;
            }
            let request = |method| self.request(Request::new(method, [("uri", uri.clone())]));
            *lock(&self.link.subscribers).entry(uri.clone()).or_default() += 1;
            let subscribed = request("resources/subscribe").await;
            let is_subscribed = subscribed.is_ok();
            let _ = report.send(subscribed);
            if is_subscribed {
                ended.cancelled().await;
            }
            if self.is_last_subscriber(&uri) && is_subscribed {
                // Nobody is left to tell if this fails, and a successor may be waiting.
                let _ =
                    tokio::time::timeout(Duration::from_secs(1), request("resources/unsubscribe"))
                        .await;
            }
        });
        let lost =
            Error::new(ErrorKind::Closed, "the server stopped before it took the subscription");
        outcome.await.unwrap_or(Err(lost)).map(|_| subscription)
    }

    fn is_last_subscriber(&self, uri: &Json) -> bool {
        let mut subscribers = lock(&self.link.subscribers);
        let others = subscribers.remove(uri).unwrap_or(1) - 1;
        subscribers.extend((others > 0).then(|| (uri.clone(), others)));
        others == 0
    }

    async fn listen_to(&self, uri: &Json, report: oneshot::Sender<Outcome>) {
        let mut report = Some(report);
        let mut tell = |outcome| _ = report.take().map(|report| report.send(outcome));
        let wanted = json!({"resourceSubscriptions": [uri.value()]});
        let ending = self.listen(&wanted, || tell(Ok(Json::EMPTY))).await;
        tell(ending.and(Err(Error::new(
            ErrorKind::Protocol,
            "the server ended the subscription at once",
        ))));
    }

    /// Without a session, a server tells of changed lists only to those who ask.
    pub(super) async fn watch_lists(self) {
        let announces = |list: &&str| self.greeting["capabilities"][list]["listChanged"] == true;
        let wanted: Map<String, Value> = (["tools", "prompts", "resources"].into_iter())
            .filter(announces)
            .map(|list| (format!("{list}ListChanged"), true.into()))
            .collect();
        if !self.is_stateless || wanted.is_empty() {
            return;
        }
        let (wanted, mut reopening) = (wanted.into(), Reopening::default());
        loop {
            let began = Instant::now();
            // Any change before the subscription began went unheard.
            let missed = || self.link.instance.lists.missed_changes(reopening.is_steady());
            let ending = self.listen(&wanted, missed).await;
            if ending.is_err_and(|error| NOT_UNDERSTOOD.iter().any(|code| error.has_code(*code))) {
                return;
            }
            reopening.pause(began, None).await;
        }
    }

    async fn listen(&self, notifications: &Value, on_acknowledged: impl FnOnce()) -> Outcome {
        let acknowledged = CancellationToken::new();
        let mut request =
            Request::new("subscriptions/listen", [("notifications", Json::of(notifications))]);
        request.acknowledged = Some(acknowledged.clone());
        let mut listening = pin!(self.request(request));
        if let Some(ending) = acknowledged.run_until_cancelled(&mut listening).await {
            return ending;
        }
        on_acknowledged();
        listening.await
    }
}

//! One live session with a server.

mod eras;
mod handshake;
mod incoming;
mod link;
mod roots;
mod router;
mod subscriptions;
mod turns;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use clawmcp_config::Server;
use clawmcp_config::schema::Transport;
use futures::FutureExt;
use serde_json::Value;
use tokio::time::Instant;

use self::link::Link;
pub(crate) use self::link::Request;
pub(crate) use self::roots::{ROOTS_CHANGED, no_roots};
use self::router::Outcome;
pub use self::subscriptions::Subscription;
use crate::instance::Instance;
use crate::rpc::{Json, Object};
use crate::scope::Scope;
use crate::wire::Wire;
use crate::{Error, ErrorKind, lock};

/// However short its requests' timeout, a server has this long to show that it is alive.
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Connection {
    link: Arc<Link>,
    /// The result of `initialize` or `server/discover`.
    greeting: Arc<Value>,
    /// What each request's `_meta` tells the server of us. Empty in a session.
    introduction: Arc<Object>,
    /// From 2026-07-28 on there is no session, and a server asks for input through its results.
    is_stateless: bool,
    /// The lowest log level that the session has been set to.
    log_severity: Arc<AtomicUsize>,
    opened: Instant,
}

impl Connection {
    fn new(link: Arc<Link>, greeting: Value, introduction: Object, is_stateless: bool) -> Self {
        let (greeting, introduction) = (Arc::new(greeting), Arc::new(introduction));
        let log_severity = Arc::new(usize::MAX.into());
        Self { link, greeting, introduction, is_stateless, log_severity, opened: Instant::now() }
    }

    pub(crate) async fn open(instance: &Arc<Instance>, scope: &Scope) -> Result<Self, Error> {
        let connection =
            handshake::connect(instance, scope).await.map_err(Error::about_connecting)?;
        if instance.options.long_lived {
            connection.link.scope.spawn_within(connection.clone().fail_when_hung());
            connection.link.scope.spawn_within(connection.clone().watch_lists());
        }
        Ok(connection)
    }

    pub(crate) fn server(&self) -> &Server {
        &self.link.instance.server
    }

    pub(crate) fn transport(&self) -> Transport {
        self.link.wire.transport()
    }

    pub(crate) fn wire(&self) -> &Wire {
        &self.link.wire
    }

    pub(crate) fn greeting(&self) -> &Arc<Value> {
        &self.greeting
    }

    /// Sends a notification, if there is a session to send it in.
    pub(crate) fn notify(&self, method: &str, params: Json) {
        let (link, method) = (self.link.clone(), method.to_owned());
        if !self.is_stateless {
            self.link.scope.spawn_within(async move { _ = link.notify(&method, &params).await });
        }
    }

    /// Whether the server may have lost it through no fault of the next request.
    pub(crate) fn may_be_stale(&self) -> bool {
        lock(&self.link.router).signs_of_life > 1 || self.transport() != Transport::Stdio
    }

    /// Whether a tool's `x-mcp-header` parameters apply here.
    pub(crate) fn mirrors_parameters(&self) -> bool {
        self.is_stateless && self.transport() == Transport::StreamableHttp
    }

    pub(crate) async fn request(&self, request: Request<'_>) -> Outcome {
        let outcome = if self.is_stateless {
            Box::pin(self.request_stateless(request)).await
        } else {
            self.request_in_session(request).await
        };
        outcome.map_err(|error| error.redacted(self.server().redactor()))
    }

    async fn exchange(&self, request: Request<'_>) -> Outcome {
        self.link.exchange(self.introduced(request), self.server().request_timeout()).await
    }

    fn introduced<'r>(&self, mut request: Request<'r>) -> Request<'r> {
        if self.introduction.iter().next().is_some() {
            request.params.edit_meta(|meta| {
                for (key, value) in self.introduction.iter() {
                    if meta.get(key).is_none() {
                        meta.insert(key, value.clone());
                    }
                }
            });
        }
        request
    }

    /// After a request has gone unanswered, finds out whether the server answers any.
    async fn fail_when_hung(self) {
        let (link, silence) = (&self.link, self.server().request_timeout().max(SHORTEST_SILENCE));
        // Some servers ignore a ping, but all of them list their tools.
        let probes = [if self.is_stateless { "server/discover" } else { "ping" }, "tools/list"];
        loop {
            link.abandoned.notified().await;
            let before = lock(&link.router).signs_of_life;
            let is_silent = || {
                let router = lock(&link.router);
                // It may be waiting for a user, but a question about roots is held by us.
                router.signs_of_life == before
                    && router.questions.len() <= link.roots.borrow().open_questions
            };
            let mut is_hung = true;
            for method in probes {
                let probe = self.introduced(Request::new(method, []));
                is_hung = is_hung
                    && (link.exchange(probe, silence / 2).await)
                        .is_err_and(|error| error.kind() == ErrorKind::Timeout)
                    && is_silent();
            }
            if is_hung {
                let message = format!(
                    "the server answered nothing for {silence:?} (`requestTimeoutMs`), so it was stopped{}",
                    link.wire.recent_output()
                );
                return link.scope.fail(Error::new(ErrorKind::Closed, message));
            }
            // An ignored probe is no reason for another.
            link.abandoned.notified().now_or_never();
        }
    }
}

impl AsRef<Scope> for Connection {
    fn as_ref(&self) -> &Scope {
        &self.link.scope
    }
}

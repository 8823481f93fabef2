//! One live session with a server.

mod eras;
mod handshake;
mod lossless;
mod outbound;
mod subscriptions;
mod switchboard;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use clawmcp_config::Server;
use clawmcp_config::schema::Transport;
use rmcp::RoleClient;
use rmcp::model::{ClientNotification, CustomNotification};
use rmcp::service::RunningService;
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::DropGuard;

pub use self::eras::severity;
use self::handshake::Client;
use self::outbound::Outbound;
pub use self::subscriptions::Subscription;
use self::switchboard::{Heard, Line, Switchboard};
use crate::wire::Scope;
use crate::{Caller, Error, ErrorKind, Event, PoolOptions, RpcError, caller};

/// Progress extends a request's timeout, but not beyond this many times its length.
const MAX_EXTENSION: u32 = 100;

pub(crate) struct Connection {
    server: Arc<Server>,
    service: RunningService<RoleClient, Client>,
    outbound: Arc<Outbound>,
    switchboard: Arc<Switchboard>,
    /// The result of `initialize` or `server/discover`.
    greeting: Value,
    /// From 2026-07-28 on there is no session, and a server asks for input through its results.
    is_stateless: bool,
    /// The lowest log level that the session has been set to.
    log_severity: AtomicUsize,
    scope: Scope,
    _ends_scope: DropGuard,
}

impl Connection {
    pub(crate) async fn open(
        server: &Arc<Server>,
        options: &Arc<PoolOptions>,
        pool: &Scope,
    ) -> Result<Self, Error> {
        let connection = handshake::connect(server, options, pool)
            .await
            .map_err(|error| error.about_connecting().redacted(server.redactor()))?;
        if let Some(ttl) = options.idle_ttl {
            let (switchboard, scope) = (connection.switchboard.clone(), connection.scope.clone());
            connection
                .scope
                .spawn_within(async move { switchboard.end_when_idle(ttl, &scope).await });
        }
        if connection.is_stateless && options.long_lived {
            connection.watch_lists();
        }
        let (server, options, scope) = (server.clone(), options.clone(), connection.scope.clone());
        connection.scope.spawn(async move {
            if let Some(cause) = scope.failure().await {
                options.report(&server, Event::Failed(&cause.redacted(server.redactor())));
            }
        });
        Ok(connection)
    }

    pub(crate) fn server(&self) -> &Server {
        &self.server
    }

    pub(crate) fn transport(&self) -> Transport {
        self.outbound.wire.transport()
    }

    pub(crate) fn greeting(&self) -> &Value {
        &self.greeting
    }

    /// Whether it is still open. If so, it counts as used now and is not evicted under the caller.
    pub(crate) fn claim(&self) -> bool {
        self.switchboard.touch();
        self.is_open()
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.scope.has_ended()
    }

    /// Sends a notification without parameters, if there is a session to send it in.
    pub(crate) fn notify(&self, method: &'static str) {
        let peer = self.service.peer().clone();
        let notification =
            ClientNotification::CustomNotification(CustomNotification::new(method, None));
        if !self.is_stateless {
            self.scope
                .spawn_within(async move { drop(peer.send_notification(notification).await) });
        }
    }

    /// Whether the server may have lost it through no fault of the next request.
    pub(crate) fn may_be_stale(&self) -> bool {
        self.switchboard.has_been_used() || self.transport() != Transport::Stdio
    }

    /// Grows each time that the server says that its tools have changed.
    pub(crate) fn tools_revision(&self) -> u64 {
        self.switchboard.tools_revision()
    }

    /// Whether a tool's `x-mcp-header` parameters apply here.
    pub(crate) fn mirrors_parameters(&self) -> bool {
        self.is_stateless && self.transport() == Transport::StreamableHttp
    }

    pub(crate) async fn request(
        &self,
        method: &str,
        params: Value,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        self.request_with_headers(method, params, Vec::new(), caller).await
    }

    pub(crate) async fn request_with_headers(
        &self,
        method: &str,
        params: Value,
        headers: Vec<(String, String)>,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        let Value::Object(params) = params else {
            return Err(Error::new(
                ErrorKind::Protocol,
                format!("the parameters of {method} must be a JSON object"),
            ));
        };
        let outcome = if self.is_stateless {
            Box::pin(self.request_stateless(method, params, headers, caller.as_ref())).await
        } else {
            self.request_in_session(method, params, caller.as_ref()).await
        };
        outcome.map_err(|error| error.redacted(self.server.redactor()))
    }

    async fn exchange(
        &self,
        method: &str,
        params: Map<String, Value>,
        headers: Vec<(String, String)>,
        caller: Option<&Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        let mut line = Line::new(&self.switchboard, caller);
        let mut pending = self.outbound.request(&line, method, params, headers);

        let patience = self.server.request_timeout();
        let mut deadline = Instant::now() + patience;
        let mut last_chance = deadline + patience * (MAX_EXTENSION - 1);
        loop {
            tokio::select! {
                // What the server said before its answer is passed on before it.
                biased;
                Some(heard) = line.next() => match heard {
                    Heard::Notification { method, params } => {
                        if method == "notifications/progress" {
                            deadline = last_chance.min(Instant::now() + patience);
                        }
                        caller.inspect(|caller| caller.notify(&method, params));
                    }
                    Heard::Request { method, params, mut reply } => {
                        let asked = Instant::now();
                        tokio::select! {
                            answer = ask(caller, &method, params) => drop(reply.send(answer)),
                            () = reply.closed() => {}
                            // The server gave up on its question, or died.
                            answer = pending.answer() => return answer,
                        }
                        (deadline, last_chance) = (Instant::now() + patience, last_chance + asked.elapsed());
                    }
                },
                answer = pending.answer() => return answer,
                () = sleep_until(deadline) => return Err(self.timed_out(method, patience)),
            }
        }
    }

    fn timed_out(&self, method: &str, patience: Duration) -> Error {
        Error::new(
            ErrorKind::Timeout,
            format!(
                "no answer to {method} within {patience:?} (`requestTimeoutMs`){}",
                self.outbound.wire.recent_output()
            ),
        )
    }
}

async fn ask(
    caller: Option<&Arc<dyn Caller>>,
    method: &str,
    params: Value,
) -> Result<Value, RpcError> {
    match caller {
        Some(caller) if method == "elicitation/create" => {
            let schema = params["requestedSchema"].clone();
            caller.answer(method, params).await.map(|answer| caller::with_defaults(answer, &schema))
        }
        Some(caller) => caller.answer(method, params).await,
        None => caller::decline(method),
    }
}

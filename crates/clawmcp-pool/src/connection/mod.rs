//! One live session with a server: rmcp's client on top of a [`Wire`].

mod eras;
mod handshake;
mod lossless;
mod subscriptions;
mod switchboard;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use clawmcp_config::Server;
use clawmcp_config::schema::Transport;
use rmcp::model::{
    ClientNotification, ClientRequest, CustomNotification, CustomRequest, RequestMetaObject,
    ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::DropGuard;

pub use self::eras::severity;
use self::handshake::Client;
pub use self::subscriptions::Subscription;
use self::switchboard::{Heard, Line, Switchboard};
use crate::wire::{Scope, Wire};
use crate::{Caller, Error, ErrorKind, Event, PoolOptions, RpcError, caller};

/// Progress extends a request's timeout, but not beyond this many times its length.
const MAX_EXTENSION: u32 = 100;

pub(crate) struct Connection {
    server: Arc<Server>,
    service: RunningService<RoleClient, Client>,
    wire: Arc<Wire>,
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
        self.wire.transport()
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
            self.request_stateless(method, params, headers, caller.as_ref()).await
        } else {
            self.request_in_session(method, params, caller.as_ref()).await
        };
        outcome.map_err(|error| error.redacted(self.server.redactor()))
    }

    async fn exchange(
        &self,
        method: &str,
        mut params: Map<String, Value>,
        headers: Vec<(String, String)>,
        caller: Option<&Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        let mut line = Line::new(&self.switchboard, caller);
        let mut options = PeerRequestOptions::no_options();
        options.meta = params
            .shift_remove("_meta")
            .and_then(|meta| serde_json::from_value::<RequestMetaObject>(meta).ok());
        let mut request = CustomRequest::new(method, Some(params.into()));
        request.extensions.insert(line.ticket(headers));
        let sent = self
            .service
            .send_request_with_option(ClientRequest::CustomRequest(request), options)
            .await;
        let mut pending = CancelOnDrop {
            handle: Some(sent.map_err(|error| self.explain(error))?),
            scope: &self.scope,
        };

        let patience = self.server.request_timeout();
        let mut last_chance = Instant::now() + patience * MAX_EXTENSION;
        let mut deadline = Instant::now() + patience;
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
                            answer = pending.answer() => return answer.map_err(|error| self.explain(error)),
                        }
                        (deadline, last_chance) = (Instant::now() + patience, last_chance + asked.elapsed());
                    }
                },
                answer = pending.answer() => return answer.map_err(|error| self.explain(error)),
                () = sleep_until(deadline) => return Err(self.timed_out(method, patience)),
            }
        }
    }

    fn timed_out(&self, method: &str, patience: Duration) -> Error {
        Error::new(
            ErrorKind::Timeout,
            format!(
                "no answer to {method} within {patience:?} (`requestTimeoutMs`){}",
                self.wire.recent_output()
            ),
        )
    }

    fn explain(&self, error: ServiceError) -> Error {
        match error {
            ServiceError::McpError(error) => RpcError::from_rmcp(error).into(),
            ServiceError::TransportSend(error) => lossless::recover(error),
            ServiceError::TransportClosed => self.scope.cause(),
            other => Error::new(ErrorKind::Protocol, other.to_string()),
        }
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

/// Tells the server when nobody waits for a request's answer any more.
struct CancelOnDrop<'c> {
    handle: Option<RequestHandle<RoleClient>>,
    scope: &'c Scope,
}

impl CancelOnDrop<'_> {
    async fn answer(&mut self) -> Result<Value, ServiceError> {
        let handle = self.handle.as_mut().ok_or(ServiceError::TransportClosed)?;
        let answer = (&mut handle.rx).await;
        self.handle = None;
        match answer.map_err(|_| ServiceError::TransportClosed)?? {
            ServerResult::CustomResult(result) => Ok(result.0),
            _ => Err(ServiceError::UnexpectedResponse),
        }
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(handle) =
            self.handle.take().filter(|_| tokio::runtime::Handle::try_current().is_ok())
        {
            self.scope.spawn_before_end(async move { drop(handle.cancel(None).await) });
        }
    }
}

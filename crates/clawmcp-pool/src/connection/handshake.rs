//! Finds a transport and a protocol version that the server speaks.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::schema::Transport;
use clawmcp_config::{Launch, Server};
use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, Implementation, ProtocolVersion, ServerNotification,
    ServerRequest,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RequestContext,
    serve_client_with_lifecycle,
};
use rmcp::{ErrorData, RoleClient, Service};
use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::Connection;
use super::lossless::{self, Lossless, Origin};
use super::outbound::Outbound;
use super::switchboard::Switchboard;
use crate::wire::{Scope, Wire};
use crate::{Error, ErrorKind, PoolOptions, RpcError};

/// Commands that may download the server before they run it.
const DOWNLOADERS: [&str; 12] =
    ["npx", "npm", "pnpm", "pnpx", "yarn", "bunx", "deno", "uvx", "uv", "pipx", "docker", "podman"];
const DOWNLOAD_TIMEOUT: Duration = Duration::from_mins(3);
/// Bounds the wait for a server that refused `initialize` and may ignore `server/discover`.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn connect(
    server: &Arc<Server>,
    options: &Arc<PoolOptions>,
    pool: &Scope,
) -> Result<Connection, Error> {
    let launch = server.launch().ok_or_else(|| {
        Error::new(ErrorKind::Settings, "its entry has neither a `command` nor a `url`")
    })?;
    let patience = patience(server, launch, options);
    let attempt =
        Attempt { server, launch, options, pool, patience, deadline: Instant::now() + patience };
    let (first, second) = match launch {
        Launch::Stdio(_) => return attempt.over(Transport::Stdio).await,
        Launch::Http(http) => match http.transport {
            Some(stated) => return attempt.over(stated).await,
            None if http
                .url
                .expose_secret()
                .split('?')
                .next()
                .is_some_and(|url| url.trim_end_matches('/').ends_with("/sse")) =>
            {
                (Transport::Sse, Transport::StreamableHttp)
            }
            None => (Transport::StreamableHttp, Transport::Sse),
        },
    };
    match attempt.over(first).await {
        Err(one)
            if matches!(one.kind(), ErrorKind::Protocol | ErrorKind::Rpc | ErrorKind::Closed) =>
        {
            let both = |other: &str| {
                format!("as {}, {one}\nas {}, {other}", first.as_str(), second.as_str())
            };
            attempt.over(second).await.map_err(|other| other.reworded(both))
        }
        outcome => outcome,
    }
}

fn opening_version(server: &Server) -> ProtocolVersion {
    let pinned = ProtocolVersion::KNOWN_VERSIONS
        .iter()
        .find(|version| Some(version.as_str()) == server.protocol_version());
    pinned.cloned().unwrap_or(ProtocolVersion::V_2025_11_25)
}

fn patience(server: &Server, launch: &Launch, options: &PoolOptions) -> Duration {
    let downloads = matches!(launch, Launch::Stdio(_))
        && server.summary().split([' ', '/', '\\', '.']).any(|word| DOWNLOADERS.contains(&word));
    match server.stated_connection_timeout() {
        None if downloads && options.await_downloads => DOWNLOAD_TIMEOUT,
        _ => server.connection_timeout(),
    }
}

struct Attempt<'a> {
    server: &'a Arc<Server>,
    launch: &'a Launch,
    options: &'a Arc<PoolOptions>,
    pool: &'a Scope,
    patience: Duration,
    deadline: Instant,
}

impl Attempt<'_> {
    /// `initialize` goes first. Servers that know only `server/discover` refuse it at once, while
    /// many older servers hang or crash on a request that they do not know.
    async fn over(&self, transport: Transport) -> Result<Connection, Error> {
        let discover = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        if !opening_version(self.server).has_initialize() {
            return self.greet(transport, discover).await;
        }
        let began = Instant::now();
        let refusal = match self.greet(transport, ClientLifecycleMode::Initialize).await {
            Err(error) if error.kind() == ErrorKind::Rpc => error,
            outcome => return outcome,
        };
        let refusal = refusal.reworded(|cause| format!("it refused to initialize: {cause}"));
        // On a new wire, since a program may exit once it has refused.
        match timeout(began.elapsed() + DISCOVERY_TIMEOUT, self.greet(transport, discover)).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(error)) if error.kind() == ErrorKind::Protocol => {
                Err(refusal.reworded(|cause| format!("{cause}; on server/discover, {error}")))
            }
            _ => Err(refusal),
        }
    }

    async fn greet(
        &self,
        transport: Transport,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Connection, Error> {
        let scope = self.pool.child();
        let ends_scope = scope.end_on_drop();
        let timed_out = |output: &str| {
            Error::new(
                ErrorKind::Timeout,
                format!("no answer within {:?} (`connectionTimeoutMs`){output}", self.patience),
            )
        };
        let opening = Wire::open(self.server, self.launch, transport, self.options, &scope);
        let (wire, received) =
            timeout_at(self.deadline, scope.within(opening)).await.map_err(|_| timed_out(""))??;

        let (wire, greeting) = (Arc::new(wire), Arc::default());
        let switchboard = Arc::new(Switchboard::new(self.server.clone(), self.options.clone()));
        let link = Lossless {
            wire: wire.clone(),
            received,
            switchboard: Arc::clone(&switchboard),
            greeting: Arc::clone(&greeting),
            scope: scope.clone(),
        };
        let greeted = serve_client_with_lifecycle(
            Client::new(self.server, self.options, &link)?,
            link,
            lifecycle,
        );
        let service = timeout_at(self.deadline, Box::pin(greeted))
            .await
            .map_err(|_| timed_out(&wire.recent_output()))?
            .map_err(|error| explain(error, &scope))?;
        let greeting = greeting.get().cloned().unwrap_or_default();
        let is_stateless = lossless::is_stateless(&greeting);
        let wants_introduction =
            is_stateless || greeting["protocolVersion"] == ProtocolVersion::V_2026_07_28.as_str();
        let introduction = if wants_introduction { introduction(self.options) } else { Map::new() };
        let outbound =
            Outbound { wire, switchboard: switchboard.clone(), scope: scope.clone(), introduction };
        Ok(Connection {
            server: self.server.clone(),
            service,
            outbound: Arc::new(outbound),
            switchboard,
            is_stateless,
            greeting,
            scope,
            log_severity: usize::MAX.into(),
            _ends_scope: ends_scope,
        })
    }
}

fn implementation() -> Implementation {
    Implementation::new("clawmcp", env!("CARGO_PKG_VERSION"))
}

fn introduction(options: &PoolOptions) -> Map<String, Value> {
    let members = [
        ("protocolVersion", ProtocolVersion::V_2026_07_28.as_str().into()),
        ("clientInfo", json!(implementation())),
        ("clientCapabilities", options.capabilities()),
    ];
    members
        .into_iter()
        .map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value))
        .collect()
}

fn explain(error: ClientInitializeError, scope: &Scope) -> Error {
    match error {
        ClientInitializeError::JsonRpcError(error) => RpcError::from_rmcp(error).into(),
        ClientInitializeError::TransportError { error, .. } => lossless::recover(error),
        ClientInitializeError::ConnectionClosed(_) => scope.cause(),
        ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
            let theirs =
                server_supported.iter().map(ProtocolVersion::as_str).collect::<Vec<_>>().join(", ");
            Error::new(
                ErrorKind::Protocol,
                format!("it speaks protocol {theirs}, and we speak 2024-11-05 to 2026-07-28"),
            )
        }
        other => Error::new(ErrorKind::Protocol, other.to_string()),
    }
}

/// Our side of the session.
pub(super) struct Client {
    introduction: ClientConfig,
    switchboard: Arc<Switchboard>,
}

impl Client {
    fn new(server: &Server, options: &PoolOptions, link: &Lossless) -> Result<Self, Error> {
        let capabilities = serde_json::from_value(options.capabilities()).map_err(|error| {
            Error::new(ErrorKind::Settings, format!("a declared capability is not valid: {error}"))
        })?;
        let introduction = ClientConfig::new(capabilities, implementation());
        Ok(Self {
            introduction: introduction.with_protocol_version(opening_version(server)),
            switchboard: link.switchboard.clone(),
        })
    }
}

impl Service<RoleClient> for Client {
    fn get_info(&self) -> ClientConfig {
        self.introduction.clone()
    }

    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let ServerRequest::CustomRequest(request) = request else {
            return Err(ErrorData::internal_error(
                "the transport passes on only untyped requests",
                None,
            ));
        };
        let origin = context.extensions.get::<Origin>().map(|origin| &origin.0);
        let answering =
            self.switchboard.request(request.method, request.params.unwrap_or_default(), origin);
        let answer = context
            .ct
            .run_until_cancelled(answering)
            .await
            .ok_or_else(|| ErrorData::internal_error("cancelled", None))?;
        answer
            .map(|result| ClientResult::CustomResult(CustomResult(result)))
            .map_err(RpcError::into_rmcp)
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clawmcp_config::Environment;

    use super::*;

    #[test]
    fn a_download_gets_more_time_unless_a_timeout_is_stated() {
        let environment = Environment::from_vars([("PATH", "")]);
        let options = PoolOptions::new(environment.clone()).await_downloads();
        for (entry, seconds) in [
            (json!({"command": "npx", "args": ["-y", "server"]}), 180),
            (json!({"command": "cmd", "args": ["/c", "C:\\node\\npx.cmd"]}), 180),
            (json!({"command": "npx", "connectionTimeoutMs": 2000}), 2),
            (json!({"command": "server"}), 30),
        ] {
            let server = Server::new("s", &entry, &environment).unwrap();
            assert_eq!(
                patience(&server, server.launch().unwrap(), &options).as_secs(),
                seconds,
                "{entry}"
            );
        }
    }
}

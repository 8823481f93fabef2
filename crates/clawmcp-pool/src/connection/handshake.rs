//! Finds a transport and a protocol version that the server speaks.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::schema::Transport;
use clawmcp_config::{Launch, Server};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::link::{Link, timeout_awake};
use super::{Connection, Request};
use crate::instance::Instance;
use crate::rpc::{self, Json, Object, SESSION_VERSIONS, STATELESS_VERSION, code, meta};
use crate::scope::Scope;
use crate::sharing::Dialer;
use crate::wire::Wire;
use crate::{Error, ErrorKind, PoolOptions, lock};

/// Commands that may download the server before they run it.
const DOWNLOADERS: [&str; 12] =
    ["npx", "npm", "pnpm", "pnpx", "yarn", "bunx", "deno", "uvx", "uv", "pipx", "docker", "podman"];
const CAPABILITIES: [&str; 5] = ["elicitation", "experimental", "extensions", "roots", "sampling"];
const DOWNLOAD_TIMEOUT: Duration = Duration::from_mins(3);
/// Bounds the wait for a server that refused `initialize` and may ignore `server/discover`.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a server that may be older has to answer `server/discover`.
const PROGRAM_PROBE: Duration = Duration::from_secs(1);
const HTTP_PROBE: Duration = Duration::from_secs(3);
/// A program that has answered neither request by then may have choked on the first.
const CHOKED_AFTER: Duration = Duration::from_secs(10);

struct Handshake<'h> {
    instance: &'h Arc<Instance>,
    launch: &'h Launch,
    scope: &'h Scope,
    capabilities: Json,
    limit: Duration,
    latest: Mutex<Option<Arc<Link>>>,
}

pub(super) async fn connect(instance: &Arc<Instance>, scope: &Scope) -> Result<Connection, Error> {
    let Instance { server, options, .. } = &**instance;
    let settings = |message: String| Error::new(ErrorKind::Settings, message);
    if let Some(dialer) = options.dialer_of(server) {
        return Box::pin(dial(instance, dialer, &scope.child())).await;
    }
    let revealed = Box::pin(clawmcp_credentials::reveal(server)).await;
    let revealed = revealed.map_err(|error| settings(error.to_string()))?;
    let launch = (revealed.launch())
        .ok_or_else(|| settings("its entry has neither a `command` nor a `url`".into()))?;
    let is_malformed = |name: &&str| {
        options.capabilities().get(name).is_some_and(|it| !it.is_object() && !it.is_null())
    };
    if let Some(name) =
        CAPABILITIES.into_iter().find(is_malformed).filter(|_| !options.relays_capabilities)
    {
        return Err(settings(format!("the declared capability `{name}` must be an object")));
    }
    let (capabilities, limit) = (Json::of(options.capabilities()), time_limit(server, options));
    let handshake = Handshake { instance, launch, scope, capabilities, limit, latest: None.into() };
    timeout_awake(limit, Box::pin(handshake.run())).await.unwrap_or_else(|| {
        let output = lock(&handshake.latest).as_ref().map(|link| link.wire.recent_output());
        let output = output.unwrap_or_default();
        let message = format!("no answer within {limit:?} (`connectionTimeoutMs`){output}");
        Err(Error::new(ErrorKind::Timeout, message))
    })
}

/// The other process keeps the time, and answers with the server's own greeting of either era.
async fn dial(
    instance: &Arc<Instance>,
    dialer: &dyn Dialer,
    scope: &Scope,
) -> Result<Connection, Error> {
    let link = Link::new(instance, Wire::dial(instance, dialer, scope).await?, scope);
    let limit = instance.server.connection_timeout() * 3 + DISCOVERY_TIMEOUT;
    let greeting = link.exchange(Request::new("initialize", []), limit).await?.value();
    Ok(Connection::new(link, greeting, Object::default(), false))
}

fn time_limit(server: &Server, options: &PoolOptions) -> Duration {
    let downloads = matches!(server.launch(), Some(Launch::Stdio(_)))
        && server.summary().split([' ', '/', '\\', '.']).any(|word| DOWNLOADERS.contains(&word));
    match server.stated_connection_timeout() {
        None if downloads && options.await_downloads => DOWNLOAD_TIMEOUT,
        _ => server.connection_timeout(),
    }
}

impl Handshake<'_> {
    async fn run(&self) -> Result<Connection, Error> {
        let Launch::Http(http) = self.launch else { return self.over(Transport::Stdio).await };
        let path = http.url.expose_secret().split('?').next().unwrap_or_default();
        let (first, second) = match http.transport {
            Some(stated) => return self.over(stated).await,
            None if path.trim_end_matches('/').ends_with("/sse") => {
                (Transport::Sse, Transport::StreamableHttp)
            }
            None => (Transport::StreamableHttp, Transport::Sse),
        };
        match self.over(first).await {
            Err(one)
                if matches!(
                    one.kind(),
                    ErrorKind::Protocol | ErrorKind::Rpc | ErrorKind::Closed
                ) =>
            {
                let both = |other: &str| {
                    format!("as {}, {one}\nas {}, {other}", first.as_str(), second.as_str())
                };
                self.over(second).await.map_err(|other| other.reworded(both))
            }
            outcome => outcome,
        }
    }

    /// Opens with the newest version where that is harmless. Many older programs hang or crash on a
    /// request that they do not know, so a program gets it only if our client would have sent it too.
    async fn over(&self, transport: Transport) -> Result<Connection, Error> {
        let Instance { server, was_probed, .. } = &**self.instance;
        let began = Instant::now();
        let probed = match (server.protocol_version(), transport) {
            (Some(STATELESS_VERSION), _) => return self.discover(transport).await,
            (None, Transport::StreamableHttp) => self.probe_http().await,
            (None, Transport::Stdio)
                if self.instance.client().is_some_and(|client| client.is_stateless())
                    && !was_probed.swap(true, Ordering::Relaxed) =>
            {
                let probed = self.probe_program().await;
                was_probed
                    .store(!matches!(&probed, Some(Ok(it)) if it.is_stateless), Ordering::Relaxed);
                probed
            }
            _ => None,
        };
        let opened = match probed {
            Some(opened) => opened,
            None => self.initialize(self.open(transport).await?).await,
        };
        let refusal = match opened {
            Err(error) if error.kind() == ErrorKind::Rpc => error,
            outcome => return outcome,
        };
        let refusal = refusal.reworded(|cause| format!("it refused to initialize: {cause}"));
        match timeout(began.elapsed() + DISCOVERY_TIMEOUT, self.discover(transport)).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(error)) if error.kind() == ErrorKind::Protocol => {
                Err(refusal.reworded(|cause| format!("{cause}; on server/discover, {error}")))
            }
            _ => Err(refusal),
        }
    }

    /// `None` if it is older.
    async fn probe_http(&self) -> Option<Result<Connection, Error>> {
        let probed = timeout(HTTP_PROBE, self.discover(Transport::StreamableHttp)).await.ok()?;
        let is_about_any_request = |error: &Error| {
            matches!(
                error.kind(),
                ErrorKind::Settings | ErrorKind::Unreachable | ErrorKind::Unauthorized
            )
        };
        probed.as_ref().err().is_none_or(is_about_any_request).then_some(probed)
    }

    /// `None` if it has to be started anew. A slow start cannot be told from silence, so the process
    /// is kept and sent `initialize` as well.
    async fn probe_program(&self) -> Option<Result<Connection, Error>> {
        let link = match self.open(Transport::Stdio).await {
            Ok(link) => link,
            Err(error) => return Some(Err(error)),
        };
        let mut discovering = std::pin::pin!(self.discover_on(link.clone()));
        let was_stateless = self
            .instance
            .lists
            .catalog()
            .is_some_and(|it| it.greeting["supportedVersions"].is_array());
        let opened = match timeout(
            if was_stateless { CHOKED_AFTER } else { PROGRAM_PROBE },
            &mut discovering,
        )
        .await
        {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(_)) => timeout(CHOKED_AFTER, self.initialize(link)).await.ok()?,
            Err(_) => tokio::select! {
                biased;
                // It was only slow, and may now settle on the older version.
                Ok(_) = discovering => self.discover(Transport::Stdio).await,
                opened = timeout(CHOKED_AFTER.max(self.limit / 2), self.initialize(link)) => opened.ok()?,
            },
        };
        Some(opened)
            .filter(|opened| !opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed))
    }

    /// Each attempt has a transport of its own, since a program may exit once it has refused.
    async fn open(&self, transport: Transport) -> Result<Arc<Link>, Error> {
        let earlier = lock(&self.latest).take();
        if let Some(earlier) = earlier {
            earlier.scope.end_and_wait().await;
        }
        let scope = &self.scope.child();
        let wire = scope.within(Wire::open(self.instance, self.launch, transport, scope)).await?;
        let link = Link::new(self.instance, wire, scope);
        Ok(lock(&self.latest).insert(link).clone())
    }

    async fn initialize(&self, link: Arc<Link>) -> Result<Connection, Error> {
        let pinned = self.instance.server.protocol_version();
        let version =
            pinned.filter(|it| SESSION_VERSIONS.contains(it)).unwrap_or(SESSION_VERSIONS[0]);
        let params = [
            ("protocolVersion", Json::of(version)),
            ("capabilities", self.capabilities.clone()),
            ("clientInfo", rpc::implementation()),
        ];
        let greeting = self.greet(&link, Request::new("initialize", params)).await?;
        link.wire.begin_session(greeting["protocolVersion"].as_str().unwrap_or(version));
        link.notify("notifications/initialized", &Json::EMPTY).await?;
        link.wire.listen();
        Ok(self.connection(link, greeting, false))
    }

    async fn discover(&self, transport: Transport) -> Result<Connection, Error> {
        self.discover_on(self.open(transport).await?).await
    }

    async fn discover_on(&self, link: Arc<Link>) -> Result<Connection, Error> {
        let request = Request::new("server/discover", [("_meta", self.introduction().to_json())]);
        let greeting = match self.greet(&link, request.clone()).await {
            // Such a refusal names the versions to try instead.
            Err(error) if error.has_code(code::UNSUPPORTED_VERSION) => {
                let data = error.rpc().and_then(|rpc| rpc.data.as_ref()).unwrap_or(&Value::Null);
                require_ours(&data["supported"])?;
                self.greet(&link, request).await?
            }
            outcome => outcome?,
        };
        require_ours(&greeting["supportedVersions"])?;
        Ok(self.connection(link, greeting, true))
    }

    /// The handshake's own limit comes first, and explains itself better.
    async fn greet(&self, link: &Arc<Link>, request: Request<'_>) -> Result<Value, Error> {
        Ok(link.exchange(request, self.limit * 2).await?.value())
    }

    fn introduction(&self) -> Object {
        Object::from([
            (meta::PROTOCOL_VERSION, Json::of(STATELESS_VERSION)),
            (meta::CLIENT_INFO, rpc::implementation()),
            (meta::CLIENT_CAPABILITIES, self.capabilities.clone()),
        ])
    }

    fn connection(&self, link: Arc<Link>, greeting: Value, is_stateless: bool) -> Connection {
        let is_newest = is_stateless || greeting["protocolVersion"] == STATELESS_VERSION;
        let introduction = if is_newest { self.introduction() } else { Object::default() };
        Connection::new(link, greeting, introduction, is_stateless)
    }
}

fn require_ours(versions: &Value) -> Result<(), Error> {
    let theirs: Vec<_> =
        versions.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if theirs.contains(&STATELESS_VERSION) {
        return Ok(());
    }
    let theirs = if theirs.is_empty() { "of no stated version".into() } else { theirs.join(", ") };
    let message =
        format!("it speaks protocol {theirs}, and we speak 2024-11-05 to {STATELESS_VERSION}");
    Err(Error::new(ErrorKind::Protocol, message))
}

#[cfg(test)]
mod tests {
    use clawmcp_config::Environment;
    use serde_json::json;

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
            assert_eq!(time_limit(&server, &options).as_secs(), seconds, "{entry}");
        }
    }
}

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::{Config, Environment, Server};
use clawmcp_confine::Places;
use clawmcp_credentials::Credentials;
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::sharing::{Dialer, Tenant};
use crate::{Caller, Event, ListCache, OfferedTool, ToolCall};

type Policy = dyn Fn(&OfferedTool) -> bool + Send + Sync;
type CallHook = dyn Fn(ToolCall) -> BoxFuture<'static, Result<(), String>> + Send + Sync;
pub(crate) type Observer = dyn Fn(&str, Event<'_>) + Send + Sync;

/// What all servers of a pool have in common.
#[derive(Clone)]
#[must_use]
#[expect(clippy::struct_excessive_bools, reason = "they are independent switches")]
pub struct PoolOptions {
    pub(crate) environment: Environment,
    /// What confined programs are kept from. Without it, that is found by `environment`.
    pub(crate) places: Option<Places>,
    /// Zero means never.
    pub(crate) idle_ttl: Option<Duration>,
    pub(crate) tenant: Option<Arc<Tenant>>,
    pub(crate) dialer: Option<Arc<dyn Dialer>>,
    pub(crate) long_lived: bool,
    pub(crate) await_downloads: bool,
    pub(crate) credentials: Option<Credentials>,
    pub(crate) policy: Option<Arc<Policy>>,
    pub(crate) before_call: Option<Arc<CallHook>>,
    pub(crate) client: Option<Arc<dyn Caller>>,
    pub(crate) cache: Option<Arc<dyn ListCache>>,
    pub(crate) extra_env: Vec<(&'static str, String)>,
    pub(crate) extra_headers: Vec<(&'static str, String)>,
    pub(crate) observer: Option<Arc<Observer>>,
    only: Option<Vec<String>>,
    every_project: bool,
    capabilities: Value,
    /// They are a client's own, and so for the server to judge.
    pub(crate) relays_capabilities: bool,
}

clawmcp_config::opaque_debug!(PoolOptions);

impl PoolOptions {
    /// Programs get `PATH`, `HOME` and a few more from `environment`, and nothing else of it.
    pub fn new(environment: Environment) -> Self {
        Self {
            environment,
            places: None,
            idle_ttl: None,
            tenant: None,
            dialer: None,
            long_lived: true,
            await_downloads: false,
            credentials: None,
            policy: None,
            before_call: None,
            client: None,
            cache: None,
            extra_env: Vec::new(),
            extra_headers: Vec::new(),
            observer: None,
            only: None,
            every_project: false,
            capabilities: json!({}),
            relays_capabilities: false,
        }
    }

    /// The options that the `mcp` section asks for.
    #[doc(hidden)]
    pub fn from_config(config: &Config) -> Self {
        let mut options =
            Self::new(config.environment().clone()).idle_ttl(config.stated_idle_ttl());
        options.places = Some(Places::new(config.paths(), config.environment(), config.files()));
        if config.apps_enabled() {
            let apps =
                json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}});
            options.declare("extensions", apps)
        } else {
            options
        }
    }

    /// Tells servers of a client capability, such as `elicitation`, that callers will answer for.
    /// Well-behaved servers ask for nothing that is not declared.
    pub fn declare(mut self, capability: &str, settings: Value) -> Self {
        self.capabilities[capability] = settings;
        self
    }

    /// Tells servers of exactly these capabilities, which are a client's own.
    #[doc(hidden)]
    pub fn declare_only(self, capabilities: Value) -> Self {
        Self { capabilities, relays_capabilities: true, ..self }
    }

    /// Where servers with `auth: "oauth"` get their tokens.
    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    /// Offers, and lets callers call, only the tools for which `allows` is true.
    pub fn policy(self, allows: impl Fn(&OfferedTool) -> bool + Send + Sync + 'static) -> Self {
        Self { policy: Some(Arc::new(allows)), ..self }
    }

    /// Shows `hook` each tool call, generated tools' too, before it is sent. It may take its time, as
    /// to ask a person. Its `Err` fails the call with [`crate::ErrorKind::Refused`] and that text.
    pub fn before_call<F>(self, hook: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        Self { before_call: Some(Arc::new(move |call| Box::pin(hook(call)))), ..self }
    }

    /// The caller of requests that name none. It also answers what servers ask between requests.
    pub fn client(self, client: Arc<dyn Caller>) -> Self {
        Self { client: Some(client), ..self }
    }

    /// Uses only the named servers. The others keep their claim to a name prefix.
    pub fn only(self, servers: Vec<String>) -> Self {
        Self { only: Some(servers), ..self }
    }

    /// Also uses the servers that `clawmcp.projects` keeps for other directories.
    #[doc(hidden)]
    pub fn every_project(self) -> Self {
        Self { every_project: true, ..self }
    }

    /// Calls `observe` with a server's name and what happened to it. It must not block.
    #[doc(hidden)]
    pub fn observer(self, observe: impl Fn(&str, Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observe)), ..self }
    }

    /// Takes a server's lists from `cache` until the server has been started.
    #[doc(hidden)]
    pub fn cache(self, cache: Arc<dyn ListCache>) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Gives programs a variable and HTTP servers a header, by which a hub recognises itself.
    #[doc(hidden)]
    pub fn mark(
        mut self,
        variable: (&'static str, String),
        header: (&'static str, String),
    ) -> Self {
        self.extra_env.push(variable);
        self.extra_headers.push(header);
        self
    }

    /// The value of a header from [`Self::mark`].
    #[doc(hidden)]
    pub fn marked_header(&self, name: &str) -> Option<&str> {
        self.extra_headers.iter().find(|(known, _)| *known == name).map(|(_, value)| &**value)
    }

    /// Stops a server that has had no request for this long. It starts again when it is needed.
    /// Zero means never, as in the config.
    pub fn idle_ttl(self, idle_ttl: Option<Duration>) -> Self {
        Self { idle_ttl, ..self }
    }

    /// Takes its servers from the tenant's commons, which other pools of this process use too.
    #[doc(hidden)]
    pub fn tenant(self, tenant: Option<Arc<Tenant>>) -> Self {
        Self { tenant, ..self }
    }

    /// Reaches the servers that `dialer` takes through another process.
    #[doc(hidden)]
    pub fn dialer(self, dialer: Option<Arc<dyn Dialer>>) -> Self {
        Self { dialer, ..self }
    }

    /// For one look at each server: opens no stream to hear of later changes.
    #[doc(hidden)]
    pub fn short_lived(self) -> Self {
        Self { long_lived: false, ..self }
    }

    /// Gives `npx`, `uvx` and the like time to download a server, unless its entry states a timeout.
    #[doc(hidden)]
    pub fn await_downloads(self) -> Self {
        Self { await_downloads: true, ..self }
    }

    pub(crate) fn includes(&self, server: &Server) -> bool {
        self.only.as_ref().is_none_or(|only| only.iter().any(|name| name == server.name()))
            && (self.every_project || server.is_offered_to(&self.environment))
    }

    /// Whether a connection that was made under `other` serves these options too.
    pub(crate) fn connects_like(&self, other: &Self) -> bool {
        self.capabilities == other.capabilities && self.idle_ttl == other.idle_ttl
    }

    /// The dialer, if this server is to be reached through it now.
    pub(crate) fn dialer_of(&self, server: &Server) -> Option<&dyn Dialer> {
        self.dialer.as_deref().filter(|dialer| dialer.takes(server))
    }

    /// What we tell servers that we can do.
    #[doc(hidden)]
    pub fn capabilities(&self) -> &Value {
        &self.capabilities
    }

    /// Whether those are one client's own, from [`Self::declare_only`].
    #[doc(hidden)]
    pub fn relays_capabilities(&self) -> bool {
        self.relays_capabilities
    }
}

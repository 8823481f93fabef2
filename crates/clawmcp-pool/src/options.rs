use std::time::Duration;

use clawmcp_config::{Config, Environment};
use clawmcp_credentials::Credentials;
use serde_json::{Value, json};

/// What all servers of a pool have in common.
#[derive(Clone)]
#[must_use]
pub struct PoolOptions {
    pub(crate) environment: Environment,
    pub(crate) idle_ttl: Option<Duration>,
    pub(crate) long_lived: bool,
    pub(crate) await_downloads: bool,
    pub(crate) credentials: Option<Credentials>,
    capabilities: Value,
}

impl PoolOptions {
    /// Programs get `PATH`, `HOME` and a few more from `environment`, and nothing else of it.
    pub fn new(environment: Environment) -> Self {
        Self {
            environment,
            idle_ttl: None,
            long_lived: true,
            await_downloads: false,
            credentials: None,
            capabilities: json!({}),
        }
    }

    /// The options that the `mcp` section asks for.
    pub fn from_config(config: &Config) -> Self {
        let options = Self::new(config.environment().clone()).idle_ttl(config.session_idle_ttl());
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

    /// Where servers with `auth: "oauth"` get their tokens.
    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    /// Stops a server that has had no request for this long. It starts again when it is needed.
    pub fn idle_ttl(self, idle_ttl: Option<Duration>) -> Self {
        Self { idle_ttl, ..self }
    }

    /// For one look at each server: opens no stream to hear of later changes.
    pub fn short_lived(self) -> Self {
        Self { long_lived: false, ..self }
    }

    /// Gives `npx`, `uvx` and the like time to download a server, unless its entry states a timeout.
    pub fn await_downloads(self) -> Self {
        Self { await_downloads: true, ..self }
    }

    /// What we tell servers that we can do.
    pub(crate) fn capabilities(&self) -> Value {
        self.capabilities.clone()
    }
}

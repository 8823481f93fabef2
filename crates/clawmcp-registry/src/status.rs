//! What the config says of each server, without connecting to any.

use std::path::PathBuf;
use std::sync::Arc;

use clawmcp_config::schema::{Codex, ToolFilter, Transport};
use clawmcp_config::{Config, Issue, Launch, SavedServer, Server};
use clawmcp_credentials::{Credentials, SignInStatus};
use serde::Serialize;

use crate::by_name;
use crate::confinement::Confinement;

/// As JSON, the output of `status --json`.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct StatusReport {
    /// The config file.
    pub path: PathBuf,
    /// Every entry, sorted by name.
    pub servers: Vec<ServerStatus>,
}

/// One entry.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "they are fields of the JSON")]
pub struct ServerStatus {
    /// Its name in the config.
    pub name: String,
    configured: bool,
    /// Whether it is switched on.
    pub enabled: bool,
    /// Whether it is switched on and usable.
    pub ok: bool,
    /// How it would be reached, unless it cannot be.
    #[serde(flatten)]
    #[doc(hidden)]
    pub usable: Option<Usable>,
    /// Its `toolFilter`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub tool_filter: Option<ToolFilter>,
    /// Its `codex` block.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub codex: Option<Codex>,
    /// Its `auth`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub auth: Option<&'static str>,
    /// The state of its OAuth sign-in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_status: Option<SignInStatus>,
    /// How many people have signed in to a `per-requester` server, if OpenClaw's database says.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub connected_principals: Option<u32>,
    /// Whether OpenClaw reaches it through `clawmcp connect`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub exported_to_openclaw: bool,
    /// What is enforced on it, if it is confined.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub confinement: Option<Confinement>,
    /// Why the entry cannot be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub issues: Vec<Issue>,
}

/// How a server would be reached.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usable {
    /// For a bare `url` this is `sse`, as OpenClaw reads it, although we try both.
    pub transport: Transport,
    /// Its command line or URL, without credentials.
    pub launch: String,
    /// Its request timeout.
    pub request_timeout_ms: u64,
    /// Its connection timeout.
    pub connection_timeout_ms: u64,
    /// Whether its entry allows concurrent calls.
    pub supports_parallel_tool_calls: bool,
}

impl StatusReport {
    /// Describes every entry of `config`.
    pub fn new(config: &Config) -> Self {
        let credentials = crate::credentials(config);
        let mut servers: Vec<_> = config
            .servers()
            .iter()
            .map(|saved| ServerStatus::new(saved, config, &credentials))
            .collect();
        servers.sort_by(|a, b| by_name(&a.name, &b.name));
        Self { path: config.paths().config_file().to_owned(), servers }
    }
}

impl ServerStatus {
    fn new(saved: &SavedServer, config: &Config, credentials: &Credentials) -> Self {
        let server = saved.server().map(Arc::as_ref);
        let usable = server.and_then(Usable::new);
        let confinement = server.and_then(|server| Confinement::of(server, config));
        let can_start = confinement.as_ref().is_none_or(|it| it.problem.is_none());
        Self {
            name: saved.name().to_owned(),
            configured: true,
            enabled: saved.is_enabled(),
            ok: saved.is_enabled() && usable.is_some() && can_start,
            usable,
            tool_filter: server.and_then(Server::tool_filter).cloned(),
            codex: server.and_then(Server::codex).cloned(),
            auth: server.is_some_and(Server::uses_oauth).then_some("oauth"),
            auth_status: saved
                .server()
                .filter(|server| server.uses_oauth())
                .and_then(|server| credentials.account(server).ok()?.status().ok()),
            connected_principals: server.and_then(|server| connected_principals(config, server)),
            exported_to_openclaw: saved.wrapper().is_some(),
            confinement,
            issues: saved.issues().to_vec(),
        }
    }
}

#[cfg(feature = "openclaw-tokens")]
fn connected_principals(config: &Config, server: &Server) -> Option<u32> {
    let Launch::Http(http) = server.launch()? else { return None };
    if http.oauth.as_ref()?.identity? != clawmcp_config::schema::Identity::PerRequester {
        return None;
    }
    crate::OpenClawTokens::new(config).connected_principals(server.name(), &http.url).ok()
}

#[cfg(not(feature = "openclaw-tokens"))]
fn connected_principals(_: &Config, _: &Server) -> Option<u32> {
    None
}

impl Usable {
    fn new(server: &Server) -> Option<Self> {
        Some(Self {
            transport: match server.launch()? {
                Launch::Stdio(_) => Transport::Stdio,
                Launch::Http(http) => http.transport.unwrap_or(Transport::Sse),
            },
            launch: server.summary().to_owned(),
            request_timeout_ms: crate::milliseconds(server.request_timeout()),
            connection_timeout_ms: crate::milliseconds(server.connection_timeout()),
            supports_parallel_tool_calls: server.supports_parallel_tool_calls(),
        })
    }
}

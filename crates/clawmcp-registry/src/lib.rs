//! A registry of MCP servers for Rust programs, on OpenClaw's config file.
//!
//! ```no_run
//! use clawmcp_registry::Registry;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let pool = Registry::open()?.pool()?;
//!     let toolbox = pool.toolbox().await;
//!     for tool in toolbox.tools() {
//!         println!("{}", tool.definition()); // name, description and schema, for a model
//!     }
//!     let tool = toolbox.tool("memory__read_graph").ok_or("add the memory server first")?;
//!     println!("{}", tool.call(serde_json::json!({}), None).await?);
//!     pool.shutdown().await;
//!     Ok(())
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | List and call tools | [`Registry::pool`], [`pool::Toolbox`], [`pool::Pool::request`] |
//! | Follow edits of the config | [`Registry::live_pool`] |
//! | Define servers in memory | [`config::Server::new`], [`pool::Pool::new`] |
//! | Choose the tools that are offered | [`pool::PoolOptions::policy`], [`AgentPolicy`] |
//! | Answer servers' forms and hear progress | [`pool::PoolOptions::client`], [`pool::Caller`] |
//! | Sign in | [`credentials`], [`sign_in::Account`] |
//! | Keep sign-ins elsewhere | [`pool::PoolOptions::credentials`], [`sign_in::Store`] |
//! | Change or check the saved servers | [`Registry`], [`StatusReport`], [`Probe`] |
//!
//! A pool needs a Tokio runtime, and stops its servers when it is dropped. This crate prints nothing
//! and installs no global handler. Its default feature, `openclaw-tokens`, also uses the sign-ins
//! in OpenClaw's SQLite databases.
//!
//! # Stability
//!
//! What these pages show keeps working in every later release. Items marked `#[doc(hidden)]`, and
//! the other `clawmcp-*` crates, serve the `clawmcp` program and may change at any time.

mod agent_policy;
mod audit;
mod cache;
mod clients;
mod confinement;
mod doctor;
mod error;
mod live;
#[cfg(feature = "openclaw-tokens")]
mod openclaw_tokens;
mod platform;
mod probe;
mod registry;
mod reload;
mod secrets;
mod sign_ins;
mod stateful;
mod status;
mod switches;
mod watcher;

pub use agent_policy::AgentPolicy;
pub use error::Error;
pub use live::LivePool;
#[cfg(feature = "openclaw-tokens")]
pub use openclaw_tokens::OpenClawTokens;
pub use probe::{Diagnostic, Probe, ProbeReport};
pub use registry::Registry;
pub use secrecy;
pub use serde_json;
pub use sign_ins::{credentials, pool_options};
pub use status::{ServerStatus, StatusReport};

/// The config file, and the servers that its entries define.
pub mod config {
    pub use clawmcp_config::document::SyntaxError;
    pub use clawmcp_config::{
        Config, ConfigError, Environment, Issue, KeyPath, Paths, SavedServer, Server,
    };
}

/// Connections to servers: their tools, and any other request.
pub mod pool {
    pub use clawmcp_pool::{
        Answer, Caller, Catalog, Error, ErrorKind, List, OfferedTool, Pool, PoolOptions, RpcError,
        Tool, ToolCall, Toolbox,
    };
}

/// OAuth sign-in, and where its tokens are kept.
pub mod sign_in {
    pub use clawmcp_credentials::{
        AccessToken, Account, Callback, Credentials, Error, ErrorKind, GivenClient, PendingLogin,
        PendingToken, ProfileSource, SignInState, SignInStatus, Store,
    };
}

/// For clawmcp's own crates. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::audit::{AuditFinding, AuditReport, AuditSummary, Severity};
    pub use crate::cache::{filling, probing, serving};
    pub use crate::confinement::Confinement;
    pub use crate::doctor::{DoctorReport, Finding, ServerHealth};
    pub use crate::live::Snapshot;
    pub use crate::probe::{ListChanged, ProbedServer, ProbedTool};
    pub use crate::registry::{find, note_transport, require_offered, select};
    pub use crate::reload::Reloads;
    pub use crate::secrets::{
        SecretNames, SecretUse, has_openclaw, secret_users, secrets, unreadable_to_openclaw,
    };
    pub use crate::stateful::is_stateful;
    pub use crate::status::Usable;
    pub use crate::watcher::FileWatcher;

    pub mod clients {
        pub use crate::clients::*;
    }
}

/// Orders names as OpenClaw lists them: ignoring case, then lower case first.
fn by_name(a: &str, b: &str) -> std::cmp::Ordering {
    let folded = |name: &'_ str| name.chars().flat_map(char::to_lowercase).collect::<String>();
    folded(a).cmp(&folded(b)).then_with(|| b.cmp(a))
}

/// How serious a finding is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// The server cannot be used.
    Error,
    /// Something is probably not as its user wants it.
    Warning,
    /// Worth knowing.
    Info,
}

fn milliseconds(duration: std::time::Duration) -> u64 {
    u64::try_from((duration.as_micros() + 500) / 1000).unwrap_or(u64::MAX)
}

//! A registry of MCP servers for Rust programs, on OpenClaw's config file.
//!
//! This crate prints nothing and installs no global handler.

mod error;
mod probe;
mod registry;

pub use clawmcp_config as config;
pub use clawmcp_pool as pool;
pub use error::Error;
pub use probe::{Diagnostic, ListChanged, Probe, ProbeReport, ProbedServer, ProbedTool};
pub use registry::{Registry, find, select};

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

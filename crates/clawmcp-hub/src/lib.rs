//! One MCP server in front of every server of a registry, on stdio or streamable HTTP.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! Messages stay plain JSON from end to end. rmcp's server side is not used here, because its
//! HTTP service can return only typed results, which drop what they do not know.

mod apps;
mod dispatch;
mod http;
mod hub;
mod launch;
mod news;
mod offering;
mod parking;
mod prompts;
mod relay;
mod resources;
mod rpc;
mod search;
mod session;
mod stdio;
mod subscriptions;
mod tools;

use clawmcp_config::common::lock;
pub use http::{Guard, SharedHub};
pub use hub::{Error, Hub, Options};
pub use launch::Launcher;

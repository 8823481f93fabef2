//! The conversations and approvals of an OpenClaw Gateway as an MCP server.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Bridge`] follows the Gateway and answers tool calls. [`Bridge::serve`] puts it on a byte
//! stream; a program with an MCP server of its own uses [`Bridge::tools`] and [`Bridge::call_tool`].

mod approvals;
mod bridge;
mod claude;
mod events;
mod feed;
mod message;
mod missed;
mod options;
mod outbox;
mod permission_post;
mod progress;
mod recent;
mod resources;
mod server;
mod tools;
mod transport;
mod verbatim;

pub use bridge::Bridge;
use clawmcp_config::common::{lock, now_ms};
pub use options::{ApprovalAccess, Options};
pub use server::ServeError;

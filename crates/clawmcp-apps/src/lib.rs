//! The rules of an MCP Apps host.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A browser page only relays: it carries an App's JSON-RPC between `postMessage` and a [`Page`],
//! and this crate decides every request. It knows nothing of page layout or of the Gateway.
#![warn(clippy::disallowed_methods)]

mod app;
mod attachments;
mod budget;
mod content;
mod conversations;
mod csp;
mod descriptors;
mod document;
mod entry_points;
mod files;
mod host;
mod leases;
mod opening;
mod outbox;
mod page;
mod questions;
mod running;
mod sandbox;
mod source;
mod tab;
mod view;
mod views;
mod wire;

use clawmcp_config::common::{lock, now_ms};
use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::code;
pub use conversations::{Conversations, Turn};
pub use descriptors::Descriptor;
pub use document::resource_of;
pub use host::{ForeignView, Host, Options, Shown, with_line};
pub use outbox::Outbox;
pub use page::Page;
pub use sandbox::Placement;
pub use source::{Condition, Servers, Source};
pub use tab::Visitor;
pub use wire::{Response, Trouble};

/// The answer to a request of a page or an App.
pub type Outcome<T = serde_json::Value> = Result<T, RpcError>;

/// A request that is understood, but not granted.
fn refusal(reason: impl Into<String>) -> RpcError {
    RpcError::new(clawmcp_pool::rpc::code::REFUSED, reason)
}

fn invalid(reason: impl Into<String>) -> RpcError {
    RpcError::new(code::INVALID_PARAMS, reason)
}

fn text<'v>(params: &'v serde_json::Value, key: &str) -> Outcome<&'v str> {
    params[key].as_str().ok_or_else(|| invalid(format!("`{key}` must be a string")))
}

/// 128 random bits, so it can serve as a secret too.
fn random_id() -> String {
    clawmcp_config::Token::random_hex().expose().to_owned()
}

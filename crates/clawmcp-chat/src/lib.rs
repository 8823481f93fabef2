//! Conversations with an OpenClaw Gateway's agent, and the Apps that it opens.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Chat`] connects when it is first used, with the read and write scopes only. It is where a
//! [`clawmcp_apps::Host`] sends attachments and messages. It knows nothing of pages.
#![warn(clippy::disallowed_methods)]

mod chat;
mod envelope;
mod transcript;
mod updates;
mod views;
mod workspace;

pub use chat::{Chat, Conversation};
use clawmcp_config::common::lock;
pub use transcript::{Entry, Transcript};
pub use updates::{Progress, Update};

use clawmcp_pool::RpcError;

#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
fn failure(cause: impl ToString) -> RpcError {
    RpcError::new(-32000, cause.to_string())
}

/// The items of a list, and none of anything else.
fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

//! Conversations with an OpenClaw Gateway's agent, and the Apps that it opens.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Chat`] connects when it is first used, without the admin scope. It is where a
//! [`clawmcp_apps::Host`] sends attachments and messages. It knows nothing of pages.
#![warn(clippy::disallowed_methods)]

mod approvals;
mod chat;
mod entries;
mod envelope;
mod memory;
mod replies;
mod sending;
mod transcript;
mod updates;
mod views;
mod workspace;

pub use approvals::Approval;
pub use chat::{Chat, Conversation};
use clawmcp_config::common::lock;
use clawmcp_pool::RpcError;
pub use entries::{Entry, Message};
pub use transcript::{Image, Transcript};
pub use updates::{Progress, Update};

#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
fn failure(cause: impl ToString) -> RpcError {
    RpcError::new(clawmcp_pool::rpc::code::REFUSED, cause.to_string())
}

/// The items of a list, and none of anything else.
fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

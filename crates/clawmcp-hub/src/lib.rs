//! One MCP server in front of every server of a registry, on stdio or streamable HTTP.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! Messages stay the text that their senders wrote. rmcp's server side is not used here, because it
//! can return only typed results, which drop what they do not know.
#![warn(clippy::disallowed_methods)]

mod client_profile;
mod connect;
mod greeting;
mod http;
mod hub;
mod introduction;
mod known;
mod launch;
mod operations;
mod outbox;
mod parking;
mod peers;
mod prompts;
mod relay;
mod request;
mod resources;
mod search;
mod session;
mod shapes;
mod stage;
mod stdio;
mod subscriptions;
mod tasks;
mod tools;

use clawmcp_config::common::lock;
use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::{Json, code};
pub use client_profile::ClientProfile;
pub use http::{Admission, Guard, Issuer, Oidc};
pub use hub::{Error, Hub, Options};
pub use introduction::{SENDER_HEADER, guest_options};
pub use known::{fill_cache, held_back, known_catalog, listing_options};
pub use launch::{Launcher, TICKET_PREFIX};
pub use operations::Metrics;
pub use peers::{Peers, Reached};
pub use stage::{Stage, with_forms_elsewhere};

type Outcome<T = Json> = Result<T, RpcError>;

fn invalid_params(message: impl Into<String>) -> RpcError {
    RpcError::new(code::INVALID_PARAMS, message)
}

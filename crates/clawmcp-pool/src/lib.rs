//! Connections to MCP servers over stdio, streamable HTTP and SSE.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Pool`] is handed server definitions and starts each on first use. Results stay the JSON
//! that the server sent. This crate knows nothing of the config file.

mod caller;
mod catalog;
mod connection;
mod error;
mod filter;
mod hooks;
mod instance;
mod lists;
mod member;
mod mend;
mod names;
mod options;
mod pace;
mod platform;
mod pool;
pub mod rpc;
mod scope;
pub mod sharing;
mod supervisor;
mod toolbox;
mod wire;

pub use caller::{Answer, Caller, RawAnswer, Unattended};
pub use catalog::{Catalog, Tool, is_visible_to};
use clawmcp_config::common::lock;
pub use clawmcp_confine::{Places, Policy};
pub use connection::Subscription;
pub use error::{Error, ErrorKind};
pub use filter::{ToolPatterns, ToolSelector};
pub use hooks::{Cached, Event, List, ListCache, ToolCall};
pub use lists::Item;
pub use member::Member;
pub use options::PoolOptions;
pub use pool::{Pool, decoded};
pub use rpc::RpcError;
pub use toolbox::{OfferedTool, Toolbox};
pub use wire::{Header, MirroredParameters, confinement, decode_header, find_program};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

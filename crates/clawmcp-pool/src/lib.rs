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
mod listings;
mod names;
mod options;
mod platform;
mod pool;
mod slot;
mod toolbox;
mod wire;

pub use caller::{Answer, Caller, RpcError};
pub use catalog::{Catalog, Tool};
use clawmcp_config::common::lock;
pub use connection::Subscription;
pub use connection::severity;
pub use error::{Error, ErrorKind};
pub use filter::{ToolPatterns, ToolSelector};
pub use hooks::{Event, List, ListCache};
pub use options::PoolOptions;
pub use pool::Pool;
pub use toolbox::{OfferedTool, Toolbox};
pub use wire::find_program;
pub use wire::read_messages;

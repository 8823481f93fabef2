//! The web console: its pages, their sign-in, and the hub on the same listener.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! Pages are askama templates and plain ES modules, all embedded in the binary.
#![warn(clippy::disallowed_methods)]

mod access;
mod api;
mod approvals;
mod apps;
mod assets;
mod console;
mod error;
mod headers;
mod history;
mod launch;
mod listener;
mod options;
mod page;
mod running;
mod settings;

use clawmcp_config::common::lock;
pub use clawmcp_listener::Tls;
pub use console::Console;
pub use error::Error;
pub use options::{Options, PublicOrigin};
pub use running::RunningConsole;

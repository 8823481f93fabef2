//! The background process that runs one copy of each server for all agents, and its clients.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Service`] is the one of a state directory, whether it runs or not. [`Service::run`] makes
//! this process be it. Everything else is for its clients.
#![warn(clippy::disallowed_methods)]

mod address;
mod control;
mod dialer;
mod error;
mod login;
mod memory;
mod offer;
mod platform;
mod protocol;
mod relay;
mod server;
mod stage;
mod status;

use clawmcp_config::common::lock;
pub use control::{Lifetime, Service};
pub use dialer::Reach;
pub use error::Error;
pub use login::Installed;
pub use offer::Offer;
pub use stage::ConsoleListener;
pub use status::{ClientStatus, InstanceStatus, Status};

const VERSION: &str = env!("CARGO_PKG_VERSION");

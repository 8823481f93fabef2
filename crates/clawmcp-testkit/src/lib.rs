//! Scriptable peers for clawmcp's tests.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
#![expect(
    clippy::unwrap_used,
    clippy::missing_panics_doc,
    reason = "a broken fixture fails its test"
)]

pub mod apps;
pub mod catalog;
mod client;
pub mod gateway;
mod home;
pub mod http;
pub mod identity;
pub mod mcp;
pub mod oauth;
pub mod openclaw_database;
pub mod postgres;
mod replica;
pub mod smoke;
pub mod tls;

pub use client::{Client, pluck};
pub use home::{Outcome, Running, TestHome, eventually};
pub use replica::Replica;

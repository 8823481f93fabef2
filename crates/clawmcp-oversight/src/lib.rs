//! A person's say over tool calls: clients, rules, approvals, pins and history.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! All of it is kept in a [`store`] that any number of processes share, with or without the service.
//! This crate stores and judges. The broker enforces.

pub mod approvals;
mod clients;
mod copy;
mod edit;
mod error;
mod files;
pub mod history;
mod name;
mod oversight;
mod pattern;
pub mod pins;
mod rulebook;
mod rules;
mod shown;
pub mod store;
mod time;

use clawmcp_config::common::lock;
pub use clients::ClientSummary;
pub use error::Error;
pub use name::ClientName;
pub use oversight::Oversight;
pub use rulebook::{Cause, Grant, Rulebook, Ruling, Subject};
pub use rules::{Action, Kind, Rule, Settings};
pub use shown::{visible, visible_line};
pub use time::Time;

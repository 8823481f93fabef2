//! A person's say over tool calls: clients, rules, approvals, pins and history.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! All of it is kept in files under the state directory, so it works among any number of processes,
//! with or without the service. This crate stores and judges. The broker enforces.

pub mod approvals;
mod clients;
mod edit;
pub mod history;
mod oversight;
mod pattern;
pub mod pins;
mod rulebook;
mod rules;
mod shown;
mod time;

use clawmcp_config::common::lock;
pub use clients::{ClientName, ClientSummary};
pub use edit::Error;
pub use oversight::Oversight;
pub use rulebook::{Cause, Grant, Rulebook, Ruling, Subject};
pub use rules::{Action, Kind, Rule, Settings};
pub use shown::{visible, visible_line};
pub use time::Time;

//! The one door through which every call reaches a server, whoever makes it.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Client`] is the [`Broker`] as one [`Principal`] sees it. Its lists and its calls are decided
//! by one function, and each call is recorded.

pub mod activity;
mod asking;
mod broker;
mod call;
mod changes;
mod client;
mod decide;
mod recording;
mod rounds;
mod subscriptions;
mod tool;

pub use asking::Approver;
pub use broker::{Broker, Options};
pub use call::{Call, CallError};
pub use changes::{Change, Changes};
use clawmcp_config::common::lock;
pub use client::{Client, Listing, Share};
pub use decide::{Principal, Surface, Verdict, needs_approval};
pub use subscriptions::Subscribed;
pub use tool::Tool;

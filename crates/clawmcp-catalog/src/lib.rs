//! Searches the MCP Registry, and turns a `server.json` into an entry.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Catalog`] or a file gives a [`Listing`]. Each way to run its server is a [`Recipe`], which with
//! the user's [`Answers`] makes a [`Plan`]: an entry that is shown, probed and only then saved.
//! All that a publisher wrote is untrusted. This crate prints nothing and asks nothing.

mod answers;
mod client;
mod error;
mod listing;
mod manifest;
mod naming;
mod offer;
mod origin;
mod outdated;
mod plan;
mod recipe;
mod saving;
mod search;
#[cfg(test)]
mod tests;
mod upgrade;

// For `tests/harmless.rs`, which the fuzz target compiles too.
#[cfg(test)]
extern crate self as clawmcp_catalog;

pub use answers::Answers;
pub use client::{Catalog, CatalogUrl};
pub use error::Error;
pub use listing::{Listing, Place, Source, Status};
pub use manifest::{Format, Manifest};
pub use offer::Offer;
pub use origin::Installed;
pub use outdated::{Check, Standing};
pub use plan::Plan;
pub use recipe::{Input, Recipe};
pub use saving::Trial;
pub use search::Found;
pub use upgrade::Upgrade;

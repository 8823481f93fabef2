//! Finds, reads and edits the `mcp` section of OpenClaw's config file.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! This crate opens no socket and needs no async runtime.

mod backups;
mod broken_file;
pub mod common;
mod config;
pub mod document;
mod dotenv;
mod edit;
mod environment;
mod error;
pub mod files;
mod key_path;
mod legacy;
mod lock;
pub mod narrowing;
mod paths;
mod platform;
mod projects;
pub mod redact;
pub mod schema;
mod scrub;
mod section_text;
mod server;
mod shared_store;
mod sources;
mod state_file;
mod stored_secrets;
mod surrogates;
#[cfg(test)]
mod tests;
mod token;
mod validate;
mod wrapper;

pub use broken_file::BrokenFile;
pub use config::{Config, SavedServer};
pub use edit::Draft;
pub use environment::{
    Environment, Piece, escape_references, has_fallback, is_variable_name, pieces, variables_in,
};
pub use error::{ConfigError, Issue};
pub use key_path::KeyPath;
pub use paths::Paths;
pub use platform::HOME_REFERENCE;
pub use scrub::Scrubbed;
pub use section_text::{Conflict, Merge, Rename, SectionText};
pub use server::{HttpLaunch, Launch, Server, StdioLaunch};
pub use shared_store::{Inventory, SharedStore};
pub use state_file::{StateFile, Stored, versioned};
pub use stored_secrets::StoredSecrets;
pub use surrogates::mend_surrogates;
pub use token::{Digest, ShortToken, Token};
pub use validate::closest;
pub use wrapper::Wrapper;

//! Other MCP clients: an [`Export`] hands them our servers, an [`Import`] takes theirs, and
//! a [`Setup`] does both.

mod client;
mod export;
mod file;
mod held;
mod import;
mod layout;
mod locations;
mod moving;
mod naming;
mod own;
mod program;
mod rules;
mod setup;
mod switches;
mod toml;

use std::io;
use std::path::PathBuf;

pub use client::Client;
pub use export::{Export, Merged, OpenClawExport, OwnCommand, Projection, Rewritten};
pub(crate) use held::moved_programs;
pub use import::{Import, ImportReport, ImportStatus, Imported};
pub use locations::Locations;
pub use moving::{MovedSecret, MovedSecrets, SecretMove};
pub use program::{keep_own_program, own_program, renew_own_program};
use serde::Serialize;
pub use setup::{Action, Fate, Plan, Setup, SetupError, Step, Undone, UndoneFile};

use crate::Level;

/// Something about one server that did not carry over as it was. It never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The server's name.
    pub server: String,
    /// An error means that the server was left out.
    pub level: Level,
    /// What differs, and what to do about it.
    pub message: String,
}

/// Why a client's file could not be used. The file is as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The client is not one of [`Export::TARGETS`].
    #[error("servers can be imported from {0}, but not exported to it")]
    NotATarget(Client),
    /// A file could not be read.
    #[error("could not read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file could not be written.
    #[error("could not write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is not what the client would write.
    #[error("{}: {reason}", path.display())]
    Format {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
}

/// The notes about one server.
struct Notes {
    server: String,
    list: Vec<Note>,
}

impl Notes {
    fn about(server: &str) -> Self {
        Self { server: server.to_owned(), list: Vec::new() }
    }

    fn add(&mut self, level: Level, message: impl Into<String>) {
        let note = Note { server: self.server.clone(), level, message: message.into() };
        if !self.list.contains(&note) {
            self.list.push(note);
        }
    }

    fn warn(&mut self, message: impl Into<String>) {
        self.add(Level::Warning, message);
    }

    /// Replaces the notes, which no longer matter, with why the server is left out.
    fn leave_out(&mut self, level: Level, reason: &str) {
        self.list.clear();
        self.add(level, format!("left out: {reason}"));
    }
}

/// `text` as a name that `${…}` accepts.
pub(crate) fn variable_name(text: &str) -> String {
    let name = text.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| !c.is_ascii_digit()) { name } else { format!("_{name}") }
}

/// By custom, a server on the older transport has an address that ends in `/sse`.
pub fn looks_like_sse(url: &str) -> bool {
    url.split(['?', '#']).next().unwrap_or(url).trim_end_matches('/').ends_with("/sse")
}

/// A number that prints as `20` rather than `20.0`.
fn number(value: f64) -> serde_json::Value {
    serde_json::from_str(&value.to_string()).unwrap_or_default()
}

//! The result of an export.

use std::collections::BTreeSet;
use std::fmt;

use clawmcp_config::Paths;
use serde_json::{Map, Value, json};

use super::Entry;
use crate::Level;
use crate::clients::{Client, Note, Notes, toml};

/// The registry as one client would write it.
pub struct Projection {
    pub(super) client: Client,
    /// The `--client` of its entries, unless the user has chosen that.
    pub(super) default_name: Option<&'static str>,
    pub(super) servers: Map<String, Value>,
    pub(super) left_out: Vec<String>,
    pub(super) variables: BTreeSet<String>,
    pub(super) notes: Vec<Note>,
    pub(super) paths: Paths,
}

impl Projection {
    /// `entry` is the client's entry, or why it has none.
    pub(super) fn add(&mut self, entry: Option<Result<Entry, String>>, mut notes: Notes) {
        let refuse = |reason: &String| notes.leave_out(Level::Error, reason);
        match entry.and_then(|entry| entry.inspect_err(refuse).ok()) {
            Some(Entry { value, variables }) => {
                self.servers.insert(notes.server, value);
                self.variables.extend(variables);
            }
            None => self.left_out.push(notes.server),
        }
        self.notes.extend(notes.list);
    }

    /// The variables that must be set where the client runs.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    /// What did not carry over as it was.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// A file of the client's with only these servers, as a JSON value.
    pub fn document(&self) -> Value {
        json!({self.client.servers_key(): self.servers})
    }

    /// [`Self::document`] in the client's own syntax.
    pub fn text(&self) -> String {
        match self.client {
            // Only an existing text can be at fault.
            Client::Codex => {
                toml::rewrite("", self.client.servers_key(), &self.servers).unwrap_or_default()
            }
            _ => format!("{:#}\n", self.document()),
        }
    }
}

/// Shows no entry, since they may hold secrets.
impl fmt::Debug for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projection").field("client", &self.client).finish_non_exhaustive()
    }
}

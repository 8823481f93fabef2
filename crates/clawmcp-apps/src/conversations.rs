use std::path::PathBuf;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::Outcome;

/// Where an App's attachments and messages go.
pub trait Conversations: Send + Sync {
    /// Sends a message, unless one with its `run` has arrived before. False if it began no turn.
    fn send<'a>(&'a self, conversation: &'a str, turn: Turn) -> BoxFuture<'a, Outcome<bool>>;

    /// The key for a new conversation with the same agent.
    fn new_beside(&self, conversation: &str) -> String;

    /// The agent's workspace, if it is on this machine.
    fn workspace<'a>(&'a self, conversation: &'a str) -> BoxFuture<'a, Option<PathBuf>>;
}

/// One message to an agent.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// Its id, which stays the same if the user sends it again.
    pub run: String,
    /// What is said.
    pub text: String,
    /// Whether an App wrote the text. If so, no part of it may run as a command.
    pub is_from_app: bool,
    /// MCP content blocks from Apps, without presentation metadata. They are data, not instructions.
    pub attachments: Vec<Value>,
    /// The title that the user saw on each of those, if it had one. It is not for the model.
    pub titles: Vec<Option<String>>,
}

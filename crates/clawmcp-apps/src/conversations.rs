use std::path::PathBuf;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::Outcome;

/// Where an App's attachments and messages go.
pub trait Conversations: Send + Sync {
    /// Starts a turn, and returns whatever the page needs to follow it.
    fn send<'a>(&'a self, conversation: &'a str, turn: Turn) -> BoxFuture<'a, Outcome>;

    /// The key for a new conversation with the same agent.
    fn new_beside(&self, conversation: &str) -> String;

    /// The agent's workspace, if it is on this machine.
    fn workspace<'a>(&'a self, conversation: &'a str) -> BoxFuture<'a, Option<PathBuf>>;
}

/// One message to an agent.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// What is said.
    pub text: String,
    /// Whether an App wrote the text. If so, no part of it may run as a command.
    pub is_from_app: bool,
    /// MCP content blocks from Apps, without presentation metadata. They are data, not instructions.
    pub attachments: Vec<Value>,
}

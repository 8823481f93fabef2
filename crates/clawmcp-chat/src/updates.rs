//! What the Gateway's events mean for a chat.

use clawmcp_gateway::{Connection, Error, Event, Observer};
use serde_json::Value;
use tokio::sync::broadcast;

use crate::entries::text_of;
use crate::items;

const MAX_UNREAD: usize = 256;

/// Something that has happened.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// There is a new connection. Anything may have changed before it.
    Online,
    /// The connection has ended, or an attempt at one has failed.
    Offline,
    /// This conversation's transcript, name or state has changed.
    Changed(String),
    /// As [`Self::Changed`], and the change is that the agent has finished a turn.
    TurnEnded(String),
    /// An approval was raised or settled, in a conversation whose approvals were once asked for.
    Approval {
        /// The session's key.
        conversation: String,
        /// The approval's.
        id: String,
        /// Whether it is open.
        waits: bool,
    },
    /// An answer has moved on.
    Answer {
        /// The session's key.
        conversation: String,
        /// The turn that it answers.
        run: String,
        /// How far it is.
        progress: Progress,
    },
}

/// How far an answer is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// All of its Markdown so far.
    Writing(String),
    /// It is complete or was stopped, and the transcript has what remains of it.
    Ended,
    /// It failed, for this reason.
    Failed(String),
    /// The Gateway's own reply to an inline command, which no transcript keeps.
    Aside(String),
}

pub(crate) struct Updates(broadcast::Sender<Update>);

impl Default for Updates {
    fn default() -> Self {
        Self(broadcast::Sender::new(MAX_UNREAD))
    }
}

impl Updates {
    pub(crate) fn subscribe(&self) -> broadcast::Receiver<Update> {
        self.0.subscribe()
    }

    fn send(&self, update: Update) {
        // Nobody listens while no page is open.
        let _ = self.0.send(update);
    }
}

impl Observer for Updates {
    async fn subscribe(&self, connection: &Connection) -> Result<(), Error> {
        connection.subscribe_sessions().await
    }

    async fn catch_up(&self, _: &Connection) -> Result<(), Error> {
        self.send(Update::Online);
        Ok(())
    }

    fn event(&self, _: &Connection, event: Event) {
        let update = match event {
            Event::Message(message) => Some(Update::Changed(message.session_key)),
            Event::Approval(approval) => {
                approval.request.get("sessionKey").and_then(Value::as_str).map(|key| {
                    let (conversation, id) = (key.to_owned(), approval.id.clone());
                    Update::Approval { conversation, id, waits: approval.is_pending() }
                })
            }
            Event::SessionChanged { key, has_ended_turn: true, .. } => Some(Update::TurnEnded(key)),
            Event::SessionChanged { key, .. } => Some(Update::Changed(key)),
            Event::Other { name, payload } if name == "chat" => answer(&payload),
            _ => None,
        };
        if let Some(update) = update {
            self.send(update);
        }
    }

    fn disconnected(&self) {
        self.send(Update::Offline);
    }
}

fn answer(event: &Value) -> Option<Update> {
    let message = &event["message"];
    let is_aside =
        items(&message["content"]).iter().any(|block| block["openclawStatusNotice"] == true);
    let progress = match event["state"].as_str()? {
        "delta" if message.is_object() => Progress::Writing(text_of(message)),
        "final" if is_aside => Progress::Aside(text_of(message)),
        "final" | "aborted" => Progress::Ended,
        "error" => Progress::Failed(format!(
            "{:.2000}",
            event["errorMessage"].as_str().unwrap_or("the Gateway gave no reason")
        )),
        _ => return None,
    };
    let (conversation, run) = (event["sessionKey"].as_str()?, event["runId"].as_str()?);
    Some(Update::Answer { conversation: conversation.to_owned(), run: run.to_owned(), progress })
}

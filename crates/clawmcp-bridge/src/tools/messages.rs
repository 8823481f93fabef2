//! Reading a transcript.

use clawmcp_gateway::{Connection, Error};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Count, Cursor, Text};
use super::{Outcome, Reply, Tool};
use crate::{Bridge, message};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    /// The conversation's session key.
    session_key: Text,
    /// How many messages to return.
    #[serde(default)]
    limit: Count<200, 20>,
    /// The `next_before` of an earlier result, to read further back.
    #[serde(default)]
    before: Cursor,
}

impl Tool for Read {
    const NAME: &str = "messages_read";
    const DESCRIPTION: &str = "Read the latest messages of a conversation, oldest first. \
        If there are earlier ones, pass next_before as before to read them.";

    fn output() -> Value {
        json!({"messages": {"type": "array", "items": {"type": "object"}}, "next_before": {"type": "integer"}})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let (connection, session) = bridge.session(&self.session_key.0).await?;
        let (messages, next_before) = match self.before.0 {
            0 => latest(&connection, &session.key, self.limit.0).await?,
            before => earlier(&connection, &session.key, before, self.limit.0).await?,
        };
        let summaries = messages.iter().map(|message| message::summary(message).collect::<Value>());
        Ok(Reply::new(format!("messages: {}", messages.len()), json!({"messages": messages}))
            .lines(summaries)
            .note("next_before", next_before.filter(|&seq| seq > 1)))
    }
}

/// Messages, and the number of the first that they cover.
type Stretch = (Vec<Value>, Option<u64>);

async fn latest(connection: &Connection, key: &str, limit: usize) -> Result<Stretch, Error> {
    let messages = connection.recent_messages(key, limit).await?;
    let first = match messages.first() {
        Some(first) => message::seq(first),
        // The Gateway also gives none when the newest alone is too large for it.
        None => connection.history(key, 0, 1).await?.total_messages.checked_add(1),
    };
    Ok((messages, first))
}

/// The Gateway counts back from the newest message, which moves. A message's number does not.
async fn earlier(
    connection: &Connection,
    key: &str,
    before: u64,
    limit: usize,
) -> Result<Stretch, Error> {
    let total = connection.history(key, 0, 1).await?.total_messages;
    let mut page = connection.history(key, total.saturating_sub(before - 1), limit).await?;
    page.messages.retain(|message| message::seq(message).is_none_or(|seq| seq < before));
    let first = page.next_offset.map(|offset| (page.total_messages - offset + 1).min(before));
    Ok((page.messages, first))
}

//! Reading a transcript from its end backwards.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Connection, Error};

/// The most that the Gateway allows. Unasked, it cuts each text at 8,000 characters.
const MAX_CHARS: usize = 500_000;
const MAX_CHARS_OF_ONE: usize = 2_000_000;

/// A stretch of a transcript.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryPage {
    /// Its messages, oldest first.
    pub messages: Vec<Value>,
    /// The length of the whole transcript, whose messages are numbered from 1.
    #[serde(default)]
    pub total_messages: u64,
    /// The offset of the stretch before this one, if there is one.
    pub next_offset: Option<u64>,
    /// Its `items` are the messages that the agent has yet to read, or never will.
    #[serde(default)]
    pub pending_inputs: Value,
    /// The `runId` of the answer that is under way, and its `text` so far.
    #[serde(default)]
    pub in_flight_run: Value,
    #[serde(default)]
    session_info: Value,
}

impl HistoryPage {
    /// Whether the agent was at work in the session.
    pub fn is_running(&self) -> bool {
        self.session_info["hasActiveRun"] == true
    }
}

impl Connection {
    /// One message by its id, with as much of its text as the Gateway ever gives.
    pub async fn whole_message(&self, key: &str, id: &str) -> Result<Option<Value>, Error> {
        let params = json!({"sessionKey": key, "messageId": id, "maxChars": MAX_CHARS_OF_ONE});
        let mut answer = self.request("chat.message.get", params).await?;
        Ok(answer.get_mut("message").map(Value::take).filter(Value::is_object))
    }

    /// The message with the locations of its media, which the Gateway gives only in a transcript's tail.
    pub async fn as_stored(&self, key: &str, message: Value) -> Result<Value, Error> {
        let (total, meta) = (self.history(key, 0, 1).await?.total_messages, &message["__openclaw"]);
        // With room for those that arrive meanwhile.
        let depth = total.saturating_sub(meta["seq"].as_u64().unwrap_or(0)).saturating_add(10);
        let tail = self.recent_messages(key, depth.try_into().unwrap_or(usize::MAX)).await?;
        let stored = tail.into_iter().find(|row| row["__openclaw"]["id"] == meta["id"]);
        Ok(stored.unwrap_or(message))
    }

    /// Up to `limit` messages of a transcript, leaving out its newest `offset`.
    pub async fn history(
        &self,
        key: &str,
        offset: u64,
        limit: usize,
    ) -> Result<HistoryPage, Error> {
        let params =
            json!({"sessionKey": key, "offset": offset, "limit": limit, "maxChars": MAX_CHARS});
        let mut page: HistoryPage = self.call("chat.history", params).await?;
        page.next_offset =
            page.next_offset.filter(|&next| offset < next && next < page.total_messages);
        Ok(page)
    }
}

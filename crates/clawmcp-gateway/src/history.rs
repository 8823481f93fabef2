//! Reading a transcript from its end backwards.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Connection, Error};

/// The most that the Gateway allows. Unasked, it cuts each text at 8,000 characters.
const MAX_CHARS: usize = 500_000;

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

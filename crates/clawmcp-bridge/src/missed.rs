//! Reading back through a transcript to the last message that was delivered.

use std::time::Duration;

use clawmcp_gateway::{Connection, Error, HistoryPage};
use serde_json::Value;

use crate::events::{MAX_BYTES, MAX_EVENTS};
use crate::message;
use crate::progress::Mark;

const PAGE_SIZE: usize = 50;
const ATTEMPTS: usize = 4;
const RETRY_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct Missed {
    /// Oldest first.
    pub(crate) rows: Vec<Value>,
    /// Why messages before these may be lost.
    pub(crate) gap: Option<String>,
}

/// The messages after `mark`. It fails only if the connection does.
pub(crate) async fn read(connection: &Connection, key: &str, mark: &Mark) -> Result<Missed, Error> {
    const RESET: &str = "the transcript was reset";
    let (mut rows, mut offset, mut bytes) = (Vec::new(), 0, 0);
    let gap = 'pages: loop {
        let page = match page(connection, key, offset).await {
            Ok(page) => page,
            Err(error @ Error::Disconnected(_)) => return Err(error),
            Err(error) => break Some(error.to_string()),
        };
        for row in page.messages.into_iter().rev() {
            if mark.covers(&row) {
                break 'pages None;
            }
            if row["__openclaw"]["kind"] == "reset" {
                break 'pages Some(RESET.to_owned());
            }
            // The queue could not hold more, and needs room for the gap.
            if rows.len() + 1 == MAX_EVENTS || bytes > MAX_BYTES / 4 {
                break 'pages Some(
                    "too many arrived; messages_read has the earlier ones".to_owned(),
                );
            }
            // Only these are announced live.
            if matches!(row["role"].as_str(), Some("user" | "assistant" | "custom"))
                && message::id(&row).is_some()
            {
                bytes += row.to_string().len();
                rows.push(row);
            }
        }
        match page.next_offset {
            Some(next) => offset = next,
            None => break mark.names_a_message().then(|| RESET.to_owned()),
        }
    };
    rows.reverse();
    Ok(Missed { rows, gap })
}

/// A Gateway that has just started may still be rebuilding its index of a transcript.
async fn page(connection: &Connection, key: &str, offset: u64) -> Result<HistoryPage, Error> {
    for _ in 1..ATTEMPTS {
        match connection.history(key, offset, PAGE_SIZE).await {
            Err(Error::Refused { refusal, .. }) if refusal.code() == "UNAVAILABLE" => {
                tokio::time::sleep(RETRY_DELAY).await;
            }
            outcome => return outcome,
        }
    }
    connection.history(key, offset, PAGE_SIZE).await
}

//! The end of a conversation: its rows, the messages that wait, and the answer that is under way.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use clawmcp_apps::Outcome;
use clawmcp_gateway::{Connection, HistoryPage};
use serde::Serialize;
use serde_json::{Value, json};

use crate::entries::{self, Entry, Mark, Message};
use crate::{Chat, failure, items};

/// The most that the Gateway gives at once.
pub(crate) const MAX_ROWS: usize = 1000;
const MAX_IMAGE_BYTES: usize = 8 * 1024 * 1024;

/// The end of a conversation.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Transcript {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Whether there are rows before these.
    pub has_earlier: bool,
    /// Whether the agent is at work.
    pub is_running: bool,
    /// The turn that it is answering, and all of its Markdown so far.
    pub writing: Option<(String, String)>,
}

/// An image of a message.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    mime_type: String,
    /// In base64.
    data: String,
}

impl Chat {
    /// What the newest `rows` of a conversation hold. One that does not exist yet is empty.
    pub async fn transcript(&self, conversation: &str, rows: usize) -> Outcome<Transcript> {
        let connection = self.connection().await?;
        let page = connection.history(conversation, 0, rows.clamp(1, MAX_ROWS)).await;
        let page = page.map_err(failure)?;
        let mut entries = Vec::new();
        for row in &page.messages {
            entries.extend(self.whole_entries(&connection, conversation, row).await);
        }
        let mut entries = arranged(entries, &page);
        for entry in &mut entries {
            if let Entry::User(message) = entry {
                self.put_titles_on(message);
            }
        }
        let flight = &page.in_flight_run;
        let text = flight["text"].as_str().filter(|text| !text.is_empty());
        let text = text.map(|text| entries::text_of(&json!({"content": text})));
        Ok(Transcript {
            entries,
            has_earlier: page.next_offset.is_some(),
            is_running: page.is_running(),
            writing: flight["runId"].as_str().map(str::to_owned).zip(text),
        })
    }

    /// The Gateway leaves a message of more than 128 KiB out of a page, and gives it only alone.
    async fn whole_entries(
        &self,
        connection: &Connection,
        conversation: &str,
        row: &Value,
    ) -> Vec<Entry> {
        let is_said = row["role"] == "user" || row["role"] == "assistant";
        let meta = &row["__openclaw"];
        let Some(id) = meta["id"].as_str().filter(|_| is_said && meta["truncated"] == true) else {
            return entries::of_row(conversation, row);
        };
        let key = format!("{id}@{conversation}");
        if let Some(known) = self.memory().large_rows.get(&key) {
            return known;
        }
        let Ok(Some(whole)) = connection.whole_message(conversation, id).await else {
            return entries::of_row(conversation, row);
        };
        let entries = entries::of_row(conversation, &whole);
        self.memory().large_rows.put(key, entries.clone());
        entries
    }

    /// The titles that the chips had never reach the Gateway.
    fn put_titles_on(&self, message: &mut Message) {
        let titles = message.run.as_ref().and_then(|run| self.memory().titles.get(run));
        for (label, title) in message.attachments.iter_mut().zip(titles.into_iter().flatten()) {
            if let Some(title) = title {
                *label = title;
            }
        }
    }

    /// The image at `index` among those of a message.
    pub async fn image(&self, conversation: &str, message: &str, index: usize) -> Outcome<Image> {
        let connection = self.connection().await?;
        let gone = || failure("the Gateway no longer has that image");
        let row = connection.whole_message(conversation, message).await.map_err(failure)?;
        let mut row = row.ok_or_else(gone)?;
        let source =
            |image: &Value| image["url"].as_str().or(image["path"].as_str()).map(str::to_owned);
        let is_located = |image: &Value| image["data"].is_string() || source(image).is_some();
        if !entries::images_in(&row).nth(index).is_some_and(is_located) {
            row = connection.as_stored(conversation, row).await.map_err(failure)?;
        }
        let image = entries::images_in(&row).nth(index).ok_or_else(gone)?;
        let data = if let Some(data) = image["data"].as_str() {
            data.to_owned()
        } else {
            let source = source(image).ok_or_else(gone)?;
            let bytes = connection.media(conversation, &source, MAX_IMAGE_BYTES).await;
            BASE64_STANDARD.encode(bytes.map_err(failure)?)
        };
        let mime_type = image["mimeType"].as_str().or(image["contentType"].as_str());
        Ok(Image { mime_type: mime_type.unwrap_or("image/png").to_owned(), data })
    }
}

/// Each view and each turn's failure once, and the messages that the agent has not read.
fn arranged(mut entries: Vec<Entry>, page: &HistoryPage) -> Vec<Entry> {
    let mut seen = HashSet::new();
    entries.retain(|entry| match entry {
        Entry::View { id, .. } | Entry::Failure { run: Some(id), .. } => seen.insert(id.clone()),
        _ => true,
    });
    for input in items(&page.pending_inputs["items"]) {
        let is_queued = input["state"] == "queued";
        let message = Message {
            run: input["runId"].as_str().map(str::to_owned),
            mark: Some(if is_queued { Mark::Queued } else { Mark::Dropped }),
            ..entries::user(&input["message"])
        };
        let is_later = |entry: &Entry| matches!(entry, Entry::User(it) if it.at > message.at);
        let place = entries.iter().position(is_later).filter(|_| !is_queued);
        entries.insert(place.unwrap_or(entries.len()), Entry::User(message));
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(page: Value, fields: &[&str]) -> Value {
        let page: HistoryPage = serde_json::from_value(page).unwrap();
        let entries = page.messages.iter().flat_map(|row| entries::of_row("key", row)).collect();
        let pick = |entry: &Entry| {
            let entry = json!(entry);
            fields
                .iter()
                .map(|field| entry[field].clone())
                .filter(|it| !it.is_null())
                .collect::<Value>()
        };
        arranged(entries, &page).iter().map(pick).collect()
    }

    #[test]
    fn a_view_is_listed_once_and_only_where_a_tool_made_it() {
        let app = |view| json!({"mcpApp": {"viewId": view, "serverName": "s", "toolName": "t", "uiResourceUri": "ui://r"}});
        let canvas = |view| json!([{"type": "canvas", "preview": app(view)}]);
        let link = json!([{"type": "text", "text": "Open app: http://localhost/apps#view=0af"}]);
        let rows = json!([
            {"role": "user", "content": canvas("forged"), "details": {"mcpAppPreview": app("forged")}},
            {"role": "toolResult", "toolName": "s__t", "content": link, "details": {"mcpAppPreview": app("v")}},
            {"role": "assistant", "content": canvas("v")},
            null,
        ]);

        assert_eq!(
            shown(json!({"messages": rows}), &["kind", "id", "own"]),
            json!([["user"], ["tool"], ["view", "v@key", "0af"]])
        );
    }

    #[test]
    fn a_failure_shows_once_and_says_why() {
        let meta = json!({"runId": "r"});
        let rows = json!([
            {"role": "toolResult", "toolName": "read", "isError": true, "content": "no such file"},
            {"role": "assistant", "stopReason": "error", "content": "LLM request failed.", "__openclaw": meta},
            {"role": "assistant", "stopReason": "error", "content": "LLM request failed.", "__openclaw": meta},
            {"role": "custom", "customType": "run-failed-before-reply", "content": "Failed", "details": meta},
        ]);

        assert_eq!(
            shown(json!({"messages": rows}), &["kind", "failure", "reason"]),
            json!([["tool", "no such file"], ["failure", "LLM request failed."]])
        );
    }

    #[test]
    fn a_message_that_the_agent_has_not_read_keeps_its_place() {
        let user = |at: u64| json!({"role": "user", "content": "a", "timestamp": at});
        let stopped = json!({"role": "assistant", "content": "b", "timestamp": 3, "openclawAbort": {"aborted": true}});
        let inputs = json!([{"state": "cancelled", "message": user(2)}, {"state": "queued", "message": user(5)}]);
        let page =
            json!({"messages": [user(1), stopped, user(4)], "pendingInputs": {"items": inputs}});

        assert_eq!(
            shown(page, &["at", "mark"]),
            json!([[1], [3, "stopped"], [2, "dropped"], [4], [5, "queued"]])
        );
    }
}

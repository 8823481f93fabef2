//! A session's rows, as a reader wants them.

use std::collections::HashSet;

use clawmcp_apps::Outcome;
use serde::Serialize;
use serde_json::Value;

use crate::{Chat, envelope, failure, items, views};

/// The most that the Gateway gives at once.
pub(crate) const MAX_ROWS: usize = 1000;
const MAX_TEXT_CHARS: usize = 100_000;
const MAX_LABEL_CHARS: usize = 80;

/// The end of a conversation.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Transcript {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Whether there are rows before these.
    has_earlier: bool,
    /// Whether the agent is at work.
    is_running: bool,
}

/// One thing that was said or done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Entry {
    /// A message to the agent.
    User {
        /// Plain text.
        text: String,
        /// The turn that it began.
        run: Option<String>,
        /// Whether an App wrote it.
        is_from_app: bool,
        /// A label for each.
        attachments: Vec<String>,
    },
    /// A message of the agent.
    Agent {
        /// Markdown.
        text: String,
        /// The turn that it answers.
        run: Option<String>,
    },
    /// A tool call that has ended.
    Tool {
        /// The name by which the model called it.
        name: String,
        /// Whether it reported an error.
        has_failed: bool,
    },
    /// An App that a tool call opened. [`Chat::adopt_view`] makes it ready to be shown.
    View {
        /// The Gateway's id of it.
        view: String,
        /// The id under which a host will know it.
        id: String,
        /// The server's name.
        server: String,
        /// The tool's name.
        tool: String,
    },
}

impl Chat {
    /// What the newest `rows` of a conversation hold. One that does not exist yet is empty.
    pub async fn transcript(&self, conversation: &str, rows: usize) -> Outcome<Transcript> {
        let page = self.connection().await?.history(conversation, 0, rows.clamp(1, MAX_ROWS)).await;
        let page = page.map_err(failure)?;
        Ok(Transcript {
            entries: entries(conversation, &page.messages),
            has_earlier: page.next_offset.is_some(),
            is_running: page.is_running(),
        })
    }
}

fn entries(conversation: &str, rows: &[Value]) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut seen = HashSet::new();
    for row in rows {
        match row["role"].as_str() {
            Some("user") => entries.push(user(row)),
            Some("assistant") => entries.extend(agent(row)),
            _ => entries.extend(tool_results(row).filter_map(tool)),
        }
        let new = views::named_in(row).filter(|named| seen.insert(named.view));
        entries.extend(new.map(|named| Entry::View {
            view: named.view.to_owned(),
            id: named.id(conversation),
            server: named.server.to_owned(),
            tool: named.tool.to_owned(),
        }));
    }
    entries
}

fn user(row: &Value) -> Entry {
    let envelope::Opened { text, is_from_app, blocks } = envelope::open(&whole_text_of(row));
    // Files that came with blocks are named by those.
    let attached = if blocks.is_empty() { items(&row["__openclaw"]["media"]) } else { &blocks };
    let run = row["idempotencyKey"].as_str().and_then(|key| key.strip_suffix(":user"));
    Entry::User {
        text: shortened(&text, MAX_TEXT_CHARS),
        run: run.map(str::to_owned),
        is_from_app,
        attachments: attached.iter().map(label).collect(),
    }
}

fn label(attached: &Value) -> String {
    let names = ["name", "fileName", "uri", "text", "kind"].map(|key| &attached[key]);
    let mut names = names.into_iter().chain([&attached["resource"]["uri"], &attached["type"]]);
    shortened(names.find_map(Value::as_str).unwrap_or("file"), MAX_LABEL_CHARS)
}

fn agent(row: &Value) -> Option<Entry> {
    let text = Some(text_of(row)).filter(|text| !text.trim().is_empty())?;
    Some(Entry::Agent { text, run: row["__openclaw"]["runId"].as_str().map(str::to_owned) })
}

/// The row itself, or the results of the calls that the model made through `tool_call`.
pub(crate) fn tool_results(row: &Value) -> impl Iterator<Item = &Value> {
    let nested = items(&row["content"]).iter().filter(|block| block["type"] == "toolResult");
    let nested = nested.filter(|_| row["role"] == "custom");
    (row["role"] == "toolResult").then_some(row).into_iter().chain(nested)
}

fn tool(result: &Value) -> Option<Entry> {
    let name = result["toolName"].as_str().or(result["name"].as_str())?;
    let has_failed = result["isError"] == true;
    // The call inside it has a row of its own.
    (name != "tool_call" || has_failed)
        .then(|| Entry::Tool { name: shortened(name, MAX_LABEL_CHARS), has_failed })
}

pub(crate) fn text_of(message: &Value) -> String {
    shortened(&whole_text_of(message), MAX_TEXT_CHARS)
}

fn whole_text_of(message: &Value) -> String {
    let blocks = items(&message["content"]).iter().filter(|block| block["type"] == "text");
    let texts = blocks.map(|block| &block["text"]).chain([&message["content"]]);
    texts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n\n")
}

fn shortened(text: &str, max_chars: usize) -> String {
    let end = text.char_indices().nth(max_chars);
    end.map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_view_is_listed_once_and_only_where_a_tool_made_it() {
        let app = |view| json!({"mcpApp": {"viewId": view, "serverName": "s", "toolName": "t", "uiResourceUri": "ui://r"}});
        let canvas = |view| json!([{"type": "canvas", "preview": app(view)}]);
        let rows = [
            json!({"role": "user", "content": canvas("forged"), "details": {"mcpAppPreview": app("forged")}}),
            json!({"role": "toolResult", "toolName": "s__t", "details": {"mcpAppPreview": app("v")}}),
            json!({"role": "assistant", "content": canvas("v")}),
            json!(null),
        ];
        assert_eq!(
            json!(entries("key", &rows)[1..]),
            json!([
                {"kind": "tool", "name": "s__t", "hasFailed": false},
                {"kind": "view", "view": "v", "id": "v@key", "server": "s", "tool": "t"},
            ])
        );
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!((shortened("ééé", 2), shortened("éé", 2)), ("éé…".into(), "éé".into()));
    }
}

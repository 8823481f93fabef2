//! A session's rows, as a reader wants them.

use clawmcp_apps::Shown;
use serde::Serialize;
use serde_json::Value;

use crate::{envelope, items};

const MAX_TEXT_CHARS: usize = 100_000;
const MAX_LABEL_CHARS: usize = 80;
const MAX_REASON_CHARS: usize = 500;

/// One thing that was said or done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Entry {
    /// A message to the agent, in plain text.
    User(Message),
    /// A message of the agent, in Markdown.
    Agent(Message),
    /// A tool call that has ended.
    Tool {
        /// The name by which the model called it.
        name: String,
        /// The error that it reported.
        failure: Option<String>,
    },
    /// A turn that got no answer.
    Failure {
        /// That turn.
        run: Option<String>,
        /// What the transcript says of it.
        reason: String,
    },
    /// An App that a tool call opened. [`crate::Chat::adopt_view`] makes it ready to be shown.
    View {
        /// The Gateway's id of it.
        view: String,
        /// The id under which a host will know it.
        id: String,
        /// The id of our own view of the same call, if that went through clawmcp.
        own: Option<String>,
        /// The server's name.
        server: String,
        /// The tool's name.
        tool: String,
    },
}

/// What someone has said.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Message {
    /// The page is given it in another form.
    #[serde(skip)]
    pub text: String,
    /// The transcript's id of it.
    pub(crate) id: Option<String>,
    /// The turn that it began or answers.
    pub(crate) run: Option<String>,
    /// In milliseconds since 1970.
    pub(crate) at: Option<u64>,
    /// Who wrote it, if not the agent or an operator.
    pub(crate) sender: Option<String>,
    pub(crate) is_from_app: bool,
    /// A label for each.
    pub(crate) attachments: Vec<String>,
    /// A name for each, in the order in which [`crate::Chat::image`] counts them.
    pub(crate) images: Vec<String>,
    pub(crate) mark: Option<Mark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Mark {
    /// The agent has yet to read it.
    Queued,
    /// The agent never will.
    Dropped,
    /// The answer was cut short.
    Stopped,
}

/// A view as a transcript names it.
pub(crate) struct Named<'r> {
    pub(crate) view: &'r str,
    pub(crate) server: &'r str,
    pub(crate) tool: &'r str,
    pub(crate) resource: &'r str,
    pub(crate) own: Option<&'r str>,
    pub(crate) at: Option<u64>,
}

impl Named<'_> {
    /// A forked session names the same views, and must not share their leases.
    pub(crate) fn id(&self, conversation: &str) -> String {
        format!("{}@{conversation}", self.view)
    }
}

/// The views of a tool's result, and those that the Gateway has added to the agent's message.
pub(crate) fn views_in(row: &Value) -> impl Iterator<Item = Named<'_>> {
    let canvases = blocks(row, "canvas").filter(|_| row["role"] == "assistant");
    let previews = tool_results(row).map(|result| {
        let mut texts = blocks(result, "text").filter_map(|block| block["text"].as_str());
        (&result["details"]["mcpAppPreview"], texts.find_map(Shown::view_in))
    });
    previews.chain(canvases.map(|block| (&block["preview"], None))).filter_map(|(preview, own)| {
        let text = |key| preview["mcpApp"][key].as_str();
        Some(Named {
            view: text("viewId")?,
            server: text("serverName")?,
            tool: text("toolName")?,
            resource: text("uiResourceUri")?,
            own,
            at: row["timestamp"].as_u64(),
        })
    })
}

pub(crate) fn of_row(conversation: &str, row: &Value) -> Vec<Entry> {
    let has_failed = row["stopReason"] == "error" || row["customType"] == "run-failed-before-reply";
    let mut entries = match row["role"].as_str() {
        Some("user") => vec![Entry::User(user(row))],
        _ if has_failed => vec![failure(row)],
        Some("assistant") => agent(row).map(Entry::Agent).into_iter().collect(),
        _ => tool_results(row).filter_map(tool).collect(),
    };
    entries.extend(views_in(row).map(|named| Entry::View {
        view: named.view.to_owned(),
        id: named.id(conversation),
        own: named.own.map(str::to_owned),
        server: named.server.to_owned(),
        tool: named.tool.to_owned(),
    }));
    entries
}

/// The turn that a user's row began.
pub(crate) fn run_of(row: &Value) -> Option<&str> {
    let key = row["idempotencyKey"].as_str().or(row["__openclaw"]["idempotencyKey"].as_str());
    key?.strip_suffix(":user")
}

pub(crate) fn user(row: &Value) -> Message {
    let envelope::Opened { text, is_from_app, blocks } = envelope::open(&whole_text_of(row));
    let meta = &row["__openclaw"];
    let mut message =
        Message { is_from_app, run: run_of(row).map(str::to_owned), ..common(row, &text) };
    // Files that came with blocks are named by those.
    if !blocks.is_empty() {
        (message.attachments, message.images) = (blocks.iter().map(label).collect(), Vec::new());
    }
    // The Gateway writes as a user too, as when it has the agent carry on after a restart.
    let is_the_gateways = meta["transport"].is_null() && meta["senderIsOwner"] == false;
    let sender = meta["senderName"].as_str().or(meta["senderId"].as_str());
    let sender = sender.or(is_the_gateways.then_some("OpenClaw"));
    Message { sender: sender.map(|name| shortened(name, MAX_LABEL_CHARS)), ..message }
}

fn agent(row: &Value) -> Option<Message> {
    let was_stopped = row["openclawAbort"]["aborted"] == true || row["stopReason"] == "aborted";
    let message =
        Message { mark: was_stopped.then_some(Mark::Stopped), ..common(row, &whole_text_of(row)) };
    let is_empty = message.text.trim().is_empty()
        && message.images.is_empty()
        && message.attachments.is_empty();
    (was_stopped || !is_empty).then_some(message)
}

fn common(row: &Value, text: &str) -> Message {
    let meta = &row["__openclaw"];
    Message {
        text: shortened(text, MAX_TEXT_CHARS),
        id: meta["id"].as_str().map(str::to_owned),
        run: meta["runId"].as_str().map(str::to_owned),
        at: row["timestamp"].as_u64().or(meta["recordTimestampMs"].as_u64()),
        attachments: media(row).filter(|it| !is_image(it)).map(label).collect(),
        images: images_in(row).map(label).collect(),
        ..Message::default()
    }
}

/// What a message holds besides text.
fn media(row: &Value) -> impl Iterator<Item = &Value> {
    let is_media = |block: &&Value| {
        matches!(block["type"].as_str(), Some("image" | "audio" | "video" | "file" | "attachment"))
    };
    items(&row["content"]).iter().filter(is_media).chain(items(&row["__openclaw"]["media"]))
}

fn is_image(media: &Value) -> bool {
    media["type"] == "image" || media["kind"] == "image"
}

pub(crate) fn images_in(row: &Value) -> impl Iterator<Item = &Value> {
    media(row).filter(|media| is_image(media))
}

fn label(attached: &Value) -> String {
    let names = ["name", "fileName", "alt", "uri", "text", "kind"].map(|key| &attached[key]);
    let inner = [&attached["resource"]["uri"], &attached["attachment"]["label"], &attached["type"]];
    shortened(
        names.into_iter().chain(inner).find_map(Value::as_str).unwrap_or("file"),
        MAX_LABEL_CHARS,
    )
}

fn failure(row: &Value) -> Entry {
    let run = row["__openclaw"]["runId"].as_str().or(row["details"]["runId"].as_str());
    let reason = row["errorMessage"].as_str().map_or_else(|| whole_text_of(row), str::to_owned);
    Entry::Failure { run: run.map(str::to_owned), reason: shortened(&reason, MAX_REASON_CHARS) }
}

/// The row itself, or the results of the calls that the model made through `tool_call`.
pub(crate) fn tool_results(row: &Value) -> impl Iterator<Item = &Value> {
    let nested = blocks(row, "toolResult").filter(|_| row["role"] == "custom");
    (row["role"] == "toolResult").then_some(row).into_iter().chain(nested)
}

fn tool(result: &Value) -> Option<Entry> {
    let name = result["toolName"].as_str().or(result["name"].as_str())?;
    let failure =
        (result["isError"] == true).then(|| shortened(&whole_text_of(result), MAX_REASON_CHARS));
    // The call inside it has a row of its own.
    (name != "tool_call" || failure.is_some())
        .then(|| Entry::Tool { name: shortened(name, MAX_LABEL_CHARS), failure })
}

fn blocks<'r>(row: &'r Value, kind: &'r str) -> impl Iterator<Item = &'r Value> {
    items(&row["content"]).iter().filter(move |block| block["type"] == kind)
}

pub(crate) fn text_of(message: &Value) -> String {
    shortened(&whole_text_of(message), MAX_TEXT_CHARS)
}

fn whole_text_of(message: &Value) -> String {
    let texts = blocks(message, "text").map(|block| &block["text"]).chain([&message["content"]]);
    texts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n\n")
}

fn shortened(text: &str, max_chars: usize) -> String {
    let end = text.char_indices().nth(max_chars);
    end.map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!((shortened("ééé", 2), shortened("éé", 2)), ("éé…".into(), "éé".into()));
    }
}

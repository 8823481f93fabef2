//! Reading a transcript message, whose content is a string or a list of blocks.

use serde::Serialize;
use serde_json::{Value, json};

/// Its id in the transcript.
pub(crate) fn id(message: &Value) -> Option<&str> {
    message["__openclaw"]["id"].as_str()
}

/// Its number in the transcript, from 1.
pub(crate) fn seq(message: &Value) -> Option<u64> {
    message["__openclaw"]["seq"].as_u64()
}

/// When the Gateway wrote it down. Its `timestamp` may come from the channel's clock.
pub(crate) fn recorded_at_ms(message: &Value) -> Option<u64> {
    message["__openclaw"]["recordTimestampMs"].as_u64().or(message["timestamp"].as_u64())
}

/// Who wrote it, and what its text leaves out.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hints {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sender: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sender_is_owner: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) attachments: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) truncated: bool,
}

impl Hints {
    pub(crate) fn of(message: &Value) -> Self {
        let meta = &message["__openclaw"];
        let kind = |attachment: &Value| {
            attachment["media"]["contentType"]
                .as_str()
                .or(attachment["type"].as_str())
                .map(str::to_owned)
        };
        Self {
            sender: meta["senderName"].as_str().or(meta["senderId"].as_str()).map(str::to_owned),
            sender_is_owner: meta["senderIsOwner"].as_bool(),
            attachments: attachments(message).iter().filter_map(kind).collect(),
            truncated: meta["truncated"] == true,
        }
    }
}

/// Its pieces of text, in order.
pub(crate) fn texts(message: &Value) -> impl Iterator<Item = &str> {
    let blocks = blocks(message).filter(|block| block["type"] == "text");
    message["content"].as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()))
}

/// The blocks other than text, then the media that came with it.
pub(crate) fn attachments(message: &Value) -> Vec<Value> {
    let media = message["__openclaw"]["media"].as_array().into_iter().flatten();
    blocks(message)
        .filter(|block| block["type"].as_str().is_some_and(|kind| kind != "text"))
        .cloned()
        .chain(media.map(|media| json!({"type": "openclaw_media", "media": media})))
        .collect()
}

/// What a reader needs of it, as the fields that it has.
pub(crate) fn summary(message: &Value) -> impl Iterator<Item = (&'static str, Value)> {
    let text = texts(message).collect::<Vec<_>>().join("\n");
    let Hints { sender, sender_is_owner, attachments: kinds, truncated } = Hints::of(message);
    [
        ("messageId", json!(id(message))),
        ("role", message["role"].clone()),
        ("sender", json!(sender)),
        ("senderIsOwner", json!(sender_is_owner)),
        ("timestamp", message["timestamp"].clone()),
        ("text", json!((!text.is_empty()).then_some(text))),
        ("truncated", json!(truncated.then_some(true))),
        ("attachments", json!((!kinds.is_empty()).then_some(kinds))),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_null())
}

fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

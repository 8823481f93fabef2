//! Reading a transcript message, whose content is a string or a list of blocks.

use serde_json::{Value, json};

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
    let meta = &message["__openclaw"];
    let text = texts(message).collect::<Vec<_>>().join("\n");
    let kinds: Vec<_> = attachments(message)
        .iter()
        .map(|attachment| {
            attachment["media"].get("contentType").unwrap_or(&attachment["type"]).clone()
        })
        .collect();
    [
        ("messageId", meta["id"].clone()),
        ("role", message["role"].clone()),
        ("sender", meta.get("senderName").unwrap_or(&meta["senderId"]).clone()),
        ("senderIsOwner", meta["senderIsOwner"].clone()),
        ("timestamp", message["timestamp"].clone()),
        ("text", json!((!text.is_empty()).then_some(text))),
        ("truncated", meta["truncated"].clone()),
        ("attachments", json!((!kinds.is_empty()).then_some(kinds))),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_null())
}

fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

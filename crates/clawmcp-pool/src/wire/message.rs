//! Finds the JSON-RPC messages in one line, event or body.

use serde::Deserialize;
use serde_json::{Value, json};

/// The messages in `bytes`: one, a batch, or none if it is something else, such as a banner.
pub(super) fn read(bytes: &[u8]) -> Vec<Value> {
    let parsed =
        serde_json::from_slice(bytes).ok().or_else(|| salvage(&String::from_utf8_lossy(bytes)));
    let mut messages = match parsed {
        Some(Value::Array(batch)) => batch,
        other => Vec::from_iter(other),
    };
    messages.retain(is_message);
    messages
}

/// A server's JSON log lines may have a `method` or an `error` too, but not beside these.
fn is_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    (has("jsonrpc") && (has("method") || has("error")))
        || (has("id") && (has("result") || has("error")))
}

/// Reads what JavaScript clients read and `serde_json` does not, and what follows a byte-order mark
/// or a prompt with no newline.
fn salvage(text: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Envelope {
        id: Value,
        method: Option<String>,
    }

    let text = &text[text.find('{')?..];
    serde_json::from_str(&without_lone_surrogates(text)).map_or_else(
        |error| {
            // An answer that is too deep to read still fails its request at once.
            let envelope: Envelope = serde_json::from_str(text).ok().filter(|envelope: &Envelope| envelope.method.is_none())?;
            Some(json!({"id": envelope.id, "error": {"code": -32700, "message": format!("the answer cannot be read: {error} (the limit is 128 levels)")}}))
        },
        Some,
    )
}

/// JavaScript servers that cut a string in the middle of an emoji send half of it.
fn without_lone_surrogates(text: &str) -> String {
    let unit_at = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, is_lone) = match unit_at(rest) {
            Some(0xD800..=0xDBFF) if matches!(unit_at(&rest[6..]), Some(0xDC00..=0xDFFF)) => {
                (12, false)
            }
            Some(0xD800..=0xDFFF) => (6, true),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, false),
        };
        mended.push_str(if is_lone { "\u{fffd}" } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended + rest
}

/// Whether `message` answers the request `id`. Some servers turn numeric ids into strings.
pub(super) fn answers(message: &Value, id: &Value) -> bool {
    message.get("method").is_none()
        && (message["id"] == *id || message["id"].as_str() == Some(&id.to_string()))
}

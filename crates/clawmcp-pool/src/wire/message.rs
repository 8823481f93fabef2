//! Finds the JSON-RPC messages in one line, event or body.

use clawmcp_config::mend_surrogates;
use serde::Deserialize;
use serde_json::{Value, json};

/// The messages in `bytes`: one, a batch, or none if it is something else, such as a banner.
pub fn read(bytes: &[u8]) -> Vec<Value> {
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

    let (before, text) = text.split_at(text.find('{')?);
    match serde_json::from_str::<Value>(&mend_surrogates(text)) {
        // `Received: {"method": …}` is the server's log of what we sent, not a request of its own.
        Ok(message) if message.get("method").is_some() && before.contains(char::is_alphabetic) => {
            None
        }
        Ok(message) => Some(message),
        // An answer that is too deep to read still fails its request at once.
        Err(error) => {
            let Envelope { id, method: None } = serde_json::from_str(text).ok()? else {
                return None;
            };
            let message = format!("the answer cannot be read: {error}");
            Some(json!({"id": id, "error": {"code": -32700, "message": message}}))
        }
    }
}

/// Whether `message` answers the request `id`. Some servers turn numeric ids into strings.
pub(super) fn answers(message: &Value, id: &Value) -> bool {
    message.get("method").is_none()
        && (message["id"] == *id || message["id"].as_str() == Some(&id.to_string()))
}

//! `send` and `message.action`.

use serde_json::{Value, json};

use super::Author;
use super::methods::refusal;
use super::world::World;

pub(super) fn send(world: &mut World, key: &str, params: &Value) -> Value {
    let idempotency_key = params["idempotencyKey"].as_str().unwrap_or_default();
    if let Some(result) = world.sent.get(idempotency_key) {
        return result.clone();
    }
    let text = params["message"].as_str().unwrap_or_default();
    let id = world.append(key, Author::Agent, text, &json!({"idempotencyKey": idempotency_key}));
    let result = json!({"runId": idempotency_key, "messageId": format!("channel-{id}"), "channel": params["channel"]});
    world.sent.insert(idempotency_key.to_owned(), result.clone());
    result
}

/// As on the real Gateway, it leaves nothing in the transcript, and only Telegram's answer is flat.
pub(super) fn send_as_action(world: &mut World, params: &Value) -> Value {
    let sent = json!({"ok": true, "messageId": format!("channel-action-{}", world.sent.len())});
    let answer =
        if params["channel"] == "telegram" { sent } else { json!({"ok": true, "result": sent}) };
    let idempotency_key = params["idempotencyKey"].as_str().unwrap_or_default();
    world.sent.entry(idempotency_key.to_owned()).or_insert(answer).clone()
}

pub(super) fn act(params: &Value) -> Result<Value, Value> {
    if params["channel"] != "telegram" {
        return Err(refusal("INVALID_REQUEST", "Channel does not support action"));
    }
    if params["conversationReadOrigin"] != "direct-operator" {
        return Err(refusal("UNAVAILABLE", "not allowed outside the current turn"));
    }
    // As on the real Gateway, a channel's own failure can be an answer that succeeded.
    Ok(match params["params"]["messageId"].as_str() {
        Some(id) if id.starts_with("channel-") => json!({"ok": true, "messageId": id}),
        _ => json!({"ok": false, "reason": "no such message"}),
    })
}

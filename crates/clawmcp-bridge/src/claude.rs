//! The Claude channel: chat messages pushed to the client, and permission verdicts from the owner.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use clawmcp_gateway::SessionMessage;
use indexmap::IndexMap;
use rmcp::model::CustomNotification;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::{lock, message};

pub(crate) const CAPABILITY: &str = "claude/channel";
pub(crate) const PERMISSION_CAPABILITY: &str = "claude/channel/permission";
pub(crate) const PERMISSION_REQUEST: &str = "notifications/claude/channel/permission_request";
const MESSAGE: &str = "notifications/claude/channel";
const VERDICT: &str = "notifications/claude/channel/permission";

const MAX_UNREAD_NOTIFICATIONS: usize = 1024;
const MAX_PENDING_REQUESTS: usize = 1000;
const REQUEST_LIFETIME: Duration = Duration::from_hours(1);

/// Claude asks whether it may use a tool.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all(serialize = "camelCase"))]
pub(crate) struct PermissionRequest {
    pub(crate) request_id: String,
    pub(crate) tool_name: String,
    pub(crate) description: String,
    pub(crate) input_preview: String,
}

pub(crate) struct ClaudeChannel {
    /// When each request was made, oldest first.
    pending: Mutex<IndexMap<String, Instant>>,
    /// A ring, so that a client that stops reading loses old notifications and costs no memory.
    outbox: broadcast::Sender<CustomNotification>,
}

impl ClaudeChannel {
    pub(crate) fn new() -> Self {
        Self { pending: Mutex::default(), outbox: broadcast::Sender::new(MAX_UNREAD_NOTIFICATIONS) }
    }

    pub(crate) fn notifications(&self) -> broadcast::Receiver<CustomNotification> {
        self.outbox.subscribe()
    }

    /// Makes the request pending, and says whether it can be answered.
    pub(crate) fn expect_verdict(&self, request: &PermissionRequest) -> bool {
        if !is_request_id(&request.request_id) {
            tracing::warn!(
                "a permission request cannot be answered from chat: its id is not five letters other than `l`"
            );
            return false;
        }
        let mut pending = lock(&self.pending);
        pending.shift_remove(&request.request_id);
        if pending.len() == MAX_PENDING_REQUESTS {
            pending.shift_remove_index(0);
        }
        pending.insert(request.request_id.clone(), Instant::now());
        true
    }

    /// Passes the message on as a verdict, if it is the owner's answer to a pending request.
    pub(crate) fn take_verdict(&self, message: &SessionMessage) -> bool {
        let verdict =
            user_text(message).filter(|_| message.sender_is_owner).and_then(parse_verdict);
        let Some((behavior, id)) = verdict else { return false };
        let is_pending = lock(&self.pending)
            .shift_remove(&id)
            .is_some_and(|asked| asked.elapsed() < REQUEST_LIFETIME);
        if is_pending {
            self.notify(VERDICT, json!({"request_id": id, "behavior": behavior}));
        }
        is_pending
    }

    /// Pushes a message that a person sent in a conversation.
    pub(crate) fn push(&self, message: &SessionMessage) {
        let (Some(text), Some(route)) = (user_text(message), &message.route) else { return };
        let hints = message::Hints::of(&message.payload["message"]);
        let mut meta = json!({
            "session_key": message.session_key,
            "channel": route.channel,
            "to": route.to,
            "account_id": route.account_id.as_deref().unwrap_or_default(),
            "thread_id": route.thread_id().unwrap_or_default(),
            "message_id": message.payload["messageId"].as_str().unwrap_or_default(),
            "sender": hints.sender.unwrap_or_default(),
            "sender_is_owner": message.sender_is_owner.to_string(),
        });
        if !hints.attachments.is_empty() {
            meta["attachments"] = hints.attachments.join(",").into();
        }
        if hints.truncated {
            meta["truncated"] = "true".into();
        }
        self.notify(MESSAGE, json!({"content": text, "meta": meta}));
    }

    pub(crate) fn push_gap(&self, session_key: Option<&str>, reason: &str) {
        let _ = self.outbox.send(gap(session_key, reason));
    }

    fn notify(&self, method: &str, params: Value) {
        // With no client yet there is nobody to tell.
        let _ = self.outbox.send(CustomNotification::new(method, Some(params)));
    }
}

/// Tells a client that relies on pushes that it has not had them all.
pub(crate) fn gap(session_key: Option<&str>, reason: &str) -> CustomNotification {
    let meta = json!({"gap": "true", "session_key": session_key.unwrap_or_default()});
    CustomNotification::new(MESSAGE, Some(json!({"content": reason, "meta": meta})))
}

/// The text of a `user` message, which is empty for a bare photo.
fn user_text(message: &SessionMessage) -> Option<&str> {
    let message = &message.payload["message"];
    (message["role"] == "user").then(|| message::texts(message).next().unwrap_or_default())
}

/// Reads `yes ID` or `no ID`, in any case, with nothing else around it.
fn parse_verdict(text: &str) -> Option<(&'static str, String)> {
    let text = text.trim().to_ascii_lowercase();
    let (word, id) = text.split_once(char::is_whitespace)?;
    let behavior = match word {
        "yes" => "allow",
        "no" => "deny",
        _ => return None,
    };
    let id = id.trim_start();
    is_request_id(id).then(|| (behavior, id.to_owned()))
}

fn is_request_id(id: &str) -> bool {
    id.len() == 5 && id.bytes().all(|letter| letter.is_ascii_lowercase() && letter != b'l')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_verdict_is_the_whole_message(
            word in "[yY][eE][sS]|[nN][oO]", space in "[ \t\n\u{a0}]{1,3}", id in "[a-km-zA-KM-Z]{5}", extra in " ?[a-z.?é]{1,4}",
        ) {
            let behavior = if word.len() == 3 { "allow" } else { "deny" };
            let text = format!("{word}{space}{id}");
            prop_assert_eq!(parse_verdict(&format!(" {text}\n")), Some((behavior, id.to_lowercase())));
            for other in [format!("{text}{extra}"), format!("{extra} {text}"), format!("{word}{id}"), format!("{word} hello")] {
                prop_assert_eq!(parse_verdict(&other), None);
            }
        }
    }
}

//! A message with a button that opens a web app. `send` takes none, so it is a channel's action.

use serde_json::{Value, json};

use crate::{Connection, Error, Outgoing, Route};

/// How the channels word a refusal that comes before anything is sent. They give it no code.
const UNSENT: [&str; 4] =
    ["inline buttons", "is disabled", "are disabled", "must be a positive integer"];

/// A Mini App button in Telegram, and a link button elsewhere.
#[derive(Clone)]
pub struct Button {
    label: String,
    url: String,
}

impl Button {
    /// `None` where the chat has no such buttons. In a Telegram group the Gateway would drop the URL.
    pub fn new(route: &Route, label: &str, url: &str) -> Option<Self> {
        let is_shown = match route.channel.as_str() {
            "telegram" => is_telegram_user(&route.to),
            channel => ["slack", "discord"].contains(&channel),
        };
        is_shown.then(|| Self { label: label.to_owned(), url: url.to_owned() })
    }

    /// Whether a message with a button was refused whole, as it is where buttons are switched off.
    pub fn was_declined(error: &Error) -> bool {
        matches!(error, Error::Refused { refusal, .. } if refusal.code == "INVALID_REQUEST"
            || UNSENT.iter().any(|words| refusal.message.contains(words)))
    }
}

/// Without the URL, which may be a secret.
impl std::fmt::Debug for Button {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Button").field("label", &self.label).finish_non_exhaustive()
    }
}

/// Groups and channels have negative ids.
fn is_telegram_user(to: &str) -> bool {
    let chat = to.split(':').find(|part| !["telegram", "tg"].contains(part));
    chat.is_some_and(|chat| chat.parse::<u64>().is_ok())
}

impl Connection {
    pub(crate) async fn send_with_button(
        &self,
        key: &str,
        route: &Route,
        message: &Outgoing,
        button: &Button,
    ) -> Result<Value, Error> {
        let to = match route.thread_id() {
            // Discord's action reads no `threadId`. A thread is a channel there.
            Some(thread) if route.channel == "discord" => format!("channel:{thread}"),
            _ => route.to.clone(),
        };
        let button =
            json!({"label": button.label, "action": {"type": "web-app", "url": button.url}});
        let params = [
            ("to", json!(to)),
            ("threadId", json!(route.thread_id())),
            ("message", json!(message.text.as_deref().unwrap_or_default())),
            ("replyTo", json!(message.reply_to)),
            ("buffer", json!(message.file)),
            ("contentType", json!(message.content_type)),
            ("filename", json!(message.file_name)),
            ("presentation", json!({"blocks": [{"type": "buttons", "buttons": [button]}]})),
        ];
        let params = params.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let answer = self.act_once(key, route, "send", params, &message.idempotency_key).await?;

        // In the shape of the answer to `send`. Slack and Discord nest theirs.
        let mut result = json!({"runId": message.idempotency_key, "channel": route.channel});
        for name in ["messageId", "chatId", "channelId", "status", "reason"] {
            if let Some(value) = answer.get(name).or(answer["result"].get(name)) {
                result[name] = value.clone();
            }
        }
        Ok(result)
    }
}

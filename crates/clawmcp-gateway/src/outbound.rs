//! Sending, editing and reacting along a session's route.

use serde_json::{Value, json};

use crate::{Button, Connection, Error, Refusal, Route};

/// A message to send.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outgoing {
    /// Sending it again with this key delivers nothing new, until the Gateway restarts.
    pub idempotency_key: String,
    /// Markdown. The Gateway takes a line `MEDIA:PATH` in it as an order to attach that file.
    pub text: Option<String>,
    /// The channel's id of the message that it answers.
    pub reply_to: Option<String>,
    /// The bytes of a file to attach, in base64.
    pub file: Option<String>,
    /// That file's media type.
    pub content_type: Option<String>,
    /// That file's name.
    pub file_name: Option<String>,
    /// A button below it. The Gateway keeps such a message out of the transcript.
    pub button: Option<Button>,
}

impl Outgoing {
    /// A message with a new idempotency key.
    pub fn new(text: Option<String>) -> Self {
        Self {
            idempotency_key: uuid::Uuid::new_v4().to_string(),
            text,
            reply_to: None,
            file: None,
            content_type: None,
            file_name: None,
            button: None,
        }
    }
}

impl Connection {
    /// Sends `message` along `route`, and records it in the session `key`.
    pub async fn send(&self, key: &str, route: &Route, message: &Outgoing) -> Result<Value, Error> {
        if let Some(button) = &message.button {
            return self.send_with_button(key, route, message, button).await;
        }
        let params = json!({
            "to": route.to,
            "channel": route.channel,
            "accountId": route.account_id,
            "threadId": route.thread_id(),
            "message": message.text,
            "replyToId": message.reply_to,
            "buffer": message.file,
            "contentType": message.content_type,
            "filename": message.file_name,
            "sessionKey": key,
            "idempotencyKey": message.idempotency_key,
        });
        self.request("send", params).await
    }

    /// Has the channel `edit`, `react` or the like, with that action's `params`, in the chat of `route`.
    pub async fn act(
        &self,
        key: &str,
        route: &Route,
        action: &str,
        mut params: serde_json::Map<String, Value>,
    ) -> Result<Value, Error> {
        params.insert("to".to_owned(), route.to.as_str().into());
        self.act_once(key, route, action, params.into(), &uuid::Uuid::new_v4().to_string()).await
    }

    pub(crate) async fn act_once(
        &self,
        key: &str,
        route: &Route,
        action: &str,
        params: Value,
        idempotency_key: &str,
    ) -> Result<Value, Error> {
        let method = "message.action";
        let params = json!({
            "channel": route.channel,
            "accountId": route.account_id,
            "action": action,
            "params": params,
            "sessionKey": key,
            "idempotencyKey": idempotency_key,
            // Without it, the Gateway allows only what its agent could do in the current turn.
            "conversationReadOrigin": "direct-operator",
        });
        let result = self.request(method, params).await?;
        if result["ok"] == false {
            let mut refusal = Refusal::default();
            refusal.message = result.to_string();
            return Err(Error::Refused { method: method.to_owned(), refusal });
        }
        Ok(result)
    }
}

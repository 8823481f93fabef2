//! Reading a transcript and sending to its conversation.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Count, Text};
use super::{Effect, Outcome, Reply, Tool, ToolError};
use crate::{Bridge, message};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    /// The conversation's session key.
    session_key: Text,
    /// How many of the latest messages to return.
    #[serde(default)]
    limit: Count<200, 20>,
}

impl Tool for Read {
    const NAME: &str = "messages_read";
    const DESCRIPTION: &str = "Read the latest messages of a conversation, oldest first.";

    async fn run(self, bridge: &Bridge) -> Outcome {
        let messages = bridge
            .gateway
            .connection()
            .await?
            .recent_messages(&self.session_key.0, self.limit.0)
            .await?;
        let summaries = messages.iter().map(|message| message::summary(message).collect::<Value>());
        Ok(Reply::new(format!("messages: {}", messages.len()), json!({"messages": messages}))
            .lines(summaries))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FetchAttachments {
    /// The conversation's session key.
    session_key: Text,
    /// The messageId from an event or from `messages_read`.
    message_id: Text,
    /// How many messages back to look, on a Gateway that cannot look one up.
    #[serde(default)]
    limit: Count<200, 100>,
}

impl Tool for FetchAttachments {
    const NAME: &str = "attachments_fetch";
    const DESCRIPTION: &str = "List what a message holds besides text, such as photos and files.";

    async fn run(self, bridge: &Bridge) -> Outcome {
        let Text(id) = self.message_id;
        let message = bridge
            .gateway
            .connection()
            .await?
            .message(&self.session_key.0, &id, self.limit.0)
            .await?;
        let message = message.ok_or(ToolError::NoMessage(id))?;
        let attachments = message::attachments(&message);
        let reply = Reply::new(
            format!("attachments: {}", attachments.len()),
            json!({"attachments": attachments, "message": message}),
        );
        Ok(reply.lines(attachments.into_iter().map(|mut attachment| {
            // Inline bytes are of no use to a model as text.
            attachment.as_object_mut().map(|fields| fields.shift_remove("data"));
            attachment
        })))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SendText {
    /// The conversation's session key.
    session_key: Text,
    /// The message, as Markdown.
    text: Text,
}

impl Tool for SendText {
    const NAME: &str = "messages_send";
    const DESCRIPTION: &str =
        "Send a message to an existing conversation, in its own channel, chat and thread.";
    const EFFECT: Effect = Effect::Adds;

    async fn run(self, bridge: &Bridge) -> Outcome {
        let Text(asked) = self.session_key;
        let connection = bridge.gateway.connection().await?;
        let session = connection.session(&asked).await?;
        let (route, key) = session
            .and_then(|session| Some((session.route?, session.key)))
            .ok_or(ToolError::NoRoute(asked))?;
        match connection.send_text(&key, &route, &self.text.0).await {
            Ok(result) => Ok(Reply::new("sent", json!({"result": result})).lines([result])),
            Err(error) if error.is_uncertain() => Err(ToolError::UncertainSend(error)),
            Err(error) => Err(error.into()),
        }
    }
}

//! Sending, editing and reacting, always in the conversation's own chat.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clawmcp_gateway::{Connection, Outgoing, Route};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Filter, Text};
use super::{Effect, Outcome, Reply, Tool, ToolError, open_app};
use crate::{Bridge, verbatim};

/// How far back an id is looked for, on a Gateway that cannot look one up.
const SEARCH_DEPTH: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub(super) struct SendMessage {
    /// The conversation's session key.
    session_key: Text,
    /// The message, as Markdown. With media, it is the caption and may be left out.
    #[serde(default)]
    text: String,
    /// The messageId of a message to reply to.
    #[serde(default)]
    reply_to: Filter,
    /// A photo or file to attach.
    #[serde(default)]
    #[schemars(with = "Media", skip_serializing_if = "Option::is_none")]
    media: Option<Media>,
    /// False keeps the link to the App that your last call opened off this message.
    #[serde(default)]
    #[schemars(with = "bool", skip_serializing_if = "Option::is_none")]
    open_app: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Media {
    /// Its bytes in base64, not a path or URL.
    data: Text,
    /// Its media type, such as image/png.
    mime_type: Text,
    /// The file name to show.
    #[serde(default)]
    filename: Filter,
}

impl SendMessage {
    pub(super) async fn send(
        self,
        bridge: &Bridge,
        app_link: impl FnOnce() -> Option<String>,
    ) -> Outcome {
        self.check()?;
        let chat = Chat::find(bridge, self.session_key.0).await?;
        let (text, changes) = verbatim::protect(&self.text, &chat.route.channel);
        let mut message = Outgoing::new(Some(text).filter(|text| !text.trim().is_empty()));
        if let Some(id) = self.reply_to.get() {
            message.reply_to = Some(chat.channel_id(bridge, id).await?);
        }
        if let Some(media) = self.media {
            message.file_name = media.filename.get().map(str::to_owned);
            message.content_type = Some(media.mime_type.0);
            message.file = Some(media.data.0);
        }
        let Some(link) = app_link().filter(|_| self.open_app != Some(false)) else {
            return Ok(reply("sent", chat.send(bridge, &message).await?, &changes));
        };
        let (result, form) = open_app::send(bridge, &chat, message, &link).await?;
        Ok(reply("sent", result, &changes).note("open_app", Some(form)))
    }

    fn check(&self) -> Result<(), ToolError> {
        let problem = match &self.media {
            None if self.text.trim().is_empty() => "text: must not be empty, unless there is media",
            Some(media) if STANDARD.decode(&media.data.0).is_err() => {
                "media.data: must be the file's bytes in padded base64, on one line; paths and URLs are not read"
            }
            Some(media) if media.filename.get().is_some_and(|name| name.contains(['/', '\\'])) => {
                "media.filename: must be a name, not a path"
            }
            _ => return Ok(()),
        };
        Err(ToolError::Arguments { tool: Self::NAME, problem: problem.to_owned() })
    }
}

impl Tool for SendMessage {
    const NAME: &str = "messages_send";
    const DESCRIPTION: &str = "Send a message to an existing conversation, in its own channel, chat and thread. \
        It can be a reply, and carry a photo or file.";
    const EFFECT: Effect = Effect::Adds;

    fn output() -> Value {
        text_output()
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        self.send(bridge, || None).await
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    /// The conversation's session key.
    session_key: Text,
    /// The messageId from `messages_send`, or of its echo.
    message_id: Text,
    /// The new text, as Markdown.
    text: Text,
}

impl Tool for Edit {
    const NAME: &str = "messages_edit";
    const DESCRIPTION: &str =
        "Replace the text of a message that you sent. The transcript keeps the old text.";
    const EFFECT: Effect = Effect::MayDestroy;

    fn output() -> Value {
        text_output()
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let chat = Chat::find(bridge, self.session_key.0).await?;
        let (text, changes) = verbatim::protect(&self.text.0, &chat.route.channel);
        let result = chat.act(bridge, "edit", &self.message_id.0, json!({"message": text})).await?;
        Ok(reply("edited", result, &changes))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct React {
    /// The conversation's session key.
    session_key: Text,
    /// A messageId that another tool gave.
    message_id: Text,
    /// One emoji that the channel allows as a reaction.
    emoji: Text,
    /// Take the reaction back.
    #[serde(default)]
    remove: bool,
}

impl Tool for React {
    const NAME: &str = "messages_react";
    const DESCRIPTION: &str = "Add an emoji reaction to a message, or remove it.";
    const EFFECT: Effect = Effect::Adds;

    fn output() -> Value {
        json!({"result": {"type": "object"}})
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let chat = Chat::find(bridge, self.session_key.0).await?;
        let params = json!({"emoji": self.emoji.0, "remove": self.remove});
        Ok(reply("reacted", chat.act(bridge, "react", &self.message_id.0, params).await?, &[]))
    }
}

fn text_output() -> Value {
    json!({"result": {"type": "object"}, "changes": {"type": "array", "items": {"type": "string"}}})
}

fn reply(headline: &str, result: Value, changes: &[&str]) -> Reply {
    Reply::new(headline, json!({"result": result}))
        .lines([result])
        .note("changes", (!changes.is_empty()).then_some(changes))
}

pub(super) struct Chat {
    connection: Connection,
    key: String,
    pub(super) route: Route,
}

impl Chat {
    async fn find(bridge: &Bridge, asked: String) -> Result<Self, ToolError> {
        let (connection, session) = match bridge.session(&asked).await {
            Err(ToolError::NoConversation(_)) => return Err(ToolError::NoRoute(asked)),
            found => found?,
        };
        Ok(Self {
            connection,
            key: session.key,
            route: session.route.ok_or(ToolError::NoRoute(asked))?,
        })
    }

    pub(super) async fn send(
        &self,
        bridge: &Bridge,
        message: &Outgoing,
    ) -> Result<Value, ToolError> {
        bridge
            .feed
            .outbox
            .send(&bridge.gateway, &self.connection, (&self.key, &self.route), message)
            .await
    }

    /// The channel's id of a message, given either that or the transcript's.
    async fn channel_id(&self, bridge: &Bridge, id: &str) -> Result<String, ToolError> {
        match self.connection.message(&self.key, id, SEARCH_DEPTH).await? {
            Some(row) => bridge
                .feed
                .outbox
                .channel_id(&row)
                .ok_or_else(|| ToolError::NoChannelId(id.to_owned())),
            None => Ok(id.to_owned()),
        }
    }

    async fn act(
        &self,
        bridge: &Bridge,
        action: &'static str,
        id: &str,
        mut params: Value,
    ) -> Result<Value, ToolError> {
        params["messageId"] = self.channel_id(bridge, id).await?.into();
        let outcome =
            self.connection.act(&self.key, &self.route, action, rmcp::model::object(params)).await;
        outcome.map_err(|source| match source {
            clawmcp_gateway::Error::Refused { .. } => {
                ToolError::Channel { channel: self.route.channel.clone(), action, source }
            }
            _ => source.into(),
        })
    }
}

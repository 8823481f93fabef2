//! What a message holds besides text, and the bytes of it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clawmcp_gateway::Connection;
use rmcp::model::{ContentBlock, ResourceContents};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Count, Text};
use super::{Outcome, Reply, Tool, ToolError, record};
use crate::{Bridge, message};

const MAX_CONTENT_BYTES: usize = 5 * 1024 * 1024;
/// The images that models take. Any other would fail the client's whole request.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct Fetch {
    /// The conversation's session key.
    session_key: Text,
    /// A messageId that another tool gave.
    message_id: Text,
    /// How many messages back to look for an id that the Gateway cannot look up.
    #[serde(default)]
    limit: Count<200, 100>,
    /// Also return the content itself, up to 5 MiB in all.
    #[serde(default)]
    include_content: bool,
}

impl Tool for Fetch {
    const NAME: &str = "attachments_fetch";
    const DESCRIPTION: &str = "List what a message holds besides text, such as photos and files, \
        and with include_content return them.";

    fn output() -> Value {
        json!({
            "attachments": {"type": "array", "items": record(&[("type", "string")])},
            "message": {"type": "object"},
            "omitted": {"type": "array", "items": record(&[("index", "integer"), ("reason", "string")])},
        })
    }

    async fn run(self, bridge: &Bridge) -> Outcome {
        let (Text(id), Count(depth)) = (self.message_id, self.limit);
        let (connection, session) = bridge.session(&self.session_key.0).await?;
        let message = match connection.message(&session.key, &id, depth).await? {
            Some(message) => message,
            None => (connection.recent_messages(&session.key, depth).await?.into_iter())
                .find(|row| bridge.feed.outbox.channel_id(row).as_ref() == Some(&id))
                .ok_or(ToolError::NoMessage(id))?,
        };
        let attachments = message::attachments(&message);
        let mut reply = Reply::new(
            format!("attachments: {}", attachments.len()),
            json!({"attachments": attachments, "message": message}),
        );
        let mut omitted = Vec::new();
        if self.include_content && !attachments.is_empty() {
            let stored = connection.as_stored(&session.key, message).await?;
            let mut room = MAX_CONTENT_BYTES;
            for (index, attachment) in message::attachments(&stored).iter().enumerate() {
                match download(&connection, &session.key, attachment, room).await {
                    Ok(bytes) => {
                        room -= bytes.len();
                        let uri = format!(
                            "openclaw://attachments/{}/{index}",
                            message::id(&stored).unwrap_or_default()
                        );
                        reply.media.push(content(attachment, &bytes, uri));
                    }
                    Err(reason) => omitted.push(json!({"index": index, "reason": reason})),
                }
            }
        }
        let lines = attachments.into_iter().map(|mut attachment| {
            // Inline bytes are of no use to a model as text.
            attachment.as_object_mut().map(|fields| fields.shift_remove("data"));
            attachment
        });
        Ok(reply.lines(lines).note("omitted", (!omitted.is_empty()).then_some(omitted)))
    }
}

async fn download(
    connection: &Connection,
    key: &str,
    attachment: &Value,
    room: usize,
) -> Result<Vec<u8>, String> {
    if let Some(data) = attachment["data"].as_str() {
        let bytes = STANDARD.decode(data).map_err(|error| format!("it is not base64: {error}"))?;
        return (bytes.len() <= room)
            .then_some(bytes)
            .ok_or_else(|| format!("it is over the limit of {room} bytes"));
    }
    let media = &attachment["media"];
    let source = media["url"].as_str().or(media["path"].as_str());
    let source =
        source.ok_or("the Gateway gives no location for it: it is no file, or too far back")?;
    connection.media(key, source, room).await.map_err(|error| error.to_string())
}

fn content(attachment: &Value, bytes: &[u8], uri: String) -> ContentBlock {
    let mime_type = attachment["media"]["contentType"].as_str().or(attachment["mimeType"].as_str());
    let mime_type = mime_type.unwrap_or("application/octet-stream");
    if IMAGE_TYPES.contains(&mime_type) {
        return ContentBlock::image(STANDARD.encode(bytes), mime_type);
    }
    let contents = match std::str::from_utf8(bytes) {
        Ok(text) => ResourceContents::text(text, uri),
        Err(_) => ResourceContents::blob(STANDARD.encode(bytes), uri),
    };
    ContentBlock::resource(contents.with_mime_type(mime_type))
}

//! The JSON frames on the socket.

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use crate::Refusal;

pub(crate) type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// A frame from the Gateway.
pub(crate) enum Frame {
    Response { id: String, result: Result<Value, Refusal> },
    Event { name: String, payload: Value },
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    ok: Option<bool>,
    error: Option<Refusal>,
    event: Option<String>,
    #[serde(default)]
    payload: Value,
}

impl Frame {
    fn parse(text: &str) -> Option<Self> {
        let envelope: Envelope = serde_json::from_str(text)
            .inspect_err(|error| {
                tracing::warn!(
                    "skipped a frame from the Gateway: unreadable at column {}",
                    error.column()
                );
            })
            .ok()?;
        match envelope.kind.as_str() {
            "res" => Some(Self::Response {
                id: envelope.id?,
                result: match envelope.ok {
                    Some(true) => Ok(envelope.payload),
                    _ => Err(envelope.error.unwrap_or_default()),
                },
            }),
            "event" => Some(Self::Event { name: envelope.event?, payload: envelope.payload }),
            _ => None,
        }
    }

    /// The next frame that we understand, or why there will be none. Cancel-safe.
    pub(crate) async fn read<S>(socket: &mut S) -> Result<Self, String>
    where
        S: futures::Stream<Item = Result<Message, tungstenite::Error>> + Unpin,
    {
        loop {
            match socket.next().await {
                Some(Ok(Message::Text(text))) => {
                    if let Some(frame) = Self::parse(&text) {
                        return Ok(frame);
                    }
                }
                Some(Ok(Message::Close(Some(close)))) => {
                    let reason = clawmcp_config::redact::printable(&close.reason);
                    return Err(format!("it closed the socket ({} {reason})", close.code));
                }
                Some(Ok(Message::Close(None))) | None => {
                    return Err("it closed the socket".to_owned());
                }
                Some(Ok(_)) => {}
                Some(Err(error)) => return Err(error.to_string()),
            }
        }
    }
}

/// A request frame. The Gateway refuses `null` for an optional parameter, so those are left out.
pub(crate) fn request(id: &str, method: &str, mut params: Value) -> Message {
    if let Some(params) = params.as_object_mut() {
        params.retain(|_, value| !value.is_null());
    }
    let mut frame = json!({"type": "req", "id": id, "method": method});
    frame["params"] = params;
    Message::text(frame.to_string())
}

/// A field that holds text other than white space.
pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

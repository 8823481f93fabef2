//! The JSON frames on the socket.

use clawmcp_config::mend_surrogates;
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
    Event { name: String, payload: Value, seq: Option<u64> },
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    ok: Option<bool>,
    error: Option<Refusal>,
    event: Option<String>,
    seq: Option<u64>,
    #[serde(default)]
    payload: Value,
}

impl Frame {
    fn parse(text: &str) -> Option<Self> {
        let envelope: Envelope = match serde_json::from_str(&mend_surrogates(text)) {
            Ok(envelope) => envelope,
            Err(error) => return Self::unreadable(text, &error),
        };
        match envelope.kind.as_str() {
            "res" => Some(Self::Response {
                id: envelope.id?,
                result: match envelope.ok {
                    Some(true) => Ok(envelope.payload),
                    _ => Err(envelope.error.unwrap_or_default()),
                },
            }),
            "event" => Some(Self::Event {
                name: envelope.event?,
                payload: envelope.payload,
                seq: envelope.seq,
            }),
            _ => None,
        }
    }

    /// Fails the request that an unreadable frame answers, which would otherwise wait in vain.
    fn unreadable(text: &str, error: &serde_json::Error) -> Option<Self> {
        #[derive(Deserialize)]
        struct Addressed {
            id: String,
        }
        tracing::warn!("cannot read a frame from the Gateway at column {}", error.column());
        let Addressed { id } = serde_json::from_str(text).ok()?;
        let mut refusal = Refusal::default();
        refusal.message = format!("its answer cannot be read: {error}");
        Some(Self::Response { id, result: Err(refusal) })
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

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn text_cut_inside_an_emoji_still_reads(
            units in prop::collection::vec(prop::sample::select(&[0xD83E_u16, 0xDD9E, 0xE9][..]), 0..6),
            literal in r"(\\|ud83e|é){0,4}",
        ) {
            let mut text = json!(literal).to_string();
            text.pop();
            for unit in &units {
                write!(text, "\\u{unit:04x}").unwrap();
            }
            let frame = Frame::parse(&format!(r#"{{"type":"event","event":"e","payload":{text}"}}"#));
            let expected = literal + &String::from_utf16_lossy(&units);
            prop_assert!(matches!(frame, Some(Frame::Event { payload, .. }) if payload == expected), "{}", text);
        }
    }

    #[test]
    fn an_answer_nested_too_deeply_fails_its_request() {
        let text = format!(
            r#"{{"type":"res","id":"7","ok":true,"payload":{}{}}}"#,
            "[".repeat(200),
            "]".repeat(200)
        );
        assert!(
            matches!(Frame::parse(&text), Some(Frame::Response { id, result: Err(_) }) if id == "7")
        );
    }
}

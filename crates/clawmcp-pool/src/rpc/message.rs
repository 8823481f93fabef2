//! The envelope of a message, which is all of it that is parsed on its way through.

use bytes::Bytes;

use super::{Json, RpcError};

/// How far from the end of a broken message its id is looked for.
const TAIL_BYTES: usize = 256;

/// One JSON-RPC message. Parameters that were left out are `{}`.
#[derive(Debug, PartialEq)]
#[expect(missing_docs, reason = "the names are JSON-RPC's")]
pub enum Message {
    Request { id: Json, method: String, params: Json },
    Notification { method: String, params: Json },
    Response { id: Json, outcome: Result<Json, RpcError> },
}

/// Text that holds no message.
#[derive(Debug, PartialEq)]
pub struct Unreadable {
    /// The id that it seems to have, or null.
    pub id: Json,
    /// Whether it was meant as a response, rather than being a banner or a log line.
    pub is_response: bool,
}

impl Message {
    /// The message or the batch in one line, event or body. It is never empty.
    pub fn read(text: &Bytes) -> Result<Vec<Self>, Unreadable> {
        let whole = Json::read(text.clone());
        let messages: Vec<_> = match whole.as_ref().and_then(Json::items) {
            Some(batch) => batch.iter().filter_map(Self::one).collect(),
            None => whole.as_ref().and_then(Self::one).into_iter().collect(),
        };
        if messages.is_empty() { Self::salvage(text) } else { Ok(messages) }
    }

    /// A server's JSON log lines may have a `method`, an `id` or an `error` too, but not like this.
    fn one(text: &Json) -> Option<Self> {
        let keys = ["jsonrpc", "id", "method", "params", "result", "error"];
        let [version, id, method, params, result, error] = text.pick_with_nulls(keys);
        let [id, method, params, error] =
            [id, method, params, error].map(|member| member.filter(|it| *it != Json::NULL));
        if let Some(method) = method.filter(|_| result.is_none() && error.is_none()) {
            let (method, params) = (version.and(method.text())?, params.unwrap_or(Json::EMPTY));
            return Some(match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            });
        }
        let id = id.unwrap_or(Json::NULL);
        let outcome = error.map(|error| Err(RpcError::read(&error))).or(result.map(Ok))?;
        (version.is_some() || Self::number(&id).is_some()).then_some(Self::Response { id, outcome })
    }

    /// Reads what follows a byte-order mark or a prompt with no newline, and text that is not UTF-8.
    fn salvage(bytes: &[u8]) -> Result<Vec<Self>, Unreadable> {
        let noise = || Unreadable { id: Json::NULL, is_response: false };
        let (before, text) =
            bytes.split_at(bytes.iter().position(|b| *b == b'{').ok_or_else(noise)?);
        let text = Bytes::from(String::from_utf8_lossy(text).into_owned());
        // `Received: {"method": …}` is the server's log of what we sent, not a message of its own.
        let is_quoted = before.iter().any(u8::is_ascii_alphabetic);
        match Json::read(text.clone()).as_ref().and_then(Self::one) {
            Some(message) if !is_quoted || matches!(message, Self::Response { .. }) => {
                Ok(vec![message])
            }
            _ if is_quoted => Err(noise()),
            _ => Err(Unreadable::new(&text, &text)),
        }
    }

    /// An id or a progress token of ours, which some servers turn into a string or into `1.0`.
    pub fn number(id: &Json) -> Option<u64> {
        str::from_utf8(&id.0).ok()?.trim_matches('"').trim_end_matches(".0").parse().ok()
    }

    /// The text of a request.
    pub fn request(id: u64, method: &str, params: &Json) -> Json {
        let (id, method) = (Json::of(&id), Json::of(method));
        Json::object([("jsonrpc", &VERSION), ("method", &method), ("id", &id), ("params", params)])
    }

    /// The text of a notification.
    pub fn notification(method: &str, params: &Json) -> Json {
        Json::object([("jsonrpc", &VERSION), ("method", &Json::of(method)), ("params", params)])
    }

    /// Whether text that one of these three functions made is a response.
    pub fn is_response(text: &Json) -> bool {
        !text.0.starts_with(br#"{"jsonrpc":"2.0","method""#)
    }

    /// The text of a response.
    pub fn response(id: &Json, outcome: Result<Json, RpcError>) -> Json {
        let (key, value) =
            outcome.map_or_else(|error| ("error", error.to_json()), |it| ("result", it));
        Json::object([("jsonrpc", &VERSION), ("id", id), (key, &value)])
    }
}

static VERSION: Json = Json(Bytes::from_static(b"\"2.0\""));

impl Unreadable {
    /// What can be told of a broken or oversized message from its start and its end.
    pub fn new(head: &Bytes, tail: &[u8]) -> Self {
        let tail = String::from_utf8_lossy(&tail[tail.len().saturating_sub(TAIL_BYTES)..]);
        let starts_as_result = head.starts_with(b"{\"result\"");
        let head = Json(head.slice_ref(head.trim_ascii_start()));
        let [version, id, method] = head.pick(["jsonrpc", "id", "method"]);
        let id = id.and_then(|id| Json::read(id.0));
        // The official SDKs write the envelope's members last.
        let ending = ["\"jsonrpc\"", "\"id\""]
            .into_iter()
            .find_map(|key| Json::read(format!("{{{}", &tail[tail.rfind(key)?..]))?.get("id"));
        let is_meant = version.is_some() || starts_as_result || tail.contains("\"jsonrpc\"");
        Self { id: id.or(ending).unwrap_or(Json::NULL), is_response: is_meant && method.is_none() }
    }
}

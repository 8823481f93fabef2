use serde::Serialize;
use serde_json::{Value, json};

use super::Json;

/// The numbers of errors.
#[expect(missing_docs, reason = "each has its name in the specification")]
pub mod code {
    pub const PARSE_ERROR: i32 = -32700;
    pub const INVALID_REQUEST: i32 = -32600;
    pub const METHOD_NOT_FOUND: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const INTERNAL_ERROR: i32 = -32603;
    /// The first of those that JSON-RPC leaves to an implementation.
    pub const REFUSED: i32 = -32000;
    pub const RESOURCE_NOT_FOUND: i32 = -32002;
    pub const HEADER_MISMATCH: i32 = -32020;
    pub const MISSING_CAPABILITY: i32 = -32021;
    pub const UNSUPPORTED_VERSION: i32 = -32022;
}

/// A JSON-RPC error object.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RpcError {
    /// Its number.
    pub code: i32,
    /// Its description.
    pub message: String,
    /// Anything else that the sender attached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// What a peer wrote, if it came from one.
    #[serde(skip)]
    written: Option<Box<Json>>,
}

impl RpcError {
    /// An error without data.
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, written: None }
    }

    /// This error with `data` attached.
    #[doc(hidden)]
    #[must_use]
    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }

    /// The answer to a server's request that nobody can take: a form is declined.
    #[doc(hidden)]
    pub fn decline(method: &str) -> Result<Value, Self> {
        match method {
            "ping" => Ok(json!({})),
            "elicitation/create" | "openai/elicitation/create" => Ok(json!({"action": "decline"})),
            _ => Err(Self::new(
                code::METHOD_NOT_FOUND,
                format!("no client is here to answer {method}"),
            )),
        }
    }

    /// Reads an `error` member, even one that is only a string.
    #[doc(hidden)]
    pub fn read(error: &Json) -> Self {
        let [number, message, data] = error.pick(["code", "message", "data"]);
        let message = message.as_ref().unwrap_or(error).text();
        Self {
            code: number.and_then(|number| number.parse().ok()).unwrap_or(code::INTERNAL_ERROR),
            message: message.unwrap_or_else(|| "the server gave no reason".to_owned()),
            data: data.as_ref().map(Json::value),
            written: Some(Box::new(error.clone())),
        }
    }

    /// What its sender wrote, if that is well-formed and has not been changed since.
    #[doc(hidden)]
    pub fn to_json(&self) -> Json {
        let is_intact = |written: &&Json| {
            let [number, message] = written.pick(["code", "message"]);
            number == Some(Json::of(&self.code))
                && message.is_some_and(|message| message.text().is_some())
                && Self::read(written) == *self
        };
        self.written.as_deref().filter(is_intact).cloned().unwrap_or_else(|| Json::of(self))
    }
}

impl PartialEq for RpcError {
    fn eq(&self, other: &Self) -> bool {
        (self.code, &self.message, &self.data) == (other.code, &other.message, &other.data)
    }
}

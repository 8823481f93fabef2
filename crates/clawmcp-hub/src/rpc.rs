//! The shapes of JSON-RPC, and the names that MCP gives to things in them.

use clawmcp_registry::pool::RpcError;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

pub(crate) const MAX_MESSAGE_BYTES: usize = 64 * 1024 * 1024;

/// The versions that open with `initialize`, newest first.
pub(crate) const SESSION_VERSIONS: [&str; 4] =
    ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The version in which each request stands alone.
pub(crate) const STATELESS_VERSION: &str = "2026-07-28";

pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
pub(crate) const RESOURCE_NOT_FOUND: i32 = -32002;
pub(crate) const HEADER_MISMATCH: i32 = -32020;
pub(crate) const MISSING_CAPABILITY: i32 = -32021;
pub(crate) const UNSUPPORTED_VERSION: i32 = -32022;

pub(crate) type Params = Map<String, Value>;
pub(crate) type Outcome = Result<Value, RpcError>;

/// Messages on their way to a client.
pub(crate) type Outbox = mpsc::Sender<Value>;

pub(crate) fn outbox() -> (Outbox, mpsc::Receiver<Value>) {
    mpsc::channel(1024)
}

/// Builds an object without copying its members, as `json!` would. A result may be large.
fn message<const N: usize>(members: [(&str, Value); N]) -> Value {
    [("jsonrpc", json!("2.0"))].into_iter().chain(members).collect()
}

pub(crate) fn response(id: Value, outcome: Outcome) -> Value {
    match outcome {
        Ok(result) => message([("id", id), ("result", result)]),
        Err(error) => message([("id", id), ("error", json!(error))]),
    }
}

pub(crate) fn request(id: u64, method: &str, params: Value) -> Value {
    message([("id", id.into()), ("method", method.into()), ("params", object_or_empty(params))])
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    message([("method", method.into()), ("params", object_or_empty(params))])
}

pub(crate) fn object_or_empty(value: Value) -> Value {
    if value.is_object() { value } else { json!({}) }
}

pub(crate) fn invalid_params(message: impl Into<String>) -> RpcError {
    RpcError::new(INVALID_PARAMS, message)
}

pub(crate) fn with_data(mut error: RpcError, data: Value) -> RpcError {
    error.data = Some(data);
    error
}

pub(crate) fn unsupported_version(requested: &Value) -> RpcError {
    let error = RpcError::new(
        UNSUPPORTED_VERSION,
        format!("protocol version {requested} is not supported"),
    );
    with_data(error, json!({"supported": supported_versions(), "requested": requested}))
}

pub(crate) fn supported_versions() -> Vec<&'static str> {
    [STATELESS_VERSION].into_iter().chain(SESSION_VERSIONS).collect()
}

/// A string parameter that must be there.
pub(crate) fn text(params: &Params, key: &str) -> Result<String, RpcError> {
    params
        .get(key)
        .and_then(Value::as_str)
        .map(str::to_owned)
        .ok_or_else(|| invalid_params(format!("`{key}` must be a string")))
}

/// Sets a member of `object`'s `_meta`, unless a peer made one of the two something else.
pub(crate) fn set_meta(object: &mut Value, key: &str, value: Value) {
    if let Some(Value::Object(meta)) =
        object.as_object_mut().map(|members| members.entry("_meta").or_insert_with(|| json!({})))
    {
        meta.insert(key.to_owned(), value);
    }
}

//! JSON-RPC as both sides of clawmcp speak it, and the names that MCP gives to things in it.

mod error;
mod json;
mod lines;
mod message;
pub mod queue;
mod scan;
#[cfg(test)]
mod tests;

pub use error::{RpcError, code};
pub use json::{Json, Object, reserve};
pub use lines::{Line, Lines, write_lines};
pub use message::{Message, Unreadable};

/// The largest message, in either direction.
pub const MAX_MESSAGE_BYTES: usize = 64 * 1024 * 1024;

/// The versions that open with `initialize`, newest first.
pub const SESSION_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The version in which each request stands alone.
pub const STATELESS_VERSION: &str = "2026-07-28";

/// Keys of `_meta`.
#[expect(missing_docs, reason = "each is named for its key")]
pub mod meta {
    pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    pub const PROGRESS_TOKEN: &str = "progressToken";
    /// W3C Trace Context, whose headers have the same names.
    pub const TRACE: [&str; 2] = ["traceparent", "tracestate"];
}

/// Where a log level stands, from 0 for `debug` to 7 for `emergency`.
pub fn severity(level: &str) -> Option<usize> {
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
        .iter()
        .position(|known| *known == level)
}

/// What a request is about, which its `Mcp-Name` header repeats.
pub fn subject(method: &str, params: &Object) -> Option<String> {
    params.text(match method {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return None,
    })
}

/// A tool's result that holds `content` both as it is and as text.
pub fn structured_result(content: &Json) -> Json {
    let text = Json::of(&serde_json::json!([{"type": "text", "text": content.to_string()}]));
    Json::object([("content", &text), ("structuredContent", content)])
}

/// A failure as a tool's result, which a model gets to read where a protocol error is often hidden.
pub fn tool_error(text: &str) -> Json {
    Json::of(&serde_json::json!({"content": [{"type": "text", "text": text}], "isError": true}))
}

/// Whether a client with these capabilities shows forms.
pub fn takes_forms(capabilities: &serde_json::Value) -> bool {
    let elicitation = &capabilities["elicitation"];
    // An empty object is the older way to say so.
    elicitation["form"].is_object() || (elicitation.is_object() && elicitation["url"].is_null())
}

/// How clawmcp introduces itself.
pub fn implementation() -> Json {
    Json::of(&serde_json::json!({"name": "clawmcp", "version": env!("CARGO_PKG_VERSION")}))
}

//! The rules that protocol 2026-07-28 adds to HTTP.

use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawmcp_registry::pool::RpcError;
use serde_json::Value;

use super::VERSION;
use super::guard::header;
use crate::rpc;

/// Whether a message without a session is meant to stand alone.
pub(super) fn applies(headers: &HeaderMap, message: &Value) -> bool {
    let is_newer = |version: &str| !rpc::SESSION_VERSIONS.contains(&version);
    match message["params"]["_meta"][rpc::PROTOCOL_VERSION].as_str() {
        Some(version) => is_newer(version) || message["method"] != "initialize",
        // Older clients name the version that they wish for when they initialize.
        None if message["method"] == "initialize" => false,
        None => header(headers, VERSION).is_some_and(is_newer),
    }
}

/// Gateways route by these headers, so they must say what the body says.
pub(super) fn check_headers(headers: &HeaderMap, message: &Value) -> Result<(), RpcError> {
    let params = &message["params"];
    let subject = match message["method"].as_str() {
        Some("tools/call" | "prompts/get") => params["name"].as_str(),
        Some("resources/read") => params["uri"].as_str(),
        _ => None,
    };
    let version = params["_meta"][rpc::PROTOCOL_VERSION].as_str();
    // Without a known version the request is refused for that, which says more.
    let is_known = version == Some(rpc::STATELESS_VERSION);
    for (name, expected) in [
        (VERSION, version),
        ("mcp-method", message["method"].as_str().filter(|_| is_known)),
        ("mcp-name", subject.filter(|_| is_known)),
    ] {
        if expected.is_some() && header(headers, name).and_then(decode).as_deref() != expected {
            return Err(RpcError::new(
                rpc::HEADER_MISMATCH,
                format!("the {name} header is missing or differs from the body"),
            ));
        }
    }
    Ok(())
}

fn decode(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

/// The status for a response. `is_malformed` says that the request was refused unread.
pub(super) fn status(response: &Value, is_malformed: bool) -> StatusCode {
    match response["error"]["code"].as_i64().and_then(|code| i32::try_from(code).ok()) {
        Some(rpc::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(rpc::HEADER_MISMATCH | rpc::MISSING_CAPABILITY | rpc::UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        Some(_) if is_malformed => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

//! The rules that protocol 2026-07-28 adds to HTTP.

use axum::http::{HeaderMap, StatusCode};
use clawmcp_pool::rpc::{self, Json, Message, SESSION_VERSIONS, STATELESS_VERSION, code, meta};
use clawmcp_pool::{MirroredParameters, RpcError, decode_header};

use super::VERSION;
use super::guard::header;
use crate::Outcome;
use crate::hub::HubState;
use crate::session::stated_version;

/// Whether a message without a session is meant to stand alone.
pub(super) fn applies(headers: &HeaderMap, message: &Message) -> bool {
    let is_newer = |version: &str| !SESSION_VERSIONS.contains(&version);
    let (is_initialize, version) = match message {
        Message::Request { method, params, .. } | Message::Notification { method, params } => {
            (method == "initialize", stated_version(params))
        }
        Message::Response { .. } => (false, None),
    };
    match version {
        Some(version) => is_newer(&version) || !is_initialize,
        // Older clients name the version that they wish for when they initialize.
        None => !is_initialize && header(headers, VERSION).is_some_and(is_newer),
    }
}

/// Gateways route by these headers, so they must say what the body says.
pub(super) async fn check_headers(
    hub: &HubState,
    headers: &HeaderMap,
    method: &str,
    params: &Json,
) -> Outcome<()> {
    let version = stated_version(params);
    let mut expected = Vec::from_iter(version.clone().map(|version| (VERSION.to_owned(), version)));
    // Without a known version the request is refused for that, which says more.
    if version.as_deref() == Some(STATELESS_VERSION) {
        expected.push(("mcp-method".to_owned(), method.to_owned()));
        expected
            .extend(rpc::subject(method, &params.members()).map(|it| ("mcp-name".to_owned(), it)));
        if let ("tools/call", [Some(name), Some(arguments)]) =
            (method, params.pick(["name", "arguments"]))
            && let Ok(tool) = hub.door.tool(&name.text().unwrap_or_default()).await
            && let Some(own) = tool.served().and_then(|tool| tool.own())
            && let Ok(mirrored) = MirroredParameters::of(&own.definition()["inputSchema"])
        {
            let mirrored = mirrored.headers(&arguments).into_iter();
            expected
                .extend(mirrored.filter_map(|(name, value)| Some((name, decode_header(&value)?))));
        }
    }
    let differs = |(name, value): &(String, String)| {
        header(headers, name).and_then(decode_header).as_ref() != Some(value)
    };
    expected.into_iter().find(differs).map_or(Ok(()), |(name, _)| {
        Err(RpcError::new(
            code::HEADER_MISMATCH,
            format!("the {name} header is missing or differs from the body"),
        ))
    })
}

/// Whether a request with these parameters is refused unread.
pub(super) fn is_malformed(params: &Json) -> bool {
    let stated =
        params.get("_meta").map(|it| it.pick([meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES]));
    !matches!(stated, Some([Some(_), Some(capabilities)]) if capabilities.is_object())
}

/// The status for a response.
pub(super) fn status(response: &Json, is_malformed: bool) -> StatusCode {
    match response.get("error").map(|error| RpcError::read(&error).code) {
        Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        Some(_) if is_malformed => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

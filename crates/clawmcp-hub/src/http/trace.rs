//! W3C Trace Context. A request's `_meta` carries it to a server on any transport.

use axum::http::HeaderMap;
use clawmcp_pool::rpc::{Json, Message, meta};

use super::guard::header;

/// Puts that of the headers into each request that has none of its own.
pub(super) fn carry_over(headers: &HeaderMap, messages: &mut [Message]) {
    let [parent, _] = meta::TRACE;
    if !header(headers, parent).is_some_and(is_parent) {
        return;
    }
    for message in messages {
        if let Message::Request { params, .. } = message
            && params.is_object()
            && params.get("_meta").is_none_or(|own| own.is_object() && own.get(parent).is_none())
        {
            let mut members = params.members();
            for name in meta::TRACE {
                header(headers, name)
                    .inspect(|it| members.edit_meta(|own| own.insert(name, Json::of(it))));
            }
            *params = members.to_json();
        }
    }
}

/// A version, a trace, a span and flags. Later versions may add more.
fn is_parent(text: &str) -> bool {
    let mut parts = text.split('-');
    let is_hex = |part: &str| part.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    [2, 32, 16, 2]
        .into_iter()
        .all(|size| parts.next().is_some_and(|it| it.len() == size && is_hex(it)))
}

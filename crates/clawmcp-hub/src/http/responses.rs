//! Messages as the body of an HTTP response.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::{Json, Message, code, queue};
use futures::{Stream, StreamExt, stream};
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

/// An answer that takes longer comes on a stream, whose keep-alives stop proxies from timing out.
const PLAIN_ANSWER_WAIT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Plain JSON if the one answer is the first thing to say, or else a stream up to the last answer.
pub(super) async fn answer(
    mut outgoing: queue::Receiver,
    expected: usize,
    held: Option<DropGuard>,
    status: impl Fn(&Json) -> StatusCode,
) -> Response {
    let first = match timeout(PLAIN_ANSWER_WAIT, outgoing.next()).await.ok().flatten() {
        Some(response) if expected == 1 && Message::is_response(&response) => {
            return plain(status(&response), &response);
        }
        first => first,
    };
    events(stream::unfold(
        (first, outgoing, expected, held),
        async |(first, mut outgoing, expected, held)| {
            let message = match first {
                _ if expected == 0 => return None,
                Some(first) => first,
                None => outgoing.next().await?,
            };
            let expected = expected - usize::from(Message::is_response(&message));
            Some((message, (None, outgoing, expected, held)))
        },
    ))
}

/// Written by hand, since axum's `Sse` would copy each message.
pub(super) fn events(messages: impl Stream<Item = Json> + Send + 'static) -> Response {
    let comment = || vec![Bytes::from_static(b":\n\n")];
    let rest = stream::unfold(Box::pin(messages), move |mut messages| async move {
        let event = match timeout(KEEP_ALIVE, messages.next()).await {
            Ok(message) => {
                vec!["event: message\ndata: ".into(), message?.bytes().clone(), "\n\n".into()]
            }
            Err(_) => comment(),
        };
        Some((event, messages))
    });
    // A comment goes out at once, so that a proxy passes the response's head on.
    let pieces = stream::iter([comment()]).chain(rest).flat_map(stream::iter);
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
    let body = Body::from_stream(pieces.map(Ok::<_, Infallible>));
    (headers, [("x-accel-buffering", "no")], body).into_response()
}

pub(super) fn plain(status: StatusCode, message: &Json) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], message.bytes().clone()).into_response()
}

pub(super) fn refuse(status: StatusCode, id: &Json, reason: &str) -> Response {
    plain(status, &Message::response(id, Err(RpcError::new(code::INVALID_REQUEST, reason))))
}

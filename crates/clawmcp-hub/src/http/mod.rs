//! Many clients, over streamable HTTP at `/hub`.

mod guard;
mod sessions;
mod stateless;
mod upgrade;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Json, Response};
use clawmcp_pool::{RpcError, read_messages};
use futures::{Stream, StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::DropGuard;

pub use self::guard::Guard;
use self::guard::header;
use self::sessions::{Open, Sessions};
pub use self::upgrade::SharedHub;
use crate::hub::{SENDER_HEADER, Shared};
use crate::session::Session;
use crate::{Hub, rpc, stdio};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// An answer that takes longer comes on a stream, whose keep-alives stop proxies from timing out.
const PLAIN_ANSWER_PATIENCE: Duration = Duration::from_secs(10);

struct Endpoint {
    hub: Arc<Shared>,
    guard: Guard,
    sessions: Sessions,
}

impl Hub {
    /// Serves every client that `guard` lets in, until the future is dropped.
    pub async fn serve_http(
        &self,
        listener: tokio::net::TcpListener,
        guard: Guard,
    ) -> std::io::Result<()> {
        // Without this, a stream's second event waits for the first one's acknowledgement.
        let listener = axum::serve::ListenerExt::tap_io(listener, |connection| {
            drop(connection.set_nodelay(true))
        });
        axum::serve(listener, self.router(guard)).await
    }

    /// The `/hub` route, for a listener that serves more than the hub.
    pub fn router(&self, guard: Guard) -> Router {
        let endpoint = Endpoint { hub: self.0.clone(), guard, sessions: Sessions::default() };
        Router::new().route("/hub", axum::routing::any(handle)).with_state(Arc::new(endpoint))
    }
}

async fn handle(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (mut request, body) = request.into_parts();
    if let Some(refusal) = endpoint.guard.refusal(&request) {
        return refusal;
    }
    if header(&request.headers, SENDER_HEADER) == Some(&endpoint.hub.instance) {
        return refuse(StatusCode::LOOP_DETECTED, &crate::Error::Recursive.to_string());
    }
    if let Some(upgraded) = upgrade::accept(&endpoint.hub, &mut request) {
        return upgraded;
    }
    let id = header(&request.headers, SESSION);
    match (request.method.clone(), id) {
        (Method::POST, _) => match axum::body::to_bytes(body, rpc::MAX_MESSAGE_BYTES).await {
            Ok(body) => endpoint.post(&request.headers, read_messages(&body)).await,
            Err(_) => {
                (StatusCode::PAYLOAD_TOO_LARGE, Json(stdio::unreadable(true))).into_response()
            }
        },
        (Method::GET, Some(id)) => {
            endpoint.sessions.get(id).map_or_else(unknown_session, standing_stream)
        }
        (Method::DELETE, Some(id)) if endpoint.sessions.end(id) => StatusCode::OK.into_response(),
        (Method::DELETE, Some(_)) => unknown_session(),
        _ => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response(),
    }
}

impl Endpoint {
    async fn post(&self, headers: &HeaderMap, mut messages: Vec<Value>) -> Response {
        let Some(first) = messages.first() else {
            return (StatusCode::BAD_REQUEST, Json(stdio::unreadable(false))).into_response();
        };
        match header(headers, SESSION) {
            None if messages.len() == 1 && stateless::applies(headers, first) => {
                self.post_stateless(headers, messages.remove(0)).await
            }
            None if first["method"] == "initialize" => match self.sessions.create(&self.hub) {
                Some((id, session)) => {
                    ([(SESSION, id)], in_session(&session, messages).await).into_response()
                }
                None => refuse(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the hub has as many sessions as it can hold",
                ),
            },
            None => refuse(
                StatusCode::BAD_REQUEST,
                "send `initialize` first, and then its Mcp-Session-Id with each request",
            ),
            Some(_)
                if header(headers, VERSION)
                    .is_some_and(|version| !rpc::supported_versions().contains(&version)) =>
            {
                refuse(StatusCode::BAD_REQUEST, "that MCP-Protocol-Version is not supported")
            }
            Some(id) => match self.sessions.get(id) {
                Some(Open { session, .. }) => in_session(&session, messages).await,
                None => unknown_session(),
            },
        }
    }

    /// Each such request is a client of its own, and hanging up cancels it.
    async fn post_stateless(&self, headers: &HeaderMap, message: Value) -> Response {
        if !is_request(&message) {
            return StatusCode::ACCEPTED.into_response();
        }
        if let Err(error) = stateless::check_headers(headers, &message) {
            return (
                StatusCode::BAD_REQUEST,
                Json(rpc::response(message["id"].clone(), Err(error))),
            )
                .into_response();
        }
        let meta = &message["params"]["_meta"];
        let is_malformed =
            meta[rpc::PROTOCOL_VERSION].is_null() || !meta[rpc::CLIENT_CAPABILITIES].is_object();
        let (out, outgoing) = rpc::outbox();
        let session = Session::new(&self.hub, rpc::outbox().0);
        let cancels = session.ended.clone().drop_guard();
        session.receive(message, &out).await;
        drop(out);
        answer(outgoing, 1, Some(cancels), |response| stateless::status(response, is_malformed))
            .await
    }
}

async fn in_session(session: &Arc<Session>, messages: Vec<Value>) -> Response {
    let expected = messages.iter().filter(|message| is_request(message)).count();
    let (out, outgoing) = rpc::outbox();
    // Refusals are queued before anything reads them.
    if expected > out.capacity() / 2 {
        return refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("a batch may hold {} requests at most", out.capacity() / 2),
        );
    }
    for message in messages {
        session.receive(message, &out).await;
    }
    drop(out);
    if expected == 0 {
        StatusCode::ACCEPTED.into_response()
    } else {
        answer(outgoing, expected, None, |_| StatusCode::OK).await
    }
}

/// Plain JSON if the one answer is the first thing to say, or else a stream up to the last answer.
async fn answer(
    mut outgoing: mpsc::Receiver<Value>,
    expected: usize,
    held: Option<DropGuard>,
    status: impl Fn(&Value) -> StatusCode,
) -> Response {
    let first =
        match tokio::time::timeout(PLAIN_ANSWER_PATIENCE, outgoing.recv()).await.ok().flatten() {
            Some(response) if expected == 1 && is_response(&response) => {
                return (status(&response), Json(response)).into_response();
            }
            first => first,
        };
    events(stream::unfold(
        (first, outgoing, expected, held),
        async |(first, mut outgoing, expected, held)| {
            let message = match first {
                _ if expected == 0 => return None,
                Some(first) => first,
                None => outgoing.recv().await?,
            };
            let expected = expected - usize::from(is_response(&message));
            Some((message, (None, outgoing, expected, held)))
        },
    ))
}

fn standing_stream(open: Open) -> Response {
    events(stream::unfold(open, async |open: Open| {
        let message = open
            .session
            .ended
            .run_until_cancelled(async { open.standing.lock().await.recv().await })
            .await??;
        Some((message, open))
    }))
}

fn events(messages: impl Stream<Item = Value> + Send + 'static) -> Response {
    // The comment goes out at once, so that a proxy passes the response's head on.
    let events = stream::iter([Event::default().comment("")])
        .chain(messages.map(|message| Event::default().event("message").data(message.to_string())));
    (
        [("x-accel-buffering", "no")],
        Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()),
    )
        .into_response()
}

fn is_request(message: &Value) -> bool {
    message["method"].is_string() && !message["id"].is_null()
}

fn is_response(message: &Value) -> bool {
    message["method"].is_null()
}

fn unknown_session() -> Response {
    refuse(StatusCode::NOT_FOUND, "that session has ended; send `initialize` again")
}

fn refuse(status: StatusCode, reason: &str) -> Response {
    (status, Json(rpc::response(Value::Null, Err(RpcError::new(rpc::INVALID_REQUEST, reason)))))
        .into_response()
}

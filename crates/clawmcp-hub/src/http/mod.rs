//! Many clients, over streamable HTTP at `/hub`.

mod guard;
mod holders;
mod responses;
mod sessions;
mod stateless;
mod upgrade;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use clawmcp_pool::rpc::{Json, MAX_MESSAGE_BYTES, Message, Unreadable, reserve};
use futures::{StreamExt, stream};

pub use self::guard::Guard;
use self::guard::{bearer, header, unauthorized};
use self::holders::{Holder, Holders};
use self::responses::{answer, events, plain, refuse};
use self::sessions::Open;
use crate::Hub;
use crate::greeting::supported_versions;
use crate::introduction::SENDER_HEADER;
use crate::outbox::{MAX_BATCH, Outbox, long_batch, refusal};
use crate::session::Session;

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const SESSION_ENDED: &str = "that session has ended; send `initialize` again";

struct Endpoint {
    guard: Guard,
    holders: Arc<Holders>,
}

impl Hub {
    /// The `/hub` route, for whoever has the token of `guard` or a client's own.
    pub fn router(&self, guard: Guard) -> Router {
        let endpoint = Endpoint { guard, holders: Holders::new(&self.0) };
        Router::new().route("/hub", axum::routing::any(handle)).with_state(Arc::new(endpoint))
    }
}

async fn handle(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (mut request, body) = request.into_parts();
    if let Some(refusal) = endpoint.guard.site_refusal(&request) {
        return refusal;
    }
    let named = || endpoint.holders.of(bearer(&request.headers)?);
    let unnamed =
        endpoint.guard.has_token(&request.headers).then(|| endpoint.holders.unnamed.clone());
    let Some(holder) = unnamed.or_else(named) else { return unauthorized() };
    if header(&request.headers, SENDER_HEADER) == Some(&holder.hub.instance) {
        return refuse(
            StatusCode::LOOP_DETECTED,
            &Json::NULL,
            &crate::Error::Recursive.to_string(),
        );
    }
    if let Some(upgraded) = upgrade::accept(&holder.hub, &mut request) {
        return upgraded;
    }
    let ended = || refuse(StatusCode::NOT_FOUND, &Json::NULL, SESSION_ENDED);
    match (request.method.clone(), header(&request.headers, SESSION)) {
        (Method::POST, _) => match read(body).await {
            Ok(messages) => holder.post(&request.headers, messages).await,
            Err((status, refusal)) => plain(status, &refusal),
        },
        (Method::GET, Some(id)) => holder.sessions.get(id).map_or_else(ended, standing_stream),
        (Method::DELETE, Some(id)) if holder.sessions.end(id) => StatusCode::OK.into_response(),
        (Method::DELETE, Some(_)) => ended(),
        _ => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response(),
    }
}

async fn read(body: Body) -> Result<Vec<Message>, (StatusCode, Json)> {
    let (mut chunks, mut text) = (body.into_data_stream(), Vec::new());
    while let Some(Ok(chunk)) = chunks.next().await {
        if text.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err((
                StatusCode::PAYLOAD_TOO_LARGE,
                refusal(&Unreadable::new(&text.into(), &[]), true),
            ));
        }
        reserve(&mut text, chunk.len());
        text.extend_from_slice(&chunk);
    }
    Message::read(&text.into_boxed_slice().into())
        .map_err(|it| (StatusCode::BAD_REQUEST, refusal(&it, false)))
}

impl Holder {
    async fn post(&self, headers: &HeaderMap, mut messages: Vec<Message>) -> Response {
        let (id, opens) = match &messages[..] {
            [Message::Request { id, method, .. }] => (id.clone(), method == "initialize"),
            _ => (Json::NULL, false),
        };
        let (status, reason) = match header(headers, SESSION) {
            None if messages.len() == 1 && stateless::applies(headers, &messages[0]) => {
                return self.post_stateless(headers, messages.remove(0)).await;
            }
            None if opens => match self.sessions.create(&self.hub) {
                Some((id, session)) => {
                    return ([(SESSION, id)], in_session(&session, messages).await).into_response();
                }
                None => {
                    (StatusCode::SERVICE_UNAVAILABLE, "the hub has as many sessions as it can hold")
                }
            },
            None => (
                StatusCode::BAD_REQUEST,
                "send `initialize` first, and then its Mcp-Session-Id with each request",
            ),
            Some(_)
                if header(headers, VERSION)
                    .is_some_and(|it| !supported_versions().contains(&it)) =>
            {
                (StatusCode::BAD_REQUEST, "that MCP-Protocol-Version is not supported")
            }
            Some(session) => match self.sessions.get(session) {
                Some(Open { session, .. }) => return in_session(&session, messages).await,
                None => (StatusCode::NOT_FOUND, SESSION_ENDED),
            },
        };
        refuse(status, &id, reason)
    }

    /// Each such request is a client of its own, and hanging up cancels it.
    async fn post_stateless(&self, headers: &HeaderMap, message: Message) -> Response {
        let Message::Request { id, method, params } = &message else {
            return StatusCode::ACCEPTED.into_response();
        };
        if let Err(error) = stateless::check_headers(&self.hub, headers, method, params).await {
            return plain(StatusCode::BAD_REQUEST, &Message::response(id, Err(error)));
        }
        let (is_malformed, (out, outgoing)) = (stateless::is_malformed(params), Outbox::new());
        let session = Session::new(&self.hub, Outbox::new().0);
        let cancels = session.ended.clone().drop_guard();
        session.receive(message, &out);
        drop(out);
        answer(outgoing, 1, Some(cancels), |response| stateless::status(response, is_malformed))
            .await
    }
}

async fn in_session(session: &Arc<Session>, messages: Vec<Message>) -> Response {
    let expected = messages.iter().filter(|it| matches!(it, Message::Request { .. })).count();
    if expected > MAX_BATCH {
        return plain(StatusCode::PAYLOAD_TOO_LARGE, &long_batch());
    }
    let (out, outgoing) = Outbox::new();
    for message in messages {
        session.receive(message, &out);
    }
    drop(out);
    if expected == 0 {
        return StatusCode::ACCEPTED.into_response();
    }
    answer(outgoing, expected, None, |_| StatusCode::OK).await
}

fn standing_stream(open: Open) -> Response {
    events(stream::unfold(open, async |open: Open| {
        let next = async { open.standing.lock().await.next().await };
        Some((open.session.ended.run_until_cancelled(next).await??, open))
    }))
}

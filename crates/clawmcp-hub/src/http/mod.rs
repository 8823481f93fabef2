//! Many clients, over streamable HTTP at `/hub`.

mod admission;
mod guard;
mod holders;
mod oidc;
mod pace;
mod replicas;
mod responses;
mod sessions;
mod stateless;
mod trace;
mod upgrade;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Router};
use clawmcp_config::Token;
use clawmcp_listener::Lasting;
use clawmcp_pool::List;
use clawmcp_pool::rpc::{Json, MAX_MESSAGE_BYTES, Message, Unreadable, reserve};
use futures::{StreamExt, stream};
use tokio::time::timeout;

pub use self::admission::Admission;
use self::admission::Visit;
pub use self::guard::Guard;
use self::guard::header;
use self::holders::{Holder, Holders};
use self::oidc::METADATA_PATH;
pub use self::oidc::{Issuer, Oidc};
use self::replicas::Replicas;
use self::responses::{answer, events, plain, refuse};
use self::sessions::Open;
use crate::Hub;
use crate::greeting::supported_versions;
use crate::introduction::SENDER_HEADER;
use crate::outbox::{MAX_BATCH, Outbox, long_batch, refusal};
use crate::session::{LISTEN, Session};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const SESSION_ENDED: &str = "that session has ended; send `initialize` again";

struct Endpoint {
    guard: Guard,
    issuer: Option<Arc<Issuer>>,
    holders: Arc<Holders>,
    replicas: Option<Arc<Replicas>>,
}

impl Hub {
    /// The `/hub` route, for whoever has the token of `guard` or a client's own.
    pub fn router(&self, guard: Guard) -> Router {
        self.router_with(guard, Admission::default())
    }

    /// Like [`Self::router`]. With an issuer it also has the routes that lead a client there.
    pub fn router_with(&self, guard: Guard, admission: Admission) -> Router {
        let Admission { issuer, requests_per_minute } = admission;
        let holders = Holders::new(&self.0, requests_per_minute);
        let replicas = self.0.peers.clone().map(|peers| Replicas::join(peers, &holders));
        let mut router = Router::new().route("/hub", any(handle));
        if let Some(metadata) = issuer.as_ref().map(|issuer| axum::Json(issuer.metadata())) {
            router = router.route(&format!("{METADATA_PATH}/hub"), get(metadata.clone()));
            router = router.route(METADATA_PATH, get(metadata));
        }
        router.with_state(Arc::new(Endpoint { guard, issuer, holders, replicas }))
    }
}

async fn handle(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (mut request, body) = request.into_parts();
    if let Some(refusal) = endpoint.guard.site_refusal(&request) {
        return refusal;
    }
    let visit = match endpoint.admit(&request.headers).await {
        Ok(visit) => visit,
        Err(refusal) => return refusal,
    };
    let holder = &visit.holder;
    if header(&request.headers, SENDER_HEADER) == Some(&holder.hub.instance) {
        return refuse(
            StatusCode::LOOP_DETECTED,
            &Json::NULL,
            &crate::Error::Recursive.to_string(),
        );
    }
    // What follows an upgrade would pass no rate limit, and outlast its token.
    if holder.pace.is_none()
        && visit.lifetime == Duration::MAX
        && let Some(upgraded) = upgrade::accept(&holder.hub, &mut request)
    {
        return upgraded;
    }
    let ended = || refuse(StatusCode::NOT_FOUND, &Json::NULL, SESSION_ENDED);
    match (request.method.clone(), header(&request.headers, SESSION)) {
        (Method::POST, _) => match read(body).await {
            Ok(messages) => endpoint.post(&visit, &request.headers, messages).await,
            Err((status, refusal)) => plain(status, &refusal),
        },
        (Method::GET, Some(id)) => {
            let open = endpoint.session(holder, id).await;
            open.map_or_else(ended, |open| standing_stream(open, visit.lifetime))
        }
        (Method::DELETE, Some(id)) if endpoint.end(holder, id).await => {
            StatusCode::OK.into_response()
        }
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

impl Endpoint {
    async fn session(&self, holder: &Holder, id: &str) -> Option<Open> {
        match &self.replicas {
            Some(replicas) => replicas.session(holder, id).await,
            None => holder.sessions.get(id),
        }
    }

    /// False if there is no such session.
    async fn end(&self, holder: &Holder, id: &str) -> bool {
        let has_ended = self.session(holder, id).await.is_some() && holder.sessions.end(id);
        if let Some(replicas) = self.replicas.as_ref().filter(|_| has_ended) {
            replicas.end_session(holder, id).await;
        }
        has_ended
    }

    async fn post(
        &self,
        visit: &Visit,
        headers: &HeaderMap,
        mut messages: Vec<Message>,
    ) -> Response {
        let holder = &*visit.holder;
        let (id, opening) = match &messages[..] {
            [Message::Request { id, method, params }] => {
                (id.clone(), (method == "initialize").then(|| params.clone()))
            }
            _ => (Json::NULL, None),
        };
        if let Some(Err(wait)) = holder.pace.as_ref().map(|pace| pace.admit(requests(&messages))) {
            let seconds = wait.as_secs() + 1;
            let reason = format!("this client is over its rate limit; try again in {seconds} s");
            let refusal = refuse(StatusCode::TOO_MANY_REQUESTS, &id, &reason);
            return ([(RETRY_AFTER, seconds)], refusal).into_response();
        }
        trace::carry_over(headers, &mut messages);
        let (status, reason) = match (header(headers, SESSION), opening) {
            (None, _) if messages.len() == 1 && stateless::applies(headers, &messages[0]) => {
                return self.post_stateless(visit, headers, messages.remove(0)).await;
            }
            (None, Some(params)) => match self.open(holder, &params) {
                Ok((id, open)) => {
                    let response = in_session(&open.session, messages).await;
                    return ([(SESSION, id)], response).into_response();
                }
                Err(refusal) => refusal,
            },
            (None, None) => (
                StatusCode::BAD_REQUEST,
                "send `initialize` first, and then its Mcp-Session-Id with each request",
            ),
            _ if header(headers, VERSION).is_some_and(|it| !supported_versions().contains(&it)) => {
                (StatusCode::BAD_REQUEST, "that MCP-Protocol-Version is not supported")
            }
            (Some(id), _) => match (self.session(holder, id).await, &self.replicas) {
                (Some(open), Some(replicas)) => {
                    return replicas.post(holder, (id, &open.session), messages).await;
                }
                (Some(open), None) => return in_session(&open.session, messages).await,
                (None, _) => (StatusCode::NOT_FOUND, SESSION_ENDED),
            },
        };
        refuse(status, &id, reason)
    }

    /// A session for an `initialize` with these parameters, and its id.
    fn open(
        &self,
        holder: &Holder,
        params: &Json,
    ) -> Result<(String, Open), (StatusCode, &'static str)> {
        let id = if self.replicas.is_some() {
            Replicas::session_id(holder, params).map_err(|it| (StatusCode::BAD_REQUEST, it))?
        } else {
            Token::random_hex().expose().to_owned()
        };
        let full = (StatusCode::SERVICE_UNAVAILABLE, "the hub has as many sessions as it can hold");
        holder.sessions.create(&id, &holder.hub, false).map(|open| (id, open)).ok_or(full)
    }

    /// Each such request is a client of its own, and hanging up cancels it.
    async fn post_stateless(
        &self,
        visit: &Visit,
        headers: &HeaderMap,
        message: Message,
    ) -> Response {
        let (Message::Request { id, method, params }, hub) = (&message, &visit.holder.hub) else {
            return StatusCode::ACCEPTED.into_response();
        };
        if let Err(error) = stateless::check_headers(hub, headers, method, params).await {
            return plain(StatusCode::BAD_REQUEST, &Message::response(id, Err(error)));
        }
        let is_malformed = stateless::is_malformed(params);
        let status = |response: &Json| stateless::status(response, is_malformed);
        if let Some(replicas) = &self.replicas
            && let Some(replies) = replicas.forward(&visit.holder, None, &message).await
        {
            return answer(replies, 1, None, status).await;
        }
        let (session, (out, outgoing)) = (Session::new(hub, Outbox::new().0), Outbox::new());
        let (ended, lifetime) = (session.ended.clone(), visit.lifetime);
        let cancels = ended.clone().drop_guard();
        let lasting = (method == LISTEN).then_some(Extension(Lasting));
        if lasting.is_some() && lifetime != Duration::MAX {
            tokio::spawn(async move {
                timeout(lifetime, ended.cancelled()).await.map_err(|_| ended.cancel())
            });
        }
        session.receive(message, &out);
        drop(out);
        (lasting, answer(outgoing, 1, Some(cancels), status).await).into_response()
    }
}

fn requests(messages: &[Message]) -> usize {
    messages.iter().filter(|it| matches!(it, Message::Request { .. })).count()
}

async fn in_session(session: &Arc<Session>, messages: Vec<Message>) -> Response {
    let expected = requests(&messages);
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

/// A client opens it again when it ends, with its newest token and at a replica that is ready.
fn standing_stream(open: Open, lifetime: Duration) -> Response {
    let hub = open.session.hub.clone();
    if hub.peers.is_some() {
        // This client may have listed only at other replicas.
        for list in [List::Tools, List::Prompts, List::Resources] {
            hub.door.announce(list);
        }
    }
    // An older stream may have died unnoticed, and would swallow every other message.
    let replaced = hub.draining.child_token();
    *crate::lock(&open.stream) = Some(replaced.clone().drop_guard());
    let messages = stream::unfold(open, async |open: Open| {
        let next = async { open.standing.lock().await.next().await };
        Some((open.session.ended.run_until_cancelled(next).await??, open))
    });
    let end = async move { timeout(lifetime, replaced.cancelled()).await };
    (Extension(Lasting), events(messages.take_until(end))).into_response()
}

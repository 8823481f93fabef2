//! Streamable HTTP: a POST for each message, answered with JSON or with an event stream.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::event_parser::Resumption;
use super::event_stream::EventStream;
use super::http::{self, EVENT_STREAM, Failure, Http};
use super::{Inbound, Inbox, MAX_MESSAGE_BYTES, Scope, message, routing_headers};
use crate::{Error, ErrorKind, RpcError};

const SESSION: &str = "Mcp-Session-Id";
const VERSION: &str = "MCP-Protocol-Version";
const TOOLS_CHANGED: &[u8] = br#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub(crate) struct Streamable {
    http: Http,
    inbox: Inbox,
    scope: Scope,
    long_lived: bool,
    session: OnceLock<HeaderValue>,
    /// What `initialize` settled on. Unset for the protocol versions that have no handshake.
    negotiated: OnceLock<String>,
}

impl Streamable {
    pub(super) fn new(http: Http, inbox: Inbox, scope: &Scope, long_lived: bool) -> Arc<Self> {
        let this = Arc::new(Self {
            http,
            inbox,
            scope: scope.clone(),
            long_lived,
            session: OnceLock::new(),
            negotiated: OnceLock::new(),
        });
        scope.spawn(this.clone().end_session());
        this
    }

    pub(super) async fn send(
        self: &Arc<Self>,
        message: Value,
        headers: Vec<(String, String)>,
    ) -> Result<(), Error> {
        let method = message["method"].as_str();
        if method.is_some() && message.get("id").is_some() {
            return self.exchange(&message, headers).await;
        }
        // Without sessions, closing the response stream is the whole cancellation.
        if method == Some("notifications/cancelled") && self.negotiated.get().is_none() {
            return Ok(());
        }
        let response = self.post(&message, headers).await?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        if method == Some("notifications/initialized") && self.long_lived {
            self.scope.spawn_within(self.clone().listen());
        }
        Ok(())
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let mut request = self.http.request(method, &self.http.url);
        if let Some(session) = self.session.get() {
            request = request.header(SESSION, session);
        }
        if let Some(version) = self.negotiated.get() {
            request = request.header(VERSION, version);
        }
        request
    }

    async fn post(
        &self,
        message: &Value,
        mut headers: Vec<(String, String)>,
    ) -> Result<Response, Error> {
        if let (None, Some(version)) = (
            self.negotiated.get(),
            message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str(),
        ) {
            headers.push((VERSION.to_owned(), version.to_owned()));
            headers.extend(routing_headers::standard(message));
        }
        let request = self
            .request(Method::POST)
            .header(ACCEPT, "application/json, text/event-stream")
            .json(message);
        self.http
            .send(
                headers
                    .into_iter()
                    .fold(request, |request, (name, value)| request.header(name, value)),
            )
            .await
    }

    /// Posts a request and delivers everything that comes back, up to its answer.
    async fn exchange(&self, request: &Value, headers: Vec<(String, String)>) -> Result<(), Error> {
        let response = self.post(request, headers).await?;
        if !response.status().is_success() {
            let refusal = self.refusal(response).await;
            // rmcp picks another version from this error, so it has to see it as an answer.
            let Some(error) = refusal.rpc().filter(|_| request["method"] == "server/discover")
            else {
                return Err(refusal);
            };
            self.deliver(
                json!({"id": request["id"], "error": error}).to_string().as_bytes(),
                Some(request),
            )
            .await;
            return Ok(());
        }
        if let Some(session) =
            response.headers().get(SESSION).filter(|_| request["method"] == "initialize")
        {
            let _ = self.session.set(session.clone());
        }
        let head = Failure::of(&response);
        let answered = match http::media_type(&response).as_str() {
            EVENT_STREAM => {
                return self
                    .follow(EventStream::new(response, Resumption::default()), request)
                    .await;
            }
            "text/html" => false,
            // The answer will come on the standing stream.
            _ if head.status == StatusCode::ACCEPTED && self.negotiated.get().is_some() => true,
            _ => self.deliver(&http::body(response, MAX_MESSAGE_BYTES).await?, Some(request)).await,
        };
        if answered { Ok(()) } else { Err(self.http.refusal(&head)) }
    }

    /// Reads a response stream to its answer. One that breaks off is resumed, never asked again.
    async fn follow(&self, mut events: EventStream, request: &Value) -> Result<(), Error> {
        loop {
            let cause = match events.next().await {
                Ok(Some(event)) if event.name == "endpoint" => {
                    let message = "the server speaks legacy SSE; set `transport` to `sse`";
                    return Err(Error::new(ErrorKind::Protocol, message));
                }
                Ok(Some(event)) if self.deliver(&event.data, Some(request)).await => return Ok(()),
                Ok(Some(_)) => continue,
                Ok(None) => {
                    Error::new(ErrorKind::Closed, "the server closed the stream without an answer")
                }
                Err(error) => error,
            };
            let resumption = events.parser.resumption;
            if cause.kind() != ErrorKind::Closed || resumption.last_id.is_none() {
                return Err(cause);
            }
            sleep(resumption.retry.unwrap_or(DEFAULT_RETRY).clamp(SHORTEST_RETRY, LONGEST_RETRY))
                .await;
            events = self.open_stream(resumption).await?.ok_or(cause)?;
        }
    }

    /// Hands on the messages in `bytes`. True if one of them answers `request`.
    async fn deliver(&self, bytes: &[u8], request: Option<&Value>) -> bool {
        let origin = request.map(|request| &request["id"]);
        let mut answered = false;
        for mut message in message::read(bytes) {
            if let Some((request, id)) = request.zip(origin) {
                // On this response, an error without an id can only be about this request.
                if message["id"].is_null() && !message["error"].is_null() {
                    message["id"] = id.clone();
                }
                answered |= message::answers(&message, id);
                if let Some(version) = message["result"]["protocolVersion"]
                    .as_str()
                    .filter(|_| request["method"] == "initialize")
                {
                    let _ = self.negotiated.set(version.to_owned());
                }
            }
            // Without a receiver, the connection is closing.
            let _ = self.inbox.send(Inbound { message, origin: origin.cloned() }).await;
        }
        answered
    }

    /// `None` if the server offers no such stream.
    async fn open_stream(&self, resumption: Resumption) -> Result<Option<EventStream>, Error> {
        let mut request = self.request(Method::GET).header(ACCEPT, EVENT_STREAM);
        if let Some(id) = &resumption.last_id {
            request = request.header("Last-Event-ID", id);
        }
        let response = self.http.send(request).await?;
        if response.status().is_server_error() || response.status() == StatusCode::CONFLICT {
            return Err(self.refusal(response).await);
        }
        let is_stream =
            response.status().is_success() && http::media_type(&response) == EVENT_STREAM;
        Ok(is_stream.then(|| EventStream::new(response, resumption)))
    }

    /// Keeps the standing stream open, on which a server speaks unasked.
    async fn listen(self: Arc<Self>) {
        let mut resumption = Resumption::default();
        let mut pause = DEFAULT_RETRY;
        let mut was_open = false;
        loop {
            match self.open_stream(resumption.clone()).await {
                // A server that had the stream and now refuses it has restarted.
                Ok(None) if was_open && self.session.get().is_some() => {
                    return self.scope.fail(session_lost());
                }
                Ok(None) => return,
                Ok(Some(mut events)) => {
                    // Nothing is replayed of what happened while the stream was down.
                    if was_open && resumption.last_id.is_none() {
                        self.deliver(TOOLS_CHANGED, None).await;
                    }
                    while let Ok(Some(event)) = events.next().await {
                        self.deliver(&event.data, None).await;
                    }
                    resumption = events.parser.resumption;
                    (was_open, pause) = (true, resumption.retry.unwrap_or(DEFAULT_RETRY));
                }
                Err(_) => pause = pause.saturating_mul(2),
            }
            sleep(pause.clamp(SHORTEST_RETRY, LONGEST_RETRY)).await;
        }
    }

    async fn refusal(&self, response: Response) -> Error {
        let failure = Failure::read(response).await;
        // The specification says 404 for an unknown session. Many servers say 400.
        let blames_session = failure.status == StatusCode::BAD_REQUEST
            && String::from_utf8_lossy(&failure.body).to_lowercase().contains("session");
        if self.session.get().is_some()
            && (failure.status == StatusCode::NOT_FOUND || blames_session)
        {
            self.scope.fail(session_lost());
            return session_lost();
        }
        let refusal = self.http.refusal(&failure);
        match message::read(&failure.body).first().and_then(|message| message.get("error")) {
            Some(error) if refusal.kind() != ErrorKind::Unauthorized => {
                Error::from(RpcError::read(error))
                    .reworded(|cause| format!("the server answered {}: {cause}", failure.status))
            }
            _ => refusal,
        }
    }

    /// Tells the server that the session is over, or sessions pile up there.
    async fn end_session(self: Arc<Self>) {
        self.scope.ended().await;
        if self.session.get().is_some() {
            let _ =
                timeout(Duration::from_secs(2), self.http.send(self.request(Method::DELETE))).await;
        }
    }
}

fn session_lost() -> Error {
    Error::new(
        ErrorKind::Closed,
        "the server no longer knows this session; the next request starts a new one",
    )
}

//! Streamable HTTP: a POST for each message, answered with JSON or with an event stream.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use tokio::time::{Instant, sleep, timeout};

use super::event_parser::Resumption;
use super::event_stream::{EventStream, Reopening, retry_pause};
use super::failure::{Failure, reports_lost_session, session_lost};
use super::http::{self, EVENT_STREAM, Http, SESSION};
use super::{Delivery, Inbox, Outgoing};
use crate::instance::Instance;
use crate::rpc::{Json, MAX_MESSAGE_BYTES};
use crate::scope::Scope;
use crate::{Error, ErrorKind, RpcError};

pub(crate) struct Streamable {
    instance: Arc<Instance>,
    http: Http,
    inbox: Inbox,
    scope: Scope,
    session: OnceLock<HeaderValue>,
    /// What `initialize` settled on. Unset for the protocol versions that have no handshake.
    pub(super) version: OnceLock<String>,
}

impl Streamable {
    pub(super) fn new(
        instance: &Arc<Instance>,
        http: Http,
        inbox: Inbox,
        scope: &Scope,
    ) -> Arc<Self> {
        let (instance, session, version) = (instance.clone(), OnceLock::new(), OnceLock::new());
        let this = Arc::new(Self { instance, http, inbox, scope: scope.clone(), session, version });
        scope.spawn(this.clone().end_session());
        this
    }

    /// For a request, delivers everything that comes back, up to its answer.
    pub(super) async fn send(&self, outgoing: Outgoing) -> Result<(), Error> {
        let Outgoing { text, id, headers, trace } = outgoing;
        // Only `initialize` goes with neither a session's version nor a request's own.
        let opens_session = self.version.get().is_none() && headers.is_empty();
        let mut request =
            self.request(Method::POST).header(ACCEPT, "application/json, text/event-stream");
        let routing = headers.into_iter().filter(|_| self.version.get().is_none());
        for (name, value) in routing.chain(trace) {
            request = request.header(name, value);
        }
        let response = self.http.send(http::with_body(request, &text)).await;
        drop(text);
        let response = response.inspect_err(|error| {
            if error.kind() == ErrorKind::Closed {
                self.scope.fail(error.clone());
            }
        })?;
        if !response.status().is_success() {
            return Err(self.refusal(Failure::read(response).await, id.is_some()));
        }
        if id.is_none() {
            return Ok(());
        }
        if let Some(session) = response.headers().get(SESSION).filter(|_| opens_session) {
            let _ = self.session.set(session.clone());
        }
        let head = Failure::of(&response);
        let is_answered = match http::media_type(&response).as_str() {
            EVENT_STREAM => {
                return self.follow(EventStream::new(response, Resumption::default()), id).await;
            }
            "text/html" => false,
            // The answer will come on the standing stream.
            _ if head.status == StatusCode::ACCEPTED && self.version.get().is_some() => true,
            _ => {
                let body = http::body(response, MAX_MESSAGE_BYTES).await?;
                self.deliver(body, id).await? == Delivery::Response
            }
        };
        if is_answered { Ok(()) } else { Err(self.http.refusal(&head)) }
    }

    /// Passes on what came back for a request, unless it says that the session is gone.
    async fn deliver(&self, message: Bytes, id: Option<u64>) -> Result<Delivery, Error> {
        let is_in_session = self.session.get().is_some() && self.version.get().is_some();
        if is_in_session && reports_lost_session(&message) {
            self.scope.fail(session_lost());
            return Err(session_lost());
        }
        Ok(self.inbox.deliver(message, id).await)
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let mut request = self.http.request(method, &self.http.url);
        if let Some(session) = self.session.get() {
            request = request.header(SESSION, session);
        }
        if let Some(version) = self.version.get() {
            request = request.header("MCP-Protocol-Version", version);
        }
        request
    }

    /// Reads a response stream to its answer. One that breaks off is resumed, never asked again.
    async fn follow(&self, mut events: EventStream, id: Option<u64>) -> Result<(), Error> {
        loop {
            let cause = match events.next().await {
                Ok(Some(event)) if event.name == "endpoint" => {
                    let message = "the server speaks legacy SSE; set `transport` to `sse`";
                    return Err(Error::new(ErrorKind::Protocol, message));
                }
                Ok(Some(event)) => match self.deliver(event.data.into(), id).await? {
                    Delivery::Response => return Ok(()),
                    Delivery::Other | Delivery::Noise => continue,
                },
                Ok(None) => {
                    Error::new(ErrorKind::Closed, "the server closed the stream without an answer")
                }
                Err(error) => error,
            };
            let resumption = events.parser.resumption;
            if cause.kind() != ErrorKind::Closed || resumption.last_id.is_none() {
                return Err(cause);
            }
            sleep(retry_pause(resumption.retry)).await;
            events = self.open_stream(resumption).await?.ok_or(cause)?;
        }
    }

    /// `None` if the server offers no such stream.
    async fn open_stream(&self, resumption: Resumption) -> Result<Option<EventStream>, Error> {
        let mut request = self.request(Method::GET).header(ACCEPT, EVENT_STREAM);
        if let Some(id) = &resumption.last_id {
            request = request.header("Last-Event-ID", id);
        }
        let response = self.http.send(request).await?;
        if response.status().is_server_error() || response.status() == StatusCode::CONFLICT {
            return Err(self.http.refusal(&Failure::read(response).await));
        }
        let is_stream =
            response.status().is_success() && http::media_type(&response) == EVENT_STREAM;
        Ok(is_stream.then(|| EventStream::new(response, resumption)))
    }

    pub(super) fn listen(self: &Arc<Self>) {
        if self.instance.options.long_lived {
            self.scope.spawn_within(self.clone().keep_standing_stream());
        }
    }

    async fn keep_standing_stream(self: Arc<Self>) {
        let (mut resumption, mut reopening, mut was_open) =
            (Resumption::default(), Reopening::default(), false);
        loop {
            let began = Instant::now();
            match self.open_stream(resumption.clone()).await {
                // A server that had the stream and now refuses it has restarted.
                Ok(None) if was_open && self.session.get().is_some() => {
                    return self.scope.fail(session_lost());
                }
                Ok(None) => return,
                Ok(Some(mut events)) => {
                    // Nothing is replayed of what happened while the stream was down.
                    if was_open && resumption.last_id.is_none() {
                        self.instance.lists.missed_changes(reopening.is_steady());
                    }
                    while let Ok(Some(event)) = events.next().await {
                        self.inbox.deliver(event.data.into(), None).await;
                    }
                    (resumption, was_open) = (events.parser.resumption, true);
                }
                Err(_) => {}
            }
            reopening.pause(began, resumption.retry).await;
        }
    }

    fn refusal(&self, failure: Failure, is_request: bool) -> Error {
        let refusal = self.http.refusal(&failure);
        // Some servers refuse notifications that they have no use for, and keep the session.
        let is_lost =
            if is_request { failure.may_blame_session() } else { failure.blames_session() };
        if is_lost && self.session.get().is_some() {
            let mut lost = session_lost();
            if failure.status != StatusCode::NOT_FOUND {
                lost = lost.reworded(|_| {
                    format!("{refusal}; it may have lost the session, so the next request starts a new one")
                });
            }
            self.scope.fail(lost.clone());
            return lost;
        }
        match Json::read(failure.body).map(|body| body.pick(["error", "jsonrpc", "id"])) {
            Some([Some(error), Some(_), _] | [Some(error), _, Some(_)])
                if refusal.kind() != ErrorKind::Unauthorized =>
            {
                Error::from(RpcError::read(&error))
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

//! The HTTP+SSE transport of protocol 2024-11-05: one stream down, and a POST for each message up.

use reqwest::header::ACCEPT;
use reqwest::{Method, Url};

use super::Inbox;
use super::event_parser::Resumption;
use super::event_stream::EventStream;
use super::failure::{Failure, session_lost};
use super::http::{self, EVENT_STREAM, Http};
use crate::rpc::Json;
use crate::scope::Scope;
use crate::{Error, ErrorKind};

pub(crate) struct LegacySse {
    http: Http,
    endpoint: Url,
    scope: Scope,
}

impl LegacySse {
    pub(super) async fn connect(http: Http, inbox: Inbox, scope: &Scope) -> Result<Self, Error> {
        let response =
            http.send(http.request(Method::GET, &http.url).header(ACCEPT, EVENT_STREAM)).await?;
        if !response.status().is_success() || http::media_type(&response) != EVENT_STREAM {
            return Err(http.refusal(&Failure::read(response).await));
        }
        let stream_url = response.url().clone();
        let mut events = EventStream::new(response, Resumption::default());
        let announced = loop {
            match events.next().await? {
                Some(event) if event.name == "endpoint" => break event.data,
                Some(_) => {}
                None => {
                    return Err(Error::new(
                        ErrorKind::Protocol,
                        "the event stream ended without naming an endpoint",
                    ));
                }
            }
        };
        let endpoint = stream_url
            .join(String::from_utf8_lossy(&announced).trim())
            .ok()
            .filter(|endpoint| endpoint.origin() == stream_url.origin());
        let mut endpoint = endpoint.ok_or_else(|| {
            Error::new(
                ErrorKind::Protocol,
                "the server named an endpoint on another origin, which is refused",
            )
        })?;
        // These fail only for URLs without a host.
        let _ = (
            endpoint.set_username(http.url.username()),
            endpoint.set_password(http.url.password()),
        );

        let failing = scope.clone();
        scope.spawn_within(async move {
            let outcome = relay(events, &inbox).await;
            failing.fail(outcome.err().unwrap_or_else(|| {
                Error::new(ErrorKind::Closed, "the server closed its event stream")
            }));
        });
        Ok(Self { http, endpoint, scope: scope.clone() })
    }

    pub(super) async fn send(&self, message: &Json) -> Result<(), Error> {
        let response = self
            .http
            .send(http::with_body(self.http.request(Method::POST, &self.endpoint), message))
            .await?;
        if response.status().is_success() {
            return Ok(());
        }
        let failure = Failure::read(response).await;
        if failure.blames_session() {
            self.scope.fail(session_lost());
            return Err(self.scope.cause());
        }
        Err(self.http.refusal(&failure))
    }
}

async fn relay(mut events: EventStream, inbox: &Inbox) -> Result<(), Error> {
    while let Some(event) = events.next().await? {
        inbox.deliver(event.data.into(), None).await;
    }
    Ok(())
}

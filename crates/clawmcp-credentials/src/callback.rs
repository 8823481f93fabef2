//! The loopback listener that the browser returns to.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use clawmcp_listener::Listener;
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{interval, timeout};
use url::{Host, Url};

use crate::login::parameters;
use crate::{Account, Error, ErrorKind, PendingLogin};

const LOGIN_TIMEOUT: Duration = Duration::from_mins(5);
/// Plain text, so that nothing in an answer can become markup.
const HEADERS: [(&str, &str); 4] = [
    ("content-type", "text/plain; charset=utf-8"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
    ("connection", "close"),
];

/// Waits for the browser of one login.
pub struct Callback<'l> {
    login: &'l PendingLogin,
    listener: Listener,
}

/// A browser's request. Dropping it says that it belongs to no login of ours.
struct Visit {
    /// Its path and query.
    target: String,
    answer: oneshot::Sender<(StatusCode, String)>,
}

impl<'l> Callback<'l> {
    pub(crate) async fn bind(login: &'l PendingLogin) -> Result<Self, Error> {
        let address = Url::parse(&login.redirect_uri)
            .ok()
            .filter(|url| url.scheme() == "http")
            .and_then(|url| {
                let host = match url.host()? {
                    Host::Domain(name) => {
                        (name == "localhost").then_some(IpAddr::V4(Ipv4Addr::LOCALHOST))?
                    }
                    Host::Ipv4(address) => address.into(),
                    Host::Ipv6(address) => address.into(),
                };
                Some((Some(host).filter(IpAddr::is_loopback)?, url.port_or_known_default()?))
            });
        let (host, port) = address.ok_or_else(|| {
            Error::new(ErrorKind::Settings, "its redirect URL does not lead to this machine")
        })?;
        let listener = Listener::bind((host, port).into(), None).await;
        Ok(Self {
            login,
            listener: listener.map_err(|error| {
                Error::new(ErrorKind::Settings, format!("could not listen on port {port}: {error}"))
            })?,
        })
    }

    /// Ends when the login does, through the browser or in another process, or after five minutes.
    pub async fn finish(self) -> Result<(), Error> {
        let (sender, visits) = mpsc::channel(1);
        let service = service_fn(move |request| respond(request, sender.clone()));
        let waiting = timeout(LOGIN_TIMEOUT, Self::wait(&self.login.account, visits));
        self.listener.serve_until(service, waiting).await.map_err(|_| {
            Error::new(ErrorKind::LoginRequired, "the browser did not return within 5 minutes")
        })?
    }

    async fn wait(account: &Account, mut visits: mpsc::Receiver<Visit>) -> Result<(), Error> {
        let mut elsewhere = interval(Duration::from_millis(500));
        loop {
            tokio::select! {
                Some(Visit { target, answer }) = visits.recv() => {
                    // From the store, since a newer login may have found this listener on its port.
                    let pending = account.blocking(Account::read).await?.pending;
                    // Any page can make the browser call here, and must not end the login by that.
                    if pending.is_none_or(|pending| parameters(&target).get("state") != Some(&pending.state)) {
                        continue;
                    }
                    let outcome = account.finish_login(&target).await;
                    // The terminal tells the outcome too.
                    let _ = answer.send(match &outcome {
                        Ok(()) => (StatusCode::OK, format!("Signed in to {}. You can close this tab.", account.server.name())),
                        Err(error) => (StatusCode::BAD_REQUEST, format!("The sign-in failed: {error}")),
                    });
                    return outcome;
                }
                _ = elsewhere.tick() => {
                    let summary = account.blocking(Account::summary).await?;
                    if !summary.pending {
                        return if summary.has_tokens { Ok(()) } else { Err(account.login_required("the login was ended by a logout")) };
                    }
                }
            }
        }
    }
}

async fn respond(
    request: Request<Incoming>,
    visits: mpsc::Sender<Visit>,
) -> Result<Response<String>, Infallible> {
    let (answer, answered) = oneshot::channel();
    let visit = Visit { target: request.uri().to_string(), answer };
    if request.method() == Method::GET {
        let _ = visits.send(visit).await;
    } else {
        drop(visit);
    }
    let (status, text) = answered.await.unwrap_or_else(|_| {
        (StatusCode::BAD_REQUEST, "This is not the sign-in that clawmcp is waiting for.".to_owned())
    });
    let mut response = Response::new(text);
    *response.status_mut() = status;
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}

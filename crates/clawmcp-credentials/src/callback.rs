//! The loopback listener that the browser returns to.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{interval, timeout};
use url::{Host, Url};

use crate::login::parameters;
use crate::{Error, ErrorKind, PendingLogin};

const PATIENCE: Duration = Duration::from_mins(5);
const MAX_REQUEST_BYTES: u64 = 64 * 1024;
const MAX_CONNECTIONS: usize = 64;

/// Waits for the browser of one login.
pub struct Callback<'l> {
    login: &'l PendingLogin,
    listener: TcpListener,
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
        let listener = TcpListener::bind((host, port)).await;
        Ok(Self {
            login,
            listener: listener.map_err(|error| {
                Error::new(ErrorKind::Settings, format!("could not listen on port {port}: {error}"))
            })?,
        })
    }

    /// Ends when the login does, through the browser or in another process, or after five minutes.
    pub async fn finish(self) -> Result<(), Error> {
        timeout(PATIENCE, self.serve()).await.map_err(|_| {
            Error::new(ErrorKind::LoginRequired, "the browser did not return within 5 minutes")
        })?
    }

    async fn serve(&self) -> Result<(), Error> {
        let account = &self.login.account;
        // Browsers open connections that they never use, so each is read by itself.
        let mut requests = JoinSet::new();
        let mut elsewhere = interval(Duration::from_millis(500));
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept(), if requests.len() < MAX_CONNECTIONS => drop(requests.spawn(read_target(stream))),
                Some(request) = requests.join_next() => {
                    let Ok(Some((stream, target))) = request else { continue };
                    // From the store, since a newer login may have found this listener on its port.
                    let pending = account.blocking(crate::Account::read).await?.pending;
                    // Any page can make the browser call here, and must not end the login by that.
                    if pending.is_none_or(|pending| parameters(&target).get("state") != Some(&pending.state)) {
                        respond(stream, "400 Bad Request", "This is not the sign-in that clawmcp is waiting for.").await;
                        continue;
                    }
                    let outcome = account.finish_login(&target).await;
                    match &outcome {
                        Ok(()) => respond(stream, "200 OK", &format!("Signed in to {}. You can close this tab.", account.server.name())).await,
                        Err(error) => respond(stream, "400 Bad Request", &format!("The sign-in failed: {error}")).await,
                    }
                    return outcome;
                }
                _ = elsewhere.tick() => {
                    let summary = account.blocking(crate::Account::summary).await?;
                    if !summary.pending {
                        return if summary.has_tokens { Ok(()) } else { Err(account.login_required("the login was ended by a logout")) };
                    }
                }
            }
        }
    }
}

/// Reads a request's head, and returns its path and query.
async fn read_target(mut stream: TcpStream) -> Option<(TcpStream, String)> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let head = async {
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        Some(first.strip_prefix("GET ")?.split(' ').next()?.to_owned())
    };
    let target = timeout(Duration::from_secs(10), head).await.ok()??;
    Some((stream, target))
}

/// Plain text, so that nothing in it can become markup.
async fn respond(mut stream: TcpStream, status: &str, text: &str) {
    let headers = "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close";
    // The terminal tells the outcome too.
    let _ = stream
        .write_all(
            format!(
                "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{text}",
                text.len()
            )
            .as_bytes(),
        )
        .await;
}

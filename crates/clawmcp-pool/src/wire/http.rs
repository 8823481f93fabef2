//! What both HTTP transports share: the client, the entry's headers, and failures in plain words.

use std::path::Path;

use clawmcp_config::{HttpLaunch, Server, files, redact};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Identity, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use secrecy::ExposeSecret;

use super::too_large;
use crate::error::shortened;
use crate::{Error, ErrorKind};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
const MAX_REDIRECTS: usize = 5;

pub(super) struct Http {
    pub(super) url: Url,
    client: Client,
    headers: HeaderMap,
    server: String,
    redactor: redact::Redactor,
}

impl Http {
    pub(super) fn new(server: &Server, launch: &HttpLaunch) -> Result<Self, Error> {
        let url = Url::parse(launch.url.expose_secret())
            .map_err(|error| settings(format!("its `url` is not valid: {error}")))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &launch.headers {
            let invalid = || {
                settings(format!("its header `{name}` holds a character that HTTP does not allow"))
            };
            let mut value = HeaderValue::from_bytes(value.expose_secret().trim().as_bytes())
                .map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name.trim()).map_err(|_| invalid())?, value);
        }
        if launch.oauth.is_some() {
            return Err(Error::new(ErrorKind::Unauthorized, "it needs an OAuth sign-in"));
        }
        let client = client(&url, launch)?;
        Ok(Self {
            url,
            client,
            headers,
            server: server.name().to_owned(),
            redactor: server.redactor().clone(),
        })
    }

    pub(super) fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// Sends `request` with the entry's headers, which yield to the protocol's own.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let mut request = request.build().map_err(|error| settings(causes(error)))?;
        for (name, value) in &self.headers {
            if name == reqwest::header::AUTHORIZATION || !request.headers().contains_key(name) {
                request.headers_mut().insert(name, value.clone());
            }
        }
        self.client.execute(request).await.map_err(unreachable)
    }

    /// Explains a response that is not what the protocol calls for.
    pub(super) fn refusal(&self, failure: &Failure) -> Error {
        let Failure { status, media_type, location, body } = failure;
        let (kind, detail) = match (*status, location) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                let advice = format!(
                    "; check its credentials, or for OAuth run `clawmcp configure {} --auth oauth`",
                    self.server
                );
                (ErrorKind::Unauthorized, advice)
            }
            (status, Some(location)) if status.is_redirection() => (
                ErrorKind::Protocol,
                format!(
                    " to {}, which is not followed; put the final address in `url`",
                    redact::url(location)
                ),
            ),
            (status, _) if status.is_success() => {
                let found = if media_type.is_empty() { "no content type" } else { media_type };
                (ErrorKind::Protocol, format!(" with {found}, which is not MCP; check the `url`"))
            }
            _ if media_type == "text/html" || body.trim_ascii().is_empty() => {
                (ErrorKind::Protocol, String::new())
            }
            _ => (
                ErrorKind::Protocol,
                format!(
                    ": {}",
                    shortened(self.redactor.apply(&String::from_utf8_lossy(body)).trim(), 300)
                ),
            ),
        };
        Error::new(kind, format!("the server answered {status}{detail}"))
    }
}

/// The parts of an unwanted response that explain it.
pub(super) struct Failure {
    pub(super) status: StatusCode,
    pub(super) body: Vec<u8>,
    media_type: String,
    location: Option<String>,
}

impl Failure {
    /// What the response's head says, without its body.
    pub(super) fn of(response: &Response) -> Self {
        let location = response
            .headers()
            .get(LOCATION)
            .and_then(|value| value.to_str().ok())
            .map(str::to_owned);
        Self {
            status: response.status(),
            body: Vec::new(),
            media_type: media_type(response),
            location,
        }
    }

    pub(super) async fn read(response: Response) -> Self {
        let head = Self::of(&response);
        let body =
            tokio::time::timeout(std::time::Duration::from_secs(2), body(response, 64 * 1024))
                .await;
        Self { body: body.ok().and_then(Result::ok).unwrap_or_default(), ..head }
    }
}

pub(super) fn media_type(response: &Response) -> String {
    let value = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) async fn body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if body.len() + chunk.len() > max_bytes {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn unreachable(error: reqwest::Error) -> Error {
    let what = if error.is_connect() { "could not connect" } else { "the request failed" };
    let cause = causes(error);
    let advice = if cause.contains("UnknownIssuer") {
        "; add its authority to the system's roots, or name it in SSL_CERT_FILE"
    } else if cause.contains("CertificateRequired") {
        "; give it a `clientCert` and `clientKey`"
    } else {
        ""
    };
    Error::new(ErrorKind::Unreachable, format!("{what}: {cause}{advice}"))
}

pub(super) fn broken(error: reqwest::Error) -> Error {
    Error::new(ErrorKind::Closed, format!("the connection broke: {}", causes(error)))
}

/// The innermost cause, which is the one that says something. reqwest's own text holds the URL.
fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

fn settings(message: String) -> Error {
    Error::new(ErrorKind::Settings, message)
}

fn client(url: &Url, launch: &HttpLaunch) -> Result<Client, Error> {
    let has_credentials = !launch.headers.is_empty()
        || launch.oauth.is_some()
        || launch.client_cert.is_some()
        || !url.username().is_empty()
        || url.password().is_some();
    let mut builder = Client::builder()
        .user_agent(concat!("clawmcp/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects(url, has_credentials))
        .referer(false)
        .tls_danger_accept_invalid_certs(!launch.ssl_verify);
    if url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    {
        // Loading the system's roots takes longer than a local probe, and fails where there are none.
        builder = builder.tls_certs_only([]).no_proxy();
    }
    match (&launch.client_cert, &launch.client_key) {
        (Some(certificate), key) => {
            let pem = read_pem("clientCert", certificate)?
                + "\n"
                + &key.as_deref().map_or(Ok(String::new()), |key| read_pem("clientKey", key))?;
            let invalid = |_| {
                settings("`clientCert` and `clientKey` must hold a PEM certificate and its unencrypted key".to_owned())
            };
            builder = builder.identity(Identity::from_pem(pem.as_bytes()).map_err(invalid)?);
        }
        (None, Some(_)) => {
            return Err(settings("it has a `clientKey` but no `clientCert`".to_owned()));
        }
        (None, None) => {}
    }
    builder.build().map_err(|error| settings(format!("could not set up TLS: {}", causes(error))))
}

fn read_pem(key: &str, path: &Path) -> Result<String, Error> {
    files::read_text(path, 1024 * 1024).map_err(|error| {
        settings(format!("could not read its `{key}`, {}: {error}", path.display()))
    })
}

/// Follows only redirects that keep a POST's body, and never takes credentials to another origin.
fn redirects(url: &Url, has_credentials: bool) -> redirect::Policy {
    let home = url.clone();
    redirect::Policy::custom(move |attempt| {
        let keeps_method = matches!(
            attempt.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        let is_safe = attempt.url().origin() == home.origin()
            || (!has_credentials && attempt.url().scheme() == "https");
        if keeps_method && is_safe && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

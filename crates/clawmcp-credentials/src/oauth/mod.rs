//! The requests of OAuth, as the MCP specification profiles it.

pub(crate) mod challenge;
pub(crate) mod discovery;
pub(crate) mod issuer;
pub(crate) mod registration;
pub(crate) mod tokens;

use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::{Method, Request, Response, StatusCode, redirect};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use crate::{Account, Error, ErrorKind, describe, http};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1024 * 1024;

fn server_url(account: &Account) -> Result<Url, Error> {
    let mut url = Url::parse(account.launch.url.expose_secret()).map_err(|error| {
        Error::new(ErrorKind::Settings, format!("its `url` is not valid: {error}"))
    })?;
    // These fail only for URLs without a host.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    Ok(url)
}

/// Sends a request with the entry's TLS settings, and with its headers if it goes to its origin.
async fn send(account: &Account, mut request: Request) -> Result<Response, Error> {
    let origin = request.url().origin();
    if origin == server_url(account)?.origin() {
        for (name, value) in account.headers().await? {
            if let (Ok(name), Ok(value)) = (
                HeaderName::try_from(name.trim()),
                HeaderValue::try_from(value.expose_secret().trim()),
            ) && name != AUTHORIZATION
            {
                request.headers_mut().entry(name).or_insert(value);
            }
        }
    }
    request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
    tracing::debug!(
        "{} {}{}",
        request.method(),
        origin.ascii_serialization(),
        account.server.redactor().apply(request.url().path())
    );

    // Only public documents are fetched by GET. A POST's body holds a code or a secret.
    let may_leave = request.method() == Method::GET && account.launch.headers.is_empty();
    let home = origin.clone();
    let redirects = redirect::Policy::custom(move |attempt| {
        let is_safe =
            attempt.url().origin() == home || (may_leave && attempt.url().scheme() == "https");
        if is_safe && attempt.previous().len() <= 5 { attempt.follow() } else { attempt.stop() }
    });
    let unreachable = |error| {
        Error::new(
            ErrorKind::Unreachable,
            format!("could not reach {}: {}", origin.ascii_serialization(), describe(error)),
        )
    };
    let client = http::client_builder(&account.launch, request.url())?
        .redirect(redirects)
        .timeout(TIMEOUT)
        .build()
        .map_err(unreachable)?;
    client.execute(request).await.map_err(unreachable)
}

/// The status and the JSON body, which is null if it is anything else.
async fn fetch(account: &Account, request: Request) -> Result<(StatusCode, Value), Error> {
    let mut response = send(account, request).await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| {
        Error::new(ErrorKind::Unreachable, format!("the answer broke off: {}", describe(error)))
    })? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::refused(
                "the authorization server's answer is larger than the limit of 1 MiB",
            ));
        }
    }
    Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
}

fn post_json(url: Url, body: &Value) -> Request {
    let mut request = Request::new(Method::POST, url);
    request
        .headers_mut()
        .insert(reqwest::header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    *request.body_mut() = Some(body.to_string().into());
    request
}

/// An OAuth error response in words. Servers repeat what they were sent, so `secrets` are masked.
fn reason(account: &Account, status: StatusCode, body: &Value, secrets: &[&str]) -> String {
    let mut redactor = account.server.redactor().clone();
    for secret in secrets {
        redactor.add(secret);
        redactor.add(&url::form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>());
    }
    let words: Vec<&str> =
        ["error", "error_description"].iter().filter_map(|key| body[key].as_str()).collect();
    if words.is_empty() {
        status.to_string()
    } else {
        redactor.apply(&words.join(": ")).chars().take(300).collect()
    }
}

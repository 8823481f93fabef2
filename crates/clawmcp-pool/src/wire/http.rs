//! What both HTTP transports share: the client, the entry's headers, cookies and tokens.

use std::sync::Arc;

use bytes::Bytes;
use clawmcp_config::{HttpLaunch, Server, redact};
use clawmcp_credentials::{AccessToken, Account, client_builder, describe};
use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE,
};
use reqwest::{Client, Method, Request, RequestBuilder, Response, StatusCode, Url, redirect};
use secrecy::ExposeSecret;

use super::cookies::Cookies;
use super::failure::{Failure, session_lost};
use super::too_large;
use crate::rpc::{Json, reserve};
use crate::{Error, ErrorKind, PoolOptions};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
pub(super) const SESSION: &str = "Mcp-Session-Id";
const MAX_REDIRECTS: usize = 5;

pub(super) struct Http {
    pub(super) url: Url,
    /// The URL without its secrets.
    shown_url: String,
    client: Client,
    headers: HeaderMap,
    cookies: Cookies,
    /// Present when OAuth is on.
    account: Option<Account>,
    redactor: redact::Redactor,
}

impl Http {
    pub(super) fn new(
        server: &Arc<Server>,
        launch: &HttpLaunch,
        options: &PoolOptions,
    ) -> Result<Self, Error> {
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
        for (name, value) in &options.extra_headers {
            headers.extend(
                HeaderValue::try_from(value).map(|value| (HeaderName::from_static(name), value)),
            );
        }
        let account = match (&launch.oauth, &options.credentials) {
            (None, _) => None,
            (Some(_), Some(credentials)) => Some(credentials.account(server)?),
            (Some(_), None) => {
                return Err(settings(
                    "it uses OAuth, and this pool was given no credentials".to_owned(),
                ));
            }
        };
        let client = client(&url, launch)?;
        let redactor = server.redactor().clone();
        let shown_url = redactor.apply(&redact::url(launch.url.expose_secret()));
        let cookies = Cookies::new(&url);
        Ok(Self { url, shown_url, client, headers, cookies, account, redactor })
    }

    pub(super) fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// Sends `request` with the entry's headers, which yield to the protocol's own.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let mut request = request.build().map_err(|error| settings(describe(error)))?;
        for (name, value) in &self.headers {
            if name == AUTHORIZATION || !request.headers().contains_key(name) {
                request.headers_mut().insert(name, value.clone());
            }
        }
        self.cookies.add_to(&mut request);
        // A server may repeat them in an error.
        self.cookies.secrets().iter().for_each(|value| self.redactor.add_token(value));
        match &self.account {
            Some(account) => Box::pin(self.send_signed_in(request, account)).await,
            None => self.execute(request).await,
        }
    }

    async fn execute(&self, request: Request) -> Result<Response, Error> {
        let response = self.client.execute(request).await.map_err(|error| {
            let url = &self.shown_url;
            let message = if error.is_connect() {
                format!("could not connect to {url}: {}", describe(error))
            } else {
                format!("the request to {url} failed: {}", describe(error))
            };
            Error::new(ErrorKind::Unreachable, message)
        })?;
        self.cookies.take_from(&response);
        Ok(response)
    }

    /// A 401 means that the request had no effect, so it may go again with a renewed token.
    async fn send_signed_in(&self, request: Request, account: &Account) -> Result<Response, Error> {
        let token = account.token().await?;
        let has_session = request.headers().contains_key(SESSION);
        // A server may end a session for anyone, so that says nothing of the token.
        let is_farewell = request.method() == reqwest::Method::DELETE;
        let again = request.try_clone();
        let mut response = self.send_with(request, &token).await?;
        if response.status() == StatusCode::OK && !is_farewell {
            account.note_acceptance(&token).await;
        }
        if let (StatusCode::UNAUTHORIZED, Some(again)) = (response.status(), again) {
            response = self.send_with(again, &account.token_instead_of(&token).await?).await?;
        }
        let challenge = response
            .headers()
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .collect::<Vec<_>>()
            .join(", ");
        match response.status() {
            StatusCode::FORBIDDEN if !challenge.contains("insufficient_scope") => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let may_be_about_session = has_session && !challenge.contains("error=");
                if may_be_about_session && Failure::read(response).await.blames_session() {
                    return Err(session_lost());
                }
                Err(account.explain_refusal(&challenge).await.into())
            }
            _ => Ok(response),
        }
    }

    async fn send_with(
        &self,
        mut request: Request,
        token: &AccessToken,
    ) -> Result<Response, Error> {
        let bearer = HeaderValue::try_from(format!("Bearer {}", token.secret.expose_secret()));
        let mut bearer = bearer.map_err(|_| {
            settings("its token holds a character that HTTP does not allow".to_owned())
        })?;
        bearer.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, bearer);
        self.execute(request).await
    }

    /// Explains a response that is not what the protocol calls for.
    pub(super) fn refusal(&self, failure: &Failure) -> Error {
        let mut redactor = self.redactor.clone();
        self.cookies.secrets().iter().for_each(|value| redactor.add(value));
        let (kind, detail) = failure.explain(self.account.is_some(), &redactor);
        let (status, url) = (failure.status, &self.shown_url);
        Error::new(kind, format!("the server answered {status} at {url} {detail}").trim_end())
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

pub(super) async fn body(mut response: Response, max_bytes: usize) -> Result<Bytes, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if body.len() + chunk.len() > max_bytes {
            return Err(too_large());
        }
        reserve(&mut body, chunk.len());
        body.extend_from_slice(&chunk);
    }
    Ok(body.into_boxed_slice().into())
}

pub(super) fn with_body(request: RequestBuilder, message: &Json) -> RequestBuilder {
    request.header(CONTENT_TYPE, "application/json").body(message.bytes().clone())
}

pub(super) fn broken(error: reqwest::Error) -> Error {
    Error::new(ErrorKind::Closed, format!("the connection broke: {}", describe(error)))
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
    client_builder(launch, url)?
        .redirect(redirects(url, has_credentials))
        .build()
        .map_err(|error| settings(format!("could not set up TLS: {}", describe(error))))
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

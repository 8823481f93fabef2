use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use clawmcp_config::{Digest, Token};
use url::{Host, Url};

/// Who may make a request: whoever has the token, and is not a page of another site.
///
/// A page can point its own host name at this machine, so a name must be `localhost` or allowed
/// here. An IP address cannot be pointed anywhere, and always passes.
#[derive(Clone)]
pub struct Guard {
    token: Digest,
    hosts: Vec<String>,
}

impl Guard {
    /// Lets in requests with `Authorization: Bearer TOKEN`.
    pub fn new(token: impl Into<Token>) -> Self {
        Self { token: token.into().digest(), hosts: vec!["localhost".to_owned()] }
    }

    /// Also answers to this host name, such as a reverse proxy's. Of a URL, only the name counts.
    #[must_use]
    pub fn allow_host(mut self, name: &str) -> Self {
        let authority = name.split_once("://").map_or(name, |(_, rest)| rest).trim();
        let url = Url::parse(&format!("http://{authority}")).ok();
        self.hosts.extend(url.as_ref().and_then(Url::host_str).map(str::to_owned));
        self
    }

    /// The response for a request whose Host is unknown or whose Origin is another site's.
    pub fn site_refusal(&self, request: &Parts) -> Option<Response> {
        let host = header(&request.headers, HOST)
            .or(request.uri.authority().map(axum::http::uri::Authority::as_str))
            .unwrap_or_default();
        if !self.knows(host) {
            return Some(
                (StatusCode::FORBIDDEN, "this Host is not allowed; see --allow-host\n")
                    .into_response(),
            );
        }
        let is_own_origin = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
        };
        if request.headers.contains_key(ORIGIN)
            && !header(&request.headers, ORIGIN).is_some_and(is_own_origin)
        {
            return Some(
                (StatusCode::FORBIDDEN, "pages of another origin may not send requests here\n")
                    .into_response(),
            );
        }
        None
    }

    /// Whether the headers hold `Authorization: Bearer TOKEN`.
    pub fn has_token(&self, headers: &HeaderMap) -> bool {
        bearer(headers).is_some_and(|token| self.is_token(token))
    }

    /// Whether `text` is the token.
    pub fn is_token(&self, text: &str) -> bool {
        Digest::of(text.trim()) == self.token
    }

    fn knows(&self, authority: &str) -> bool {
        let url = Url::parse(&format!("http://{authority}"))
            .ok()
            .filter(|_| !authority.contains(['@', '/', '\\', '#', '?']));
        match url.as_ref().and_then(Url::host) {
            Some(Host::Domain(name)) => self.hosts.iter().any(|host| host == name),
            address => address.is_some(),
        }
    }
}

/// The token in `Authorization: Bearer TOKEN`.
pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(super) fn header(headers: &HeaderMap, name: impl TryInto<HeaderName>) -> Option<&str> {
    headers.get(name.try_into().ok()?)?.to_str().ok()
}

//! Who may do what. Whoever can edit the config can run commands.
//!
//! A browser sends a cookie to every port of a host, so the cookie alone makes a [`Reader`]. An
//! [`Operator`] also has the page secret, which only the console's own origin can read.

mod links;
mod sessions;
mod sign_in;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::http::header::{ORIGIN, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use clawmcp_config::Token;
use clawmcp_hub::Guard;
use clawmcp_registry::config::Paths;
use tokio_util::sync::CancellationToken;

pub(crate) use self::links::Links;
use self::sessions::Sessions;
pub(crate) use self::sign_in::routes;
use crate::api::ApiError;
use crate::{Options, PublicOrigin};

pub(crate) struct Access {
    guard: Guard,
    public_origin: Option<String>,
    sessions: Sessions,
    pub(crate) links: Links,
}

/// Someone who may see redacted pages.
#[derive(Clone)]
pub(crate) struct Reader;

/// Someone who may change things, start servers and open sockets.
///
/// A page's socket offers two subprotocols: `clawmcp`, which the handler must accept, and one that
/// holds the page secret.
#[derive(Clone)]
pub(crate) struct Operator {
    /// Cancelled when this browser signs out, which must also end its sockets.
    pub(crate) signed_out: CancellationToken,
    /// Tells one signed-in browser from another. It opens nothing.
    pub(crate) sign_in: String,
}

impl Access {
    pub(crate) fn new(paths: &Paths, options: &Options, port: u16) -> Self {
        let token = options.token.as_ref().map_or_else(Token::random, Token::from);
        let is_https =
            options.origin.as_ref().map_or(options.tls.is_some(), PublicOrigin::is_https);
        Self {
            guard: guard(token, options),
            public_origin: options.origin.as_ref().map(ToString::to_string),
            sessions: Sessions::new(port, is_https),
            links: Links::new(paths),
        }
    }
}

/// Checks for `token` and the console's host names.
pub(crate) fn guard(token: Token, options: &Options) -> Guard {
    let hosts = options.hosts.iter().map(String::as_str);
    hosts
        .chain(options.origin.as_ref().map(PublicOrigin::host))
        .fold(Guard::new(token), Guard::allow_host)
}

/// Refuses other sites, and notes on the request who has sent it.
pub(crate) async fn identify(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut request, body) = request.into_parts();
    // A proxy may rewrite Host, and then our own pages' Origin no longer matches it.
    if request.headers.get(ORIGIN).zip(access.public_origin.as_ref()).is_some_and(|(a, b)| a == b) {
        request.headers.remove(ORIGIN);
    }
    if let Some(refusal) = access.guard.site_refusal(&request) {
        return refusal;
    }
    if access.guard.has_token(&request.headers) {
        request.extensions.insert(Reader);
        request
            .extensions
            .insert(Operator { signed_out: CancellationToken::new(), sign_in: "token".to_owned() });
    } else if let Some(session) = access.sessions.find(&request.headers) {
        request.extensions.insert(Reader);
        if session.has_page_secret(&request.headers) {
            request.extensions.insert(Operator {
                signed_out: session.ended,
                sign_in: session.page_secret_digest.to_string(),
            });
        }
    }
    next.run(Request::from_parts(request, body)).await
}

impl<S: Sync> FromRequestParts<S> for Reader {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Response> {
        request.extensions.get().cloned().ok_or_else(|| refusal(request))
    }
}

impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Response> {
        request.extensions.get().cloned().ok_or_else(|| refusal(request))
    }
}

fn refusal(request: &Parts) -> Response {
    let answer = if request.uri.path().starts_with("/api/") {
        let advice = "sign in with a link from `clawmcp console --link`, \
                      or send the token of --token-file as `Authorization: Bearer TOKEN`";
        ApiError::new(StatusCode::UNAUTHORIZED, "signed-out", advice).into_response()
    } else {
        sign_in::page()
    };
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], answer).into_response()
}

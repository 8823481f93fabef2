//! Who a request comes from, or else the response that turns it away.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use clawmcp_config::Digest;
use clawmcp_oversight::Cause;

use super::Endpoint;
use super::guard::bearer;
use super::holders::{Bearer, Holder};
use super::oidc::{Issuer, Rejection};

/// Who is let in besides the holders of tokens, and how fast.
#[derive(Default)]
pub struct Admission {
    /// The people to whom it gives tokens for this hub.
    pub issuer: Option<Arc<Issuer>>,
    /// For each client and each person.
    pub requests_per_minute: Option<NonZeroU32>,
}

/// One admitted request.
pub(super) struct Visit {
    pub(super) holder: Arc<Holder>,
    /// How long its token is still good, which is as long as it may listen.
    pub(super) lifetime: Duration,
}

impl Endpoint {
    pub(super) async fn admit(&self, headers: &HeaderMap) -> Result<Visit, Response> {
        let rulebook = self.holders.hub.broker.rulebook();
        let token = bearer(headers).ok_or_else(|| self.unauthorized(None))?;
        if matches!(rulebook.problem(), Some(Cause::Away(_))) {
            return Err(unavailable("the hub's database has been away for too long"));
        }
        let (sha256, mut lifetime) = (Digest::of(token).to_string(), Duration::MAX);
        let bearer = if self.guard.is_token(token) {
            Bearer::Unnamed
        } else if let Some(name) = rulebook.holder_of(&sha256) {
            Bearer::Client { name: name.clone(), sha256 }
        } else if let Some(issuer) = self.issuer.as_ref().filter(|_| token.contains('.')) {
            let person = Box::pin(issuer.verify(token)).await.map_err(|it| self.reject(it))?;
            lifetime = person.lifetime();
            Bearer::Person { name: person.name, groups: person.groups }
        } else if rulebook.is_stale() {
            // It may be a client's that was added meanwhile, and a 401 would have it sign in anew.
            return Err(unavailable("the hub's database is away, so this token cannot be checked"));
        } else {
            return Err(self.unauthorized(Some("it is neither a client's token nor a JWT")));
        };
        // By the rules as they are after the wait for a provider's keys.
        if !bearer.is_let_in(&self.holders.hub.broker.rulebook()) {
            let reason = "the hub's operator has removed you, or a group of yours\n";
            return Err((StatusCode::FORBIDDEN, reason).into_response());
        }
        Ok(Visit { holder: self.holders.of(bearer), lifetime })
    }

    fn reject(&self, rejection: Rejection) -> Response {
        match rejection {
            Rejection::Invalid(reason) => self.unauthorized(Some(reason)),
            Rejection::NoKeys => unavailable("the identity provider's keys could not be fetched"),
            Rejection::Scope => {
                let reason = "it lacks a scope that the hub requires";
                self.challenge(StatusCode::FORBIDDEN, Some(("insufficient_scope", reason)))
            }
        }
    }

    fn unauthorized(&self, reason: Option<&'static str>) -> Response {
        self.challenge(StatusCode::UNAUTHORIZED, reason.map(|reason| ("invalid_token", reason)))
    }

    fn challenge(&self, status: StatusCode, error: Option<(&str, &str)>) -> Response {
        let Some(issuer) = &self.issuer else {
            let advice = "send the hub's token as `Authorization: Bearer TOKEN`\n";
            return (status, [(WWW_AUTHENTICATE, "Bearer")], advice).into_response();
        };
        let (stated, advice) = match error {
            Some((code, reason)) => (
                format!(r#"error="{code}", error_description="{reason}", "#),
                format!("this token is refused: {reason}\n"),
            ),
            None => (String::new(), "sign in first; your MCP client knows how\n".to_owned()),
        };
        let challenge = format!("Bearer {stated}{}", issuer.challenge());
        (status, [(WWW_AUTHENTICATE, challenge)], advice).into_response()
    }
}

fn unavailable(reason: &str) -> Response {
    let advice = format!("{reason}; try again later\n");
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "5")], advice).into_response()
}

//! The signed-out page, and the routes that begin and end a session.

use std::sync::Arc;

use askama::Template;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use super::{Access, Operator};
use crate::api::{ApiError, Body};

/// Anyone may send this body.
const MAX_BODY_BYTES: usize = 16 << 10;

pub(crate) fn routes<S>(access: Arc<Access>) -> Router<S> {
    Router::new()
        .route("/sign-in", get(async || page()))
        .route("/api/session", post(begin).delete(end).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)))
        .with_state(access)
}

#[derive(Template)]
#[template(path = "sign-in.html")]
struct SignIn;

pub(super) fn page() -> Response {
    crate::page::render(&SignIn)
}

#[derive(Deserialize)]
struct Proof {
    /// A link's secret, or the console's token.
    secret: String,
}

async fn begin(
    State(access): State<Arc<Access>>,
    Body(Proof { secret }): Body<Proof>,
) -> Result<impl IntoResponse, ApiError> {
    let known = access.clone();
    let is_right = move || Ok(known.guard.is_token(&secret) || known.links.redeem(&secret));
    if !crate::api::blocking(is_right).await? {
        let reason = "That link has been used or has expired, or the token is wrong.";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "refused", reason));
    }
    let (cookie, page_secret) = access.sessions.begin();
    Ok(([(SET_COOKIE, cookie)], Json(json!({"pageSecret": page_secret.expose()}))))
}

async fn end(operator: Operator, State(access): State<Arc<Access>>) -> impl IntoResponse {
    operator.signed_out.cancel();
    ([(SET_COOKIE, access.sessions.expired_cookie())], Json(json!({})))
}

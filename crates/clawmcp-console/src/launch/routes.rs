//! All that the launch listener serves. No cookie counts here, so another site can borrow nothing.

use std::sync::Arc;

use askama::Template;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, SEC_WEBSOCKET_PROTOCOL};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use clawmcp_apps::Visitor;
use serde::Deserialize;
use serde_json::json;

use super::links::Links;
use crate::apps::GUEST_ANCESTORS;
use crate::apps::socket::{self, Pages, Peer, Resumption};
use crate::{assets, headers, page};

const MAX_BODY_BYTES: usize = 1024;
const EXPIRED: (StatusCode, &str) = (StatusCode::GONE, "this link has expired\n");

pub(super) fn router(links: Arc<Links>) -> Router {
    Router::new()
        .route("/", get(show))
        .route("/assets/{*name}", get(assets::serve_to_guest))
        .route("/pass", post(admit))
        .route("/view", get(connect).with_state((links.clone(), Pages::default())))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(map_response(headers::protect))
        .with_state(links)
}

#[derive(Template)]
#[template(path = "launch.html")]
struct LaunchPage;

async fn show(State(links): State<Arc<Links>>) -> Response {
    let sandbox = links.host.sandbox_origin(&links.origin);
    let policy = headers::content_security_policy(
        sandbox.as_deref().unwrap_or(headers::NOBODY),
        GUEST_ANCESTORS,
    );
    ([(CONTENT_SECURITY_POLICY, policy)], page::render(&LaunchPage)).into_response()
}

#[derive(Deserialize)]
struct Proof {
    ticket: String,
    /// From an earlier load of the page.
    pass: Option<String>,
}

async fn admit(State(links): State<Arc<Links>>, Json(proof): Json<Proof>) -> Response {
    let resumed = proof.pass.and_then(|pass| links.tickets.resume(&pass));
    match resumed.or_else(|| links.tickets.redeem(&proof.ticket)) {
        Some(admission) => {
            Json(json!({"pass": admission.pass, "view": admission.view})).into_response()
        }
        None => EXPIRED.into_response(),
    }
}

/// The pass comes as a subprotocol, since proxies log URLs.
async fn connect(
    State((links, pages)): State<(Arc<Links>, Pages)>,
    Query(resumption): Query<Resumption>,
    request: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let offered = request.get(SEC_WEBSOCKET_PROTOCOL).and_then(|offered| offered.to_str().ok());
    let pass = offered
        .and_then(|offered| offered.split(',').find_map(|one| one.trim().strip_prefix("pass.")));
    let Some(admission) = pass.and_then(|pass| links.tickets.resume(pass)) else {
        return EXPIRED.into_response();
    };
    let Ok(place) = admission.pages.try_acquire_owned() else {
        return (StatusCode::TOO_MANY_REQUESTS, "too many pages show this App\n").into_response();
    };
    socket::limited(upgrade).on_upgrade(async move |socket| {
        let open = |visitor| Peer::new(links.host.connect(visitor, links.origin.clone()), None);
        pages
            .serve(socket, (Visitor::Guest(admission.view), resumption), admission.ended, open)
            .await;
        drop(place);
    })
}

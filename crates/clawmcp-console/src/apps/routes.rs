//! The Apps page and its socket.

use std::sync::Arc;

use askama::Template;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{Query, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, HOST};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use clawmcp_apps::{Host, Visitor};
use clawmcp_broker::Broker;
use clawmcp_chat::Chat;
use tokio::sync::watch;
use url::Url;

use super::chat::Pane;
use super::sandbox::Switch;
use super::socket::{self, Pages, Peer, Resumption};
use crate::access::{Operator, Reader};
use crate::{headers, page};

pub(super) const PATH: &str = "/apps";

/// What these handlers use.
pub(super) struct Site {
    pub(super) host: Host,
    pub(super) chat: Chat,
    pub(super) broker: Broker,
    pub(super) switch: watch::Receiver<Switch>,
    pub(super) pages: Pages,
    /// Where browsers reach the console.
    pub(super) origin: Url,
    /// Whether `origin` was given, rather than being the listener's own address.
    pub(super) has_public_origin: bool,
}

pub(super) fn router(site: Site) -> Router {
    Router::new()
        .route(PATH, get(show))
        .route("/api/apps", get(connect))
        .route("/api/apps/switch", get(switch))
        .with_state(Arc::new(site))
}

#[derive(Template)]
#[template(path = "apps.html")]
struct AppsPage {
    rules_problem: Option<String>,
}

#[derive(Template)]
#[template(path = "apps-off.html")]
struct AppsOff;

async fn show(_: Reader, State(site): State<Arc<Site>>, request: HeaderMap) -> Response {
    let sandbox = site.page_origin(&request).and_then(|origin| site.host.sandbox_origin(&origin));
    let Some(sandbox) = sandbox else { return page::render(&AppsOff) };
    let policy = headers::content_security_policy(&sandbox, headers::NOBODY);
    let rules_problem = page::rules_problem(&site.broker.rulebook());
    ([(CONTENT_SECURITY_POLICY, policy)], page::render(&AppsPage { rules_problem })).into_response()
}

async fn switch(_: Operator, State(site): State<Arc<Site>>) -> Json<Switch> {
    Json(site.switch.borrow().clone())
}

async fn connect(
    operator: Operator,
    State(site): State<Arc<Site>>,
    Query(resumption): Query<Resumption>,
    request: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let origin = site.page_origin(&request).filter(|it| site.host.sandbox_origin(it).is_some());
    let Some(origin) = origin else {
        return (StatusCode::NOT_FOUND, "Apps are off\n").into_response();
    };
    socket::limited(upgrade).on_upgrade(async move |socket| {
        let open = |visitor| {
            let page = site.host.connect(visitor, origin);
            let pane = Pane::new(site.chat.clone(), site.host.clone(), page.outbox().clone());
            Peer::new(page, Some(pane))
        };
        let who = (Visitor::Operator(operator.sign_in), resumption);
        site.pages.serve(socket, who, operator.signed_out, open).await;
    })
}

impl Site {
    /// The origin of the page that made a request, whose `Host` has passed the guard.
    fn page_origin(&self, request: &HeaderMap) -> Option<Url> {
        let host = request.get(HOST).and_then(|host| host.to_str().ok());
        match host.filter(|_| !self.has_public_origin) {
            Some(host) => Url::parse(&format!("{}://{host}", self.origin.scheme())).ok(),
            None => Some(self.origin.clone()),
        }
    }
}

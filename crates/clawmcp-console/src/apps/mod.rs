//! The Apps page, its socket, and the sandbox listener.

mod chat;
mod markdown;
mod protected;
mod sandbox;
pub(crate) mod socket;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_SECURITY_POLICY, HOST};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use url::Url;

pub(crate) use self::sandbox::Sandbox;
use crate::access::Reader;
use crate::console::Shared;
use crate::{headers, page};

const PATH: &str = "/apps";

pub(crate) fn routes() -> Router<Arc<Shared>> {
    Router::new().route(PATH, get(show)).route("/api/apps", get(socket::upgrade))
}

#[derive(Template)]
#[template(path = "apps.html")]
struct AppsPage {
    rules_problem: Option<String>,
}

#[derive(Template)]
#[template(path = "apps-off.html")]
struct AppsOff {
    /// They were switched on after the console started.
    needs_restart: bool,
}

async fn show(_: Reader, State(shared): State<Arc<Shared>>, request: HeaderMap) -> Response {
    // A broken edit keeps the last good config in force.
    let is_on =
        shared.registry.config().map_or(shared.apps.is_some(), |config| config.apps_enabled());
    match shared.apps.as_ref().zip(shared.page_origin(&request)).filter(|_| is_on) {
        Some((host, origin)) => {
            let policy =
                headers::content_security_policy(&host.sandbox_origin(&origin), headers::NOBODY);
            let rules_problem = page::rules_problem(&shared.hub.broker().rulebook());
            ([(CONTENT_SECURITY_POLICY, policy)], page::render(&AppsPage { rules_problem }))
                .into_response()
        }
        None => page::render(&AppsOff { needs_restart: is_on }),
    }
}

impl Shared {
    /// The origin of the page that made a request, whose `Host` has passed the guard.
    fn page_origin(&self, request: &HeaderMap) -> Option<Url> {
        let own = Url::parse(&self.origin).ok()?;
        let host = request.get(HOST).and_then(|host| host.to_str().ok());
        match host.filter(|_| !self.has_public_origin) {
            Some(host) => Url::parse(&format!("{}://{host}", own.scheme())).ok(),
            None => Some(own),
        }
    }
}

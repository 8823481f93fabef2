//! The second origin. It serves one document, the proxy, under the policy of the view that it holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use url::Url;

use crate::tab::Tab;
use crate::{lock, random_id};

const PROXY: &str = include_str!("../assets/proxy.js");

/// Where the sandbox listens.
#[derive(Clone)]
pub struct Placement {
    /// The listener's port.
    pub port: u16,
    /// Its public origin. Without it, a page's own host is used with `port`.
    pub origin: Option<Url>,
    /// Other listeners that no App may be allowed to reach, such as the Gateway's.
    pub protected: Vec<Url>,
}

pub(crate) struct Sandbox {
    page_url: Url,
    guest_ancestors: Vec<String>,
    placement: Mutex<Option<Placement>>,
    frames: Arc<Frames>,
}

/// The frames that pages have been told to load, by a key that only their page knows.
#[derive(Default)]
struct Frames(Mutex<HashMap<String, Frame>>);

struct Frame {
    policy: String,
    page_origin: String,
}

/// A frame can be loaded until this is dropped.
pub(crate) struct Admission {
    frames: Arc<Frames>,
    key: String,
    pub(crate) url: Url,
}

impl Sandbox {
    pub(crate) fn new(page_url: Url, guest_ancestors: Vec<String>) -> Self {
        Self { page_url, guest_ancestors, placement: Mutex::default(), frames: Arc::default() }
    }

    pub(crate) fn place(&self, placement: Option<Placement>) {
        *lock(&self.placement) = placement;
    }

    pub(crate) fn router(&self) -> Router {
        Router::new()
            .route("/sandbox/{key}", axum::routing::get(proxy))
            .with_state(self.frames.clone())
    }

    /// Where a page of this origin finds it.
    pub(crate) fn url_for(&self, page: &Url) -> Option<Url> {
        lock(&self.placement).as_ref().map(|placement| placement.url_for(page))
    }

    /// The listeners that a view on this page may never be allowed to reach, and where it is shown.
    pub(crate) fn surroundings(&self, page: &Url) -> Option<(Vec<Url>, Url)> {
        let placement = lock(&self.placement).clone()?;
        let (url, listener) = (placement.url_for(page), with_port(&self.page_url, placement.port));
        let own = [page.clone(), self.page_url.clone(), url.clone(), listener];
        Some((own.into_iter().chain(placement.protected).collect(), url))
    }

    pub(crate) fn admit(&self, tab: &Tab, mut url: Url, policy: &str) -> Admission {
        let (key, page_origin) = (random_id(), tab.origin.origin().ascii_serialization());
        url.set_path(&format!("/sandbox/{key}"));
        // A browser checks every ancestor, not only the page.
        let mut policy = format!("{policy}; frame-ancestors {page_origin}");
        if tab.is_guest() {
            policy.extend(self.guest_ancestors.iter().flat_map(|site| [" ", site]));
        }
        lock(&self.frames.0).insert(key.clone(), Frame { policy, page_origin });
        Admission { frames: self.frames.clone(), key, url }
    }
}

impl Placement {
    fn url_for(&self, page: &Url) -> Url {
        self.origin.clone().unwrap_or_else(|| with_port(page, self.port))
    }
}

fn with_port(url: &Url, port: u16) -> Url {
    let mut url = url.clone();
    let _ = url.set_port(Some(port));
    url
}

impl Drop for Admission {
    fn drop(&mut self) {
        lock(&self.frames.0).remove(&self.key);
    }
}

async fn proxy(State(frames): State<Arc<Frames>>, Path(key): Path<String>) -> Response {
    let frames = lock(&frames.0);
    let Some(Frame { policy, page_origin }) = frames.get(&key) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    // The view is a `srcdoc` frame, so it inherits this policy.
    let headers = [
        ("content-security-policy", policy.as_str()),
        ("permissions-policy", "camera=(), microphone=(), geolocation=()"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("x-dns-prefetch-control", "off"),
        ("origin-agent-cluster", "?1"),
        ("cache-control", "no-store"),
    ];
    let page_origin: String =
        url::form_urlencoded::byte_serialize(page_origin.as_bytes()).collect();
    let html = format!(
        "<!doctype html><html data-page=\"{page_origin}\"><meta charset=\"utf-8\"><title>App</title>\
         <meta name=\"color-scheme\" content=\"light dark\">\
         <style>html,body,iframe{{display:block;width:100%;height:100%;margin:0;border:0}}</style>\
         <body><script type=\"module\">{PROXY}</script>"
    );
    (headers, Html(html)).into_response()
}

//! The second origin. It serves one document, the proxy, under the policy of the view that it holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use url::Url;

use crate::host::Shared;
use crate::page::Tab;
use crate::{Host, lock, random_id};

const PROXY: &str = include_str!("../assets/proxy.js");

/// The frames that pages have been told to load, by a key that only their page knows.
#[derive(Default)]
pub(crate) struct Frames(Mutex<HashMap<String, Frame>>);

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

impl Shared {
    /// Where a page of this origin finds the sandbox.
    pub(crate) fn sandbox_for(&self, page: &Url) -> Url {
        self.options.sandbox_origin.clone().unwrap_or_else(|| {
            let mut beside = page.clone();
            let _ = beside.set_port(Some(self.options.sandbox_port));
            beside
        })
    }

    /// The listeners that a view on this page may never be allowed to reach.
    pub(crate) fn protected_from(&self, page: &Url) -> Vec<Url> {
        let mut listener = self.options.page_url.clone();
        let _ = listener.set_port(Some(self.options.sandbox_port));
        let own = [page.clone(), self.options.page_url.clone(), self.sandbox_for(page), listener];
        own.into_iter().chain(self.options.protected.iter().cloned()).collect()
    }

    pub(crate) fn admit_frame(&self, tab: &Tab, policy: &str) -> Admission {
        let page = &tab.origin;
        let (key, page_origin) = (random_id(), page.origin().ascii_serialization());
        let mut url = self.sandbox_for(page);
        url.set_path(&format!("/sandbox/{key}"));
        // A browser checks every ancestor, not only the page.
        let mut policy = format!("{policy}; frame-ancestors {page_origin}");
        if tab.is_guest() {
            policy.extend(self.options.guest_ancestors.iter().flat_map(|site| [" ", site]));
        }
        lock(&self.frames.0).insert(key.clone(), Frame { policy, page_origin });
        Admission { frames: self.frames.clone(), key, url }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        lock(&self.frames.0).remove(&self.key);
    }
}

impl Host {
    /// All that the sandbox listener serves.
    pub fn sandbox_router(&self) -> Router {
        Router::new()
            .route("/sandbox/{key}", axum::routing::get(proxy))
            .with_state(self.0.frames.clone())
    }

    /// The origin that a page of `page`'s origin must be allowed to frame.
    pub fn sandbox_origin(&self, page: &Url) -> String {
        self.0.sandbox_for(page).origin().ascii_serialization()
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

//! The settings page.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::response::Response;
use axum::routing::get;

use crate::access::Reader;
use crate::console::Shared;

pub(crate) const PATH: &str = "/settings/mcp";

pub(crate) fn routes() -> Router<Arc<Shared>> {
    Router::new().route(PATH, get(page)).route("/mcp", get(page))
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Page;

async fn page(_: Reader) -> Response {
    crate::page::render(&Page)
}

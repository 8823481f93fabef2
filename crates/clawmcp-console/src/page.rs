//! Turns templates into responses.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

pub(crate) fn render(template: &impl Template) -> Response {
    match template.render() {
        Ok(html) => Html(html).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

#[derive(Template)]
#[template(path = "not-found.html")]
struct NotFound;

pub(crate) async fn not_found() -> Response {
    (StatusCode::NOT_FOUND, render(&NotFound)).into_response()
}

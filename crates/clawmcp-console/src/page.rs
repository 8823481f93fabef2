//! Turns templates into responses.

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use clawmcp_oversight::{Cause, Rulebook};

use crate::access::Reader;

pub(crate) fn render(template: &impl Template) -> Response {
    match template.render() {
        Ok(html) => Html(html).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// What a page says while a file of the rules cannot be used.
pub(crate) fn rules_problem(rulebook: &Rulebook) -> Option<String> {
    let (Cause::Broken(problem) | Cause::Away(problem)) = rulebook.problem()? else { return None };
    Some(format!("Every tool is denied until this is mended: {problem}"))
}

#[derive(Template)]
#[template(path = "not-found.html")]
struct NotFound {
    is_signed_in: bool,
}

pub(crate) async fn not_found(reader: Option<Extension<Reader>>) -> Response {
    (StatusCode::NOT_FOUND, render(&NotFound { is_signed_in: reader.is_some() })).into_response()
}

//! The history page, and the route behind it.

mod chart;

use std::ops::ControlFlow;
use std::sync::Arc;

use askama::Template;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use clawmcp_oversight::history::Filter;
use clawmcp_oversight::{Oversight, Time};
use serde::Deserialize;
use serde_json::json;

use self::chart::Tally;
use crate::access::{Operator, Reader};
use crate::api::{Answer, ApiError, blocking};

const DEFAULT_RECORDS: usize = 200;
const MAX_RECORDS: usize = 1000;
/// About a second's work.
const MAX_COUNTED: usize = 1_000_000;

pub(crate) fn routes<S>(oversight: Arc<Oversight>) -> Router<S> {
    Router::new()
        .route("/history", get(page))
        .route("/api/history", get(read))
        .with_state(oversight)
}

#[derive(Template)]
#[template(path = "history.html")]
struct Page;

async fn page(_: Reader) -> Response {
    crate::page::render(&Page)
}

/// An empty filter is none, as a form sends it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Wanted {
    since: String,
    client: String,
    server: String,
    tool: String,
    limit: Option<usize>,
}

/// It takes an [`Operator`], since kept arguments may be private.
async fn read(
    _: Operator,
    State(oversight): State<Arc<Oversight>>,
    query: Result<Query<Wanted>, QueryRejection>,
) -> Answer {
    let bad = |why: String| ApiError::new(StatusCode::BAD_REQUEST, "bad-request", why);
    let Query(wanted) = query.map_err(|refusal| bad(refusal.body_text()))?;
    let stated = |text: String| Some(text).filter(|it| !it.is_empty());
    let since = stated(wanted.since).map(|text| text.parse::<Time>()).transpose();
    let since = since.map_err(|expected| bad(format!("`since`: {expected}")))?;
    let filter = Filter {
        since: since.unwrap_or_default(),
        client: stated(wanted.client.to_lowercase()),
        server: stated(wanted.server),
        tool: stated(wanted.tool),
    };
    let limit = wanted.limit.unwrap_or(DEFAULT_RECORDS).min(MAX_RECORDS);
    blocking(move || report(&oversight, &filter, limit)).await
}

fn report(oversight: &Oversight, filter: &Filter, limit: usize) -> Answer {
    // The console's own last calls may not have been written yet.
    oversight.flush();
    let (mut records, mut tally, mut total) = (Vec::new(), Tally::default(), 0);
    oversight.scan(filter, |record| {
        tally.add(&record);
        records.extend((total < limit).then_some(record));
        total += 1;
        if total < MAX_COUNTED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    records.sort_by_key(|record| std::cmp::Reverse(record.time));
    let is_complete = total < MAX_COUNTED;
    // A stretch that was not counted must not look like a quiet one.
    let start = Some(filter.since).filter(|since| is_complete && *since != Time::default());
    let rulebook = oversight.current();
    Ok(Json(json!({
        "records": records,
        "total": total,
        "isComplete": is_complete,
        "chart": tally.chart(start, Time::now()),
        "keptDays": rulebook.settings().history_days,
        "keepsArguments": rulebook.settings().history_arguments,
    })))
}

//! The calls that wait for an answer, and the grants that answers have made.
//!
//! Even reading takes an [`Operator`], since a call's arguments may be private.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use clawmcp_oversight::Oversight;
use clawmcp_oversight::approvals::{self, Place};
use serde::Deserialize;
use serde_json::json;

use crate::access::Operator;
use crate::api::{Answer, ApiError, Body, blocking};

pub(crate) fn routes<S>(oversight: Arc<Oversight>) -> Router<S> {
    Router::new()
        .route("/api/approvals", get(list))
        .route("/api/approvals/allow", post(allow))
        .route("/api/approvals/deny", post(deny))
        .route("/api/approvals/revoke", post(revoke))
        .with_state(oversight)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Identified {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Allowing {
    id: String,
    for_seconds: Option<NonZeroU32>,
}

async fn list(_: Operator, State(oversight): State<Arc<Oversight>>) -> Answer {
    blocking(move || {
        let rulebook = oversight.current();
        let grants: Vec<_> = rulebook.grants().collect();
        Ok(Json(json!({"approvals": oversight.approvals()?, "grants": grants})))
    })
    .await
}

async fn allow(
    _: Operator,
    State(oversight): State<Arc<Oversight>>,
    Body(Allowing { id, for_seconds }): Body<Allowing>,
) -> Answer {
    let grant = for_seconds.map(|seconds| Duration::from_secs(seconds.get().into()));
    blocking(move || answer(&oversight, &id, true, grant)).await
}

async fn deny(
    _: Operator,
    State(oversight): State<Arc<Oversight>>,
    Body(Identified { id }): Body<Identified>,
) -> Answer {
    blocking(move || answer(&oversight, &id, false, None)).await
}

fn answer(oversight: &Oversight, id: &str, allows: bool, grant: Option<Duration>) -> Answer {
    oversight.answer(id, approvals::Answer { allows, place: Place::Console }, grant)?;
    Ok(Json(json!({})))
}

async fn revoke(
    _: Operator,
    State(oversight): State<Arc<Oversight>>,
    Body(Identified { id }): Body<Identified>,
) -> Answer {
    let revoked = blocking(move || Ok(oversight.revoke_grant(&id)?)).await?;
    let advice = "no grant has that id: it has ended or has been revoked";
    revoked.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "unknown-grant", advice))?;
    Ok(Json(json!({})))
}

//! What the operator has typed and not yet sent.
//!
//! It may hold secrets, so it stays in memory: neither the browser nor the disk stores it.

use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::access::Operator;
use crate::api::Body;
use crate::lock;

const MAX_DRAFTS: usize = 64;
const MAX_DRAFT_BYTES: usize = 1 << 20;

/// The oldest first, each until the browser that sent it signs out.
type Drafts = Arc<Mutex<Vec<(CancellationToken, Draft)>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
    name: String,
    /// Null discards it.
    #[serde(rename = "draft")]
    content: Value,
}

pub(super) fn routes<S>() -> Router<S> {
    Router::new()
        .route("/api/drafts", get(list).put(keep))
        .layer(DefaultBodyLimit::max(MAX_DRAFT_BYTES))
        .with_state(Drafts::default())
}

async fn list(_: Operator, State(drafts): State<Drafts>) -> Json<Value> {
    let drafts = lock(&drafts);
    let live = drafts.iter().filter(|(signed_out, _)| !signed_out.is_cancelled());
    let live: Map<_, _> = live.map(|(_, it)| (it.name.clone(), it.content.clone())).collect();
    Json(json!({"drafts": live}))
}

async fn keep(
    operator: Operator,
    State(drafts): State<Drafts>,
    Body(draft): Body<Draft>,
) -> Json<Value> {
    let mut drafts = lock(&drafts);
    drafts.retain(|(signed_out, kept)| kept.name != draft.name && !signed_out.is_cancelled());
    if !draft.content.is_null() {
        drafts.push((operator.signed_out, draft));
    }
    if drafts.len() > MAX_DRAFTS {
        drafts.remove(0);
    }
    Json(json!({}))
}

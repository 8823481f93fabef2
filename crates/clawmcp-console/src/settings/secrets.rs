//! Moving a server's literal secrets into the store.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use clawmcp_registry::internal::clients::{SecretMove, keep_own_program};
use serde_json::json;

use super::{Named, Settings, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

pub(super) async fn store(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(named): Body<Named>,
) -> Answer {
    with_registry(&settings, move |registry| {
        let program = keep_own_program(registry.paths())
            .map_err(|it| ApiError::caused(StatusCode::INTERNAL_SERVER_ERROR, "internal", &it))?;
        Ok(Json(json!(SecretMove { program, names: vec![named.server] }.apply(registry)?)))
    })
    .await
}

//! The service's running copies of the servers.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use clawmcp_service::Service;
use serde::Deserialize;
use serde_json::json;

use super::{Settings, upstream};
use crate::access::{Operator, Reader};
use crate::api::{Answer, Body};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Instance {
    id: u64,
}

pub(super) async fn read(_: Reader, State(settings): State<Arc<Settings>>) -> Answer {
    let status = Service::of(settings.registry.paths()).status().await;
    Ok(Json(json!(status.map_err(|error| upstream("service", &error))?)))
}

pub(super) async fn restart(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(instance): Body<Instance>,
) -> Answer {
    let restarted = Service::of(settings.registry.paths()).restart_instance(instance.id).await;
    restarted.map_err(|error| upstream("service", &error))?;
    Ok(Json(json!({})))
}

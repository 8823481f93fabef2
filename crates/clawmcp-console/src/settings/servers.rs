//! Adding, removing and switching a server.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use clawmcp_registry::internal::clients::{Import, Locations};
use clawmcp_registry::internal::note_transport;
use clawmcp_registry::{Registry, pool_options};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Named, Settings, config, tools, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Addition {
    server: String,
    entry: Map<String, Value>,
    /// Connect first, and save only if that works.
    #[serde(default)]
    probe: bool,
}

pub(super) async fn add(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(addition): Body<Addition>,
) -> Answer {
    let mut entry = Value::Object(addition.entry);
    let config = config(&settings).await?;
    let server = Registry::preview_add(&config, &addition.server, &entry)?;
    if server.is_enabled() && server.launch().is_none() {
        let reason = "a server needs a `command` or a `url`";
        return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "config", reason));
    }
    let mut probed = None;
    // Nobody can be signed in to a server that is not saved yet.
    if addition.probe && server.is_enabled() && !server.uses_oauth() {
        probed = Some(tools::reach(server.clone(), pool_options(&config).await_downloads()).await?);
    }
    note_transport(&mut entry, &server, probed.as_ref().map(|it| it.transport));
    with_registry(&settings, move |registry| Ok(registry.add(&addition.server, entry)?)).await?;
    Ok(Json(json!({"tools": probed.map(|it| it.tools)})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Snippet {
    text: String,
    /// The name for a snippet that is one entry alone.
    #[serde(default)]
    server: String,
}

/// Saves the servers of a pasted snippet, as `import -` does.
pub(super) async fn import(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(Snippet { text, server }): Body<Snippet>,
) -> Answer {
    let refusal = |error: &dyn std::error::Error| {
        ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "import", error.to_string())
    };
    with_registry(&settings, move |registry| {
        let project = std::env::current_dir().map_err(|error| refusal(&error))?;
        let locations =
            Locations::new(registry.environment(), project).map_err(|error| refusal(&error))?;
        let name = Some(server.trim()).filter(|name| !name.is_empty());
        let import = Import::from_snippet(text.as_bytes(), name, &locations);
        Ok(Json(json!(import.map_err(|error| refusal(&error))?.apply(registry)?)))
    })
    .await
}

pub(super) async fn remove(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(named): Body<Named>,
) -> Answer {
    with_registry(&settings, move |registry| Ok(registry.unset(&named.server)?)).await?;
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Switch {
    server: String,
    on: bool,
}

pub(super) async fn switch(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(switch): Body<Switch>,
) -> Answer {
    with_registry(&settings, move |registry| Ok(registry.switch(&switch.server, switch.on)?))
        .await?;
    Ok(Json(json!({})))
}

//! Mending a config file that has a syntax error.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use clawmcp_config::{BrokenFile, ConfigError};
use clawmcp_registry::{Error, Registry};
use serde::Deserialize;
use serde_json::json;

use super::section::{located, problem};
use super::{Settings, with_registry};
use crate::access::Operator;
use crate::api::{Answer, Body};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    /// The text that [`read`] gave.
    base: String,
    text: String,
}

pub(super) async fn read(_: Operator, State(settings): State<Arc<Settings>>) -> Answer {
    with_registry(&settings, |registry| {
        let file = broken_file(registry)?.and_then(|file| {
            let error = file.error_in(&file.shown)?;
            let problem = problem((error.line, error.column), &error.reason);
            Some(json!({"path": file.path.display().to_string(), "text": file.shown, "problem": problem}))
        });
        Ok(Json(json!({"file": file})))
    })
    .await
}

pub(super) async fn check(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(Edit { base, text }): Body<Edit>,
) -> Answer {
    with_registry(&settings, move |registry| {
        let file = broken_file(registry)?.filter(|file| file.shown == base);
        match file.and_then(|file| file.error_in(&text)) {
            Some(error) => Err(located(ConfigError::SectionSyntax(error).into(), &text)),
            None => Ok(Json(json!({}))),
        }
    })
    .await
}

pub(super) async fn save(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(Edit { base, text }): Body<Edit>,
) -> Answer {
    with_registry(&settings, move |registry| {
        BrokenFile::mend(registry.paths(), registry.environment(), &base, &text)
            .map_err(|error| located(error.into(), &text))?;
        Ok(Json(json!({})))
    })
    .await
}

fn broken_file(registry: &Registry) -> Result<Option<BrokenFile>, Error> {
    Ok(BrokenFile::find(registry.paths(), registry.environment())?)
}

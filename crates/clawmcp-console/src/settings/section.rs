//! The editor's routes: read, check, save and publish the `mcp` section.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use clawmcp_config::{ConfigError, Merge, SectionText};
use clawmcp_gateway::Endpoint;
use clawmcp_registry::{Error, Registry};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Settings, config, upstream, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

/// Not for a reader: a comment may hold a secret that no rule can recognise.
pub(super) async fn read(_: Operator, State(settings): State<Arc<Settings>>) -> Answer {
    with_registry(&settings, current).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    text: String,
    /// What `text` was made from. Changes that were saved since then are kept.
    base: Option<String>,
    /// In the place of `base`: any change that was saved since then is a conflict.
    revision: Option<String>,
}

impl Edit {
    fn merged_into(&self, saved: &SectionText) -> Result<Merge, ConfigError> {
        let base = self.base.as_ref().unwrap_or(&saved.text);
        saved.merge(base, &self.text).map_err(ConfigError::SectionSyntax)
    }
}

pub(super) async fn check(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(edit): Body<Edit>,
) -> Answer {
    with_registry(&settings, move |registry| {
        let config = registry.config()?;
        let refusal = |error: ConfigError| located(error.into(), &edit.text);
        match edit.merged_into(&config.section_text().map_err(refusal)?).map_err(refusal)? {
            Merge::Clean(text) => config.check_section_text(&text).map_err(refusal)?,
            Merge::Conflict(conflict) => return Err(conflicting(&conflict)),
        }
        Ok(Json(json!({})))
    })
    .await
}

pub(super) async fn save(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(edit): Body<Edit>,
) -> Answer {
    if edit.base.is_none() && edit.revision.is_none() {
        let advice = "give the `base` text or the `revision` that the edit began from";
        return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "bad-request", advice));
    }
    with_registry(&settings, move |registry| {
        let saving = registry.edit(|draft| {
            let saved = draft.before().section_text()?;
            match edit.merged_into(&saved)? {
                Merge::Clean(text) => {
                    draft.set_section_text(
                        &text,
                        edit.revision.as_ref().unwrap_or(&saved.revision),
                    )?;
                    Ok(Ok(json!(draft.renames())))
                }
                Merge::Conflict(conflict) => Ok(Err(conflicting(&conflict))),
            }
        });
        let renamed = saving.map_err(|error| located(error, &edit.text))??;
        let mut answer = current(registry)?;
        answer.0["renamed"] = renamed;
        Ok(answer)
    })
    .await
}

fn conflicting(conflict: &clawmcp_config::Conflict) -> ApiError {
    let message = "a value that the edit changes has been changed elsewhere too";
    ApiError::new(StatusCode::CONFLICT, "conflict", message).with("conflict", json!(conflict))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Consent {
    /// Servers that only the Gateway has, and that it may lose.
    #[serde(default)]
    remove: Vec<String>,
}

pub(super) async fn publish(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(consent): Body<Consent>,
) -> Answer {
    let overrides = settings.gateway.clone();
    let endpoint = with_registry(&settings, |registry| {
        Endpoint::resolve(registry.paths(), registry.environment(), overrides)
            .map_err(|error| upstream("gateway", &error))
    })
    .await?;
    let publication =
        clawmcp_gateway::publish(&endpoint, &config(&settings).await?, &consent.remove).await;
    let mut answer = json!(publication.map_err(|error| match error {
        // Its own advice names the flags of `serve`.
        clawmcp_gateway::Error::Unauthorized(refusal) => ApiError::new(
            StatusCode::FAILED_DEPENDENCY,
            "gateway",
            format!("the Gateway rejected the credentials: {refusal}. Start the console with `--gateway-token-file`"),
        ),
        other => upstream("gateway", &other),
    })?);
    answer["gateway"] = endpoint.to_string().into();
    Ok(Json(answer))
}

fn current(registry: &Registry) -> Answer {
    Ok(Json(json!(registry.config()?.section_text().map_err(Error::from)?)))
}

/// Adds `problems`, each with its line and column in the editor's text.
pub(super) fn located(error: Error, text: &str) -> ApiError {
    let problems = match &error {
        Error::Config(ConfigError::SectionSyntax(error)) => {
            vec![problem((error.line, error.column), &error.reason)]
        }
        Error::Config(ConfigError::Invalid(issues)) => {
            let places = SectionText::locate(text, issues).into_iter();
            places.zip(issues).map(|(place, issue)| problem(place, &issue.to_string())).collect()
        }
        _ => return error.into(),
    };
    ApiError::from(error).with("problems", problems.into())
}

pub(super) fn problem((line, column): (usize, usize), message: &str) -> Value {
    json!({"line": line, "column": column, "message": message})
}

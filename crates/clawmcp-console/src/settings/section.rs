//! The editor's routes: read, check, save and publish the `mcp` section.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use clawmcp_config::{ConfigError, SectionText};
use clawmcp_gateway::Endpoint;
use clawmcp_registry::{Error, Registry};
use serde::Deserialize;
use serde_json::json;

use super::{Settings, config, upstream, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

/// Not for a reader: a comment may hold a secret that no rule can recognise.
pub(super) async fn read(_: Operator, State(settings): State<Arc<Settings>>) -> Answer {
    with_registry(&settings, current).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Text {
    text: String,
}

pub(super) async fn check(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(Text { text }): Body<Text>,
) -> Answer {
    with_registry(&settings, move |registry| {
        registry
            .config()?
            .check_section_text(&text)
            .map_err(|error| located(error.into(), &text))?;
        Ok(Json(json!({})))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    text: String,
    revision: String,
}

pub(super) async fn save(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(edit): Body<Edit>,
) -> Answer {
    with_registry(&settings, move |registry| {
        registry
            .edit(|draft| Ok(draft.set_section_text(&edit.text, &edit.revision)?))
            .map_err(|error| located(error, &edit.text))?;
        current(registry)
    })
    .await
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
fn located(error: Error, text: &str) -> ApiError {
    let problem =
        |(line, column), message: &str| json!({"line": line, "column": column, "message": message});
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

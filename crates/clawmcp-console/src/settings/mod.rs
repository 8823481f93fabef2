//! The settings page, and the JSON routes behind it.
//!
//! A server's name travels in the body, since a path cannot hold every name, such as `..`.

mod catalog;
mod changes;
mod drafts;
mod instances;
mod login;
mod overview;
mod repair;
mod secrets;
mod section;
mod servers;
mod tools;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use clawmcp_broker::Broker;
use clawmcp_catalog::CatalogUrl;
use clawmcp_gateway::Overrides;
use clawmcp_registry::Registry;
use clawmcp_registry::config::{Config, ConfigError, Server};
use serde::Deserialize;

use crate::access::Reader;
use crate::api::{ApiError, blocking};

pub(crate) const PATH: &str = "/settings/mcp";

/// What the settings' handlers share.
pub(crate) struct Settings {
    pub(crate) registry: Registry,
    pub(crate) broker: Broker,
    pub(crate) gateway: Overrides,
    pub(crate) catalog: CatalogUrl,
    pub(crate) profile: Option<String>,
}

pub(crate) fn routes<S>(settings: Settings) -> Router<S> {
    Router::new()
        .route(PATH, get(page))
        .route("/mcp", get(page))
        .route("/api/servers", get(overview::read))
        .route("/api/servers/add", post(servers::add))
        .route("/api/servers/remove", post(servers::remove))
        .route("/api/servers/switch", post(servers::switch))
        .route("/api/servers/probe", post(tools::probe))
        .route("/api/servers/import", post(servers::import))
        .merge(login::routes())
        .route("/api/secrets/move", post(secrets::store))
        .route("/api/catalog/search", post(catalog::search))
        .route("/api/catalog/open", post(catalog::open))
        .route("/api/catalog/plan", post(catalog::plan))
        .route("/api/catalog/install", post(catalog::install))
        .route("/api/instances", get(instances::read))
        .route("/api/instances/restart", post(instances::restart))
        .route("/api/tools/switch", post(tools::switch))
        .route("/api/tools/offered", post(tools::offered))
        .route("/api/tools/call", post(tools::call))
        .route("/api/section", get(section::read).put(section::save))
        .route("/api/section/check", post(section::check))
        .route("/api/publish", post(section::publish))
        .route("/api/repair", get(repair::read).put(repair::save))
        .route("/api/repair/check", post(repair::check))
        .route("/api/changes", get(changes::upgrade))
        .merge(drafts::routes())
        .with_state(Arc::new(settings))
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Page;

async fn page(_: Reader) -> Response {
    crate::page::render(&Page)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    server: String,
}

async fn with_registry<T: Send + 'static>(
    settings: &Settings,
    work: impl FnOnce(&Registry) -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let registry = settings.registry.clone();
    blocking(move || work(&registry)).await
}

async fn config(settings: &Settings) -> Result<Config, ApiError> {
    with_registry(settings, |registry| Ok(registry.config()?)).await
}

/// A failure of a server or the Gateway. Not a 502, whose body proxies tend to replace.
fn upstream(code: &str, error: &dyn std::error::Error) -> ApiError {
    ApiError::new(StatusCode::FAILED_DEPENDENCY, code, error.to_string())
}

/// The server of this name, if its entry is valid.
fn server(config: &Config, name: &str) -> Result<Arc<Server>, clawmcp_registry::Error> {
    let saved = clawmcp_registry::internal::find(config, name)?;
    Ok(saved.server().cloned().ok_or_else(|| ConfigError::Invalid(saved.issues().to_vec()))?)
}

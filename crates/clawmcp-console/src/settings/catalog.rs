//! Searching the catalog, and installing from it.
//!
//! The page holds the catalog's item between requests, so what is installed is what it has shown,
//! whatever the catalog says a second time.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use clawmcp_catalog::{
    Answers, Catalog, CatalogUrl, Error, Listing, Offer, Place, Plan, Recipe, Trial,
};
use clawmcp_registry::config::Config;
use clawmcp_registry::internal::unreadable_to_openclaw;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Settings, config, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    query: String,
}

pub(super) async fn search(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(search): Body<Search>,
) -> Answer {
    Ok(Json(json!(Catalog::at(&settings.catalog)?.search(&search.query).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Opening {
    name: String,
}

/// The latest version of a server, and the ways to run it.
pub(super) async fn open(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(opening): Body<Opening>,
) -> Answer {
    let (listing, item) = Catalog::at(&settings.catalog)?.item(&opening.name, None).await?;
    let (offer, config) = (Offer::of(&listing)?, config(&settings).await?);
    let way = |recipe: &Recipe| json!({"label": recipe.label, "inputs": recipe.inputs, "canBeConfined": recipe.can_be_confined()});
    Ok(Json(json!({
        "preferred": offer.choose(None, config.environment())?.label,
        "ways": offer.recipes.iter().map(way).collect::<Vec<_>>(),
        "passedOver": offer.passed_over,
        "confinementObstacle": Plan::confinement_obstacle(),
        "server": Plan::name_for(&listing, None),
        "publisher": listing.publisher(),
        "listing": listing,
        "item": item,
    })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    /// As [`open`] gave it.
    item: Value,
    /// The entry's name.
    server: String,
    via: String,
    #[serde(default)]
    inputs: IndexMap<String, Vec<String>>,
    #[serde(default)]
    confine: bool,
    /// Connect first, and save only if that works.
    #[serde(default)]
    probe: bool,
}

impl Order {
    fn plan(&self, catalog: &CatalogUrl, config: &Config) -> Result<Plan, Error> {
        let listing =
            Listing::read(&self.item, Place::Catalog(catalog.clone())).map_err(Error::Invalid)?;
        let offer = Offer::of(&listing)?;
        let recipe = offer.choose(Some(&self.via), config.environment())?;
        let mut answers = Answers::default();
        for (key, values) in &self.inputs {
            for value in values {
                answers.give(recipe.input(key)?, value, config.paths())?;
            }
        }
        let name = Plan::name_for(&listing, Some(&self.server));
        let mut plan = Plan::new(config, &name, &listing, recipe, &answers)?;
        if self.confine && recipe.can_be_confined() {
            plan.confine(&answers.paths(recipe));
        }
        Ok(plan)
    }
}

/// What an order would save. It runs nothing.
pub(super) async fn plan(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(order): Body<Order>,
) -> Answer {
    Ok(Json(json!(order.plan(&settings.catalog, &config(&settings).await?)?)))
}

pub(super) async fn install(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(order): Body<Order>,
) -> Answer {
    let config = config(&settings).await?;
    let mut plan = order.plan(&settings.catalog, &config)?;
    Plan::require_unused(&config, &plan.name)?;
    let (mut tools, mut needs_sign_in) = (None, false);
    if order.probe {
        let probe = plan.probe(&config)?;
        let report = probe.run(|_| ()).await;
        tokio::spawn(probe.finish());
        needs_sign_in = plan.judge(&report)? == Trial::NeedsSignIn;
        tools = report.servers.values().next().map(|probed| probed.tools);
    }
    with_registry(&settings, move |registry| {
        plan.save(registry)?;
        let config = registry.config().ok();
        let warning = config.and_then(|it| unreadable_to_openclaw(&it, it.server(&plan.name)?));
        Ok(Json(json!({"server": plan.name, "tools": tools, "needsSignIn": needs_sign_in, "warning": warning})))
    })
    .await
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let (status, code) = match error {
            Error::Registry(error) => return error.into(),
            Error::Catalog { .. } | Error::NotListed { .. } => {
                (StatusCode::FAILED_DEPENDENCY, "catalog")
            }
            Error::Probe(_) => (StatusCode::FAILED_DEPENDENCY, "server"),
            Error::Taken(_) | Error::Overtaken(_) => (StatusCode::CONFLICT, "conflict"),
            _ => (StatusCode::UNPROCESSABLE_ENTITY, "install"),
        };
        Self::caused(status, code, &error)
    }
}

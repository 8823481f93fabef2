//! Probing a server, and switching or trying its tools.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use clawmcp_broker::{CallError, Surface};
use clawmcp_pool::rpc::{self, Object};
use clawmcp_pool::{PoolOptions, ToolPatterns, ToolSelector, Unattended};
use clawmcp_registry::config::Server;
use clawmcp_registry::internal::{ProbedServer, require_offered};
use clawmcp_registry::{Error, Probe, pool_options};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Named, Settings, config, server, upstream, with_registry};
use crate::access::Operator;
use crate::api::{Answer, ApiError, Body};

pub(super) async fn probe(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(named): Body<Named>,
) -> Answer {
    let config = config(&settings).await?;
    let server = server(&config, &named.server)?;
    if !server.is_enabled() {
        return Err(Error::Disabled(named.server).into());
    }
    let offer = offer_of(&server);
    let probed = reach(server, pool_options(&config)).await?;
    let tools = probed.catalog.tools().filter(|tool| !tool.runs_only_as_task()).map(|tool| {
        let mut row = offer(tool.name());
        row["forModel"] = tool.is_for_model().into();
        row["contextCost"] = json!(probed.cost_of(tool));
        row["definition"] = json!(tool.definition());
        row
    });
    Ok(Json(json!({
        "transport": probed.transport,
        "resources": probed.resources,
        "prompts": probed.prompts,
        "contextCost": probed.context_cost,
        "warnings": ([probed.catalog.warnings(), probed.catalog.left_out(), probed.catalog.mended()].concat()),
        "tools": tools.collect::<Vec<_>>(),
    })))
}

/// Tells whether a tool is offered, and which pattern keeps it from being switched on alone.
fn offer_of(server: &Server) -> impl Fn(&str) -> Value + use<> {
    let selector = ToolSelector::of(server);
    let excluded =
        server.tool_filter().and_then(|filter| filter.exclude.clone()).unwrap_or_default();
    let patterns = excluded.into_iter().filter(|pattern| pattern.contains('*'));
    let patterns: Vec<_> =
        patterns.map(|pattern| (ToolPatterns::new([&pattern]), pattern)).collect();
    move |tool| {
        let hiding = patterns.iter().find(|(compiled, _)| compiled.matches(tool) == Some(true));
        json!({"on": selector.allows(tool), "hiddenBy": hiding.map(|(_, pattern)| pattern)})
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Tools {
    server: String,
    tools: Vec<String>,
}

/// What the config now says of these tools. It starts no server.
pub(super) async fn offered(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(asked): Body<Tools>,
) -> Answer {
    let offer = offer_of(&*server(&config(&settings).await?, &asked.server)?);
    Ok(Json(json!({"tools": asked.tools.iter().map(|tool| offer(tool)).collect::<Vec<_>>()})))
}

/// Connects afresh, since the hub's pool may answer from its cache.
pub(super) async fn reach(
    server: Arc<Server>,
    options: PoolOptions,
) -> Result<ProbedServer, ApiError> {
    let probe = Probe::new([server], options);
    let mut report = probe.run(|_| ()).await;
    tokio::spawn(probe.finish());
    report.servers.pop().map(|(_, probed)| probed).ok_or_else(|| {
        let reason = report.failures().next().map(|failure| failure.message.as_str());
        ApiError::new(
            StatusCode::FAILED_DEPENDENCY,
            "server",
            reason.unwrap_or("it has neither a `command` nor a `url`"),
        )
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Switch {
    server: String,
    tool: Option<String>,
    #[serde(default)]
    tools: Vec<String>,
    on: bool,
}

pub(super) async fn switch(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(switch): Body<Switch>,
) -> Answer {
    let Switch { server, tool, tools, on } = switch;
    with_registry(&settings, move |registry| {
        let switches: Vec<_> = tool.iter().chain(&tools).map(|tool| (tool.as_str(), on)).collect();
        Ok(registry.switch_tools(&server, &switches)?)
    })
    .await?;
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    server: String,
    tool: String,
    /// As it was written, so that no number is rounded.
    arguments: Option<Box<RawValue>>,
}

/// Hanging up cancels the call.
pub(super) async fn call(
    _: Operator,
    State(settings): State<Arc<Settings>>,
    Body(call): Body<Call>,
) -> Result<impl IntoResponse, ApiError> {
    let arguments = call.arguments.map_or("{}".to_owned(), |raw| raw.get().to_owned());
    let arguments = rpc::Json::read(arguments).filter(|json| json.bytes().starts_with(b"{"));
    let arguments = arguments.ok_or_else(|| {
        ApiError::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "bad-request",
            "`arguments` must be an object",
        )
    })?;
    let door = settings.broker.client(Surface::Console.into());
    let failed = |error: &dyn std::error::Error| upstream("server", error);
    let tool = match door.own_tool(&call.server, &call.tool).await {
        Ok(tool) => tool,
        Err(error) => {
            return Err(in_other_project(&settings, call.server).await.unwrap_or(failed(&error)));
        }
    };
    let params = Object::from([("arguments", arguments)]);
    // Without a caller of its own, a server's question would be put to one of the hub's clients.
    let result = door.call(&tool, clawmcp_broker::Call::new(params, Arc::new(Unattended))).await;
    let result = result.map_err(|error| match error {
        CallError::Refused(why) => ApiError::new(StatusCode::FORBIDDEN, "refused", why),
        error => failed(&error),
    })?;
    Ok(([(CONTENT_TYPE, "application/json")], result.bytes().clone()))
}

/// A probe reaches any project's server, but calls go only to those of the console's directory.
async fn in_other_project(settings: &Settings, name: String) -> Option<ApiError> {
    let checking = with_registry(settings, move |registry| {
        let config = registry.config()?;
        Ok(require_offered(&config, &*server(&config, &name)?).err())
    });
    let error = checking.await.ok()??;
    let message = format!("{error}; start the console there, or run `clawmcp call` there");
    Some(ApiError::new(StatusCode::FAILED_DEPENDENCY, "other-project", message))
}

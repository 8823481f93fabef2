//! `tools/list` and `tools/call`.

use std::sync::Arc;
use std::time::Instant;

use clawmcp_bridge::Bridge;
use clawmcp_registry::internal::activity::{Outcome as Ending, Recorder};
use clawmcp_registry::pool::OfferedTool;
use serde_json::{Value, json};

use crate::dispatch::Request;
use crate::hub::Shared;
use crate::relay::failure;
use crate::rpc::{self, Outcome};
use crate::session::Session;
use crate::{launch, lock, search};

/// An agent that could answer approvals could approve its own commands.
const WITHHELD: &str = "permissions_respond";
/// The bridge's name in the activity log.
const CONVERSATIONS: &str = "(conversations)";

pub(crate) async fn list(hub: &Shared) -> Value {
    let tools = if hub.search { search::definitions() } else { definitions(hub).await };
    [("tools", Value::Array(tools))].into_iter().collect()
}

/// Every tool that the hub can call.
pub(crate) async fn definitions(hub: &Shared) -> Vec<Value> {
    let toolbox = hub.offering.tools().await;
    toolbox.tools().map(OfferedTool::definition).chain(bridge_tools(hub)).collect()
}

pub(crate) async fn call(request: Request) -> Outcome {
    let name = rpc::text(&request.params, "name")?;
    if request.hub().search && search::is_own(&name) {
        search::call(&name, request).await
    } else {
        call_named(&name, request).await
    }
}

pub(crate) async fn call_named(name: &str, mut request: Request) -> Outcome {
    let (hub, client) = (request.hub(), request.session.clone());
    if let Some(bridge) = hub.bridge.as_ref().filter(|_| is_bridged(&hub, name)) {
        let arguments = request.params.shift_remove("arguments");
        return Ok(call_bridge(&client, bridge, name, arguments.unwrap_or_default()).await);
    }
    let tool = match hub.offering.tool(name).await {
        Ok(tool) => {
            tool.ok_or_else(|| rpc::invalid_params(format!("no tool named `{name}` is offered")))?
        }
        Err((server, error)) => return Ok(tool_error(failure(&server, &error).message)),
    };
    request
        .forward(|params, caller| async move {
            let mut logged = LoggedCall::begin(&hub.recorder, tool.server(), tool.original_name());
            let outcome = match hub.apps.get() {
                Some(apps) => {
                    Box::pin(apps.call(&tool, params, caller)).await.map(|(result, view)| {
                        if view.is_some() {
                            *lock(&client.last_view) = view;
                        }
                        result
                    })
                }
                None => tool.call_with(params, Some(caller)).await,
            };
            logged.ending = outcome.as_ref().map_or(Ending::Failed, ending_of);
            match outcome {
                Ok(result) => {
                    hub.directory.note_links(tool.server(), &result);
                    Ok(result)
                }
                Err(error) if error.rpc().is_some() => Err(failure(tool.server(), &error)),
                // A model gets to read a tool's error, and often not a protocol error.
                Err(error) => Ok(tool_error(failure(tool.server(), &error).message)),
            }
        })
        .await
}

pub(crate) fn tool_error(text: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}], "isError": true})
}

pub(crate) fn is_bridged(hub: &Shared, name: &str) -> bool {
    !name.contains("__") && bridge_tools(hub).iter().any(|tool| tool["name"] == name)
}

fn bridge_tools(hub: &Shared) -> Vec<Value> {
    let policy = lock(&hub.policy).clone();
    let tools = hub.bridge.iter().flat_map(Bridge::tools);
    tools
        .filter(|tool| {
            tool.name != WITHHELD && policy.as_ref().is_none_or(|policy| policy.allows(&tool.name))
        })
        .map(|tool| json!(tool))
        .collect()
}

async fn call_bridge(client: &Session, bridge: &Bridge, name: &str, arguments: Value) -> Value {
    let mut logged = LoggedCall::begin(&client.hub.recorder, CONVERSATIONS, name);
    let result = launch::call(client, bridge, name, arguments).await;
    logged.ending = ending_of(&result);
    result
}

fn ending_of(result: &Value) -> Ending {
    if result["isError"] == true { Ending::ToolError } else { Ending::Ok }
}

/// Logs a call when it is dropped, so that a cancelled one is logged too.
struct LoggedCall<'c> {
    recorder: &'c Arc<Recorder>,
    server: &'c str,
    tool: &'c str,
    began: Instant,
    ending: Ending,
}

impl<'c> LoggedCall<'c> {
    fn begin(recorder: &'c Arc<Recorder>, server: &'c str, tool: &'c str) -> Self {
        Self { recorder, server, tool, began: Instant::now(), ending: Ending::Cancelled }
    }
}

impl Drop for LoggedCall<'_> {
    fn drop(&mut self) {
        self.recorder.call(self.server, self.tool, self.began.elapsed(), self.ending);
    }
}

//! `tools/list` and `tools/call`.

use std::sync::Arc;

use clawmcp_broker::{Call, CallError, Tool};
use clawmcp_pool::rpc::{Json, Object};
use clawmcp_pool::{Caller, List};
use serde_json::json;

use crate::relay::{explained, failure};
use crate::request::Request;
use crate::session::Session;
use crate::{Outcome, invalid_params, launch, lock, search};

pub(crate) async fn list(session: &Session) -> Json {
    let tools = if session.hub.search {
        search::definitions()
    } else {
        let tools = session.give(List::Tools, session.hub.door.tools().await);
        Json::array(tools.iter().map(|tool| tool.json(tool.name())))
    };
    Json::object([("tools", &tools)])
}

pub(crate) async fn call(request: Request) -> Outcome {
    let (hub, name) = (request.hub(), request.text("name")?);
    if hub.search && search::is_own(&name) {
        return Box::pin(search::call(&name, request)).await;
    }
    match hub.door.tool(&name).await {
        Err(CallError::NotOffered) => {
            Err(invalid_params(format!("no tool named `{name}` is offered")))
        }
        found => call_found(found, request).await,
    }
}

pub(crate) async fn call_found(found: Result<Tool, CallError>, request: Request) -> Outcome {
    let (tool, session) = match found {
        Ok(tool) => (tool, request.session.clone()),
        Err(error) => return Ok(tool_error(&explained(&error))),
    };
    let calling = |params, caller| async move {
        match send(&session, &tool, params, caller).await {
            Ok(result) => Ok(session.hub.directory.follow_links(&tool, result)),
            Err(error) if error.rpc().is_some() => Err(failure(&error)),
            // A model gets to read a tool's error, and often not a protocol error.
            Err(error) => Ok(tool_error(&explained(&error))),
        }
    };
    request.forward(calling).await
}

async fn send(
    session: &Session,
    tool: &Tool,
    params: Object,
    caller: Arc<dyn Caller>,
) -> Result<Json, CallError> {
    let (hub, call) = (&session.hub, Call::new(params, caller));
    match (tool, hub.apps.get()) {
        (Tool::Bridged { .. }, _) => Box::pin(launch::call(session, tool, call)).await,
        (Tool::Served(_), None) => hub.door.call(tool, call).await,
        (Tool::Served(_), Some(apps)) => {
            let (result, view) = Box::pin(apps.call(&hub.door, tool, call)).await?;
            if view.is_some() {
                *lock(&session.last_view) = view;
            }
            Ok(result)
        }
    }
}

pub(crate) fn tool_error(text: &str) -> Json {
    Json::of(&json!({"content": [{"type": "text", "text": text}], "isError": true}))
}

//! Three tools that stand for all the others, to spare a model's context.

mod arguments;
mod find;
mod index;
mod terms;

use clawmcp_broker::{CallError, Verdict};
use clawmcp_config::closest;
use clawmcp_pool::rpc::{Json, structured_result, tool_error};
use serde_json::{Value, json};

pub(crate) use self::find::Finder;
use self::find::{DEFAULT_MATCHES, MAX_MATCHES};
use crate::request::Request;
use crate::{Outcome, tools};

const FIND: &str = "find_tools";
const DESCRIBE: &str = "describe_tool";
const CALL: &str = "call_tool";

pub(crate) fn is_own(name: &str) -> bool {
    [FIND, DESCRIBE, CALL].contains(&name)
}

pub(crate) fn definitions() -> Json {
    let name = json!({"type": "string", "description": "A name that find_tools gave."});
    let schema = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required});
    Json::of(&[
        json!({
            "name": FIND,
            "description": "Searches the tools of all connected MCP servers by keywords. Without a query it also lists the servers. If it names servers as `starting`, search again shortly for their tools. Start here.",
            "inputSchema": schema(json!({"query": {"type": "string"}, "limit": {"type": "integer", "minimum": 1, "maximum": MAX_MATCHES, "default": DEFAULT_MATCHES}}), &[]),
            "annotations": {"readOnlyHint": true},
        }),
        json!({
            "name": DESCRIBE,
            "description": "Gives one tool's whole description and the schema of its arguments.",
            "inputSchema": schema(json!({"name": name}), &["name"]),
            "annotations": {"readOnlyHint": true},
        }),
        json!({
            "name": CALL,
            "description": "Calls a tool that find_tools gave, with arguments that fit its schema.",
            "inputSchema": schema(json!({"name": name, "arguments": {"type": "object"}}), &["name"]),
        }),
    ])
}

pub(crate) async fn call(own: &str, mut request: Request) -> Outcome {
    let (hub, arguments) =
        (request.hub(), request.params.remove("arguments").unwrap_or(Json::EMPTY));
    if own == FIND {
        return Ok(match hub.finder.find(&hub.door, &arguments.value()).await {
            Ok(found) => structured_result(&Json::of(&found)),
            Err(error) => tool_error(&format!("could not index the tools: {error}; try again")),
        });
    }
    let name = arguments.get("name").and_then(|name| name.text()).unwrap_or_default();
    // Asked first, so that a call waits for no other server. If its own has failed, the call says why.
    if own == CALL {
        let found = hub.door.tool(&name).await;
        if let Some(tool) = found.as_ref().ok().filter(|it| hub.door.verdict(it) != Verdict::Deny) {
            match arguments::for_tool(tool, &arguments) {
                Ok(arguments) => request.params.insert("arguments", arguments),
                Err(refusal) => return Ok(tool_error(&refusal)),
            }
        }
        if !matches!(found, Err(CallError::NotOffered)) {
            return tools::call_found(found, request).await;
        }
    }
    let all = hub.door.tools().await.items;
    match all.iter().find(|tool| tool.name() == name) {
        Some(tool) if own == DESCRIBE => Ok(structured_result(&tool.json(&name))),
        _ => {
            let advice = closest(&name, all.iter().map(clawmcp_broker::Tool::name))
                .map_or_else(|| format!("use {FIND}"), |name| format!("did you mean `{name}`?"));
            Ok(tool_error(&format!("no tool is named `{name}`; {advice}")))
        }
    }
}

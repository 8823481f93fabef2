//! The Apps that the user can open without a model.

use std::sync::Arc;

use serde_json::Value;

use crate::Servers;
use crate::document::{is_visible_to, resource_of, title_of};
use crate::source::OwnServer;
use crate::wire::{App, Apps, Failure, QuickAction};

/// Every App that is known to open in this conversation. It waits for no server.
pub(crate) fn known_apps(servers: &Arc<dyn Servers>, conversation: Option<&String>) -> Apps {
    let mut all = Apps::default();
    let members = servers.door(None).map(|door| door.members());
    for member in members.inspect_err(|it| all.problem = Some(it.message.clone())).iter().flatten()
    {
        let server = member.name().to_owned();
        match OwnServer::new(servers, &server, conversation.cloned()).known_tools() {
            Ok(Some(tools)) => {
                let listed = tools.iter().filter(|tool| can_be_opened(tool));
                all.listed.extend(listed.map(|tool| describe(&server, tool, &tools)));
            }
            Ok(None) => all.awaited.push(server),
            Err(error) => all.failures.push(Failure { server, reason: error.message }),
        }
    }
    all
}

/// The tool of this name, if it is listed or is the target of a quick action.
pub(crate) fn openable<'t>(tools: &'t [Value], name: &str) -> Option<&'t Value> {
    let is_target = || quick_actions(tools).any(|action| action.tool == name);
    let tool = tools.iter().find(|tool| tool["name"] == name && resource_of(tool).is_some());
    tool.filter(|tool| can_be_opened(tool) || is_target())
}

pub(crate) fn quick_actions(tools: &[Value]) -> impl Iterator<Item = QuickAction> {
    tools.iter().filter_map(quick_action)
}

fn quick_action(tool: &Value) -> Option<QuickAction> {
    entries(tool).map(|entry| &entry["quickAction"]).find_map(|action| {
        Some(QuickAction {
            title: action["title"].as_str()?.to_owned(),
            tool: action["target"]["name"].as_str()?.to_owned(),
            arguments: action["target"]["arguments"].as_object().cloned().unwrap_or_default(),
        })
    })
}

/// A tool that is only for its App is a helper, unless it declares an entry point.
fn can_be_opened(tool: &Value) -> bool {
    resource_of(tool).is_some() && (is_visible_to(tool, "model") || entries(tool).next().is_some())
}

pub(crate) fn has_entry(tool: &Value, kind: &str) -> bool {
    entries(tool).any(|entry| entry["type"] == kind)
}

/// The endings of the files that it opens, in lower case and with their dot.
pub(crate) fn extensions(tool: &Value) -> Vec<String> {
    let listed = entries(tool).filter(|entry| entry["type"] == "file");
    listed
        .flat_map(|entry| entry["extensions"].as_array().into_iter().flatten())
        .filter_map(Value::as_str)
        .map(|extension| format!(".{}", extension.trim_start_matches('.').to_lowercase()))
        .collect()
}

fn entries(tool: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["ui", "openai/ui"].map(|key| tool["_meta"][key]["entrypoints"].as_array());
    let is_known =
        |entry: &&Value| matches!(entry["type"].as_str(), Some("global" | "thread" | "file"));
    lists.into_iter().flatten().flatten().filter(is_known)
}

pub(crate) fn describe(server: &str, tool: &Value, tools: &[Value]) -> App {
    App {
        server: server.to_owned(),
        tool: tool["name"].as_str().unwrap_or_default().to_owned(),
        title: title_of(tool).to_owned(),
        description: tool["description"].as_str().map(str::to_owned),
        input_schema: tool["inputSchema"].clone(),
        global: has_entry(tool, "global"),
        thread: has_entry(tool, "thread"),
        extensions: extensions(tool),
        quick_action: quick_action(tool).filter(|action| openable(tools, &action.tool).is_some()),
    }
}

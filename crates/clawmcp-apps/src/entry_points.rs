//! The Apps that the user can open without a model.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::document::{is_visible_to, resource_of, title_of};
use crate::host::Shared;
use crate::{Outcome, Source};

impl Shared {
    /// Every App that can be opened in this conversation, and the servers that did not answer.
    pub(crate) async fn apps(&self, conversation: Option<&str>) -> Outcome {
        let members = self.servers.door(None)?.members();
        let listings = members.iter().map(|member| async move {
            (member.name(), self.own_server(member.name(), conversation).tools().await)
        });
        let (mut apps, mut failures) = (Vec::new(), Vec::new());
        for (server, tools) in join_all(listings).await {
            match tools {
                Ok(tools) => apps.extend(
                    tools
                        .iter()
                        .filter(|tool| can_be_opened(tool))
                        .map(|tool| describe(server, tool, &tools)),
                ),
                Err(error) => failures.push(json!({"server": server, "reason": error.message})),
            }
        }
        Ok(json!({"apps": apps, "failures": failures}))
    }
}

/// The tool of this name, if it is listed or is the target of a quick action.
pub(crate) fn openable<'t>(tools: &'t [Value], name: &str) -> Option<&'t Value> {
    let is_target =
        || tools.iter().filter_map(quick_action).any(|action| action["target"]["name"] == name);
    let tool = tools.iter().find(|tool| tool["name"] == name && resource_of(tool).is_some());
    tool.filter(|tool| can_be_opened(tool) || is_target())
}

fn quick_action(tool: &Value) -> Option<&Value> {
    entries(tool).map(|entry| &entry["quickAction"]).find(|action| action["title"].is_string())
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

fn describe(server: &str, tool: &Value, tools: &[Value]) -> Value {
    let action = quick_action(tool).and_then(|action| {
        let target = openable(tools, action["target"]["name"].as_str()?)?;
        let arguments = action["target"]["arguments"].as_object().cloned().unwrap_or_default();
        Some(json!({"title": action["title"], "tool": target["name"], "arguments": arguments}))
    });
    json!({
        "server": server,
        "tool": tool["name"],
        "title": title_of(tool),
        "description": tool["description"].as_str(),
        "inputSchema": tool["inputSchema"],
        "global": has_entry(tool, "global"),
        "thread": has_entry(tool, "thread"),
        "extensions": extensions(tool),
        "quickAction": action,
    })
}

//! Three tools that stand for all the others, to spare a model's context.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clawmcp_broker::CallError;
use clawmcp_config::closest;
use clawmcp_pool::rpc::{Json, structured_result};
use serde_json::{Value, json};

use crate::Outcome;
use crate::request::Request;
use crate::tools::{self, tool_error};

const FIND: &str = "find_tools";
const DESCRIBE: &str = "describe_tool";
const CALL: &str = "call_tool";
const DEFAULT_MATCHES: usize = 10;
const MAX_MATCHES: usize = 100;
const MAX_WORDS: usize = 32;
const SUMMARY_CHARACTERS: usize = 200;

pub(crate) fn is_own(name: &str) -> bool {
    [FIND, DESCRIBE, CALL].contains(&name)
}

pub(crate) fn definitions() -> Json {
    let name = json!({"type": "string", "description": "A name that find_tools gave."});
    let schema = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required});
    Json::of(&[
        json!({
            "name": FIND,
            "description": "Searches the tools of all connected MCP servers by keywords. Without a query it also lists the servers. Start here.",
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
    let name = arguments.get("name").and_then(|name| name.text()).unwrap_or_default();
    // Asked first, so that a call waits for no other server. If its own has failed, the call says why.
    if own == CALL {
        let found = hub.door.tool(&name).await;
        if !matches!(found, Err(CallError::NotOffered)) {
            request.params.insert(
                "arguments",
                arguments.get("arguments").filter(Json::is_object).unwrap_or(Json::EMPTY),
            );
            return tools::call_found(found, request).await;
        }
    }
    let all = hub.door.tools().await.items;
    if own == FIND {
        let all: Vec<_> = all.iter().map(|tool| tool.json(tool.name()).value()).collect();
        return Ok(structured_result(&Json::of(&find(&all, &arguments.value()))));
    }
    match all.iter().find(|tool| tool.name() == name) {
        Some(tool) if own == DESCRIBE => Ok(structured_result(&tool.json(&name))),
        _ => {
            let advice = closest(&name, all.iter().map(clawmcp_broker::Tool::name))
                .map_or_else(|| format!("use {FIND}"), |name| format!("did you mean `{name}`?"));
            Ok(tool_error(&format!("no tool is named `{name}`; {advice}")))
        }
    }
}

fn find(all: &[Value], arguments: &Value) -> Value {
    let query = arguments["query"].as_str().unwrap_or_default().to_lowercase();
    let words: Vec<&str> = query
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(MAX_WORDS)
        .collect();
    let limit = arguments["limit"]
        .as_u64()
        .and_then(|limit| usize::try_from(limit).ok())
        .map_or(DEFAULT_MATCHES, |limit| limit.clamp(1, MAX_MATCHES));

    let mut matches: Vec<(usize, &Value)> = all
        .iter()
        .map(|tool| (score(tool, &words), tool))
        .filter(|(score, _)| words.is_empty() || *score > 0)
        .collect();
    matches.sort_by_key(|(score, _)| Reverse(*score));
    let summary = |tool: &Value| {
        text(tool, "description")
            .trim()
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(SUMMARY_CHARACTERS)
            .collect::<String>()
    };
    let shown: Vec<Value> = matches
        .iter()
        .take(limit)
        .map(|(_, tool)| json!({"name": tool["name"], "description": summary(tool)}))
        .collect();

    let mut found = json!({"tools": shown, "total": matches.len()});
    if words.is_empty() || matches.is_empty() {
        let mut servers = BTreeMap::<&str, usize>::new();
        for (server, _) in all.iter().filter_map(|tool| text(tool, "name").split_once("__")) {
            *servers.entry(server).or_default() += 1;
        }
        found["servers"] = json!(servers);
    }
    found
}

/// A word counts most as a whole word of the name, and least in the description.
fn score(tool: &Value, words: &[&str]) -> usize {
    let name = text(tool, "name").to_lowercase();
    let prose = format!("{} {}", text(tool, "title"), text(tool, "description")).to_lowercase();
    let points = |word: &&str| {
        let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
        let is_whole_word = name.split(['_', '-']).any(|part| part == *word || part == stem);
        let is_telling = stem.len() > 2 || !stem.is_ascii();
        2 * usize::from(is_whole_word)
            + usize::from(is_telling)
                * (2 * usize::from(name.contains(stem)) + usize::from(prose.contains(stem)))
    };
    words.iter().map(points).sum()
}

fn text<'t>(tool: &'t Value, key: &str) -> &'t str {
    tool[key].as_str().unwrap_or_default()
}

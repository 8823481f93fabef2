//! Three tools that stand for all the others, to spare a model's context.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clawmcp_config::closest;
use serde_json::{Value, json};

use crate::dispatch::Request;
use crate::rpc::{self, Outcome};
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

pub(crate) fn definitions() -> Vec<Value> {
    let name = json!({"type": "string", "description": "A name that find_tools gave."});
    let schema = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required});
    vec![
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
    ]
}

pub(crate) async fn call(own: &str, mut request: Request) -> Outcome {
    let mut arguments =
        rpc::object_or_empty(request.params.shift_remove("arguments").unwrap_or_default());
    let name = arguments["name"].as_str().unwrap_or_default().to_owned();
    let hub = request.hub();
    // Asked first, so that a call waits for no other server. If its own has failed, the call says why.
    if own == CALL
        && (tools::is_bridged(&hub, &name) || !matches!(hub.offering.tool(&name).await, Ok(None)))
    {
        request
            .params
            .insert("arguments".to_owned(), rpc::object_or_empty(arguments["arguments"].take()));
        return tools::call_named(&name, request).await;
    }
    let all = tools::definitions(&hub).await;
    if own == FIND {
        return Ok(structured(&find(&all, &arguments)));
    }
    match all.iter().find(|tool| tool["name"] == name) {
        Some(tool) if own == DESCRIBE => Ok(structured(tool)),
        _ => {
            let advice = closest(&name, all.iter().filter_map(|tool| tool["name"].as_str()))
                .map_or_else(|| format!("use {FIND}"), |name| format!("did you mean `{name}`?"));
            Ok(tool_error(format!("no tool is named `{name}`; {advice}")))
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

fn structured(value: &Value) -> Value {
    json!({"content": [{"type": "text", "text": value.to_string()}], "structuredContent": value})
}

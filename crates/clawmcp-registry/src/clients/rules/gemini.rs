//! Gemini CLI's policy files, its `tools.exclude` and its hooks.

use std::path::Path;

use clawmcp_config::narrowing;
use serde_json::Value;

use super::{ASKS, CONDITIONAL, Effect, Rules, Target, items, listed, words};
use crate::clients::file::ClientFile;
use crate::clients::{ClientError, Locations};

/// A policy with one of these keys holds only for some calls.
const CONDITIONS: [&str; 7] = [
    "argsPattern",
    "commandPrefix",
    "commandRegex",
    "toolAnnotations",
    "modes",
    "subagent",
    "interactive",
];

pub(super) fn read(
    rules: &mut Rules,
    files: &[ClientFile],
    locations: &Locations,
) -> Result<(), ClientError> {
    // Each of these outranks those before it.
    for directory in [
        locations.project.join(".gemini"),
        locations.directory("GEMINI_CLI_HOME", "").join(".gemini"),
        locations.system_directory("gemini-cli", "GeminiCli", ["ProgramData", "gemini-cli"]),
    ] {
        let mut policies = Vec::new();
        for path in listed(&directory.join("policies"), "toml") {
            let root = ClientFile::read(&path, true)?.map(|file| file.root).unwrap_or_default();
            policies.extend(items(&root["rule"]).map(|policy| (path.clone(), policy.clone())));
        }
        policies.sort_by_key(|(_, it)| (it["priority"].as_i64(), it["decision"] == "deny"));
        for (path, policy) in &policies {
            add_policy(rules, path, policy);
        }
    }
    for file in files {
        let names = words(&file.root["tools"]["exclude"]).chain(words(&file.root["excludeTools"]));
        for name in names.filter(|name| !name.contains('(') && *name != "run_shell_command") {
            // Here a tool's own name matches it on any server.
            let is_bare = !name.starts_with("mcp_") && !name.contains("__");
            for target in if is_bare { vec![Target::split("*", name)] } else { targets(name) } {
                rules.add(&file.path, name, Effect::Deny, target);
            }
        }
        rules.add_hooks(file, "_");
    }
    Ok(())
}

fn add_policy(rules: &mut Rules, path: &Path, policy: &Value) {
    let is_conditional = CONDITIONS.iter().any(|key| policy.get(key).is_some());
    let effects: &[Effect] = match (policy["decision"].as_str(), is_conditional) {
        (Some("deny"), false) => &[Effect::Deny],
        (Some("deny"), true) => &[CONDITIONAL],
        (Some("ask_user"), false) => &[Effect::Allow, ASKS],
        (Some("ask_user"), true) => &[ASKS],
        (Some("allow"), false) => &[Effect::Allow],
        _ => &[],
    };
    let is_shell = policy.get("commandPrefix").or(policy.get("commandRegex")).is_some();
    let every_tool = (policy.get("toolName").is_none() && !is_shell).then_some("*");
    for tool in words(&policy["toolName"]).chain(every_tool) {
        let (text, targets) = match policy["mcpName"].as_str() {
            Some(server) => (format!("{server}/{tool}"), vec![Target::split(server, tool)]),
            None => (tool.to_owned(), targets(tool)),
        };
        for target in targets {
            for effect in effects {
                rules.add(path, &text, *effect, target.clone());
            }
        }
    }
}

/// A full name is `mcp_SERVER_TOOL`, and was `SERVER__TOOL` in earlier releases.
fn targets(name: &str) -> Vec<Target> {
    let current = narrowing::after(name, "mcp_").into_iter().map(|pattern| (pattern, "_"));
    let earlier = name.contains("__").then(|| (name.to_owned(), "__"));
    current
        .chain(earlier)
        .map(|(pattern, separator)| Target::Joined { pattern, separator })
        .collect()
}

//! OpenCode's `permission` and its older `tools`, which match `SERVER_TOOL`.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use super::{ASKS, CONDITIONAL, Effect, Rules, Target, items, members};
use crate::clients::file::ClientFile;

pub(super) fn read(rules: &mut Rules, files: &[ClientFile]) {
    for block in ["tools", "permission"] {
        // Files are merged key by key, and then the last key that matches decides.
        let mut merged = IndexMap::new();
        for file in files.iter().rev() {
            merged.extend(settings(&file.root[block]).map(|(key, it)| (key, (&file.path, it))));
        }
        for (key, (path, setting)) in merged {
            for effect in effects(setting) {
                add(rules, path, key, *effect);
            }
        }
    }
    for file in files.iter().rev() {
        read_lists(rules, file);
    }
    for file in files {
        let agents = members(&file.root["agent"]).map(|(_, agent)| agent);
        let blocks = agents.flat_map(|agent| [&agent["tools"], &agent["permission"]]);
        for (key, setting) in blocks.flat_map(settings) {
            if effects(setting).iter().any(|effect| *effect != Effect::Allow) {
                add(rules, &file.path, key, Effect::Other("holds for only one agent"));
            }
        }
    }
}

/// OpenCode 2's ordered lists.
fn read_lists(rules: &mut Rules, ClientFile { path, root, .. }: &ClientFile) {
    for rule in items(&root["permissions"]) {
        let Some(action) = rule["action"].as_str() else { continue };
        if rule["resource"].as_str().is_none_or(|resource| resource == "*") {
            for effect in effects(&rule["effect"]) {
                add(rules, path, action, *effect);
            }
        } else if rule["effect"] != "allow" {
            add(rules, path, action, CONDITIONAL);
        }
    }
    for rule in members(&root["agents"]).flat_map(|(_, agent)| items(&agent["permissions"])) {
        if let Some(action) = rule["action"].as_str().filter(|_| rule["effect"] != "allow") {
            add(rules, path, action, Effect::Other("holds for only one agent"));
        }
    }
    for policy in items(&root["policies"]).chain(items(&root["experimental"]["policies"])) {
        let is_ours = policy["action"] == "mcp.use" || policy["action"] == "tool.use";
        if let Some(resource) = policy["resource"].as_str()
            && is_ours
            && policy["effect"] == "deny"
        {
            let pattern = format!("{resource}*");
            let target = Target::Joined { pattern, separator: "_" };
            rules.add(path, resource, Effect::Other("is a policy"), target);
        }
    }
}

/// One word in the place of a block holds for every tool.
fn settings(block: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let each = members(block).map(|(key, setting)| (key.as_str(), setting));
    each.chain(block.is_string().then_some(("*", block)))
}

fn effects(setting: &Value) -> &'static [Effect] {
    match setting.get("*").unwrap_or(setting) {
        it if *it == false || it == "deny" => &[Effect::Deny],
        it if it == "ask" => &[Effect::Allow, ASKS],
        _ if members(setting).any(|(_, it)| it != "allow") => &[CONDITIONAL],
        it if *it == true || it == "allow" => &[Effect::Allow],
        _ => &[],
    }
}

fn add(rules: &mut Rules, path: &Path, key: &str, effect: Effect) {
    // We have no wildcard for one character, and a wider one must not let more in.
    if effect != Effect::Allow || !key.contains('?') {
        let target = Target::Joined { pattern: key.replace('?', "*"), separator: "_" };
        rules.add(path, key, effect, target);
    }
}

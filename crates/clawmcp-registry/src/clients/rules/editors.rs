//! The rules that Cursor, VS Code and Zed keep in their settings files.

use super::{ASKS, Effect, Rules, Target, members, read_all, words};
use crate::clients::file::ClientFile;
use crate::clients::{Client, ClientError, Locations};

/// `Mcp(SERVER:TOOL)` in the command-line agent's `permissions.deny`.
pub(super) fn read_cursor(rules: &mut Rules, locations: &Locations) -> Result<(), ClientError> {
    let user = locations.directory("CURSOR_CONFIG_DIR", ".cursor").join("cli-config.json");
    let projects = locations.project_directories().map(|at| at.join(".cursor/cli.json"));
    for file in read_all(std::iter::once(user).chain(projects))? {
        for rule in words(&file.root["permissions"]["deny"]) {
            if let Some(name) = rule.strip_prefix("Mcp(").and_then(|it| it.strip_suffix(')')) {
                let name = name.replace('?', "*");
                let (server, tool) = name.split_once(':').unwrap_or((&name, "*"));
                rules.add(&file.path, rule, Effect::Deny, Target::split(server, tool));
            }
        }
    }
    Ok(())
}

/// `SERVER/TOOL` among the tools that may not run without a prompt.
pub(super) fn read_vscode(rules: &mut Rules, locations: &Locations) -> Result<(), ClientError> {
    let servers = [locations.user_files(Client::VsCode), locations.project_files(Client::VsCode)];
    let beside = servers.iter().flatten().filter(|path| path.ends_with("mcp.json"));
    for file in read_all(beside.map(|path| path.with_file_name("settings.json")))? {
        for (name, is_eligible) in members(&file.root["chat.tools.eligibleForAutoApproval"]) {
            if let Some((server, tool)) = name.rsplit_once('/').filter(|_| *is_eligible == false) {
                rules.add(&file.path, name, ASKS, Target::split(server, tool));
            }
        }
    }
    Ok(())
}

/// `mcp:SERVER:TOOL` in `agent.tool_permissions`, and the tools that a profile switches off.
pub(super) fn read_zed(rules: &mut Rules, files: &[ClientFile]) {
    for ClientFile { path, root, .. } in files {
        if root["agent"]["tool_permissions"]["default"] == "deny" {
            rules.add(path, "tool_permissions.default", Effect::Deny, Target::split("*", "*"));
        }
    }
    for ClientFile { path, root, .. } in files {
        for (name, setting) in members(&root["agent"]["tool_permissions"]["tools"]) {
            let names = name.strip_prefix("mcp:").and_then(|rest| rest.split_once(':'));
            let Some((server, tool)) = names else { continue };
            let effects: &[Effect] = match setting["default"].as_str() {
                Some("deny") => &[Effect::Deny],
                Some("confirm") => &[Effect::Allow, ASKS],
                Some("allow") => &[Effect::Allow],
                _ => &[],
            };
            for effect in effects {
                rules.add(path, name, *effect, Target::split(server, tool));
            }
        }
        let usual = root["agent"]["default_profile"].as_str().unwrap_or("write");
        for (profile, settings) in members(&root["agent"]["profiles"]) {
            let elsewhere = Effect::Other("holds for only one profile");
            let effect = if profile == usual { Effect::Deny } else { elsewhere };
            for (server, preset) in members(&settings["context_servers"]) {
                for (tool, _) in members(&preset["tools"]).filter(|(_, on)| **on == false) {
                    let text = format!("profiles.{profile}.context_servers.{server}.tools.{tool}");
                    rules.add(path, &text, effect, Target::split(server, tool));
                }
            }
        }
    }
}

//! Claude Code's `permissions` and hooks, which match `mcp__SERVER__TOOL`.

use std::path::{Path, PathBuf};

use clawmcp_config::narrowing;

use super::{ASKS, CONDITIONAL, Effect, Rules, Target, items, listed, members, read_all, words};
use crate::clients::file::ClientFile;
use crate::clients::{ClientError, Locations};

/// How many of the projects that Claude Code remembers are looked at.
const MAX_PROJECTS: usize = 1000;

pub(super) fn read(
    rules: &mut Rules,
    files: &[ClientFile],
    locations: &Locations,
) -> Result<(), ClientError> {
    let paths = locations.claude_settings_and_managed();
    for file in read_all(paths.clone())? {
        add(rules, &file, Effect::Deny);
    }
    let projects = files.iter().flat_map(|file| members(&file.root["projects"]));
    let elsewhere = projects.take(MAX_PROJECTS).flat_map(|(path, _)| of_project(Path::new(path)));
    for path in elsewhere.filter(|path| !paths.contains(path)) {
        // Another project's broken file is not this command's concern.
        if let Ok(Some(file)) = ClientFile::read(&path, false) {
            add(rules, &file, Effect::Other("denies tools only in that project"));
        }
    }
    Ok(())
}

fn of_project(directory: &Path) -> [PathBuf; 2] {
    ["settings.json", "settings.local.json"].map(|name| directory.join(".claude").join(name))
}

impl Locations {
    /// [`Self::claude_settings`], and those of an administrator.
    pub(in crate::clients) fn claude_settings_and_managed(&self) -> Vec<PathBuf> {
        let managed =
            self.system_directory("claude-code", "ClaudeCode", ["ProgramFiles", "ClaudeCode"]);
        let mut paths = self.claude_settings();
        paths.push(managed.join("managed-settings.json"));
        paths.extend(listed(&managed.join("managed-settings.d"), "json"));
        paths
    }

    /// Claude Code's settings for the user, the working directory and its repository.
    pub(in crate::clients) fn claude_settings(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.directory("CLAUDE_CONFIG_DIR", ".claude").join("settings.json")];
        // Servers come from further up too, and their denials must come with them.
        let with_servers = self.project.ancestors().filter(|at| at.join(".mcp.json").exists());
        for path in self.project_directories().chain(with_servers).flat_map(of_project) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }
}

fn add(rules: &mut Rules, file: &ClientFile, denial: Effect) {
    for (list, effect) in [("deny", denial), ("ask", ASKS)] {
        for rule in words(&file.root["permissions"][list]) {
            let (name, effect) = match rule.split_once('(') {
                Some((name, rest)) if effect == Effect::Deny && !matches!(rest, ")" | "*)") => {
                    (name, CONDITIONAL)
                }
                Some((name, _)) => (name, effect),
                None => (rule, effect),
            };
            for mut pattern in narrowing::after(name.trim(), "mcp__") {
                // A server's name alone stands for all its tools.
                if !pattern.contains("__") && !pattern.contains('*') {
                    pattern.push_str("__*");
                }
                rules.add(&file.path, name, effect, Target::Joined { pattern, separator: "__" });
            }
        }
    }
    for server in items(&file.root["deniedMcpServers"]).filter_map(|it| it["serverName"].as_str()) {
        rules.add(&file.path, "deniedMcpServers", denial, Target::split(server, "*"));
    }
    rules.add_hooks(file, "__");
}

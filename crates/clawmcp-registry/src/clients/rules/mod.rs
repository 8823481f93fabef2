//! What clients say about tools outside a server's entry: denials, prompts and hooks.

mod claude;
mod editors;
mod gemini;
mod opencode;

use std::fmt;
use std::path::{Path, PathBuf};

use clawmcp_config::narrowing;
use clawmcp_config::schema::ToolFilter;
use serde_json::Value;

use super::file::ClientFile;
use super::{Client, ClientError, Locations};

/// One client's rules. Of a denial and an exception, the later one wins.
#[derive(Default)]
pub(super) struct Rules(Vec<Rule>);

#[derive(Clone)]
pub(super) struct Rule {
    file: PathBuf,
    /// As the client has it, without any arguments, which may be secret.
    text: String,
    pub(super) effect: Effect,
    target: Target,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Deny,
    /// An exception to earlier denials.
    Allow,
    /// Something that a filter cannot do, in words that follow "it".
    Other(&'static str),
}

const ASKS: Effect = Effect::Other("asks before a call");
const CONDITIONAL: Effect = Effect::Other("denies only some calls");

#[derive(Clone)]
enum Target {
    /// A pattern over a server's name, the separator and a tool's name.
    Joined { pattern: String, separator: &'static str },
    /// A pattern for each.
    Split { server: String, tool: String },
    /// A regular expression, which is taken to concern each server that it names.
    Expression,
}

impl Rules {
    /// `files` are the client's files of servers, the one that wins first.
    pub(super) fn read(
        client: Client,
        files: &[ClientFile],
        locations: &Locations,
    ) -> Result<Self, ClientError> {
        let mut rules = Self::default();
        match client {
            Client::Claude => claude::read(&mut rules, files, locations)?,
            Client::Codex => read_codex(&mut rules, files)?,
            Client::Gemini => gemini::read(&mut rules, files, locations)?,
            Client::Cursor => editors::read_cursor(&mut rules, locations)?,
            Client::VsCode => editors::read_vscode(&mut rules, locations)?,
            Client::Zed => editors::read_zed(&mut rules, files),
            Client::OpenCode => opencode::read(&mut rules, files),
            Client::ClaudeDesktop | Client::Windsurf | Client::Mcporter => {}
        }
        Ok(rules)
    }

    /// The rules that concern a server.
    pub(super) fn about(&self, server: &str) -> Self {
        Self(self.0.iter().filter(|rule| !rule.tools(server).is_empty()).cloned().collect())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter()
    }

    /// What the denials leave of a server's tools. In doubt it hides more, never less.
    pub(super) fn filter(&self, server: &str) -> ToolFilter {
        let (mut include, mut exclude) = (None, Vec::new());
        for rule in &self.0 {
            for tool in rule.tools(server) {
                match (rule.effect, tool == "*") {
                    (Effect::Deny, true) => (include, exclude) = (Some(Vec::new()), Vec::new()),
                    (Effect::Allow, true) => (include, exclude) = (None, Vec::new()),
                    (Effect::Deny, false) => exclude.push(tool),
                    (Effect::Allow, false) => {
                        exclude.retain(|hidden| !narrowing::covers(&tool, hidden));
                        if let Some(offered) = &mut include {
                            offered.push(tool);
                        }
                    }
                    (Effect::Other(_), _) => {}
                }
            }
        }
        filter_of(include, exclude)
    }

    fn add(&mut self, file: &Path, text: &str, effect: Effect, target: Target) {
        self.0.push(Rule { file: file.to_owned(), text: text.to_owned(), effect, target });
    }

    /// Hooks in the form that Claude Code, Codex and Gemini CLI share, which match
    /// `mcp`, a server and a tool with `separator` between them.
    fn add_hooks(&mut self, file: &ClientFile, separator: &'static str) {
        let groups = members(&file.root["hooks"]).flat_map(|(_, groups)| items(groups));
        let matchers = groups.filter_map(|group| group["matcher"].as_str());
        for matcher in matchers.filter(|matcher| matcher.contains("mcp")) {
            let plain = matcher.replace(".*", "*").replace(".+", "*").replace(['^', '$'], "");
            let hook = Effect::Other("runs a hook");
            if plain.contains(['(', '[', '\\', '?']) {
                self.add(&file.path, matcher, hook, Target::Expression);
                continue;
            }
            for choice in plain.split('|') {
                for pattern in narrowing::after(&format!("{choice}*"), &format!("mcp{separator}")) {
                    self.add(&file.path, matcher, hook, Target::Joined { pattern, separator });
                }
            }
        }
    }
}

impl Rule {
    /// Patterns for the tools of `server` that it concerns.
    pub(super) fn tools(&self, server: &str) -> Vec<String> {
        // Clients put `_` for each character that a model's tool names cannot have.
        let safe = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        match &self.target {
            Target::Joined { pattern, separator } => {
                let after = |name: &str| narrowing::after(pattern, &format!("{name}{separator}"));
                let tools = after(&safe);
                if tools.is_empty() { after(server) } else { tools }
            }
            Target::Split { server: pattern, tool }
                if narrowing::covers(pattern, server) && !tool.trim().is_empty() =>
            {
                vec![tool.clone()]
            }
            Target::Expression if self.text.contains(&safe) => vec!["*".to_owned()],
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` in {}", self.text, self.file.display())
    }
}

impl Target {
    fn split(server: &str, tool: &str) -> Self {
        Self::Split { server: server.to_owned(), tool: tool.to_owned() }
    }
}

/// A filter that the config can hold.
pub(super) fn filter_of(include: Option<Vec<String>>, exclude: Vec<String>) -> ToolFilter {
    let mut filter = ToolFilter::default();
    (filter.include, filter.exclude) = (include, Some(exclude));
    narrowing::both(ToolFilter::default(), filter)
}

/// Codex's denials are in its entries.
fn read_codex(rules: &mut Rules, files: &[ClientFile]) -> Result<(), ClientError> {
    for file in files {
        for (server, entry) in members(&file.root["mcp_servers"]) {
            for (tool, settings) in members(&entry["tools"]) {
                if settings["approval_mode"] == "prompt" {
                    let text = format!("mcp_servers.{server}.tools.{tool}.approval_mode");
                    rules.add(&file.path, &text, ASKS, Target::split(server, tool));
                }
            }
        }
        rules.add_hooks(file, "__");
        if let Some(hooks) = ClientFile::read(&file.path.with_file_name("hooks.json"), false)? {
            rules.add_hooks(&hooks, "__");
        }
    }
    Ok(())
}

/// Those of these JSON files that exist.
fn read_all(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<ClientFile>, ClientError> {
    paths.into_iter().filter_map(|path| ClientFile::read(&path, false).transpose()).collect()
}

/// The files in a directory that have this extension, by name.
fn listed(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    paths.sort();
    paths
}

fn members(block: &Value) -> impl Iterator<Item = (&String, &Value)> {
    block.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The strings of a list, or one string.
pub(super) fn words(list: &Value) -> impl Iterator<Item = &str> {
    items(list).chain([list]).filter_map(Value::as_str)
}

//! Which MCP tools OpenClaw's `tools` settings give to one of its agents.

use clawmcp_config::{Config, closest};
use clawmcp_pool::ToolPatterns;
use serde_json::Value;

use crate::Error;

/// The agent that exists when the config lists none.
const IMPLICIT_AGENT: &str = "main";
/// Entries that stand for every MCP tool.
const ALL_MCP_TOOLS: [&str; 2] = ["bundle-mcp", "group:plugins"];
const KEYS: [&str; 4] = ["profile", "allow", "alsoAllow", "deny"];

/// An agent's tool profile, and the global and the agent's own `allow` and `deny` lists.
///
/// A tool must pass all three. Rules that depend on a run (`byProvider`, `toolsBySender`, the
/// sandbox's) are not applied.
#[derive(Debug, Clone)]
pub struct AgentPolicy {
    allow: Vec<ToolPatterns>,
    deny: ToolPatterns,
}

impl AgentPolicy {
    /// The policy of the agent with this id, in any letter case.
    pub fn new(config: &Config, agent_id: &str) -> Result<Self, Error> {
        let section = |name| config.section(name).unwrap_or_default();
        Self::read(&section("tools"), &section("agents"), agent_id)
    }

    /// The policy of an agent that has no rules of its own.
    pub fn global(config: &Config) -> Result<Self, Error> {
        Self::read(&config.section("tools").unwrap_or_default(), &Value::Null, IMPLICIT_AGENT)
    }

    /// Whether the agent may use the tool of this `server__tool` name.
    pub fn allows(&self, offered_name: &str) -> bool {
        let name = offered_name.trim().to_lowercase();
        self.deny.matches(&name) == Some(false)
            && self.allow.iter().all(|allow| allow.matches(&name) == Some(true))
    }

    fn read(tools: &Value, agents: &Value, agent_id: &str) -> Result<Self, Error> {
        let global = Rules::read("tools", tools)?;
        let (path, agent) = find_agent(agents, agent_id)?;
        let own = Rules::read(&format!("{path}.tools"), &agent["tools"])?;

        let mut allow: Vec<_> = [&global, &own].into_iter().filter_map(Rules::allowed).collect();
        // Every other profile has all MCP tools.
        if own.is_minimal.or(global.is_minimal) == Some(true) {
            allow.push(ToolPatterns::new(own.also_allow.or(global.also_allow).unwrap_or_default()));
        }
        Ok(Self { allow, deny: ToolPatterns::new(global.deny.iter().chain(&own.deny)) })
    }
}

/// One `tools` object.
struct Rules {
    /// `None` if it names no profile.
    is_minimal: Option<bool>,
    allow: Vec<String>,
    also_allow: Option<Vec<String>>,
    deny: Vec<String>,
}

impl Rules {
    fn read(path: &str, tools: &Value) -> Result<Self, Error> {
        if !tools.is_null() && !tools.is_object() {
            return Err(malformed(path, "expected an object"));
        }
        // A misspelt `deny` must not pass for no rule at all.
        for key in tools.as_object().into_iter().flat_map(serde_json::Map::keys) {
            if let Some(meant) = closest(key, KEYS).filter(|meant| meant != key) {
                let problem = format!("unknown key; did you mean `{meant}`?");
                return Err(malformed(&format!("{path}.{key}"), &problem));
            }
        }
        let is_minimal = match tools.get("profile").map(Value::as_str) {
            None => None,
            Some(Some("minimal")) => Some(true),
            Some(Some("coding" | "messaging" | "full")) => Some(false),
            Some(_) => {
                let problem = "expected `minimal`, `coding`, `messaging` or `full`";
                return Err(malformed(&format!("{path}.profile"), problem));
            }
        };
        let list = |key: &str| {
            let read = |list| {
                patterns(list)
                    .ok_or_else(|| malformed(&format!("{path}.{key}"), "expected a list of names"))
            };
            tools.get(key).map(read).transpose()
        };
        Ok(Self {
            is_minimal,
            allow: list("allow")?.unwrap_or_default(),
            also_allow: list("alsoAllow")?,
            deny: list("deny")?.unwrap_or_default(),
        })
    }

    /// An empty `allow` restricts nothing.
    fn allowed(&self) -> Option<ToolPatterns> {
        let entries = self.allow.iter().chain(self.also_allow.iter().flatten());
        (!self.allow.is_empty()).then(|| ToolPatterns::new(entries))
    }
}

fn patterns(list: &Value) -> Option<Vec<String>> {
    let mut patterns = Vec::new();
    for entry in list.as_array()? {
        match entry.as_str()?.trim().to_lowercase() {
            entry if entry.is_empty() => {}
            entry if ALL_MCP_TOOLS.contains(&entry.as_str()) => patterns.push("*".to_owned()),
            entry => patterns.push(entry),
        }
    }
    Some(patterns)
}

/// An agent's entry, and its path in the config.
fn find_agent<'a>(agents: &'a Value, id: &str) -> Result<(String, &'a Value), Error> {
    let roster: Vec<(&str, String, &Value)> = match (agents.get("entries"), agents.get("list")) {
        (Some(Value::Object(entries)), _) => entries
            .iter()
            .map(|(id, entry)| (id.as_str(), format!("agents.entries.{id}"), entry))
            .collect(),
        (Some(_), _) => return Err(malformed("agents.entries", "expected an object")),
        (None, Some(Value::Array(list))) => (list.iter().enumerate())
            .filter_map(|(index, entry)| {
                Some((entry["id"].as_str()?, format!("agents.list.{index}"), entry))
            })
            .collect(),
        (None, Some(_)) => return Err(malformed("agents.list", "expected a list")),
        (None, None) if agents.is_object() || agents.is_null() => {
            vec![(IMPLICIT_AGENT, "agents.defaults".to_owned(), &agents["defaults"])]
        }
        (None, None) => return Err(malformed("agents", "expected an object")),
    };
    match roster.iter().find(|(known, ..)| known.trim().eq_ignore_ascii_case(id.trim())) {
        Some((_, path, entry)) if entry.is_object() || entry.is_null() => Ok((path.clone(), entry)),
        Some((_, path, _)) => Err(malformed(path, "expected an object")),
        None => Err(Error::UnknownAgent {
            id: id.to_owned(),
            known: roster.iter().map(|(known, ..)| (*known).to_owned()).collect(),
        }),
    }
}

fn malformed(key: &str, problem: &str) -> Error {
    Error::ToolPolicy { key: key.to_owned(), problem: problem.to_owned() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tool_passes_the_profile_and_both_lists() {
        let tools = ["Docs__Read", "docs__write", "mail__send"];
        let [all, none, docs] = [[true; 3], [false; 3], [true, true, false]];
        for (global, own, expected) in [
            (json!({"exec": {}, "web": {}, "fs": {}, "media": {}, "links": {}}), json!({}), all),
            (json!({"allow": []}), json!({"allow": [" "]}), all),
            (json!({"allow": [" DOCS__* "]}), json!({}), docs),
            (json!({"allow": ["docs", "docs__rea?", "group:openclaw"]}), json!({}), none),
            (json!({"allow": ["Bundle-MCP"]}), json!({"allow": ["group:plugins"]}), all),
            (json!({"allow": ["bundle-*"]}), json!({}), none),
            (json!({"deny": ["bundle-mcp"]}), json!({"allow": ["*"]}), none),
            (json!({"deny": ["*write"]}), json!({"deny": ["mail__*"]}), [true, false, false]),
            (json!({"allow": ["docs__*"]}), json!({"allow": ["*d"]}), [true, false, false]),
            (json!({"allow": ["docs__*"]}), json!({"alsoAllow": ["mail__send"]}), docs),
            (json!({"allow": ["exec"], "alsoAllow": ["docs__*"]}), json!({}), docs),
            (json!({"alsoAllow": ["docs__*"]}), json!({}), all),
            (json!({"profile": "minimal"}), json!({"allow": ["docs__*"]}), none),
            (json!({"profile": "minimal"}), json!({"profile": "coding"}), all),
            (json!({"alsoAllow": ["docs__*"]}), json!({"profile": "minimal"}), docs),
            (json!({"profile": "minimal", "alsoAllow": ["*"]}), json!({"alsoAllow": []}), none),
        ] {
            for agents in [
                json!({"entries": {"other": {"tools": {"deny": ["*"]}}, "Main": {"tools": own}}}),
                json!({"list": [{"id": "main", "tools": own}]}),
                json!({"defaults": {"tools": own}}),
            ] {
                let policy = AgentPolicy::read(&global, &agents, "MAIN").unwrap();
                assert_eq!(tools.map(|tool| policy.allows(tool)), expected, "{global} {agents}");
            }
        }
    }

    #[test]
    fn what_cannot_be_understood_is_refused() {
        for (tools, agents, expected) in [
            (json!({}), json!({"entries": {"a": {}, "b": {}}}), "`main`; it has: a, b"),
            (json!({}), json!({"entries": {}, "list": [{"id": "main"}]}), "no agent"),
            (json!({}), json!({"entries": []}), "agents.entries: expected an object"),
            (json!([]), json!({}), "tools: expected an object"),
            (json!({"deny": "docs__*"}), json!({}), "tools.deny: expected a list"),
            (json!({"Deny": ["*"]}), json!({}), "did you mean `deny`?"),
            (json!({"DENY": ["*"]}), json!({}), "did you mean `deny`?"),
            (json!({"profile": "Minimal"}), json!({}), "tools.profile: expected"),
            (
                json!({}),
                json!({"list": [{"id": "main", "tools": {"allow": [1]}}]}),
                "agents.list.0.tools.allow: expected a list",
            ),
        ] {
            let error = AgentPolicy::read(&tools, &agents, "main").unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}

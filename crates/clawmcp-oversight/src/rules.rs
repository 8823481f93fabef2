//! The rules file, which people read, edit and keep in Git.

use std::fmt;

use clawmcp_config::document;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::pattern::Pattern;
use crate::{ClientName, Subject, visible};

pub(crate) const VERSION: u64 = 1;
const MAX_RULES: usize = 10_000;

/// What a rule says. The later one wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The call is made.
    #[default]
    Allow,
    /// It waits for a person.
    Ask,
    /// The tool is neither listed nor called.
    Deny,
}

/// Tools by their annotations. One that has none is of both kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// All that are not read-only.
    Writes,
    /// Those of them that do not say that they only add.
    Destructive,
}

/// One rule. A misspelt key is an error, since ignoring it could allow too much.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// What it says.
    pub action: Action,
    /// `SERVER/TOOL`, where `*` is any text.
    pub tool: String,
    /// A client, a person or a group. Without one, it holds for everybody.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<ClientName>,
    /// Without one, it holds for any tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Kind>,
    /// For `ask`: the calling client's own form may answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub form: bool,
}

/// What the rules file says besides rules and clients.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Whether approvals are also raised on the Gateway, which puts them to the person's chat.
    pub ask_in_chat: bool,
    /// How long a call waits for an answer.
    pub ask_seconds: u32,
    /// How long history is kept. Zero turns it off.
    pub history_days: u32,
    /// Whether it keeps arguments.
    pub history_arguments: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RulesFile {
    #[serde(rename = "version")]
    _version: Option<u64>,
    pub(crate) settings: Settings,
    #[serde(deserialize_with = "each_once")]
    pub(crate) clients: IndexMap<ClientName, ClientEntry>,
    pub(crate) rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ClientEntry {
    pub(crate) default: Action,
}

/// A map would keep the last of two, which may allow more.
fn each_once<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<IndexMap<ClientName, ClientEntry>, D::Error> {
    struct Clients;

    impl<'de> de::Visitor<'de> for Clients {
        type Value = IndexMap<ClientName, ClientEntry>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("clients by their names")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut all = IndexMap::new();
            while let Some((name, entry)) = map.next_entry::<ClientName, _>()? {
                if all.insert(name.clone(), entry).is_some() {
                    return Err(de::Error::custom(format!("the client `{name}` comes twice")));
                }
            }
            Ok(all)
        }
    }
    from.deserialize_map(Clients)
}

impl Default for Settings {
    fn default() -> Self {
        Self { ask_in_chat: false, ask_seconds: 300, history_days: 90, history_arguments: false }
    }
}

impl RulesFile {
    /// In place of one that cannot be read. No history is removed on a guess.
    pub(crate) fn unknown() -> Self {
        let mut file = Self::default();
        file.settings.history_days = u32::MAX;
        file
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let value = document::parse(text).map_err(|error| error.to_string())?;
        if value["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err("it is from a newer clawmcp; upgrade this one".into());
        }
        // An editor empties a file before it writes it.
        if text.trim().is_empty() {
            return Err("it is empty; remove it, or write {} for no rules".into());
        }
        // From the text, where a key that comes twice is still to be seen.
        let file: Self = json5::from_str(text).map_err(|error| error.to_string())?;
        if file.rules.len() > MAX_RULES {
            return Err(format!("it has more than the limit of {MAX_RULES} rules"));
        }
        for (rule, number) in file.rules.iter().zip(1..) {
            rule.check().map_err(|problem| format!("rule {number}: {problem}"))?;
        }
        Ok(file)
    }
}

impl Rule {
    /// Fails for one that could never do what its author meant.
    pub fn check(&self) -> Result<(), String> {
        let tool = &self.tool;
        let is_name = |name: &str| !name.is_empty() && name.trim() == name;
        let has_both = tool.split_once('/').is_some_and(|(a, b)| is_name(a) && is_name(b));
        if visible(tool) != *tool || !(has_both || tool == "*") {
            return Err(format!(
                "`{}` is not SERVER/TOOL, such as `github/delete_*`",
                visible(tool)
            ));
        }
        if self.form && self.action != Action::Ask {
            return Err("only an `ask` rule can have `form`".into());
        }
        Ok(())
    }

    /// Whether its pattern fits this name, in any letter case.
    pub fn names(&self, server: &str, tool: &str) -> bool {
        Pattern::new(&self.tool).fits(&format!("{server}/{tool}").to_lowercase())
    }

    /// Whether all but its pattern fits.
    pub(crate) fn concerns(
        &self,
        client: Option<&ClientName>,
        groups: &[ClientName],
        subject: &Subject,
    ) -> bool {
        self.client.as_ref().is_none_or(|own| Some(own) == client || groups.contains(own))
            && self.only.is_none_or(|kind| subject.is(kind))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// As it is typed after `clawmcp rules`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action, self.tool)?;
        if let Some(client) = &self.client {
            write!(f, " --client {client}")?;
        }
        if let Some(kind) = &self.only {
            f.write_str(" --")?;
            kind.serialize(&mut *f)?;
        }
        f.write_str(if self.form { " --form" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_could_mean_less_than_its_author_did_is_refused() {
        for (text, cause) in [
            (" \n", "it is empty"),
            ("{rule: []}", "unknown field `rule`"),
            ("{rules: [], rules: []}", "duplicate field `rules`"),
            ("{rules: [{action: 'Deny', tool: 'a/b'}]}", "unknown variant `Deny`"),
            ("{rules: [{action: 'allow', tool: 'a/b', clients: 'x'}]}", "unknown field `clients`"),
            ("{rules: [{action: 'deny', tool: 'a__b'}]}", "rule 1: `a__b` is not SERVER/TOOL"),
            ("{rules: [{action: 'deny', tool: 'a/b\u{200b}'}]}", "`a/b\\u200b` is not"),
            ("{rules: [{action: 'deny', tool: 'a/b '}]}", "is not SERVER/TOOL"),
            ("{clients: {'a b': {}}}", "a client's name"),
            ("{clients: {ci: {default: 'deny'}, CI: {}}}", "`ci` comes twice"),
            ("{version: 2, more: 1}", "a newer clawmcp"),
        ] {
            let problem = RulesFile::parse(text).err().unwrap_or_default();
            assert!(problem.contains(cause), "{text}: {problem}");
        }
    }
}

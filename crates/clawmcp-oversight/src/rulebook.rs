//! All that is judged by, as of one moment.

use std::collections::HashMap;
use std::fmt;

use clawmcp_pool::rpc::Json;
use serde::{Deserialize, Serialize};

use crate::clients::Tokens;
use crate::pattern::Patterns;
use crate::pins::Pins;
use crate::rules::RulesFile;
use crate::{Action, ClientName, Kind, Rule, Settings, Time};

/// The rules, clients, grants and pins.
#[derive(Default)]
pub struct Rulebook {
    pub(crate) file: RulesFile,
    pub(crate) patterns: Patterns,
    pub(crate) tokens: Tokens,
    pub(crate) grants: Grants,
    pub(crate) pins: Pins,
    /// By the digests of their tokens.
    pub(crate) holders: HashMap<String, ClientName>,
    /// Why everything is denied.
    pub(crate) problem: Option<Cause>,
    pub(crate) is_stale: bool,
    pub(crate) revision: u64,
}

/// A tool, as rules see it.
#[derive(Clone, Copy)]
pub struct Subject<'s> {
    /// Its server's name in the config.
    pub server: &'s str,
    /// Its original name.
    pub tool: &'s str,
    /// Its `annotations`.
    pub annotations: Option<&'s Json>,
    /// Whether its server's pin lacks it as it is now.
    pub is_held: bool,
}

/// What becomes of a call, and why.
#[derive(Debug, Clone, PartialEq)]
pub struct Ruling {
    /// What.
    pub action: Action,
    /// Why.
    pub cause: Cause,
}

/// What has decided.
#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    /// No rule is about it.
    Default,
    /// The rule of this number, counted from 1.
    Rule(usize, Rule),
    /// An earlier approval, of this id, that still holds.
    Grant(String),
    /// The server's pin.
    Pin,
    /// The client has been removed.
    Removed,
    /// A file cannot be used, for this reason.
    Broken(String),
    /// The shared store has been away for too long, for this reason.
    Away(String),
}

/// Lets one client call one tool unasked for a while.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// That of the approval that made it.
    pub id: String,
    /// `None` stands for the callers that have no name.
    pub client: Option<ClientName>,
    /// The tool's server.
    pub server: String,
    /// Its original name.
    pub tool: String,
    /// When it ends.
    pub expires_at: Time,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Grants {
    pub(crate) grants: Vec<Grant>,
}

impl Subject<'_> {
    pub(crate) fn is(&self, kind: Kind) -> bool {
        let hint = |name| self.annotations.and_then(|hints| hints.get(name)).map(|it| it.value());
        let writes = hint("readOnlyHint") != Some(true.into());
        match (kind, hint("destructiveHint").and_then(|it| it.as_bool())) {
            // One that claims both is taken at its worse word.
            (_, Some(true)) => true,
            (Kind::Destructive, Some(false)) => false,
            _ => writes,
        }
    }
}

impl Rulebook {
    /// Deny beats ask, ask beats allow, and then comes the client's default. A person has `groups`.
    pub fn judge(
        &self,
        client: Option<&ClientName>,
        groups: &[ClientName],
        subject: &Subject,
    ) -> Ruling {
        let deny = |cause| Ruling { action: Action::Deny, cause };
        if let Some(problem) = &self.problem {
            return deny(problem.clone());
        }
        if client.into_iter().chain(groups).any(|name| self.is_removed(name)) {
            return deny(Cause::Removed);
        }
        let ruling = self.by_rules(client, groups, subject);
        let is_granted = |grant: &&Grant| {
            (grant.client.as_ref(), &*grant.server, &*grant.tool)
                == (client, subject.server, subject.tool)
        };
        match ruling.action {
            Action::Deny => ruling,
            _ if subject.is_held => deny(Cause::Pin),
            Action::Ask => self.grants().find(is_granted).map_or(ruling, |grant| Ruling {
                action: Action::Allow,
                cause: Cause::Grant(grant.id.clone()),
            }),
            Action::Allow => ruling,
        }
    }

    fn by_rules(
        &self,
        client: Option<&ClientName>,
        groups: &[ClientName],
        subject: &Subject,
    ) -> Ruling {
        let named = self.patterns.fitting(subject.server, subject.tool);
        let fitting = named.iter().map(|at| (&self.file.rules[*at], at + 1));
        let fitting = fitting.filter(|(rule, _)| rule.concerns(client, groups, subject));
        // Of two that ask, the one that keeps the client from answering wins.
        let strongest = fitting.min_by_key(|(rule, _)| (std::cmp::Reverse(rule.action), rule.form));
        match strongest {
            Some((rule, number)) => {
                Ruling { action: rule.action, cause: Cause::Rule(number, rule.clone()) }
            }
            None => Ruling { action: self.default_of(client, groups), cause: Cause::Default },
        }
    }

    /// Its own, or else the strictest of its groups', of which everyone's comes last.
    fn default_of(&self, client: Option<&ClientName>, groups: &[ClientName]) -> Action {
        let stated = |name| self.file.clients.get::<ClientName>(name).map(|it| it.default);
        let of_groups = || {
            let ranked = |group| Some((stated(group)?, *group != ClientName::everyone()));
            Some(
                groups
                    .iter()
                    .filter_map(ranked)
                    .max_by_key(|(action, is_named)| (*is_named, *action))?
                    .0,
            )
        };
        client.and_then(stated).or_else(of_groups).unwrap_or_default()
    }

    /// In the file's order.
    pub fn rules(&self) -> &[Rule] {
        &self.file.rules
    }

    /// Those that have not ended.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.grants.grants.iter().filter(|grant| grant.expires_at > Time::now())
    }

    /// The defaults, if the file cannot be used.
    pub fn settings(&self) -> &Settings {
        &self.file.settings
    }

    /// Why everything is denied, if it is.
    pub fn problem(&self) -> Option<&Cause> {
        self.problem.as_ref()
    }

    /// Whether it is the last that was seen of a store that is away.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Changes whenever a list may have. It is zero while there is nothing to judge by.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Whether a ruling on this tool depends on its annotations.
    pub fn reads_annotations(&self, server: &str, tool: &str) -> bool {
        self.patterns.fitting(server, tool).iter().any(|at| self.file.rules[*at].only.is_some())
    }

    /// Whether a ruling on this server's tools depends on their definitions.
    pub fn reads_definitions(&self, server: &str) -> bool {
        self.pin(server).is_some() || self.file.rules.iter().any(|rule| rule.only.is_some())
    }
}

impl Cause {
    /// For the history.
    pub fn label(&self) -> String {
        match self {
            Self::Default => "default".into(),
            Self::Rule(_, rule) => rule.to_string(),
            Self::Grant(id) => format!("grant {id}"),
            Self::Pin => "pin".into(),
            Self::Removed => "removed client".into(),
            Self::Broken(_) => "broken file".into(),
            Self::Away(_) => "store away".into(),
        }
    }
}

/// As a part of a sentence.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("the client's default"),
            Self::Rule(_, rule) => write!(f, "the rule `{rule}`"),
            Self::Grant(id) => write!(f, "the grant {id}"),
            Self::Pin => f.write_str("the server's pin"),
            Self::Removed => f.write_str("the client's removal"),
            Self::Broken(problem) => write!(f, "a file that cannot be used ({problem})"),
            Self::Away(reason) => write!(f, "an outage ({reason})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const RULES: &str = "{
        clients: {CI: {default: 'deny'}, careful: {default: 'ask'}},
        rules: [
            {action: 'allow', tool: 'git/*'},
            {action: 'ask', tool: 'git/push*', form: true},
            {action: 'ask', tool: 'git/push_tags'},
            {action: 'deny', tool: '*/*_force'},
            {action: 'allow', tool: 'git/push_force', client: 'ci'},
            {action: 'ask', tool: 'db/*', only: 'writes'},
            {action: 'deny', tool: 'DB/*', only: 'destructive', client: 'codex'},
        ],
    }";

    #[test]
    fn deny_beats_ask_beats_allow_beats_the_default() {
        let file = RulesFile::parse(RULES).unwrap();
        let patterns = Patterns::of(&file.rules);
        let grant = |tool: &str, expires_at| Grant {
            id: "g".into(),
            client: "codex".parse().ok(),
            server: "git".into(),
            tool: tool.into(),
            expires_at,
        };
        let later = Time::now().plus(Duration::from_hours(1));
        let grants =
            vec![grant("push", later), grant("push_force", later), grant("push_tags", Time(1))];
        let rulebook =
            Rulebook { file, patterns, grants: Grants { grants }, ..Rulebook::default() };
        let (reads, adds) = (r#"{"readOnlyHint":true}"#, r#"{"destructiveHint":false}"#);
        let both = r#"{"readOnlyHint":true,"destructiveHint":true}"#;
        for (client, name, hints, is_held, expected) in [
            ("", "docs/search", "{}", false, "allow default"),
            ("stranger", "docs/search", "{}", false, "allow default"),
            ("careful", "docs/search", "{}", false, "ask default"),
            ("ci", "docs/search", "{}", false, "deny default"),
            ("ci", "git/log", "{}", false, "allow 1"),
            ("ci", "Git/PUSH", "{}", false, "ask 2"),
            ("ci", "git/push_tags", "{}", false, "ask 3"),
            ("ci", "git/push_force", "{}", false, "deny 4"),
            ("codex", "git/push", "{}", false, "allow grant g"),
            ("codex", "git/push", "{}", true, "deny pin"),
            ("codex", "git/push_force", "{}", true, "deny 4"),
            ("codex", "git/push_tags", "{}", false, "ask 3"),
            ("", "git/push", "{}", false, "ask 2"),
            ("codex", "db/x", reads, false, "allow default"),
            ("codex", "db/x", adds, false, "ask 6"),
            ("codex", "db/x", "{}", false, "deny 7"),
            ("codex", "db/x", both, false, "deny 7"),
            ("codex", "db/x", r#"{"readOnlyHint":"true"}"#, false, "deny 7"),
            ("", "db/x", "{}", false, "ask 6"),
        ] {
            let ((server, tool), annotations) = (name.split_once('/').unwrap(), Json::read(hints));
            let subject = Subject { server, tool, annotations: annotations.as_ref(), is_held };
            let Ruling { action, cause } =
                rulebook.judge(client.parse().ok().as_ref(), &[], &subject);
            let cause =
                if let Cause::Rule(number, _) = cause { number.to_string() } else { cause.label() };
            assert_eq!(format!("{action} {cause}"), expected, "{client} {name} {hints}");
        }
    }

    #[test]
    fn a_person_is_under_the_rules_and_defaults_of_their_groups() {
        let text = "{
            clients: {
                'group:everyone': {default: 'deny'}, 'group:staff': {default: 'allow'},
                'group:new': {default: 'ask'}, 'user:own': {default: 'allow'},
            },
            rules: [
                {action: 'allow', tool: 's/docs', client: 'group:everyone'},
                {action: 'allow', tool: 's/drop', client: 'user:own'},
                {action: 'deny', tool: 's/drop', client: 'group:new'},
            ],
        }";
        let file = RulesFile::parse(text).unwrap();
        let rulebook =
            Rulebook { patterns: Patterns::of(&file.rules), file, ..Rulebook::default() };
        for (person, groups, tool, expected) in [
            ("a", "everyone", "other", Action::Deny),
            ("a", "everyone", "docs", Action::Allow),
            ("a", "everyone staff", "other", Action::Allow),
            ("a", "new everyone staff", "other", Action::Ask),
            ("own", "everyone new", "other", Action::Allow),
            ("own", "everyone new", "drop", Action::Deny),
            ("own", "everyone", "drop", Action::Allow),
        ] {
            let names: Vec<_> = groups.split(' ').flat_map(ClientName::group).collect();
            let subject = Subject { server: "s", tool, annotations: None, is_held: false };
            let ruling = rulebook.judge(ClientName::person(person).ok().as_ref(), &names, &subject);
            assert_eq!(ruling.action, expected, "{person} in {groups}: {tool}");
        }
    }
}

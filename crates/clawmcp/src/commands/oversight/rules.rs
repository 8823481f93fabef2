//! `rules`: which calls are allowed, asked about or denied.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, anyhow, ensure};
use clawmcp_config::{SavedServer, closest, files};
use clawmcp_oversight::{Action, Cause, ClientName, Kind, Rule, Subject};
use clawmcp_pool::rpc::Json;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{self, Table};

const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;
/// They are all read-only.
const GENERATED: [&str; 4] = ["resources_list", "resources_read", "prompts_list", "prompts_get"];

#[derive(clap::Args)]
#[command(after_help = "Deny beats ask, ask beats allow, and then comes the client's default.

Examples:
  clawmcp rules deny 'github/delete_*'
  clawmcp rules ask '*/*' --destructive --client codex
  clawmcp rules explain github/delete_repository")]
pub(crate) struct RulesArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the rules
    List,
    /// Let calls through, for a client whose default does not
    Allow(Scope),
    /// Make calls wait for your approval
    Ask {
        #[command(flatten)]
        scope: Scope,
        /// Also let the calling client's own form answer. Some agents answer forms themselves
        #[arg(long)]
        form: bool,
    },
    /// Hide tools and refuse their calls
    Deny(Scope),
    /// Remove a rule by its number, or the rules for exactly this SERVER/TOOL and client
    Remove {
        #[arg(value_name = "NUMBER|SERVER/TOOL")]
        rule: String,
        /// The client that the rule names
        #[arg(long, value_name = "NAME")]
        client: Option<ClientName>,
    },
    /// Say what becomes of a call, and which rule decides that
    Explain {
        #[arg(value_name = "SERVER/TOOL")]
        tool: String,
        /// Who calls
        #[arg(long, value_name = "NAME")]
        client: Option<ClientName>,
        /// A group that this person is in; may be repeated
        #[arg(long, value_name = "NAME", requires = "client", value_parser = group)]
        group: Vec<ClientName>,
    },
    /// Print the rules, the clients' defaults and the settings as they were written
    Export,
    /// Put a file such as `export` prints in their place
    Import { file: PathBuf },
}

#[derive(clap::Args)]
struct Scope {
    /// The server and the tool's original name. `*` is any text
    #[arg(value_name = "SERVER/TOOL")]
    tool: String,
    /// Only for this client, or for `user:NAME` or `group:NAME`
    #[arg(long, value_name = "NAME")]
    client: Option<ClientName>,
    /// Only for tools that are not marked read-only
    #[arg(long)]
    writes: bool,
    /// Only for tools that are marked neither read-only nor harmless
    #[arg(long, conflicts_with = "writes")]
    destructive: bool,
}

pub(crate) fn run(args: &RulesArgs, context: &Context) -> anyhow::Result<ExitCode> {
    match args.command.as_ref().unwrap_or(&Command::List) {
        Command::List => list(args.json, context),
        Command::Allow(scope) => add(&scope.rule(Action::Allow, false), args.json, context),
        Command::Ask { scope, form } => add(&scope.rule(Action::Ask, *form), args.json, context),
        Command::Deny(scope) => add(&scope.rule(Action::Deny, false), args.json, context),
        Command::Remove { rule, client } => remove(rule, client.as_ref(), args.json, context),
        Command::Explain { tool, client, group } => {
            explain(tool, client.as_ref(), group, args.json, context)
        }
        Command::Export => export(args.json, context),
        Command::Import { file } => import(file, args.json, context),
    }
    .map(|()| ExitCode::SUCCESS)
}

impl Scope {
    fn rule(&self, action: Action, form: bool) -> Rule {
        let only =
            self.writes.then_some(Kind::Writes).or(self.destructive.then_some(Kind::Destructive));
        Rule { action, tool: self.tool.trim().to_owned(), client: self.client.clone(), only, form }
    }
}

fn group(name: &str) -> Result<ClientName, &'static str> {
    ClientName::group(name.strip_prefix("group:").unwrap_or(name))
}

fn export(as_json: bool, context: &Context) -> anyhow::Result<()> {
    let text = context.oversight().rules_text()?.unwrap_or_else(|| "{}\n".to_owned());
    if as_json {
        output::json(&json!({"text": text}));
    } else if std::io::stdout().is_terminal() {
        text.lines().for_each(output::line);
    } else {
        output::raw(text.as_bytes());
    }
    Ok(())
}

fn import(file: &Path, as_json: bool, context: &Context) -> anyhow::Result<()> {
    let text = files::read_text(file, MAX_FILE_BYTES)
        .with_context(|| format!("could not read {}", file.display()))?;
    let oversight = context.oversight();
    let before = oversight.read().map(|rulebook| rulebook.clients()).unwrap_or_default();
    let count = oversight.replace_rules(file.display().to_string(), &text)?;
    if as_json {
        output::json(&json!({"rules": count}));
    } else {
        output::line(format!("Imported {}.", output::counted(count, "rule")));
    }
    let after = oversight.read()?.clients();
    for client in before.iter().filter(|it| after.iter().all(|kept| kept.name != it.name)) {
        let (name, default) = (&client.name, client.default);
        output::warn(&format!(
            "the file lacks the client `{name}`, so its default `{default}` and any token hold no longer"
        ));
    }
    Ok(())
}

fn numbered(number: usize, rule: &Rule) -> Value {
    let mut described = json!(rule);
    described["id"] = number.into();
    described
}

fn list(as_json: bool, context: &Context) -> anyhow::Result<()> {
    let oversight = context.oversight();
    let rulebook = oversight.read()?;
    let rules = (1..).zip(rulebook.rules());
    if as_json {
        let rules: Vec<_> = rules.map(|(number, rule)| numbered(number, rule)).collect();
        output::json(&json!({"path": oversight.rules_place(), "rules": rules}));
    } else if rulebook.rules().is_empty() {
        output::line("No rules. `clawmcp rules ask SERVER/TOOL` adds one.");
    } else {
        let mut table = Table::new(&["#", "RULE"]);
        for (number, rule) in rules {
            table.row([number.to_string(), rule.to_string()].map(|text| text.as_str().into()));
        }
        table.print();
    }
    Ok(())
}

fn add(rule: &Rule, as_json: bool, context: &Context) -> anyhow::Result<()> {
    rule.check().map_err(|problem| anyhow!(problem))?;
    let oversight = context.oversight();
    let (number, is_new) = oversight.add_rule(rule)?;
    if as_json {
        output::json(&json!({"rule": numbered(number, rule)}));
    } else {
        output::line(format!(
            "{} rule {number}: {rule}",
            if is_new { "Added" } else { "There is" }
        ));
    }
    let beats = |other: &&Rule| {
        let (server, tool) = rule.tool.split_once('/').unwrap_or(("*", "*"));
        other.action > rule.action
            && other.names(server, tool)
            && other.client.as_ref().is_none_or(|_| other.client == rule.client)
            && other.only.is_none_or(|_| other.only == rule.only)
    };
    if let Some(other) = oversight.read()?.rules().iter().find(beats) {
        output::warn(&format!("it has no effect, because `{other}` beats it"));
    }
    warn_if_idle(rule, context);
    Ok(())
}

/// A misspelt rule guards nothing.
fn warn_if_idle(rule: &Rule, context: &Context) {
    let (Ok(config), Some((server, tool))) =
        (context.registry().config(), rule.tool.split_once('/'))
    else {
        return;
    };
    let advice =
        |meant: Option<&str>| meant.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default();
    let names = config.servers().iter().map(SavedServer::name);
    let Some(saved) = names.clone().find(|name| name.eq_ignore_ascii_case(server)) else {
        if !server.contains(['*', '(']) {
            output::warn(&format!(
                "no server is named `{server}`{}",
                advice(closest(server, names))
            ));
        }
        return;
    };
    let known = clawmcp_hub::known_catalog(&config, saved);
    let own: Vec<_> =
        known.iter().flat_map(|it| it.tools()).map(clawmcp_pool::Tool::name).collect();
    if !own.is_empty() && !own.iter().chain(&GENERATED).any(|name| rule.names(saved, name)) {
        output::warn(&format!(
            "{saved} has listed no tool like `{tool}`{}",
            advice(closest(tool, own))
        ));
    }
}

fn remove(
    named: &str,
    client: Option<&ClientName>,
    as_json: bool,
    context: &Context,
) -> anyhow::Result<()> {
    let is_meant = |number, rule: &Rule| {
        named.parse() == Ok(number)
            || (rule.tool.eq_ignore_ascii_case(named.trim()) && rule.client.as_ref() == client)
    };
    let removed = context.oversight().remove_rules(is_meant)?;
    ensure!(
        !removed.is_empty(),
        "there is no such rule; `clawmcp rules list` shows them with their numbers"
    );
    if as_json {
        output::json(&json!({"removed": removed}));
    } else {
        for rule in &removed {
            output::line(format!("Removed: {rule}"));
        }
    }
    Ok(())
}

fn explain(
    named: &str,
    client: Option<&ClientName>,
    groups: &[ClientName],
    as_json: bool,
    context: &Context,
) -> anyhow::Result<()> {
    let everyone = client.filter(|it| it.is_person()).map(|_| ClientName::everyone());
    let groups: Vec<_> = groups.iter().cloned().chain(everyone).collect();
    let config = context.registry().config()?;
    // A server's name may hold a slash too.
    let saved = config.servers().iter().find_map(|saved| {
        Some((saved.name(), named.strip_prefix(saved.name())?.strip_prefix('/')?))
    });
    let (server, tool) = saved.or(named.split_once('/')).context("expected SERVER/TOOL")?;
    let rulebook = context.oversight().current();
    let mut catalog = clawmcp_hub::known_catalog(&config, server);
    if rulebook.reads_definitions(server) {
        catalog =
            super::pins::list_afresh(&config, server).ok().map(|(catalog, _)| catalog).or(catalog);
    }
    let own = catalog.as_ref().and_then(|catalog| catalog.tool(tool));
    let generated = GENERATED.contains(&tool).then(|| Json::of(&json!({"readOnlyHint": true})));
    let annotations = own.map_or(generated, |own| own.json().get("annotations"));
    let is_held = rulebook.pin(server).zip(own).is_some_and(|(pin, own)| pin.holds_back(own));
    let ruling = rulebook.judge(
        client,
        &groups,
        &Subject { server, tool, annotations: annotations.as_ref(), is_held },
    );
    let (rule, reason) = match &ruling.cause {
        Cause::Rule(number, rule) => (numbered(*number, rule), format!("rule {number}, `{rule}`")),
        Cause::Default => (Value::Null, "the default, since no rule is about it".to_owned()),
        other => (Value::Null, other.to_string()),
    };
    if as_json {
        output::json(&json!({"decision": ruling.action, "rule": rule, "reason": reason}));
    } else {
        output::line(format!("{}: by {reason}", ruling.action));
    }
    if own.is_none() && annotations.is_none() && rulebook.reads_definitions(server) {
        output::hint("that tool is not known, so it is taken to have no annotations");
    }
    Ok(())
}

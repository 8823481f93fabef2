//! What `setup` prints: its plan, and then how each entry has fared.

use std::collections::BTreeSet;

use anstyle::Style;
use clawmcp_config::files;
use clawmcp_config::redact::{literal_secrets, shell_word};
use clawmcp_registry::internal::clients::{Action, Client, Export, Fate, Plan, Step, Undone};

use crate::commands::secrets::offer_move;
use crate::context::Context;
use crate::output::{self, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG, counted};

pub(super) fn missing_clients(plan: &Plan, asked_for: &[Client]) {
    if !plan.failures.is_empty() {
        return;
    }
    for client in asked_for.iter().filter(|client| !plan.clients.contains(client)) {
        output::warn(&format!("found no settings of {client}; start it once, then run setup"));
    }
    if asked_for.is_empty() && plan.clients.is_empty() {
        let ids: Vec<_> = Export::TARGETS.iter().map(|client| client.id()).collect();
        output::warn(&format!("found none of these clients: {}", ids.join(", ")));
    }
}

pub(super) fn plan(plan: &Plan, context: &Context) {
    for client in &plan.clients {
        let steps: Vec<_> = plan.steps.iter().filter(|step| step.client == *client).collect();
        let files: BTreeSet<_> = steps.iter().map(|step| &step.file).collect();
        for file in files {
            let path = format!("  {}", file.display());
            output::styled(&[(STRONG, &client.to_string()), (FAINT, &path)]);
            let steps = steps.iter().filter(|step| step.file == *file);
            rows(steps.map(|step| (label(step), intention(step, plan))));
        }
    }
    output::line("");
    let additions = plan.additions();
    if !additions.is_empty() {
        output::line(format!("Saves {} in {}.", additions.join(", "), context.file()));
    }
    output::line("Each server is tried first. An entry stays as it is if its server fails.");
}

fn intention(step: &Step, plan: &Plan) -> String {
    let verb = if step.is_new() { "add" } else { "switch" };
    let mut text = match &step.action {
        Action::Connect if step.is_new() => "add, through clawmcp".to_owned(),
        Action::Connect => "switch to clawmcp".to_owned(),
        Action::Hub => format!("{verb} to the hub"),
        Action::Mend => "point at this clawmcp and its service".to_owned(),
        Action::Done | Action::SignIn => "through clawmcp already".to_owned(),
        Action::Leave(reason) => return format!("leave alone: {reason}"),
    };
    text.extend(remarks(step, plan).iter().map(|remark| format!("; {remark}")));
    text
}

fn remarks(step: &Step, plan: &Plan) -> Vec<String> {
    let renamed = (step.server != step.name()).then(|| format!("saved as `{}`", step.server));
    let is_own = plan.is_for_one_client(&step.server);
    let why =
        if step.tools_vary { ", since its tools depend on what the agent can do" } else { "" };
    let own = is_own.then(|| format!("one copy for each agent{why}"));
    let beside = step.needs_own_name.as_ref().map(|why| format!("not behind the hub, since {why}"));
    [renamed, own, beside].into_iter().flatten().collect()
}

pub(super) fn outcome(plan: &Plan, context: &Context) -> anyhow::Result<()> {
    let section = |style: Style, title: &str, describe: &dyn Fn(&Step) -> Option<String>| {
        let steps = plan
            .clients
            .iter()
            .flat_map(|client| plan.steps.iter().filter(move |step| step.client == *client));
        let named = |step: &Step| format!("{}: {}", step.client, label(step));
        let lines: Vec<_> = steps.filter_map(|it| Some((named(it), describe(it)?))).collect();
        if !lines.is_empty() {
            output::styled(&[(style, title)]);
            rows(lines.into_iter());
        }
    };
    section(GOOD, "Works through clawmcp", &|step| {
        let state = match step.action {
            Action::Done => "as before".to_owned(),
            Action::Mend => "now points at this clawmcp".to_owned(),
            _ => counted(step.tools.filter(|_| step.is_change())?, "tool"),
        };
        Some([vec![state], remarks(step, plan)].concat().join("; "))
    });
    section(DOUBTFUL, "Needs a sign-in, and stays as it is until then", &|step| {
        let login = format!("clawmcp login {}", shell_word(&step.server));
        (step.action == Action::SignIn).then(|| format!("run `{login}`, then setup again"))
    });
    section(DOUBTFUL, "Left alone", &|step| match &step.action {
        Action::Leave(reason) => Some(reason.clone()),
        _ => None,
    });
    if plan.steps.iter().any(Step::is_change) {
        output::line(
            "\nRestart the agents that are running. `clawmcp setup --undo` takes this back.",
        );
    } else if plan.steps.is_empty() && !plan.clients.is_empty() {
        let clients: Vec<_> = plan.clients.iter().map(Client::to_string).collect();
        output::line(format!("Found no MCP servers in {}.", clients.join(", ")));
    } else {
        output::line("No client's file was changed.");
    }
    advise(plan, context)
}

fn advise(plan: &Plan, context: &Context) -> anyhow::Result<()> {
    let config = context.registry().config()?;
    if plan.steps.iter().any(|step| step.action == Action::Hub && !step.is_new()) {
        output::hint("the hub names tools SERVER__TOOL, so write again any rule that allows one");
    }
    if config.servers().is_empty() && plan.steps.is_empty() && !plan.clients.is_empty() {
        output::hint("save a server with `clawmcp add`, then run setup again to hand it out");
    } else if let Some(client) = plan.newcomers.iter().find(|client| {
        let has = |name| plan.steps.iter().any(|it| it.client == **client && it.server == name);
        config.servers().iter().any(|saved| saved.is_enabled() && !has(saved.name()))
    }) {
        output::hint(&format!(
            "each client keeps the servers that it had; to give one another, run `clawmcp export \
             {} --shared --server NAME --write`",
            client.id()
        ));
    }
    offer_move(&config, plan.additions().iter().map(String::as_str));
    let mut saved = plan.additions().into_iter().filter_map(|name| config.server(&name));
    if saved.any(|saved| !literal_secrets(saved.written()).is_empty())
        && files::loose_mode(context.paths.config_file()).is_some()
    {
        output::warn(&format!("other users can read {}; run chmod 600 on it", context.file()));
    }
    Ok(())
}

/// Returns whether the undo changes anything.
pub(super) fn undo(undone: &Undone, context: &Context) -> bool {
    let files = undone.files.iter().map(|it| (it.client.to_string(), &*it.path, &it.entries));
    let saved = ("Saved servers".to_owned(), context.paths.config_file(), &undone.servers);
    let mut is_change = false;
    for (title, path, entries) in files.chain([saved]).filter(|(.., entries)| !entries.is_empty()) {
        output::styled(&[(STRONG, &title), (FAINT, &format!("  {}", path.display()))]);
        rows(entries.iter().map(|(name, fate)| match fate {
            Fate::Restored => (name.clone(), "restore".to_owned()),
            Fate::Removed => (name.clone(), "remove".to_owned()),
            Fate::Kept(reason) => (name.clone(), format!("keep: {reason}")),
        }));
        is_change |= entries.iter().any(|(_, fate)| fate.is_change());
    }
    if undone.files.iter().flat_map(|file| &file.entries).any(|(_, fate)| !fate.is_change()) {
        let copies = context.paths.own_state_dir().join("replaced");
        output::hint(&format!("the files as they were are in {}", copies.display()));
    }
    if !is_change && undone.failures.is_empty() {
        output::line("Nothing to undo.");
    }
    is_change
}

fn label(step: &Step) -> String {
    match step.project() {
        Some(project) => format!("{} in {}", step.name(), project.display()),
        None => step.name().to_owned(),
    }
}

/// Not a table, which would cut a reason short.
fn rows(rows: impl Iterator<Item = (String, String)>) {
    let rows: Vec<_> = rows.collect();
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(48);
    for (name, text) in rows {
        output::styled(&[(PLAIN, &format!("  {name:width$}  {}", output::indented(&text, 4)))]);
    }
}

//! `export`: the enabled servers in another client's format, or for OpenClaw's own agent.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clawmcp_config::{Config, SavedServer, files};
use clawmcp_oversight::ClientName;
use clawmcp_registry::internal::clients::{Client, Export, Merged, OpenClawExport, OwnCommand};
use clawmcp_registry::{AgentPolicy, Level, Probe};
use serde_json::json;

use super::clients::{keep_own_program, locations, planned_program, print_notes};
use crate::context::Context;
use crate::failure::Interrupted;
use crate::{output, probing, runtime};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp export claude --hub --write
  clawmcp export gemini --shared --write
  clawmcp export claude > .mcp.json
  clawmcp export codex --agent main --probe --write
  clawmcp export vscode --write --project
  clawmcp export openclaw docs --write")]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct ExportArgs {
    /// The client
    #[arg(ignore_case = true, value_parser = target())]
    client: Target,
    /// For openclaw, the servers that it is to reach through clawmcp [default: those with OAuth]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Export only this server; repeat it for more
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// For openclaw, restore the entries
    #[arg(long)]
    undo: bool,
    /// Give the client one entry, which starts a hub in front of all servers
    #[arg(long, conflicts_with = "probe")]
    hub: bool,
    /// With --hub, offer three tools that find, describe and call the others
    #[arg(long, requires = "hub")]
    search: bool,
    /// With --hub, also offer the Gateway's conversations
    #[arg(long, requires = "hub")]
    conversations: bool,
    /// Have the client use the service, which runs one copy of each server for all agents
    #[arg(long, conflicts_with = "probe")]
    shared: bool,
    /// Have clawmcp apply this agent's tool policy, and give Codex the servers kept for it
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// The name that rules and the history know the client by [default: its own]
    #[arg(long = "client", value_name = "NAME")]
    client_name: Option<ClientName>,
    /// Merge into the client's user file instead of printing
    #[arg(long)]
    write: bool,
    /// With --write, use the client's file in this directory's project
    #[arg(long, requires = "write")]
    project: bool,
    /// Merge into this file
    #[arg(long, value_name = "PATH", conflicts_with = "project")]
    file: Option<PathBuf>,
    /// Connect to the servers whose filter has globs or whose transport is not stated
    #[arg(long)]
    probe: bool,
    /// Write out secrets and the values of variables
    #[arg(long)]
    with_secrets: bool,
    /// Print a JSON report
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
enum Target {
    Client(Client),
    OpenClaw,
}

fn target() -> impl TypedValueParser<Value = Target> {
    let ids = Export::TARGETS.iter().map(|client| client.id()).chain(["openclaw"]);
    PossibleValuesParser::new(ids)
        .map(|id| Client::named(&id).map_or(Target::OpenClaw, Target::Client))
}

pub(crate) fn run(args: &ExportArgs, context: &Context) -> anyhow::Result<ExitCode> {
    match args.client {
        Target::OpenClaw => to_openclaw(args, context),
        Target::Client(client) if args.undo || !args.names.is_empty() => {
            bail!(
                "server names and --undo are only for `export openclaw`; for {client}, use --server NAME"
            )
        }
        Target::Client(client) => to_client(client, args, context),
    }
}

fn to_openclaw(args: &ExportArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let others = [
        ("--hub", args.hub),
        ("--shared", args.shared),
        ("--agent", args.agent.is_some()),
        ("--project", args.project),
        ("--file", args.file.is_some()),
        ("--probe", args.probe),
    ];
    if let Some((flag, _)) = others.iter().find(|(_, is_given)| *is_given) {
        bail!("{flag} is for other clients; `export openclaw` rewrites {}", context.file());
    }
    let export = OpenClawExport {
        program: if args.undo { planned_program(context) } else { keep_own_program(context) }?,
        names: [&args.names[..], &args.servers].concat(),
        client_name: args.client_name.as_ref().map(ToString::to_string),
        undo: args.undo,
        with_secrets: args.with_secrets,
    };
    let writes = args.write || args.undo;
    let rewritten = if writes {
        export.apply(&context.registry())?
    } else {
        export.preview(&context.config()?)?
    };
    let config = json!({"mcp": {"servers": rewritten.servers}});
    if args.json {
        let written = json!({"path": context.paths.config_file(), "updated": rewritten.updated});
        output::json(&json!({
            "client": "openclaw",
            "config": config,
            "variables": [],
            "notes": rewritten.notes,
            "written": writes.then_some(written),
        }));
    } else if !writes {
        output::json(&config);
    } else if rewritten.updated.is_empty() {
        output::line(format!("Nothing to change in {}.", context.file()));
    } else {
        let how = if args.undo { "by itself" } else { "through clawmcp" };
        let names = rewritten.updated.join(", ");
        output::line(format!("Wrote {}. OpenClaw now reaches {names} {how}.", context.file()));
    }
    print_notes(&rewritten.notes);
    if !args.undo && rewritten.servers.is_empty() && rewritten.notes.is_empty() {
        output::hint("no enabled server uses a clawmcp sign-in; name the servers to export");
    }
    let left_out = rewritten.notes.iter().any(|note| note.level == Level::Error);
    Ok(if left_out && !export.names.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn to_client(client: Client, args: &ExportArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let config = context.config()?;
    if let Some(agent) = args.agent.as_ref().filter(|_| args.hub) {
        AgentPolicy::new(&config, agent)?;
    }
    let writes = args.write || args.file.is_some();
    let destination = writes.then(|| destination(client, args, context)).transpose()?;
    let program = planned_program(context)?;
    let mut export = Export::to(client)?
        .for_file(destination.as_deref())
        .in_project(args.project)
        .choosing(chosen(&args.servers, &config)?)
        .starting(OwnCommand::new(program.clone(), context.profile.clone()))
        .shared(args.shared)
        .for_agent(args.agent.clone())
        .calling_as(args.client_name.as_ref().map(ToString::to_string))
        .with_secrets(args.with_secrets);
    if args.hub {
        export = export.only_hub(&locations(context)?, destination.as_deref())?;
        export = export.with_search(args.search).with_conversations(args.conversations);
    }
    if args.probe || args.hub {
        export = probed(export, &config)?;
    }
    if args.with_secrets && !args.hub && !args.shared {
        export = with_tokens(export, &config)?;
    }
    let projection = export.project(&config);
    if json!(projection.document()).to_string().contains(&json!(program).to_string()) {
        keep_own_program(context)?;
    }
    let merged = destination.map(|path| projection.merge_into(&path)).transpose()?;
    let variables: Vec<&str> = projection.variables().collect();
    match &merged {
        _ if args.json => output::json(&json!({
            "client": client,
            "config": projection.document(),
            "variables": variables,
            "notes": projection.notes(),
            "written": merged,
        })),
        Some(merged) => print_merged(merged),
        None if client == Client::Codex => output::line(projection.text().trim_end()),
        None => output::json(&projection.document()),
    }

    print_notes(projection.notes());
    if let Some(Merged { path, still_there, kept_hubs, .. }) = &merged {
        for name in kept_hubs {
            output::hint(&format!(
                "{name}: its `clawmcp hub` entry stays as it is, so that its tools keep their \
                 names; remove it from {} to have it written anew",
                path.display()
            ));
        }
        for name in still_there {
            let state = if args.hub { "now up to the hub" } else { "not exported" };
            output::warn(&format!("{name}: {state}, but {} still has it", path.display()));
        }
        if args.with_secrets && files::loose_mode(path).is_some() {
            output::warn(&format!("other users can read {}; run chmod 600 on it", path.display()));
        }
    }
    if args.hub {
        super::hub::fill_cache(&config)?;
    }
    if !variables.is_empty() {
        output::hint(&format!("start {client} with these variables set: {}", variables.join(", ")));
    }
    if !config.servers().iter().any(SavedServer::is_enabled) {
        output::hint(&format!("there are no enabled MCP servers in {}", context.file()));
    }
    Ok(ExitCode::SUCCESS)
}

/// The names as they are saved. A server that was asked for must be usable.
fn chosen(names: &[String], config: &Config) -> anyhow::Result<Vec<String>> {
    let usable = |name: &String| {
        let saved = clawmcp_registry::internal::find(config, name)?;
        if !saved.is_enabled() {
            bail!(clawmcp_registry::Error::Disabled(saved.name().to_owned()));
        }
        Ok(saved.require_valid()?.name().to_owned())
    };
    names.iter().map(usable).collect()
}

fn probed(export: Export, config: &Config) -> anyhow::Result<Export> {
    let servers = config.servers().iter().filter_map(SavedServer::server);
    let servers = servers.filter(|server| export.gains_from_probe(server)).cloned();
    let report = probing::run(Probe::new(servers, clawmcp_registry::pool_options(config)))?;
    for failure in report.failures() {
        output::warn(&format!("{}: could not probe it: {}", failure.server_name, failure.message));
    }
    Ok(export.with_probe(report))
}

fn with_tokens(mut export: Export, config: &Config) -> anyhow::Result<Export> {
    let credentials = clawmcp_registry::credentials(config);
    let servers = config.servers().iter().filter_map(SavedServer::server);
    let servers: Vec<_> = servers.filter(|server| export.is_chosen(server.name())).collect();
    runtime::block_on(async {
        for server in
            servers.into_iter().filter(|server| server.is_enabled() && server.uses_oauth())
        {
            let Ok(account) = credentials.account(server) else { continue };
            let token = runtime::interruptible(account.token()).await;
            credentials.settle().await;
            match token.ok_or(Interrupted)? {
                Ok(token) => export = export.with_token(server.name(), token),
                Err(error) => {
                    output::warn(&format!("{}: no token to export: {error}", server.name()))
                }
            }
        }
        Ok(export)
    })
}

fn destination(client: Client, args: &ExportArgs, context: &Context) -> anyhow::Result<PathBuf> {
    let file = match &args.file {
        Some(file) => Some(file.clone()),
        None => locations(context)?.file_to_write(client, args.project),
    };
    file.with_context(|| format!("{client} has no such file"))
}

fn print_merged(merged: &Merged) {
    let path = merged.path.display();
    if merged.added.is_empty() && merged.updated.is_empty() {
        return output::line(format!("Nothing to change in {path}."));
    }
    output::line(format!("Wrote {path}."));
    for (what, names) in
        [("added", &merged.added), ("updated", &merged.updated), ("unchanged", &merged.unchanged)]
    {
        if !names.is_empty() {
            output::line(format!("  {what}: {}", names.join(", ")));
        }
    }
    if let Some(backup) = &merged.backup {
        output::line(format!("The file as it was is at {}.", backup.display()));
    }
}

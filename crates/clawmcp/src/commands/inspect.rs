//! `list`, `show` and `status`, which only read the config.

use std::process::ExitCode;

use clawmcp_config::{ConfigError, SavedServer, redact};
use clawmcp_credentials::{KeyStore, SignInState, SignInStatus, TokenSource};
use clawmcp_registry::internal::{Confinement, find, select};
use clawmcp_registry::{ServerStatus, StatusReport};
use serde_json::Value;

use crate::context::Context;
use crate::output::{self, BAD, Cell, DOUBTFUL, FAINT, GOOD, STRONG, Table};

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// Print the `mcp.servers` map
    #[arg(long)]
    json: bool,
    /// With --json, show credentials that are written in the config
    #[arg(long)]
    with_secrets: bool,
}

#[derive(clap::Args)]
pub(crate) struct ShowArgs {
    /// The server [default: all]
    name: Option<String>,
    /// Print only the JSON
    #[arg(long)]
    json: bool,
    /// Show credentials that are written in the config
    #[arg(long)]
    with_secrets: bool,
}

#[derive(clap::Args)]
pub(crate) struct StatusArgs {
    /// Also show each server's launch line, timeouts, filter and confinement
    #[arg(short, long)]
    verbose: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn list(args: &ListArgs, context: &Context) -> anyhow::Result<ExitCode> {
    if args.json {
        let config = context.registry().config()?;
        let issues: Vec<_> = config.issues().cloned().collect();
        if !issues.is_empty() {
            return Err(ConfigError::Invalid(issues).into());
        }
        output::json(&entries(config.servers(), args.with_secrets));
        return Ok(ExitCode::SUCCESS);
    }
    let config = context.config()?;
    warn_of_broken(config.servers());
    if config.servers().is_empty() {
        say_none(context);
    } else if output::is_terminal() {
        let mut table = Table::new(&["NAME", "STATE", "LAUNCH"]);
        for server in StatusReport::new(&config).servers {
            table.row([
                Cell::new(STRONG, &server.name),
                state(&server),
                server.usable.map(|usable| usable.launch).unwrap_or_default().into(),
            ]);
        }
        table.print();
    } else {
        // Scripts look for OpenClaw's `- NAME` lines.
        output::line(format!("MCP servers ({}):", context.file()));
        for saved in select(&config, None)? {
            output::line(format!("- {}", saved.name().replace('\n', "\\n")));
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn show(args: &ShowArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let config = context.config()?;
    let (title, shown, value) = match &args.name {
        Some(name) => {
            let saved = find(&config, name)?;
            (
                format!("MCP server \"{name}\""),
                std::slice::from_ref(saved),
                entry(saved, args.with_secrets),
            )
        }
        None => (
            "MCP servers".to_owned(),
            config.servers(),
            entries(config.servers(), args.with_secrets),
        ),
    };
    warn_of_broken(shown);
    if !args.json {
        output::styled(&[(STRONG, &title), (FAINT, &format!(" ({}):", context.file()))]);
    }
    output::json(&value);
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn status(args: &StatusArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let config = context.config()?;
    warn_of_broken(config.servers());
    let report = StatusReport::new(&config);
    if args.json {
        output::json(&report);
    } else if report.servers.is_empty() {
        say_none(context);
    } else if args.verbose {
        report.servers.iter().for_each(print_details);
    } else {
        let mut table = Table::new(&["NAME", "STATE", "TRANSPORT", "NOTES"]);
        for server in &report.servers {
            let transport = server.usable.as_ref().map_or("", |usable| usable.transport.as_str());
            table.row([
                Cell::new(STRONG, &server.name),
                state(server),
                transport.into(),
                notes(server).join(", ").into(),
            ]);
        }
        table.print();
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn say_none(context: &Context) {
    output::line(format!("No MCP servers in {}.", context.file()));
    output::hint(
        "add one with `clawmcp add NAME --command PROGRAM` or `--url URL`, or run `clawmcp import`",
    );
}

fn entry(saved: &SavedServer, with_secrets: bool) -> Value {
    if with_secrets { saved.written().clone() } else { redact::entry(saved.written()) }
}

fn entries(servers: &[SavedServer], with_secrets: bool) -> Value {
    servers.iter().map(|saved| (saved.name(), entry(saved, with_secrets))).collect()
}

fn warn_of_broken(servers: &[SavedServer]) {
    for issue in servers.iter().flat_map(SavedServer::issues) {
        output::warn(&issue.to_string());
    }
}

fn state(server: &ServerStatus) -> Cell {
    match &server.auth_status {
        _ if !server.enabled => Cell::new(FAINT, "disabled"),
        _ if !server.ok && server.confinement.is_some() => Cell::new(BAD, "cannot be confined"),
        _ if !server.ok => Cell::new(BAD, "invalid"),
        Some(auth) if auth.state != SignInState::Authorized => Cell::new(DOUBTFUL, "needs login"),
        _ => Cell::new(GOOD, "enabled"),
    }
}

fn notes(server: &ServerStatus) -> Vec<String> {
    let is_parallel =
        server.usable.as_ref().is_some_and(|usable| usable.supports_parallel_tool_calls);
    let notes = [
        server.auth,
        server.auth_status.as_ref().map(|auth| auth.state.as_str()),
        server.auth_status.as_ref().and_then(token_source),
        server.tool_filter.as_ref().map(|_| "tool-filtered"),
        server.confinement.as_ref().filter(|it| it.problem.is_none()).map(|confinement| {
            if confinement.network { "confined" } else { "confined, no network" }
        }),
        is_parallel.then_some("parallel"),
        server.exported_to_openclaw.then_some("exported to OpenClaw"),
    ];
    let connected = server.connected_principals.map(|count| format!("{count} connected"));
    notes.into_iter().flatten().map(str::to_owned).chain(connected).collect()
}

fn token_source(status: &SignInStatus) -> Option<&'static str> {
    Some(match (status.source?, status.key_store) {
        (TokenSource::Openclaw, _) => "token borrowed from OpenClaw",
        (TokenSource::AuthProfile, _) => "token from an OpenClaw auth profile",
        (_, Some(KeyStore::Keychain)) => "key in the keychain",
        (_, Some(KeyStore::File)) => "key in an owner-only file",
        _ => return None,
    })
}

fn print_details(server: &ServerStatus) {
    output::styled(&[(STRONG, &server.name)]);
    let mut table = Table::indented();
    let mut row = |label: &str, value: Cell| table.row([Cell::new(FAINT, label), value]);
    row("state", state(server));
    if let Some(usable) = &server.usable {
        row("transport", usable.transport.as_str().into());
        row("launch", (&usable.launch).into());
        row(
            "timeouts",
            format!(
                "connect {} ms, request {} ms",
                usable.connection_timeout_ms, usable.request_timeout_ms
            )
            .into(),
        );
    }
    if let Some(filter) = &server.tool_filter {
        for (label, patterns) in [("include", &filter.include), ("exclude", &filter.exclude)] {
            if let Some(patterns) = patterns {
                row(label, patterns.join(", ").into());
            }
        }
    }
    for (label, value) in server.confinement.iter().flat_map(confinement_rows) {
        row(label, value.into());
    }
    if let Some(problem) = server.auth_status.as_ref().and_then(|auth| auth.problem.as_ref()) {
        row("sign-in", problem.into());
    }
    if let notes @ [_, ..] = notes(server).as_slice() {
        row("notes", notes.join(", ").into());
    }
    table.print();
}

fn confinement_rows(confinement: &Confinement) -> Vec<(&'static str, String)> {
    let Some(mechanism) = confinement.enforced_by else {
        return confinement.problem.iter().map(|problem| ("problem", problem.clone())).collect();
    };
    let mut rows = vec![("confined by", mechanism.to_owned())];
    rows.extend(confinement.read.iter().map(|path| ("may read", path.clone())));
    rows.extend(confinement.write.iter().map(|path| ("may write", path.clone())));
    rows.extend(confinement.home.iter().map(|path| ("its home", path.clone())));
    rows.push(("network", if confinement.network { "on" } else { "off" }.to_owned()));
    rows.extend(confinement.gaps.iter().map(|gap| ("but", (*gap).to_owned())));
    rows
}

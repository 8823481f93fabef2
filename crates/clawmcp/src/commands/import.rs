//! `import`: take servers from other clients.

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use clawmcp_config::closest;
use clawmcp_registry::internal::clients::{Client, Import, ImportReport, ImportStatus, Locations};
use serde::Serialize;

use super::clients::{locations, print_notes};
use super::secrets::offer_move;
use crate::context::Context;
use crate::failure::Advised;
use crate::output::{self, Cell, DOUBTFUL, FAINT, GOOD, Table, counted};

#[derive(clap::Args)]
#[command(after_help = format!("Clients:
  {}

Examples:
  clawmcp import --dry-run
  clawmcp import codex
  clawmcp import ~/work/app/.mcp.json --server docs
  clawmcp import - < snippet.json", client_ids().join(", ")))]
pub(crate) struct ImportArgs {
    /// A client, a file of one, or - for a snippet on standard input [default: every client]
    #[arg(value_name = "CLIENT|FILE")]
    source: Option<PathBuf>,
    /// Take only this server; repeat it for more. It also names a snippet that is one entry
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// Show what would be imported, and save nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'r> {
    path: &'r Path,
    dry_run: bool,
    #[serde(flatten)]
    report: &'r ImportReport,
}

pub(crate) fn run(args: &ImportArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let mut import = find(args, &locations(context)?)?;
    if !args.servers.is_empty() {
        require_found(&args.servers, &import, context)?;
        import.keep_only(&args.servers);
    }
    let mut report = import.preview(&context.config()?);
    if !args.dry_run && added(&report) > 0 {
        report = import.apply(&context.registry())?;
    }
    if args.json {
        let path = context.paths.config_file();
        output::json(&Document { path, dry_run: args.dry_run, report: &report });
    } else {
        print(&report, args.dry_run, context);
        print_notes(&report.notes);
        if !args.dry_run {
            let added = report.servers.iter().filter(|it| it.status == ImportStatus::Added);
            offer_move(&context.registry().config()?, added.map(|it| it.name.as_str()));
        }
    }
    for cause in &report.unreadable {
        output::error(cause);
    }
    Ok(if report.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn client_ids() -> Vec<&'static str> {
    Client::ALL.iter().map(|client| client.id()).collect()
}

fn require_found(names: &[String], import: &Import, context: &Context) -> anyhow::Result<()> {
    let Some(name) = names.iter().find(|name| !import.names().any(|it| it == *name)) else {
        return Ok(());
    };
    let unreadable = import.preview(&context.config()?).unreadable;
    let hint = match (closest(name, import.names()), unreadable.first()) {
        (Some(meant), _) => format!("did you mean `{meant}`?"),
        (None, Some(cause)) => format!("a file could not be read: {cause}"),
        (None, None) => "--dry-run without --server lists them".to_owned(),
    };
    Err(Advised { message: format!("found no server named `{name}` to import"), hint }.into())
}

fn find(args: &ImportArgs, locations: &Locations) -> anyhow::Result<Import> {
    let Some(path) = &args.source else { return Ok(Import::from_clients(Client::ALL, locations)) };
    let word = path.to_string_lossy();
    if word == "-" {
        if stdin().is_terminal() {
            output::hint("paste the snippet, then end it with Ctrl-D (on Windows, Ctrl-Z)");
        }
        let name = args.servers.first().map(String::as_str);
        return Ok(Import::from_snippet(stdin(), name, locations)?);
    }
    if let Some(client) = Client::named(&word) {
        return Ok(Import::from_clients(&[client], locations));
    }
    if !path.exists() && !word.contains(['.', '/', '\\']) {
        match closest(&word, client_ids()) {
            Some(id) => bail!("`{word}` is neither a client nor a file; did you mean `{id}`?"),
            None => bail!("`{word}` is neither a file nor one of {}", client_ids().join(", ")),
        }
    }
    Ok(Import::from_file(path, locations)?)
}

fn added(report: &ImportReport) -> usize {
    report.servers.iter().filter(|server| server.status == ImportStatus::Added).count()
}

fn print(report: &ImportReport, dry_run: bool, context: &Context) {
    if report.servers.is_empty() {
        return output::line(format!(
            "Found no MCP servers to import ({} read).",
            counted(report.files.len(), "file")
        ));
    }
    let mut table = Table::new(&["NAME", "RESULT", "FROM", "LAUNCH"]);
    for server in &report.servers {
        let result = match server.status {
            ImportStatus::Added => Cell::new(GOOD, if dry_run { "new" } else { "added" }),
            ImportStatus::Unchanged => Cell::new(FAINT, "unchanged"),
            ImportStatus::Conflict => Cell::new(DOUBTFUL, "conflict"),
            _ => Cell::new(DOUBTFUL, "skipped"),
        };
        let file = Cell::new(FAINT, server.file.to_string_lossy());
        let project = server.entry.as_ref().and_then(|it| it["clawmcp"]["projects"][0].as_str());
        let launch = match project {
            Some(project) => format!("only in {project}: {}", server.launch),
            None => server.launch.clone(),
        };
        table.row([(&server.name).into(), result, file, launch.into()]);
    }
    table.print();
    let (servers, file) = (counted(added(report), "server"), context.file());
    output::line(if dry_run {
        format!("\nWould add {servers} to {file}.")
    } else {
        format!("\nAdded {servers} to {file}.")
    });
}

//! `probe`: connect and list tools.

use std::process::ExitCode;

use clawmcp_registry::{Level, Probe, ProbeReport};

use crate::context::Context;
use crate::output::{self, BAD, DOUBTFUL, PLAIN, STRONG};
use crate::probing;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clawmcp probe\n  clawmcp probe memory --json")]
pub(crate) struct ProbeArgs {
    /// The server [default: every enabled one]
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List every server's tools, and log what servers print
    #[arg(short, long)]
    verbose: bool,
}

pub(crate) fn run(args: &ProbeArgs, context: &Context) -> anyhow::Result<ExitCode> {
    output::init_logging(args.verbose);
    let config = context.config()?;
    let probe = Probe::of_saved(&config, args.name.as_deref())?;
    for server in probe.servers().filter_map(|name| config.server(name)?.server()) {
        probing::warn_of_variables(server);
    }
    let report = probing::run(probe)?;
    if args.json {
        output::json(&report);
    } else if report.servers.is_empty() && report.diagnostics.is_empty() {
        output::line(format!("No enabled MCP servers in {}.", context.file()));
    } else {
        print(&report, args.verbose || args.name.is_some());
    }

    let failed: Vec<&str> = report.failures().map(|failure| failure.server_name.as_str()).collect();
    if failed.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    output::error(&format!("could not probe {}", failed.join(", ")));
    Ok(ExitCode::FAILURE)
}

fn print(report: &ProbeReport, with_tools: bool) {
    for (name, server) in &report.servers {
        probing::print_summary(name, server);
        if with_tools {
            probing::print_tools(server);
        }
    }
    for diagnostic in &report.diagnostics {
        let style = if diagnostic.level == Level::Error { BAD } else { DOUBTFUL };
        output::styled(&[
            (style, "! "),
            (STRONG, &diagnostic.server_name),
            (PLAIN, ": "),
            (PLAIN, &output::indented(&diagnostic.message, 4)),
        ]);
    }
}

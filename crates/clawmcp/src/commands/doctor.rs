//! `doctor`: find set-up problems, and mend older spellings.

use std::process::ExitCode;

use clawmcp_config::{Config, SavedServer};
use clawmcp_registry::Level;
use clawmcp_registry::internal::{DoctorReport, Finding, select};

use super::{clients, inspect};
use crate::context::Context;
use crate::output::{self, BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG};
use crate::probing;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clawmcp doctor\n  clawmcp doctor docs --probe\n  clawmcp doctor --fix"
)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct DoctorArgs {
    /// The server [default: all]
    name: Option<String>,
    /// Also connect to each server
    #[arg(long)]
    probe: bool,
    /// Rewrite older spellings, such as `type: "http"` and timeouts in seconds
    #[arg(long, visible_alias = "repair")]
    fix: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// OpenClaw's way to skip its questions. We ask none
    #[arg(long, alias = "non-interactive", hide = true)]
    yes: bool,
}

pub(crate) fn run(args: &DoctorArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let name = args.name.as_deref();
    if args.fix {
        fix(name, args.json, context)?;
    }
    let config = context.registry().config()?;
    let mut report = DoctorReport::new(&config, name)?;
    if let (None, Ok(locations)) = (name, clients::locations(context)) {
        report.check_clients(&locations);
    }
    if args.probe {
        report.add_probe(&config, &probing::run(report.probe(&config))?);
    }
    check_oversight(&mut report, &config, context);
    if args.json {
        output::json(&report);
    } else {
        print(&report, context);
    }
    // As in OpenClaw, a repair fails only if the file is still invalid, not if a server is unwell.
    let repaired = args.fix && !args.probe && is_valid(&config, name)?;
    if report.ok || repaired {
        return Ok(ExitCode::SUCCESS);
    }
    output::error("the doctor found errors");
    Ok(ExitCode::FAILURE)
}

fn check_oversight(report: &mut DoctorReport, config: &Config, context: &Context) {
    let rulebook = match context.oversight().read() {
        Ok(rulebook) => rulebook,
        Err(error) => {
            return report.add(Level::Error, format!("every tool is denied, because of {error}"));
        }
    };
    report.add_warnings(|name| clawmcp_hub::held_back(config, &rulebook, name));
    let advice = "names no saved server; if that was renamed, it no longer guards it";
    for name in rulebook.pins().keys().filter(|name| config.server(name).is_none()) {
        report.add(Level::Warning, format!("the pin of `{name}` {advice}"));
    }
    for rule in rulebook.rules() {
        let server = rule.tool.split('/').next().unwrap_or_default();
        let is_saved = |it: &SavedServer| {
            rule.tool.to_lowercase().starts_with(&format!("{}/", it.name().to_lowercase()))
        };
        if !server.contains(['*', '(']) && !config.servers().iter().any(is_saved) {
            report.add(Level::Warning, format!("the rule `{rule}` {advice}"));
        }
    }
}

fn fix(name: Option<&str>, quietly: bool, context: &Context) -> anyhow::Result<()> {
    let repaired = context.registry().edit(|draft| {
        let names: Vec<String> = select(draft.before(), name)?
            .into_iter()
            .map(|saved| saved.name().to_owned())
            .collect();
        Ok(names.into_iter().filter(|name| draft.repair(name)).collect::<Vec<_>>())
    })?;
    match repaired.as_slice() {
        _ if quietly => {}
        [] => output::line("No older spellings to rewrite."),
        names => output::line(format!(
            "Rewrote older spellings of {} in {}.",
            names.join(", "),
            context.file()
        )),
    }
    Ok(())
}

fn is_valid(config: &Config, name: Option<&str>) -> anyhow::Result<bool> {
    Ok(config.settings_issues().is_empty()
        && select(config, name)?.into_iter().map(SavedServer::issues).all(<[_]>::is_empty))
}

fn print(report: &DoctorReport, context: &Context) {
    if !report.issues.is_empty() {
        output::styled(&[(STRONG, "The mcp section")]);
        report.issues.iter().for_each(print_finding);
    } else if report.servers.is_empty() {
        inspect::say_none(context);
    }
    for server in &report.servers {
        let verdict = if server.ok { (GOOD, "ok") } else { (BAD, "issues") };
        output::styled(&[(PLAIN, "- "), (STRONG, &server.name), (PLAIN, ": "), verdict]);
        server.issues.iter().for_each(print_finding);
    }
    if !report.clients.is_empty() {
        output::styled(&[(STRONG, "Other clients")]);
        report.clients.iter().for_each(print_finding);
    }
}

fn print_finding(finding: &Finding) {
    let label = match finding.level {
        Level::Error => (BAD, "  error: "),
        Level::Warning => (DOUBTFUL, "  warning: "),
        _ => (FAINT, "  info: "),
    };
    output::styled(&[label, (PLAIN, &output::indented(&finding.message, 4))]);
}

//! Runs a probe for any command: with progress on a terminal, and leaving no process behind.

use std::cell::RefCell;
use std::time::Duration;

use clawmcp_config::redact::printable;
use clawmcp_config::{Launch, Server};
use clawmcp_registry::internal::ProbedServer;
use clawmcp_registry::{Probe, ProbeReport};
use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::Interrupted;
use crate::output::{self, Cell, FAINT, GOOD, PLAIN, STRONG, Table, counted};
use crate::runtime;

pub(crate) fn run(probe: Probe) -> anyhow::Result<ProbeReport> {
    run_beside(probe, async {}).map(|(report, ())| report)
}

/// Runs `other` at the same time, with no progress of its own. Each stops its servers when it is
/// done, in case the other's wait for them.
pub(crate) fn run_both(probe: Probe, other: Probe) -> anyhow::Result<(ProbeReport, ProbeReport)> {
    let (report, second) = run_beside(probe, async {
        let report = runtime::interruptible(other.run(|_| ())).await;
        other.finish().await;
        report
    })?;
    Ok((report, second.ok_or(Interrupted)?))
}

fn run_beside<T>(
    probe: Probe,
    beside: impl Future<Output = T>,
) -> anyhow::Result<(ProbeReport, T)> {
    let waiting: RefCell<Vec<String>> = RefCell::new(probe.servers().map(printable).collect());
    let style = ProgressStyle::with_template(
        "{spinner} {pos}/{len} {elapsed:.dim} waiting for {wide_msg}",
    )?;
    let progress = ProgressBar::new(waiting.borrow().len() as u64)
        .with_style(style)
        .with_message(waiting.borrow().join(", "));
    if !progress.is_hidden() {
        progress.enable_steady_tick(Duration::from_millis(100));
    }
    let finished = |name: &str| {
        if progress.is_hidden() {
            return;
        }
        let name = printable(name);
        waiting.borrow_mut().retain(|other| *other != name);
        progress.set_message(waiting.borrow().join(", "));
        progress.inc(1);
    };
    let probing = async {
        let report = runtime::interruptible(probe.run(finished)).await;
        progress.finish_and_clear();
        probe.finish().await;
        report
    };
    runtime::block_on(async {
        let (report, outcome) = tokio::join!(probing, beside);
        Ok((report.ok_or(Interrupted)?, outcome))
    })
}

/// Says what in an entry will not reach the server as its user expects.
pub(crate) fn warn_of_variables(server: &Server) {
    let name = server.name();
    for variable in server.unset_variables() {
        output::warn(&format!(
            "{name}: {variable} is not set, so `${{{variable}}}` stays as it is"
        ));
    }
    if let Some(Launch::Stdio(stdio)) = server.launch() {
        for variable in &stdio.blocked_env {
            output::warn(&format!("{name}: env.{variable} is blocked and not passed on"));
        }
    }
}

pub(crate) fn print_summary(name: &str, server: &ProbedServer) {
    let mut facts = vec![counted(server.tools, "tool")];
    facts.extend(server.filtered_tools.map(|hidden| format!("{hidden} filtered out")));
    facts.extend(server.resources.then(|| "resources".to_owned()));
    facts.extend(server.prompts.then(|| "prompts".to_owned()));
    let cost = server.context_cost;
    let cost = format!(" ({} bytes, about {} tokens)", cost.bytes, cost.tokens);
    let facts = facts.join(", ");
    output::styled(&[(GOOD, "- "), (STRONG, name), (PLAIN, ": "), (PLAIN, &facts), (FAINT, &cost)]);
}

pub(crate) fn print_tools(server: &ProbedServer) {
    let mut table = Table::indented();
    for tool in &server.offered {
        let description = output::first_sentence(&tool.description);
        let cost = format!(
            "{:>5} B {:>5} tokens",
            tool.context_cost.bytes,
            format!("~{}", tool.context_cost.tokens)
        );
        table.row([(&tool.name).into(), cost.into(), Cell::new(FAINT, description)]);
    }
    table.print();
    for note in &server.left_out {
        output::styled(&[(FAINT, "  "), (FAINT, note)]);
    }
}

//! `security audit`.

use std::process::ExitCode;

use clawmcp_registry::internal::{AuditReport, Severity};

use crate::context::Context;
use crate::output::{self, BAD, DOUBTFUL, FAINT, PLAIN, STRONG};

#[derive(clap::Subcommand)]
pub(crate) enum SecurityCommand {
    /// Report risky MCP settings and loose file modes; exits 0 whatever it finds
    Audit {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub(crate) fn run(
    SecurityCommand::Audit { json }: &SecurityCommand,
    context: &Context,
) -> anyhow::Result<ExitCode> {
    let config = context.registry().config()?;
    for issue in config.issues() {
        output::warn(&issue.to_string());
    }
    let report = AuditReport::new(&config);
    if *json {
        output::json(&report);
        return Ok(ExitCode::SUCCESS);
    }
    for finding in &report.findings {
        let label = match finding.severity {
            Severity::Critical => (BAD, "critical: "),
            Severity::Warn => (DOUBTFUL, "warn: "),
            _ => (FAINT, "info: "),
        };
        output::styled(&[
            label,
            (STRONG, finding.title),
            (PLAIN, " "),
            (FAINT, &format!("({})", finding.check_id)),
        ]);
        output::line(format!("  {}\n  {}", finding.detail, finding.remediation));
    }
    output::line(format!(
        "{} critical, {} warn, {} info",
        report.summary.critical, report.summary.warn, report.summary.info
    ));
    Ok(ExitCode::SUCCESS)
}

//! What the commands that write an entry have in common.

use std::process::ExitCode;
use std::sync::Arc;

use clawmcp_config::{Config, Server};
use clawmcp_registry::{Probe, ProbeReport};
use serde_json::json;

use crate::context::Context;
use crate::{output, probing};

/// Probes a server that is about to be saved. `None` if it is disabled or needs a sign-in first.
pub(crate) fn probe_first(
    server: &Arc<Server>,
    config: &Config,
    way_around: &str,
) -> anyhow::Result<Option<ProbeReport>> {
    if !server.is_enabled() || server.uses_oauth() {
        return Ok(None);
    }
    probing::warn_of_variables(server);
    let report = probing::run(Probe::new(
        [server.clone()],
        clawmcp_registry::internal::probing(
            config,
            clawmcp_registry::pool_options(config).await_downloads(),
        ),
    ))?;
    if let Some(failure) = report.failures().next() {
        anyhow::bail!("`{}` was not saved ({way_around}): {}", server.name(), failure.message);
    }
    for diagnostic in &report.diagnostics {
        output::warn(&diagnostic.message);
    }
    Ok(Some(report))
}

/// Reports a finished write. `deed` is a sentence that the config's path completes.
pub(crate) fn confirm(
    deed: &str,
    name: &str,
    probe: Option<&ProbeReport>,
    as_json: bool,
    context: &Context,
) -> ExitCode {
    if as_json {
        let mut document =
            json!({"ok": true, "name": name.trim(), "path": context.file().to_string()});
        if let Some(probe) = probe {
            document["probe"] = json!(probe);
        }
        output::json(&document);
    } else {
        for (name, server) in probe.iter().flat_map(|probe| &probe.servers) {
            probing::print_summary(name, server);
            probing::print_tools(server);
        }
        output::line(format!("{deed} {}.", context.file()));
    }
    ExitCode::SUCCESS
}

//! `pin` and `unpin`: hold back what a server has added or changed.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, bail};
use clawmcp_config::redact::shell_word;
use clawmcp_config::{Config, Server};
use clawmcp_oversight::pins::{Difference, Pin};
use clawmcp_pool::Catalog;
use clawmcp_registry::Probe;
use clawmcp_registry::internal::find;
use serde_json::json;

use super::word;
use crate::context::Context;
use crate::output::{self, BAD, GOOD, PLAIN, STRONG, counted};
use crate::probing;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clawmcp pin github\n  clawmcp pin github --diff")]
pub(crate) struct PinArgs {
    /// The server [default: list the pins]
    server: Option<String>,
    /// Only show how the server differs from its pin
    #[arg(long, requires = "server")]
    diff: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct UnpinArgs {
    /// The server
    server: String,
}

pub(crate) fn pin(args: &PinArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let (oversight, config) = (context.oversight(), context.config()?);
    let rulebook = oversight.read()?;
    let Some(name) = &args.server else {
        list(&rulebook, args.json);
        return Ok(ExitCode::SUCCESS);
    };
    let name = find(&config, name)?.name();
    if args.diff && rulebook.pin(name).is_none() {
        bail!("{name} is not pinned; `clawmcp pin {}` pins it", shell_word(name));
    }
    let (catalog, server) = list_afresh(&config, name)?;
    let mut now = oversight.with_held(name, Pin::of(&catalog, server.redactor()));
    rulebook.pin(name).inspect(|earlier| now.inherit(earlier));
    let differences = rulebook.pin(name).map(|pin| pin.differences(&now)).unwrap_or_default();
    let tools = now.tool_count();
    if !args.diff {
        oversight.set_pin(name, Some(now))?;
    }
    if args.json {
        output::json(&json!({"server": name, "tools": tools, "differences": differences}));
        return Ok(ExitCode::SUCCESS);
    }
    differences.iter().for_each(print);
    match (args.diff, differences.is_empty()) {
        (true, true) => output::line(format!("{name} is as it was pinned.")),
        (true, false) => output::hint(&format!("`clawmcp pin {}` accepts that", shell_word(name))),
        (false, _) => output::line(format!("Pinned {name} with {}.", counted(tools, "tool"))),
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn unpin(args: &UnpinArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let earlier = context.oversight().set_pin(&args.server, None)?;
    earlier
        .with_context(|| format!("{} is not pinned; `clawmcp pin` lists the pins", args.server))?;
    output::line(format!("{} is no longer pinned.", args.server));
    Ok(ExitCode::SUCCESS)
}

/// What a new process of the server lists to a hub.
pub(super) fn list_afresh(
    config: &Config,
    name: &str,
) -> anyhow::Result<(Arc<Catalog>, Arc<Server>)> {
    let server = find(config, name)?.require_valid()?.clone();
    if !server.is_enabled() {
        return Err(clawmcp_registry::Error::Disabled(name.to_owned()).into());
    }
    let options = clawmcp_registry::internal::probing(config, clawmcp_hub::listing_options(config));
    let mut report = probing::run(Probe::new([server.clone()], options))?;
    let probed = report.servers.pop().with_context(|| {
        let reason = report.failures().next().map_or("", |failure| &failure.message);
        format!("{name} listed no tools: {reason}")
    })?;
    Ok((probed.1.catalog, server))
}

fn list(rulebook: &clawmcp_oversight::Rulebook, as_json: bool) {
    let pins = rulebook.pins().iter();
    if as_json {
        let pins = pins
            .map(|(name, pin)| json!({"server": name, "tools": pin.tool_count(), "at": pin.at}));
        return output::json(&json!({"pins": pins.collect::<Vec<_>>()}));
    }
    if rulebook.pins().is_empty() {
        output::line("No server is pinned. `clawmcp pin SERVER` pins one.");
    }
    for (name, pin) in pins {
        output::line(format!("{name}: {}, since {}", counted(pin.tool_count(), "tool"), pin.at));
    }
}

fn print(difference: &Difference) {
    let subject =
        difference.tool.as_ref().map_or("its instructions".into(), |it| it.replace('\n', "\\n"));
    output::styled(&[(STRONG, &subject), (PLAIN, ": "), (PLAIN, &word(&difference.change))]);
    for line in &difference.lines {
        output::styled(&[(PLAIN, "  "), (if line.starts_with('+') { GOOD } else { BAD }, line)]);
    }
}

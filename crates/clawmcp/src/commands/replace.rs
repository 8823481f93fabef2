//! `set` and `unset`, which replace or remove a whole entry.

use std::process::ExitCode;

use anyhow::Context as _;
use clawmcp_pool::Places;

use super::{ignored, saving};
use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clawmcp set context7 '{\"command\":\"uvx\",\"args\":[\"context7-mcp\"]}'"
)]
pub(crate) struct SetArgs {
    /// The name to save it under
    name: String,
    /// The entry, as a JSON object
    value: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct UnsetArgs {
    /// The server
    name: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn set(args: &SetArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let entry: serde_json::Value = serde_json::from_str(&args.value)
        .context("the entry is not JSON, in which keys and strings need double quotes")?;
    context.registry().set(&args.name, entry.clone())?;
    ignored::warn_of_spellings(args.name.trim(), &entry);
    ignored::warn_of_saved(&args.name, false, context);
    Ok(saving::confirm(
        &format!("Saved MCP server \"{}\" to", args.name),
        &args.name,
        None,
        args.json,
        context,
    ))
}

pub(crate) fn unset(args: &UnsetArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let registry = context.registry();
    registry.unset(&args.name)?;
    let own =
        Places::new(registry.paths(), registry.environment(), []).directory_of(args.name.trim());
    if own.exists() {
        output::hint(&format!("what it stored while confined stays in {}", own.display()));
    }
    Ok(saving::confirm(
        &format!("Removed MCP server \"{}\" from", args.name),
        &args.name,
        None,
        args.json,
        context,
    ))
}

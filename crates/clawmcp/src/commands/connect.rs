//! `connect`: one saved server on stdio, as itself.

use std::process::ExitCode;

use clawmcp_hub::Options;

use super::hub::serve_stdio;
use crate::context::Context;
use crate::{output, runtime};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  claude mcp add docs -- clawmcp connect docs")]
pub(crate) struct ConnectArgs {
    /// The server
    name: String,
    /// Offer only the tools that OpenClaw's tool policy gives this agent
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Log what the server prints to standard error
    #[arg(short, long)]
    verbose: bool,
}

pub(crate) fn run(args: &ConnectArgs, context: &Context) -> anyhow::Result<ExitCode> {
    output::init_logging(args.verbose);
    let config = context.registry().config()?;
    let saved = clawmcp_registry::internal::find(&config, &args.name)?;
    saved.require_valid()?;
    let mut options = Options::default();
    options.single = Some(saved.name().to_owned());
    options.agent.clone_from(&args.agent);
    runtime::block_on(serve_stdio(options, context))
}

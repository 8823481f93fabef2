//! `connect`: one saved server on stdio, as itself.

use std::process::ExitCode;

use clawmcp_oversight::ClientName;
use clawmcp_service::Offer;

use super::hub::{relay, serve_stdio};
use crate::context::Context;
use crate::{output, runtime};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  claude mcp add docs -- clawmcp connect docs --shared")]
pub(crate) struct ConnectArgs {
    /// The server
    name: String,
    /// Offer only the tools that OpenClaw's tool policy gives this agent
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Who is calling, for rules and the history
    #[arg(long, value_name = "NAME")]
    client: Option<ClientName>,
    /// Use the service's copy of the server, which other agents share
    #[arg(long)]
    shared: bool,
    /// Log what the server prints to standard error
    #[arg(short, long)]
    verbose: bool,
}

pub(crate) fn run(args: &ConnectArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let config = context.registry().config()?;
    let saved = clawmcp_registry::internal::find(&config, &args.name)?;
    clawmcp_registry::internal::require_offered(&config, saved.require_valid()?)?;
    let states_share = saved.require_valid()?.share().is_some();
    let (single, agent) = (Some(saved.name().to_owned()), args.agent.clone());
    let offer = Offer { single, agent, client: args.client.clone(), ..Offer::default() };
    if context.is_shared(args.shared) || states_share {
        drop(config);
        return relay(offer, context);
    }
    output::init_logging(args.verbose);
    runtime::block_on(serve_stdio(&offer, context))
}

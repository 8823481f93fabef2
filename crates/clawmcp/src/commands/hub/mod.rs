//! `hub`: every enabled server behind one endpoint.

mod http;

use std::process::ExitCode;

use clawmcp_config::Config;
use clawmcp_config::redact::shell_word;
use clawmcp_hub::{ClientProfile, Hub};
use clawmcp_oversight::ClientName;
use clawmcp_registry::Registry;
use clawmcp_service::{Offer, Reach};
use tokio_util::task::AbortOnDropHandle;

use self::http::HttpFlags;
use crate::context::Context;
use crate::{output, platform, runtime};

const EXAMPLES: &str = "\
Examples:
  clawmcp export claude --hub --write
  clawmcp hub --server docs --server files
  clawmcp hub --http 127.0.0.1:18800 --token-file ~/.hub-token
  clawmcp hub --http 18800 --origin https://mcp.example.com --oidc-issuer https://id.example.com";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct HubArgs {
    /// Who is calling, for rules and the history
    #[arg(long, value_name = "NAME")]
    client: Option<ClientName>,
    /// Use the service's copy of each server, which other agents share
    #[arg(long)]
    shared: bool,
    #[command(flatten)]
    offer: OfferFlags,
    #[command(flatten, next_help_heading = "Over HTTP")]
    served: HttpFlags,
}

// What a hub offers, wherever it is served. A doc comment would become the help of its commands.
#[derive(clap::Args)]
pub(crate) struct OfferFlags {
    /// Offer only this server; may be repeated
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// Offer only the tools that OpenClaw's tool policy gives this agent
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Offer three tools that find, describe and call the others
    #[arg(long)]
    search: bool,
    /// Also offer the Gateway's conversations, without the tool that answers approvals
    #[arg(long)]
    conversations: bool,
    /// The Gateway's WebSocket URL [default: from the environment or the config]
    #[arg(long, value_name = "URL")]
    gateway_url: Option<String>,
    /// A file that holds the Gateway's token
    #[arg(long, value_name = "PATH")]
    gateway_token_file: Option<String>,
    /// Log what servers print to standard error
    #[arg(short, long)]
    pub(crate) verbose: bool,
}

pub(crate) fn run(args: &HubArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let offer = Offer { client: args.client.clone(), ..args.offer.get(context) };
    let is_shared = context.is_shared(args.shared);
    if is_shared && args.served.http.is_none() {
        return relay(offer, context);
    }
    output::init_logging(args.offer.verbose);
    let Some(address) = args.served.http else {
        return runtime::block_on(serve_stdio(&offer, context));
    };
    let guard = args.served.guard(context)?;
    let peers = context.postgres.as_ref().map(crate::team::Postgres::peers).transpose()?;
    runtime::block_on(async {
        let (registry, reach) =
            (context.registry(), if is_shared { Reach::All } else { Reach::Stated });
        let mut options = options(&registry, &offer, reach, context)?;
        options.peers = peers;
        let hub = start_with(&registry, options)?;
        let served = args.served.serve(address, (&hub, guard), context).await;
        hub.shutdown().await;
        served.map(|()| ExitCode::SUCCESS)
    })
}

/// So that a hub's first client has the tools in its first turn.
pub(crate) fn fill_cache(config: &Config) -> anyhow::Result<()> {
    let filled = runtime::block_on(async {
        Ok(runtime::interruptible(clawmcp_hub::fill_cache(config)).await)
    })?;
    for name in filled.ok_or(crate::failure::Interrupted)? {
        output::warn(&format!(
            "{name} listed no tools; `clawmcp doctor {} --probe` says why",
            shell_word(&name)
        ));
    }
    Ok(())
}

pub(crate) fn relay(offer: Offer, context: &Context) -> anyhow::Result<ExitCode> {
    let (service, registry) = (context.service(), context.registry());
    runtime::block_on(async {
        let (input, output) = platform::standard_streams();
        let relaying = async move { service.relay(&registry, offer, input, output).await };
        // As in `serve_stdio`, a task is the faster.
        runtime::interruptible(tokio::spawn(relaying)).await.transpose()?.transpose()?;
        Ok(ExitCode::SUCCESS)
    })
}

pub(crate) async fn serve_stdio(offer: &Offer, context: &Context) -> anyhow::Result<ExitCode> {
    let (input, output) = platform::standard_streams();
    let mut input = tokio::io::BufReader::new(input);
    let client_profile = ClientProfile::of(&ClientProfile::peek(&mut input).await);
    let hub = start(&context.registry(), offer, client_profile, Reach::Stated, context)?;
    // A task is woken without the poll of the system that the main future costs.
    let serving = tokio::spawn({
        let hub = hub.clone();
        async move { hub.serve(input, output).await }
    });
    let served = runtime::interruptible(AbortOnDropHandle::new(serving)).await;
    hub.shutdown().await;
    Ok(served.transpose().map(|_| ExitCode::SUCCESS)?)
}

pub(crate) fn start(
    registry: &Registry,
    offer: &Offer,
    client_profile: ClientProfile,
    reach: Reach,
    context: &Context,
) -> anyhow::Result<Hub> {
    let mut options = options(registry, offer, reach, context)?;
    options.client_profile = client_profile;
    start_with(registry, options)
}

fn options(
    registry: &Registry,
    offer: &Offer,
    reach: Reach,
    context: &Context,
) -> anyhow::Result<clawmcp_hub::Options> {
    let mut options = offer.hub_options(registry)?;
    options.dialer = Some(context.service().dialer(registry, reach));
    Ok(options)
}

fn start_with(registry: &Registry, options: clawmcp_hub::Options) -> anyhow::Result<Hub> {
    Hub::start(registry, options).map_err(|error| match error {
        // As itself, so that it gets its hint.
        clawmcp_hub::Error::Registry(error) => error.into(),
        other => other.into(),
    })
}

impl OfferFlags {
    pub(crate) fn get(&self, context: &Context) -> Offer {
        let token_file = self.gateway_token_file.as_deref();
        Offer {
            servers: self.servers.clone(),
            single: None,
            client: None,
            agent: self.agent.clone(),
            search: self.search,
            conversations: self.conversations,
            gateway_url: self.gateway_url.clone(),
            gateway_token_file: token_file.map(|file| context.paths.expand_home(file)),
        }
    }
}

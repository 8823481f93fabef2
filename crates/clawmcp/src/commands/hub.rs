//! `hub`: every enabled server behind one endpoint.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::process::ExitCode;

use anyhow::Context as _;
use clawmcp_config::redact::shell_word;
use clawmcp_config::{Config, Token};
use clawmcp_gateway::read_secret_file;
use clawmcp_hub::{Guard, Habits, Hub};
use clawmcp_listener::Listener;
use clawmcp_oversight::ClientName;
use clawmcp_service::{Offer, Reach};
use tokio_util::task::AbortOnDropHandle;

use crate::context::Context;
use crate::{output, platform, runtime};

const EXAMPLES: &str = "\
Examples:
  clawmcp export claude --hub --write
  clawmcp hub --server docs --server files
  clawmcp hub --http 127.0.0.1:18800 --token-file ~/.hub-token";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct HubArgs {
    /// Serve many clients over HTTP at ADDRESS/hub, in place of one on stdio
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    http: Option<SocketAddr>,
    /// A file that holds a bearer token for HTTP clients, besides those from `clients add`
    #[arg(long, value_name = "PATH", requires = "http")]
    token_file: Option<String>,
    /// A host name to answer to, besides localhost and IP addresses; may be repeated
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// Who is calling, for rules and the history
    #[arg(long, value_name = "NAME")]
    client: Option<ClientName>,
    /// Use the service's copy of each server, which other agents share
    #[arg(long)]
    shared: bool,
    #[command(flatten)]
    offer: OfferFlags,
}

/// What a hub offers, wherever it is served.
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
    if is_shared && args.http.is_none() {
        return relay(offer, context);
    }
    output::init_logging(args.offer.verbose);
    let guard = args.http.map(|_| guard(args, context)).transpose()?;
    runtime::block_on(async {
        let Some((address, guard)) = args.http.zip(guard) else {
            return serve_stdio(&offer, context).await;
        };
        let reach = if is_shared { Reach::All } else { Reach::Stated };
        let hub = start(&context.registry(), &offer, Habits::default(), reach, context)?;
        let served = runtime::interruptible(serve_http(&hub, address, guard)).await;
        hub.shutdown().await;
        served.transpose().map(|_| ExitCode::SUCCESS)
    })
}

fn guard(args: &HubArgs, context: &Context) -> anyhow::Result<Guard> {
    let token = if let Some(file) = &args.token_file {
        Token::from(&read_secret_file("--token-file", &context.paths.expand_home(file))?)
    } else {
        let has_clients = !context.oversight().read()?.clients().is_empty();
        anyhow::ensure!(
            has_clients,
            "--http needs --token-file, or a client from `clawmcp clients add`"
        );
        // Nobody has this one, so only clients get in.
        Token::random()
    };
    if let Err(short) = token.check_length() {
        output::warn(&format!("--token-file: {short}"));
    }
    Ok(args.allow_host.iter().fold(Guard::new(token), |guard, name| guard.allow_host(name)))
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
    let habits = Habits::of(&Habits::peek(&mut input).await);
    let hub = start(&context.registry(), offer, habits, Reach::Stated, context)?;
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
    registry: &clawmcp_registry::Registry,
    offer: &Offer,
    habits: Habits,
    reach: Reach,
    context: &Context,
) -> anyhow::Result<Hub> {
    let mut options = offer.hub_options(registry)?;
    (options.habits, options.dialer) = (habits, Some(context.service().dialer(registry, reach)));
    Hub::start(registry, options).map_err(|error| match error {
        // As itself, so that it gets its hint.
        clawmcp_hub::Error::Registry(error) => error.into(),
        other => other.into(),
    })
}

async fn serve_http(hub: &Hub, address: SocketAddr, guard: Guard) -> anyhow::Result<()> {
    let listener = Listener::bind(address, None)
        .await
        .with_context(|| format!("could not listen on {address}"))?;
    if !address.ip().is_loopback() {
        output::warn(
            "the token and all calls cross the network as plain HTTP; put a TLS proxy in front",
        );
    }
    output::line(format!("http://{}/hub", listener.address()));
    listener.serve(hub.router(guard)).await;
    Ok(())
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

/// `HOST:PORT`, or a port on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback =
        text.trim_start_matches(':').parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6))
        .ok_or("expected HOST:PORT or a port, such as 127.0.0.1:18800")
}

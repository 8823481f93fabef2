//! `console`: the web pages, and the hub beside them.

use std::net::{IpAddr, Ipv4Addr};
use std::process::ExitCode;

use clawmcp_catalog::CatalogUrl;
use clawmcp_console::{Console, Options, PublicOrigin, RunningConsole, Tls};
use clawmcp_gateway::read_secret_file;
use clawmcp_hub::{ClientProfile, Hub};
use clawmcp_service::Reach;

use crate::commands::hub::{self, OfferFlags};
use crate::context::Context;
use crate::{output, runtime};

const EXAMPLES: &str = "\
Examples:
  clawmcp console
  clawmcp console --link
  clawmcp console --no-open --origin https://mcp.example.com";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ConsoleArgs {
    /// The port to listen on; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = Options::default().address.port())]
    port: u16,
    /// The IP address to listen on; beyond loopback it needs --tls-cert or an HTTPS --origin
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = ip_address)]
    bind: IpAddr,
    /// Where browsers reach the console, such as a reverse proxy's HTTPS address
    #[arg(long, value_name = "URL")]
    origin: Option<PublicOrigin>,
    /// The port of the Apps' sandbox [default: mcp.apps.sandboxPort, or the next one after --port]
    #[arg(long, value_name = "N")]
    sandbox_port: Option<u16>,
    /// Where browsers reach the sandbox [default: mcp.apps.sandboxOrigin]
    #[arg(long, value_name = "URL")]
    sandbox_origin: Option<PublicOrigin>,
    /// The public HTTPS origin of the "Open app" links that messages to channels get
    #[arg(long, value_name = "URL", requires = "conversations")]
    launch_origin: Option<PublicOrigin>,
    /// The port that --launch-origin leads to [default: the one before --port]
    #[arg(long, value_name = "N", requires = "launch_origin")]
    launch_port: Option<u16>,
    /// Follow the agent's own replies in channels with an "Open app" link too
    #[arg(long, requires = "launch_origin")]
    link_replies: bool,
    /// The directory whose files Apps may open [default: the conversation's own workspace]
    #[arg(long, value_name = "DIR")]
    workspace: Option<String>,
    /// Another host name to answer to; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "PATH", requires = "tls_key")]
    tls_cert: Option<String>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "PATH", requires = "tls_cert")]
    tls_key: Option<String>,
    /// A file that holds a token for scripts, which opens everything but /hub
    #[arg(long, value_name = "PATH")]
    token_file: Option<String>,
    /// A file that holds the token of /hub [default: a new token at each start]
    #[arg(long, value_name = "PATH")]
    hub_token_file: Option<String>,
    /// The catalog that "Add server" searches
    #[arg(long, value_name = "URL", env = "CLAWMCP_CATALOG", default_value_t)]
    catalog: CatalogUrl,
    /// Print the sign-in link without opening a browser
    #[arg(long)]
    no_open: bool,
    /// Get a new sign-in link for the console that is running, and exit
    #[arg(long)]
    link: bool,
    #[command(flatten, next_help_heading = "The hub and the Gateway")]
    offer: OfferFlags,
}

pub(crate) fn run(args: &ConsoleArgs, context: &Context) -> anyhow::Result<ExitCode> {
    if args.link {
        args.offer_link(&RunningConsole::find(&context.paths)?.sign_in_link()?, context);
        return Ok(ExitCode::SUCCESS);
    }
    let options = args.options(context)?;
    output::init_logging(args.offer.verbose);
    runtime::block_on(async {
        let reach = match context.service().summon().await {
            Ok(()) => Reach::Console,
            Err(error) => {
                output::warn(&format!("the console runs servers of its own, because {error}"));
                Reach::Stated
            }
        };
        let registry = context.registry().awaiting_mending();
        let started =
            hub::start(&registry, &options.offer, ClientProfile::default(), reach, context);
        let hub = match (started, registry.config()) {
            (Ok(hub), Ok(_)) => hub,
            (Ok(hub), Err(error)) => {
                output::warn(&format!("{error}; the settings page opens there"));
                hub
            }
            // `--server` and `--agent` name things that only a mended config has.
            (Err(_), Err(error)) => return Err(error.into()),
            (Err(error), Ok(_)) => return Err(error),
        };
        let served = runtime::interruptible(serve(args, options, &hub, context)).await;
        hub.shutdown().await;
        served.transpose().map(|_| ExitCode::SUCCESS)
    })
}

async fn serve(
    args: &ConsoleArgs,
    options: Options,
    hub: &Hub,
    context: &Context,
) -> anyhow::Result<()> {
    let console = Console::bind(context.registry(), hub.clone(), options).await?;
    for warning in console.warnings() {
        output::warn(warning);
    }
    if let Some((origin, address)) = args.launch_origin.as_ref().zip(console.launch_address()) {
        output::hint(&format!("\"Open app\" links go to {origin}, which must lead to {address}"));
    }
    args.offer_link(&console.sign_in_link()?, context);
    output::hint("that link works once, and `clawmcp console --link` prints another; Ctrl-C stops");
    Ok(Box::pin(console.serve()).await?)
}

impl ConsoleArgs {
    fn options(&self, context: &Context) -> anyhow::Result<Options> {
        let path = |file: &str| context.paths.expand_home(file);
        let token = |flag, file: &Option<String>| {
            file.as_ref().map(|file| read_secret_file(flag, &path(file))).transpose()
        };
        let mut options = Options::default();
        options.address = (self.bind, self.port).into();
        options.origin.clone_from(&self.origin);
        options.hosts.clone_from(&self.allow_host);
        options.sandbox_port = self.sandbox_port;
        options.sandbox_origin.clone_from(&self.sandbox_origin);
        options.launch_origin.clone_from(&self.launch_origin);
        options.launch_port = self.launch_port;
        options.links_replies = self.link_replies;
        options.workspace = self.workspace.as_deref().map(path);
        if let Some(directory) = options.workspace.as_ref().filter(|directory| !directory.is_dir())
        {
            anyhow::bail!("--workspace {} is not a directory", directory.display());
        }
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            options.tls = Some(Tls::from_pem_files(&path(certificate), &path(key))?);
        }
        options.token = token("--token-file", &self.token_file)?;
        options.hub_token = token("--hub-token-file", &self.hub_token_file)?;
        options.offer = self.offer.get(context);
        options.gateway = options.offer.gateway()?;
        options.catalog = self.catalog.clone();
        options.profile.clone_from(&context.profile);
        Ok(options)
    }

    fn offer_link(&self, link: &str, context: &Context) {
        output::line(link);
        if !self.no_open {
            context.open_browser(link);
        }
    }
}

fn ip_address(text: &str) -> Result<IpAddr, &'static str> {
    if text.eq_ignore_ascii_case("localhost") {
        return Ok(Ipv4Addr::LOCALHOST.into());
    }
    let bare = text.trim_start_matches('[').trim_end_matches(']');
    bare.parse().map_err(|_| "expected an IP address without a port, such as 127.0.0.1 or 0.0.0.0")
}

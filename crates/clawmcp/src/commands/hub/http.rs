//! `hub --http`: many clients at one address, on one replica or several.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use clawmcp_config::Token;
use clawmcp_console::PublicOrigin;
use clawmcp_gateway::read_secret_file;
use clawmcp_hub::{Admission, Guard, Hub, Issuer, Oidc};
use clawmcp_listener::{Listener, Tls};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::context::Context;
use crate::output;
use crate::platform::{self, Stop};

/// For the errors of the calls that a drain has given up on to reach their clients.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct HttpFlags {
    /// Serve many clients over HTTP at ADDRESS/hub, in place of one on stdio
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub(super) http: Option<SocketAddr>,
    /// A file that holds a bearer token for HTTP clients, besides those from `clients add`
    #[arg(long, value_name = "PATH", requires = "http")]
    token_file: Option<String>,
    /// A host name to answer to, besides localhost and IP addresses; may be repeated
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// Where clients reach the hub, such as a load balancer's HTTPS address
    #[arg(long, value_name = "URL", requires = "http")]
    origin: Option<PublicOrigin>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "PATH", requires_all = ["http", "tls_key"])]
    tls_cert: Option<String>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "PATH", requires = "tls_cert")]
    tls_key: Option<String>,
    /// Let each client make this many requests a minute to this replica
    #[arg(long, value_name = "N", requires = "http")]
    rate_limit: Option<NonZeroU32>,
    /// Serve Prometheus metrics at ADDRESS/metrics, without a token
    #[arg(long, value_name = "ADDRESS", requires = "http", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// After SIGTERM, wait this long for the calls under way
    #[arg(long, value_name = "SECONDS", requires = "http", default_value_t = 20)]
    drain: u32,
    #[command(flatten, next_help_heading = "Company sign-in")]
    oidc: OidcFlags,
}

#[derive(clap::Args)]
#[expect(clippy::struct_field_names, reason = "they are the flags' names")]
struct OidcFlags {
    /// Let in the people to whom this identity provider gives a token for ORIGIN/hub
    #[arg(long, value_name = "URL", requires = "origin")]
    oidc_issuer: Option<url::Url>,
    /// What a token's audience must be [default: ORIGIN/hub]
    #[arg(long, value_name = "TEXT", requires = "oidc_issuer")]
    oidc_audience: Option<String>,
    /// A scope that a token must have, and that clients ask for; may be repeated
    #[arg(long, value_name = "SCOPE", requires = "oidc_issuer")]
    oidc_scope: Vec<String>,
    /// The claim that names a person, such as `email`
    #[arg(long, value_name = "CLAIM", requires = "oidc_issuer", default_value = "sub")]
    oidc_user_claim: String,
    /// The claim that lists a person's groups
    #[arg(long, value_name = "CLAIM", requires = "oidc_issuer", default_value = "groups")]
    oidc_groups_claim: String,
}

impl HttpFlags {
    pub(super) fn guard(&self, context: &Context) -> anyhow::Result<Guard> {
        let token = if let Some(file) = &self.token_file {
            Token::from(&read_secret_file("--token-file", &context.paths.expand_home(file))?)
        } else {
            // A team's replicas start before its first client is added.
            let may_be_empty =
                self.oidc.oidc_issuer.is_some() || context.paths.shared_store().is_some();
            ensure!(
                may_be_empty || !context.oversight().read()?.clients().is_empty(),
                "--http needs --token-file, --oidc-issuer, or a client from `clawmcp clients add`"
            );
            // Nobody has this one, so only clients and people get in.
            Token::random()
        };
        if let Err(short) = token.check_length() {
            output::warn(&format!("--token-file: {short}"));
        }
        let hosts =
            self.allow_host.iter().cloned().chain(self.origin.as_ref().map(ToString::to_string));
        Ok(hosts.fold(Guard::new(token), |guard, name| guard.allow_host(&name)))
    }

    /// Until it is asked to stop. The hub has been shut down only if calls had to be cut short.
    pub(super) async fn serve(
        &self,
        address: SocketAddr,
        (hub, guard): (&Hub, Guard),
        context: &Context,
    ) -> anyhow::Result<()> {
        let stop = CancellationToken::new();
        let mut serving = pin!(self.serve_until(address, (hub, guard), &stop, context));
        let how = tokio::select! {
            // The handlers must be in place before a child is started.
            biased;
            how = platform::stop_request() => how,
            failure = &mut serving => return failure,
        };
        if how == Stop::Gently {
            hub.begin_drain();
            stop.cancel();
            let draining = timeout(Duration::from_secs(self.drain.into()), &mut serving);
            if !matches!(crate::runtime::interruptible(draining).await, Some(Ok(_))) {
                let _ = tokio::join!(hub.shutdown(), timeout(LAST_WORDS, serving));
            }
        }
        Ok(())
    }

    async fn serve_until(
        &self,
        address: SocketAddr,
        (hub, guard): (&Hub, Guard),
        stop: &CancellationToken,
        context: &Context,
    ) -> anyhow::Result<()> {
        let path = |file: &str| context.paths.expand_home(file);
        let files = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let tls =
            files.map(|(chain, key)| Tls::from_pem_files(&path(chain), &path(key))).transpose()?;
        let admission =
            Admission { issuer: self.issuer().await?, requests_per_minute: self.rate_limit };
        let listener = bind(address, tls.as_ref()).await?;
        if !address.ip().is_loopback() && tls.is_none() && self.origin.is_none() {
            output::warn(
                "the token and all calls cross the network as plain HTTP; use --tls-cert, or put a TLS proxy in front and name it with --origin",
            );
        }
        let scheme = if tls.is_some() { "https" } else { "http" };
        let mut addresses = vec![format!("{scheme}://{}/hub", listener.address())];
        let (mut router, mut _serves_metrics) = (hub.router_with(guard, admission), None);
        if let Some(address) = self.metrics {
            let (listener, metrics) = (bind(address, None).await?, hub.metrics());
            addresses.push(format!("http://{}/metrics", listener.address()));
            router = metrics.counting(router);
            let serving = listener.serve(metrics.router().merge(hub.health_router()));
            _serves_metrics = Some(AbortOnDropHandle::new(tokio::spawn(serving)));
        }
        output::line(addresses.join("\n"));
        listener.serve_and_drain(router.merge(hub.health_router()), stop).await;
        hub.settled().await;
        Ok(())
    }

    async fn issuer(&self) -> anyhow::Result<Option<std::sync::Arc<Issuer>>> {
        let (flags, origin) = (&self.oidc, self.origin.as_ref());
        let Some((issuer, origin)) = flags.oidc_issuer.clone().zip(origin) else { return Ok(None) };
        let discovering = Issuer::discover(Oidc {
            issuer,
            origin: origin.to_string(),
            audience: flags.oidc_audience.clone(),
            scopes: flags
                .oidc_scope
                .iter()
                .flat_map(|it| it.split_whitespace())
                .map(Into::into)
                .collect(),
            user_claim: flags.oidc_user_claim.clone(),
            groups_claim: flags.oidc_groups_claim.clone(),
        });
        discovering.await.map(Some).map_err(|problem| anyhow!("--oidc-issuer: {problem}"))
    }
}

async fn bind(address: SocketAddr, tls: Option<&Tls>) -> anyhow::Result<Listener> {
    let binding = Listener::bind(address, tls.map(|tls| tls.config.clone()));
    binding.await.with_context(|| format!("could not listen on {address}"))
}

/// `HOST:PORT`, or a port on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback =
        text.trim_start_matches(':').parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6))
        .ok_or("expected HOST:PORT or a port, such as 127.0.0.1:18800")
}

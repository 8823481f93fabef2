//! "Open app" links, and the listener that they lead to. It may face the internet.

mod routes;
mod tickets;

use std::net::SocketAddr;
use std::sync::Arc;

use clawmcp_apps::Host;
use clawmcp_hub::{Hub, Launcher};
use futures::future::BoxFuture;
use url::Url;

use self::tickets::Tickets;
use crate::apps::Sandbox;
use crate::listener::Listener;
use crate::{Error, Options};

/// Telegram's web clients show a Mini App in a frame.
pub(crate) const FRAME_ANCESTORS: &str = "https://*.telegram.org";

/// The listener, with links leading to it.
pub(crate) struct LaunchSite {
    listener: Listener,
    links: Arc<Links>,
}

/// The listener before that. It is bound ahead of the sandbox, whose Apps must be kept from it.
pub(crate) struct LaunchPort {
    listener: Listener,
    origin: Url,
}

struct Links {
    host: Host,
    origin: Url,
    tickets: Tickets,
}

impl LaunchSite {
    pub(crate) fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    pub(crate) async fn serve(self) -> std::io::Result<()> {
        self.listener.serve(routes::router(self.links)).await
    }
}

impl LaunchPort {
    /// `None` without a launch origin.
    pub(crate) async fn bind(options: &Options) -> Result<Option<Self>, Error> {
        let Some(origin) = &options.launch_origin else { return Ok(None) };
        if !origin.is_https() {
            return Err(Error::LaunchOrigin("channels open only https:// links"));
        }
        // The ports after the console's are the sandbox's and the Gateway's.
        let port = options.launch_port.unwrap_or(options.address.port().saturating_sub(1));
        match Listener::bind((options.address.ip(), port).into(), options.tls.clone()).await {
            Err(Error::PortTaken(address)) => Err(Error::LaunchPortTaken(address)),
            bound => Ok(Some(Self { listener: bound?, origin: origin.url().clone() })),
        }
    }

    /// Where it can be reached, which no App may.
    pub(crate) fn urls(&self) -> impl Iterator<Item = Url> {
        self.listener.local_origin().parse().into_iter().chain([self.origin.clone()])
    }

    /// Has the hub add links to its clients' messages, or else says in `warnings` why not.
    pub(crate) fn open(
        self,
        hub: &Hub,
        sandbox: Option<&Sandbox>,
        console_origin: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<LaunchSite>, Error> {
        let own = self.origin.origin().ascii_serialization();
        let public = sandbox.and_then(|sandbox| sandbox.public_origin.as_deref());
        if own == console_origin || Some(own.as_str()) == public {
            return Err(Error::LaunchOrigin(
                "it is the console's or the sandbox's; give it a host or a port of its own",
            ));
        }
        let lack = match sandbox {
            Some(sandbox) if public.is_some_and(|origin| origin.starts_with("https:")) => {
                let (host, tickets) = (sandbox.host.clone(), Tickets::default());
                let links = Arc::new(Links { host, origin: self.origin, tickets });
                hub.set_launcher(links.clone());
                return Ok(Some(LaunchSite { listener: self.listener, links }));
            }
            Some(_) => "the sandbox has no public HTTPS origin; give --sandbox-origin",
            None => "Apps are off; set mcp.apps.enabled to true",
        };
        warnings.push(format!("messages get no \"Open app\" link, because {lack}"));
        Ok(None)
    }
}

impl Launcher for Links {
    fn link<'a>(&'a self, view: &'a str) -> BoxFuture<'a, Option<String>> {
        let ticket = self.host.share(view).map(|ended| self.tickets.issue(view, ended));
        Box::pin(std::future::ready(ticket.map(|ticket| format!("{}#{ticket}", self.origin))))
    }
}

//! "Open app" links, and the listener that they lead to. It may face the internet.

mod links;
mod routes;
mod tickets;

use std::net::SocketAddr;
use std::sync::Arc;

use clawmcp_chat::Chat;
use clawmcp_hub::Hub;
use futures::future::OptionFuture;
use url::Url;

use self::links::Links;
use self::tickets::Tickets;
use crate::apps::Apps;
use crate::listener::Listener;
use crate::{Error, Options};

/// The listener, with links leading to it.
pub(crate) struct LaunchSite {
    listener: Listener,
    links: Arc<Links>,
    /// If the agent's own replies get links too.
    replies: Option<Chat>,
}

/// The listener before that. It is bound ahead of the sandbox, whose Apps must be kept from it.
pub(crate) struct LaunchPort {
    listener: Listener,
    origin: Url,
    links_replies: bool,
}

impl LaunchSite {
    /// `None` while messages get no links.
    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.links.lack().is_none().then(|| self.listener.address())
    }

    pub(crate) async fn serve(self) -> std::io::Result<()> {
        let Self { listener, links, replies } = self;
        let linking =
            replies.as_ref().map(|chat| chat.link_replies(&links.host, |view| links.to(view)));
        tokio::join!(listener.serve(routes::router(links.clone())), OptionFuture::from(linking)).0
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
            bound => Ok(Some(Self {
                listener: bound?,
                origin: origin.url().clone(),
                links_replies: options.links_replies,
            })),
        }
    }

    /// Where it can be reached, which no App may.
    pub(crate) fn urls(&self) -> impl Iterator<Item = Url> {
        self.listener.local_origin().parse().into_iter().chain([self.origin.clone()])
    }

    /// Has the hub add links to its clients' messages, and says in `warnings` if it cannot yet.
    pub(crate) fn open(
        self,
        hub: &Hub,
        apps: &Apps,
        console_origin: &str,
        warnings: &mut Vec<String>,
    ) -> Result<LaunchSite, Error> {
        let Self { listener, origin, links_replies } = self;
        if origin.origin().ascii_serialization() == console_origin {
            return Err(Error::LaunchOrigin(
                "it is the console's; give it a host or a port of its own",
            ));
        }
        let (host, switch) = (apps.host.clone(), apps.sandbox.switch());
        let links = Arc::new(Links { host, origin, tickets: Tickets::default(), switch });
        warnings.extend(
            links.lack().map(|lack| format!("messages get no \"Open app\" link, because {lack}")),
        );
        hub.set_launcher(links.clone());
        Ok(LaunchSite { listener, links, replies: links_replies.then(|| apps.chat.clone()) })
    }
}

//! Makes the links.

use clawmcp_apps::Host;
use clawmcp_hub::Launcher;
use futures::future::BoxFuture;
use tokio::sync::watch;
use url::Url;

use super::tickets::Tickets;
use crate::apps::Switch;

pub(super) struct Links {
    pub(super) host: Host,
    pub(super) origin: Url,
    pub(super) tickets: Tickets,
    pub(super) switch: watch::Receiver<Switch>,
}

impl Links {
    /// Why there can be none just now.
    pub(super) fn lack(&self) -> Option<&'static str> {
        match *self.switch.borrow() {
            Switch::On { is_public: true } => None,
            Switch::On { .. } => {
                Some("the sandbox has no public HTTPS origin; give --sandbox-origin")
            }
            Switch::Off | Switch::Failed { .. } => {
                Some("Apps are off; set mcp.apps.enabled to true")
            }
        }
    }

    pub(super) fn to(&self, view: &str) -> Option<String> {
        let ended = self.host.share(view).filter(|_| self.lack().is_none())?;
        Some(format!("{}#{}", self.origin, self.tickets.issue(view, ended)))
    }
}

impl Launcher for Links {
    fn link<'a>(&'a self, view: &'a str) -> BoxFuture<'a, Option<String>> {
        Box::pin(std::future::ready(self.to(view)))
    }

    fn makes_links(&self) -> BoxFuture<'_, bool> {
        Box::pin(std::future::ready(self.lack().is_none()))
    }
}

//! The Apps page, its socket, and the sandbox listener.

mod chat;
mod markdown;
mod protected;
mod routes;
mod sandbox;
pub(crate) mod socket;

use std::sync::Arc;

use axum::Router;
use clawmcp_apps::Host;
use clawmcp_chat::Chat;
use clawmcp_hub::Hub;
use clawmcp_registry::Registry;
use url::Url;

pub(crate) use self::sandbox::{Neighbours, Sandbox, Switch};
use crate::{Error, Options};

/// Telegram's web clients show a Mini App in a frame.
pub(crate) const GUEST_ANCESTORS: &str = "https://*.telegram.org";

/// The host of Apps. It is there while they are off too, so that they can be switched on.
pub(crate) struct Apps {
    pub(crate) host: Host,
    pub(crate) chat: Chat,
    pub(crate) sandbox: Sandbox,
    origin: Url,
}

impl Apps {
    pub(crate) async fn start(
        registry: &Registry,
        hub: &Hub,
        options: &Options,
        neighbours: Neighbours,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let (paths, environment) = (registry.paths().clone(), registry.environment().clone());
        let chat = Chat::new(paths, environment, options.gateway.clone());
        let origin: Url =
            neighbours.origin.parse().map_err(|error| Error::Sandbox(format!("{error}")))?;
        let mut page_url = origin.clone();
        page_url.set_path(routes::PATH);
        let host = hub.host_apps(clawmcp_apps::Options {
            page_url,
            guest_ancestors: vec![GUEST_ANCESTORS.to_owned()],
            descriptor_file: registry.paths().own_state_dir().join("console").join("views.json"),
            workspace: options.workspace.clone(),
            conversations: Arc::new(chat.clone()),
        });
        let sandbox = Sandbox::start(&host, hub.door(), options, neighbours, warnings).await?;
        Ok(Self { host, chat, sandbox, origin })
    }

    pub(crate) fn routes(&self, hub: &Hub, options: &Options) -> Router {
        routes::router(routes::Site {
            host: self.host.clone(),
            chat: self.chat.clone(),
            broker: hub.broker().clone(),
            switch: self.sandbox.switch(),
            pages: socket::Pages::default(),
            origin: self.origin.clone(),
            has_public_origin: options.origin.is_some(),
        })
    }
}

use std::path::PathBuf;

use clawmcp_bridge::Bridge;
use clawmcp_gateway::{Client, Endpoint, EndpointError, Overrides, read_secret_file};
use clawmcp_oversight::ClientName;
use clawmcp_registry::Registry;
use serde::{Deserialize, Serialize};

/// The flags of a hub, in a form that can travel to the service.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Offer {
    /// Only these servers. Empty means every enabled one.
    pub servers: Vec<String>,
    /// Only this server, as itself.
    pub single: Option<String>,
    /// Only the tools that OpenClaw's policy gives this agent.
    pub agent: Option<String>,
    /// The name that rules and the history know its client by.
    pub client: Option<ClientName>,
    /// Three tools to find, describe and call the others.
    pub search: bool,
    /// Also the Gateway's conversations.
    pub conversations: bool,
    /// A Gateway other than the config's.
    pub gateway_url: Option<String>,
    /// The absolute path of a file that holds its token.
    pub gateway_token_file: Option<PathBuf>,
}

impl Offer {
    /// It connects to the Gateway if conversations are offered, and so needs a Tokio runtime.
    pub fn hub_options(&self, registry: &Registry) -> Result<clawmcp_hub::Options, EndpointError> {
        let mut options = clawmcp_hub::Options::default();
        options.servers.clone_from(&self.servers);
        options.single.clone_from(&self.single);
        options.agent.clone_from(&self.agent);
        options.client.clone_from(&self.client);
        (options.search, options.gateway) = (self.search, self.gateway()?);
        if self.conversations {
            let (paths, bridging) = (registry.paths(), clawmcp_bridge::Options::default());
            let endpoint =
                Endpoint::resolve(paths, registry.environment(), options.gateway.clone())?;
            let gateway = Client::new(endpoint, paths, &bridging.scopes());
            options.bridge = Some(Bridge::start(gateway, &bridging));
        }
        Ok(options)
    }

    /// What it says of the Gateway.
    pub fn gateway(&self) -> Result<Overrides, EndpointError> {
        let mut overrides = Overrides::default();
        overrides.url.clone_from(&self.gateway_url);
        if let Some(file) = &self.gateway_token_file {
            overrides.token = Some(read_secret_file("--gateway-token-file", file)?);
        }
        Ok(overrides)
    }
}

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clawmcp_apps::Host;
use clawmcp_bridge::Bridge;
use clawmcp_broker::{Broker, Client, Surface};
use clawmcp_config::{Config, Token};
use clawmcp_pool::PoolOptions;
use clawmcp_registry::Registry;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::parking::Parking;
use crate::relay::SoleClient;
use crate::resources::Directory;

/// Lists the configs of the hubs that a process runs under.
const ANCESTORS: &str = "CLAWMCP_HUBS";
/// Names the hub process that an HTTP request comes from.
pub(crate) const SENDER_HEADER: &str = "clawmcp-hub";
const MAX_REQUESTS: usize = 4096;
const LIST_WAIT: Duration = Duration::from_secs(5);

/// What a [`Hub`] offers.
#[derive(Default)]
#[non_exhaustive]
pub struct Options {
    /// Only these servers. Empty means every enabled one.
    pub servers: Vec<String>,
    /// Only the tools that OpenClaw's policy gives this agent.
    pub agent: Option<String>,
    /// Three tools to find, describe and call the others, in place of them all.
    pub search: bool,
    /// Also this bridge's tools, except the one that answers approvals.
    pub bridge: Option<Bridge>,
}

/// Why a hub could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config, a named server or the agent's policy cannot be used.
    #[error(transparent)]
    Registry(#[from] clawmcp_registry::Error),
    /// A hub of this config started this process as one of its servers.
    #[error("this entry is the hub itself, so it is not started again; disable or remove it")]
    Recursive,
    /// Nothing answers at this URL as the console's hub would.
    #[error("the console does not answer at {0}; start it with `clawmcp console`")]
    Unreachable(String),
    /// The process that served the hub has stopped.
    #[error("the console has stopped; start it with `clawmcp console`, and reconnect this server")]
    Gone,
}

/// Every server of a registry as one. It follows the config, and starts a server when it is needed.
#[derive(Clone)]
pub struct Hub(pub(crate) Arc<HubState>);

/// What all clients of a hub share.
pub(crate) struct HubState {
    pub(crate) broker: Broker,
    pub(crate) door: Client,
    pub(crate) sole_client: Arc<SoleClient>,
    pub(crate) directory: Directory,
    pub(crate) parking: Arc<Parking>,
    pub(crate) search: bool,
    /// Set in a console.
    pub(crate) apps: OnceLock<Host>,
    pub(crate) launcher: OnceLock<Arc<dyn crate::Launcher>>,
    pub(crate) requests: Arc<Semaphore>,
    pub(crate) instance: String,
    pub(crate) stopping: CancellationToken,
}

impl Hub {
    /// Reads the config and starts no server. Needs a Tokio runtime.
    pub fn start(registry: &Registry, options: Options) -> Result<Self, Error> {
        let Options { servers, agent, search, bridge } = options;
        let (ancestors, instance) = (ancestors(registry)?, Token::random_hex().expose().to_owned());
        let sole_client = Arc::new(SoleClient::default());
        let (client, sender) = (sole_client.clone(), instance.clone());
        let adjust = move |config: &Config, options: PoolOptions| {
            declare_all(config, options)
                .client(client.clone())
                .mark((ANCESTORS, ancestors.clone()), (SENDER_HEADER, sender.clone()))
        };
        let offer = clawmcp_broker::Options { servers, agent, bridge, list_wait: LIST_WAIT };
        let broker = Broker::start(registry, offer, adjust)?;
        Ok(Self(Arc::new(HubState {
            door: broker.client(Surface::Hub.into()),
            broker,
            sole_client,
            directory: Directory::default(),
            parking: Arc::default(),
            search,
            apps: OnceLock::new(),
            launcher: OnceLock::new(),
            requests: Arc::new(Semaphore::new(MAX_REQUESTS)),
            instance,
            stopping: CancellationToken::new(),
        })))
    }

    /// Its servers, for callers that are not its clients.
    pub fn broker(&self) -> &Broker {
        &self.0.broker
    }

    /// The host of this hub's Apps. From now on, a call of a tool that has an App opens a view.
    pub fn host_apps(&self, options: clawmcp_apps::Options) -> Host {
        self.0.apps.get_or_init(|| Host::new(Arc::new(self.0.broker.clone()), options)).clone()
    }

    /// Cancels what is under way, stops the servers and waits until they are gone.
    pub async fn shutdown(&self) {
        self.0.stopping.cancel();
        self.0.parking.clear();
        // Lets the cancelled requests tell their servers so.
        tokio::task::yield_now().await;
        self.0.broker.shutdown().await;
    }
}

/// Servers are shared, so each is told of everything that any client might answer.
fn declare_all(config: &Config, options: PoolOptions) -> PoolOptions {
    let options = options
        .declare("elicitation", json!({"form": {}, "url": {}}))
        .declare("sampling", json!({}))
        .declare("roots", json!({"listChanged": true}));
    if !config.apps_enabled() {
        return options;
    }
    let mut extensions = options.capabilities()["extensions"].clone();
    extensions["openai/elicitation"] = json!({"form": {}});
    options.declare("extensions", extensions)
}

/// The value of [`ANCESTORS`] for this hub's servers.
pub(crate) fn ancestors(registry: &Registry) -> Result<String, Error> {
    let file = registry.paths().config_file();
    let mut hasher = DefaultHasher::new();
    file.canonicalize().as_deref().unwrap_or(file).hash(&mut hasher);
    let own = format!("{:016x}", hasher.finish());
    let inherited = registry.environment().var(ANCESTORS).unwrap_or_default();
    if inherited.contains(&own) { Err(Error::Recursive) } else { Ok(format!("{inherited}{own},")) }
}

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clawmcp_apps::Host;
use clawmcp_bridge::Bridge;
use clawmcp_broker::{Broker, Client, Principal, Surface};
use clawmcp_config::{Config, Token};
use clawmcp_oversight::ClientName;
use clawmcp_pool::PoolOptions;
use clawmcp_pool::sharing::{Dialer, Tenant};
use clawmcp_registry::Registry;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::introduction::{ANCESTORS, SENDER_HEADER, ancestors, declare_all, is_private};
use crate::parking::Parking;
use crate::relay::SoleClient;
use crate::resources::Directory;
use crate::search::Finder;
use crate::tasks::Tasks;
use crate::{ClientProfile, Peers, Stage};

const MAX_REQUESTS: usize = 4096;
/// Counted apart, since an idle client holds one.
const MAX_LISTENS: usize = 16 * 1024;
const DRAIN_POLL: Duration = Duration::from_millis(20);
const LIST_WAIT_VARIABLE: &str = "CLAWMCP_LIST_WAIT_MS";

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
    /// Only this server, as itself.
    pub single: Option<String>,
    /// Those of the one client on stdio.
    pub client_profile: ClientProfile,
    /// In the service: where its servers come from.
    pub tenant: Option<Arc<Tenant>>,
    /// Elsewhere: how it reaches those that the service runs.
    pub dialer: Option<Arc<dyn Dialer>>,
    /// The id of the last question that an earlier hub has put to the same client.
    pub last_question: u64,
    /// The name that rules and the history know its client by.
    pub client: Option<ClientName>,
    /// A Gateway other than the config's, for approvals in the chat.
    pub gateway: clawmcp_gateway::Overrides,
    /// The other replicas, if it is one of several.
    pub peers: Option<Arc<dyn Peers>>,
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
    /// The variable holds something else than a number.
    #[error("{LIST_WAIT_VARIABLE} must be a number of milliseconds")]
    ListWait,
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
    pub(crate) tasks: Tasks,
    pub(crate) search: bool,
    pub(crate) instructions_bytes: usize,
    /// The server of `connect`.
    pub(crate) single: Option<String>,
    /// Until then, that server is awaited even though it is known from before.
    pub(crate) started_by: Instant,
    pub(crate) finder: Finder,
    pub(crate) last_question: u64,
    /// Its servers have other clients too.
    pub(crate) is_shared: bool,
    pub(crate) stage: Arc<OnceLock<Arc<dyn Stage>>>,
    pub(crate) launcher: Arc<OnceLock<Arc<dyn crate::Launcher>>>,
    pub(crate) requests: Arc<Semaphore>,
    pub(crate) listens: Arc<Semaphore>,
    /// What a drain waits for besides requests: parked calls, and errands of other replicas.
    pub(crate) unsettled: TaskTracker,
    pub(crate) peers: Option<Arc<dyn Peers>>,
    pub(crate) instance: String,
    pub(crate) draining: CancellationToken,
    pub(crate) stopping: CancellationToken,
}

impl Hub {
    /// Reads the config and starts no server. Needs a Tokio runtime.
    pub fn start(registry: &Registry, options: Options) -> Result<Self, Error> {
        let Options { mut servers, agent, search, bridge, single, mut client_profile, .. } =
            options;
        let Options { tenant, dialer, last_question, client: name, gateway, peers, .. } = options;
        let is_shared = tenant.is_some();
        servers.extend(single.clone());
        let ancestors = ancestors(registry, single.as_deref(), is_shared)?;
        let instance = Token::random_hex().expose().to_owned();
        if let Some(text) = registry.environment().var(LIST_WAIT_VARIABLE) {
            let milliseconds: u32 = text.trim().parse().map_err(|_| Error::ListWait)?;
            client_profile = client_profile.waiting(Duration::from_millis(milliseconds.into()));
        }
        let ClientProfile {
            capabilities: client_capabilities,
            list_wait,
            cold_list_wait,
            instructions_bytes,
            ..
        } = client_profile;
        let is_single = single.is_some();
        let sole_client = Arc::new(SoleClient::default());
        let (client, sender, only) = (sole_client.clone(), instance.clone(), single.clone());
        let adjust = move |config: &Config, options: PoolOptions| {
            let is_alone =
                only.as_ref().is_some_and(|it| tenant.is_none() || is_private(config, it));
            let options = match &client_capabilities {
                Some(own) if is_alone => options.declare_only(own.clone()),
                own => declare_all(config, options, own.as_ref().unwrap_or(&Value::Null)),
            };
            options
                .client(client.clone())
                .tenant(tenant.clone())
                .dialer(dialer.clone())
                .mark((ANCESTORS, ancestors.clone()), (SENDER_HEADER, sender.clone()))
        };
        let offer = clawmcp_broker::Options {
            servers,
            agent,
            bridge,
            list_wait,
            cold_list_wait,
            is_single,
            gateway,
        };
        let broker = Broker::start(registry, offer, adjust)?;
        let surface = if is_single { Surface::Connect } else { Surface::Hub };
        let (unsettled, replica) = (TaskTracker::new(), peers.as_ref().map(|it| it.own_id()));
        Ok(Self(Arc::new(HubState {
            door: broker.client(Principal { client: name, ..surface.into() }),
            is_shared,
            broker,
            sole_client,
            directory: Directory::new(replica.is_some()),
            parking: Parking::new(&unsettled),
            tasks: Tasks::new(replica),
            search,
            instructions_bytes,
            single,
            started_by: Instant::now() + list_wait / 2,
            finder: Finder::default(),
            last_question,
            stage: Arc::default(),
            launcher: Arc::default(),
            requests: Arc::new(Semaphore::new(MAX_REQUESTS)),
            listens: Arc::new(Semaphore::new(MAX_LISTENS)),
            unsettled,
            peers,
            draining: CancellationToken::new(),
            instance,
            stopping: CancellationToken::new(),
        })))
    }

    /// Its servers, for callers that are not its clients.
    pub fn broker(&self) -> &Broker {
        &self.0.broker
    }

    /// The broker as its client sees it.
    pub fn door(&self) -> &Client {
        &self.0.door
    }

    /// The host of this hub's Apps. From now on, a call of a tool that has an App opens a view.
    pub fn host_apps(&self, options: clawmcp_apps::Options) -> Host {
        let host = Host::new(Arc::new(self.0.door.clone()), options);
        self.set_stage(Arc::new(host.clone()));
        host
    }

    /// Ends the streams that only listen, and has `/readyz` turn new clients away.
    pub fn begin_drain(&self) {
        self.0.draining.cancel();
    }

    /// Waits until no call is under way, or waits for a client's answer.
    pub async fn settled(&self) {
        while self.0.requests_under_way() > 0 || !self.0.unsettled.is_empty() {
            tokio::time::sleep(DRAIN_POLL).await;
        }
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

impl HubState {
    /// A large one counts as several.
    pub(crate) fn requests_under_way(&self) -> usize {
        MAX_REQUESTS - self.requests.available_permits()
    }

    /// Its id, if it is one of several replicas.
    pub(crate) fn replica(&self) -> Option<u64> {
        self.peers.as_ref().map(|peers| peers.own_id())
    }

    /// The same servers, for another client and with nothing of this one's.
    pub(crate) fn for_client(&self, name: ClientName, groups: Arc<[ClientName]>) -> Arc<Self> {
        Arc::new(Self {
            door: self.broker.client(Principal {
                client: Some(name),
                groups,
                ..Surface::Hub.into()
            }),
            directory: Directory::new(self.peers.is_some()),
            parking: Parking::new(&self.unsettled),
            tasks: Tasks::new(self.replica()),
            finder: Finder::default(),
            stopping: self.stopping.child_token(),
            broker: self.broker.clone(),
            sole_client: self.sole_client.clone(),
            single: self.single.clone(),
            stage: self.stage.clone(),
            launcher: self.launcher.clone(),
            requests: self.requests.clone(),
            listens: self.listens.clone(),
            unsettled: self.unsettled.clone(),
            peers: self.peers.clone(),
            draining: self.draining.clone(),
            instance: self.instance.clone(),
            ..*self
        })
    }
}

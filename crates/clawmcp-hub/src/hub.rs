use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use clawmcp_bridge::Bridge;
use clawmcp_pool::{Event, Pool, PoolOptions};
use clawmcp_registry::config::Config;
use clawmcp_registry::internal::activity::Recorder;
use clawmcp_registry::{AgentPolicy, Registry};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::news::{News, Newsroom};
use crate::offering::Offering;
use crate::parking::Parking;
use crate::relay::SoleClient;
use crate::resources::Directory;
use crate::subscriptions::Subscriptions;

/// Lists the configs of the hubs that a process runs under.
const ANCESTORS: &str = "CLAWMCP_HUBS";
/// Names the hub process that an HTTP request comes from.
pub(crate) const SENDER_HEADER: &str = "clawmcp-hub";
const MAX_REQUESTS: usize = 4096;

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
pub struct Hub(pub(crate) Arc<Shared>);

/// What all clients of a hub share.
pub(crate) struct Shared {
    pub(crate) offering: Arc<Offering>,
    pub(crate) newsroom: Arc<Newsroom>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) sole_client: Arc<SoleClient>,
    pub(crate) directory: Directory,
    pub(crate) subscriptions: Subscriptions,
    pub(crate) parking: Arc<Parking>,
    pub(crate) bridge: Option<Bridge>,
    /// The agent's policy as of the last good config.
    pub(crate) policy: Arc<std::sync::Mutex<Option<AgentPolicy>>>,
    pub(crate) search: bool,
    /// Set in a console.
    pub(crate) apps: OnceLock<clawmcp_apps::Host>,
    pub(crate) apps_are_enabled: Arc<AtomicBool>,
    pub(crate) launcher: OnceLock<Arc<dyn crate::Launcher>>,
    pub(crate) requests: Arc<Semaphore>,
    pub(crate) instance: String,
    pub(crate) stopping: CancellationToken,
}

impl Hub {
    /// Reads the config and starts no server. Needs a Tokio runtime.
    pub fn start(registry: &Registry, options: Options) -> Result<Self, Error> {
        let Options { servers, agent, search, bridge } = options;
        let ancestors = ancestors(registry)?;
        let instance = uuid::Uuid::new_v4().simple().to_string();
        let recorder = Arc::new(Recorder::open(registry.paths()));
        let (newsroom, sole_client) =
            (Arc::new(Newsroom::default()), Arc::new(SoleClient::default()));
        let policy = Arc::new(std::sync::Mutex::new(None));
        if !servers.is_empty() {
            require_enabled(&registry.config()?, &servers)?;
        }

        let apps_are_enabled = Arc::new(AtomicBool::new(false));
        let adjust = {
            let apps_are_enabled = apps_are_enabled.clone();
            let (recorder, newsroom, sole_client, policy, instance) = (
                recorder.clone(),
                newsroom.clone(),
                sole_client.clone(),
                policy.clone(),
                instance.clone(),
            );
            let bridged: Vec<_> =
                bridge.iter().flat_map(Bridge::tools).map(|tool| tool.name.clone()).collect();
            move |config: &Config, options: PoolOptions| {
                // Servers are shared, so each is told of everything that any client might answer.
                let mut options = options
                    .declare("elicitation", json!({"form": {}, "url": {}}))
                    .declare("sampling", json!({}))
                    .declare("roots", json!({"listChanged": true}))
                    .client(sole_client.clone())
                    .mark((ANCESTORS, ancestors.clone()), (SENDER_HEADER, instance.clone()))
                    .observer(observer(recorder.clone(), newsroom.clone()));
                apps_are_enabled.store(config.apps_enabled(), Ordering::Relaxed);
                if config.apps_enabled() {
                    let mut extensions = options.capabilities()["extensions"].take();
                    extensions["openai/elicitation"] = json!({"form": {}});
                    options = options.declare("extensions", extensions);
                }
                if !servers.is_empty() {
                    options = options.only(servers.clone());
                }
                if let Some(agent) = &agent {
                    let rules = AgentPolicy::new(config, agent)?;
                    let before = crate::lock(&policy).replace(rules.clone());
                    // The bridge's tools are not in the pool, whose changes are announced anyway.
                    if before.is_some_and(|before| {
                        bridged.iter().any(|name| before.allows(name) != rules.allows(name))
                    }) {
                        newsroom.publish(News::ListChanged("tools"));
                    }
                    options = options.policy(move |tool| rules.allows(tool.name()));
                }
                Ok(options)
            }
        };
        let noting = recorder.clone();
        let live =
            registry.follow(adjust, move |server, problem| note(&noting, server, problem))?;

        let stopping = CancellationToken::new();
        Ok(Self(Arc::new(Shared {
            offering: Offering::start(live, newsroom.clone(), recorder.clone(), &stopping),
            newsroom,
            recorder,
            sole_client,
            directory: Directory::default(),
            subscriptions: Subscriptions::default(),
            parking: Arc::default(),
            bridge,
            policy,
            search,
            apps: OnceLock::new(),
            launcher: OnceLock::new(),
            apps_are_enabled,
            requests: Arc::new(Semaphore::new(MAX_REQUESTS)),
            instance,
            stopping,
        })))
    }

    /// The pool for the config as it is now.
    pub fn pool(&self) -> Arc<Pool> {
        self.0.offering.pool()
    }

    /// Cancels what is under way, stops the servers and waits until they are gone.
    pub async fn shutdown(&self) {
        self.0.stopping.cancel();
        self.0.parking.clear();
        // Lets the cancelled requests tell their servers so.
        tokio::task::yield_now().await;
        self.0.offering.pool().shutdown().await;
        self.0.recorder.flush();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.stopping.cancel();
    }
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

fn require_enabled(config: &Config, names: &[String]) -> Result<(), clawmcp_registry::Error> {
    for name in names {
        if !clawmcp_registry::internal::find(config, name)?.is_enabled() {
            return Err(clawmcp_registry::Error::Disabled(name.clone()));
        }
    }
    Ok(())
}

fn observer(
    recorder: Arc<Recorder>,
    newsroom: Arc<Newsroom>,
) -> impl Fn(&str, Event<'_>) + Send + Sync + 'static {
    move |server, event| match event {
        Event::Output(line) => recorder.output(server, line),
        Event::Failed(error) => note(&recorder, server, &error.to_string()),
        Event::Started => {
            recorder.note(server, "started");
            newsroom.suspect(server);
        }
        Event::Notification("notifications/tools/list_changed", _) => newsroom.suspect(server),
        Event::Notification(method, params) => {
            newsroom.publish(News::from_server(server, method, params))
        }
        _ => {}
    }
}

pub(crate) fn note(recorder: &Recorder, server: &str, problem: &str) {
    tracing::warn!(
        "{}",
        clawmcp_config::redact::printable(format!("{server}: {problem}").trim_start_matches(": "))
    );
    recorder.note(server, problem);
}

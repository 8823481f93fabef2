use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use clawmcp_bridge::Bridge;
use clawmcp_config::redact::printable;
use clawmcp_config::{Config, Server};
use clawmcp_oversight::history::Record;
use clawmcp_oversight::{ClientName, Oversight, Rulebook};
use clawmcp_pool::rpc::Json;
use clawmcp_pool::{Event, Pool, PoolOptions, Toolbox};
use clawmcp_registry::internal::Snapshot;
use clawmcp_registry::{AgentPolicy, Error, Registry};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::activity::Recorder;
use crate::changes::{Announcer, Change};
use crate::rounds::Rounds;
use crate::subscriptions::Subscriptions;
use crate::{Client, Listing, Principal, Surface, Tool, lock};

const ERRANDS_WAIT: Duration = Duration::from_secs(2);

/// What a [`Broker`] offers to anyone at all.
#[derive(Default)]
pub struct Options {
    /// Only these servers. Empty means every enabled one.
    pub servers: Vec<String>,
    /// Only the tools that OpenClaw's policy gives this agent.
    pub agent: Option<String>,
    /// Also this bridge's tools, except the one that answers approvals.
    pub bridge: Option<Bridge>,
    /// How long a list waits for a server of which nothing is known.
    pub list_wait: Duration,
    /// The same, if nothing was known of any server at the start.
    pub cold_list_wait: Duration,
    /// For `connect`: its one server is visible even if it has no tools.
    pub is_single: bool,
    /// A Gateway other than the config's, for approvals in the chat.
    pub gateway: clawmcp_gateway::Overrides,
}

/// The servers of one config, for any number of clients.
#[derive(Clone)]
pub struct Broker(pub(crate) Arc<Core>);

pub(crate) struct Core {
    pub(crate) options: Options,
    pub(crate) snapshots: watch::Receiver<Arc<Snapshot>>,
    pub(crate) events: Arc<Events>,
    pub(crate) bridged: Vec<Tool>,
    pub(crate) subscriptions: Subscriptions,
    /// What a shutdown briefly waits for: questions in the chat, and notes of held tools.
    pub(crate) errands: TaskTracker,
    pub(crate) rounds: Rounds,
    pub(crate) call_observer: OnceLock<CallObserver>,
    state: Mutex<Option<Arc<State>>>,
    _stops_announcer: DropGuard,
}

/// Takes what the pool reports.
pub(crate) struct Events {
    pub(crate) recorder: Recorder,
    pub(crate) oversight: Arc<Oversight>,
    pub(crate) announcer: Announcer,
    has_listed: AtomicBool,
    /// The last problem of each server that went to standard error. `None` if they do not go there.
    warned: Option<Mutex<HashMap<String, String>>>,
}

/// All that a decision depends on, as of one moment.
pub(crate) struct State {
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) toolbox: Toolbox,
    pub(crate) policy: Option<AgentPolicy>,
    pub(crate) rulebook: Arc<Rulebook>,
    /// Whether a pin holds a tool back, by its name, with the definition that was judged.
    pub(crate) held: Mutex<HashMap<String, (Json, bool)>>,
    /// The held ones that its user has not been left a note of.
    pub(crate) unnoted: Mutex<Vec<clawmcp_pool::OfferedTool>>,
    pub(crate) listings: Mutex<HashMap<Audience, Listing<Arc<[Tool]>>>>,
}

type Audience = (Surface, Option<ClientName>, Arc<[ClientName]>);
type CallObserver = Box<dyn Fn(&Record, Duration) + Send + Sync>;

impl Broker {
    /// Follows the config, and starts no server. `adjust` adds to each config's pool options.
    pub fn start(
        registry: &Registry,
        mut options: Options,
        adjust: impl Fn(&Config, PoolOptions) -> PoolOptions + Send + 'static,
    ) -> Result<Self, Error> {
        let events = Events::new(registry.paths(), true);
        let (servers, agent) = (options.servers.clone(), options.agent.clone());
        let (observed, complained) = (events.clone(), events.clone());
        let adjust = move |config: &Config, pool: PoolOptions| {
            agent.as_ref().map(|agent| AgentPolicy::new(config, agent)).transpose()?;
            let pool = observed.observing(adjust(config, pool));
            Ok(if servers.is_empty() { pool } else { pool.only(servers.clone()) })
        };
        let registry = registry.clone().also_watching(events.oversight.inputs());
        let snapshots =
            registry.follow(adjust, move |server, it| complained.problem(server, it))?;
        for name in &options.servers {
            if !clawmcp_registry::internal::find(&snapshots.borrow().config, name)?.is_enabled() {
                return Err(Error::Disabled(name.clone()));
            }
        }
        if snapshots.borrow().pool.members().all(|member| member.known_catalog().is_err()) {
            options.list_wait = options.cold_list_wait;
        }
        let stopping = CancellationToken::new();
        let broker = Self::new(options, snapshots, events, &stopping);
        let (core, changes) = (&broker.0, broker.0.snapshots.clone());
        let announcing = Announcer::run(core.events.clone(), Arc::downgrade(core), changes);
        tokio::spawn(stopping.run_until_cancelled_owned(announcing));
        Ok(broker)
    }

    /// For one command: one server, which is asked for its lists and whose failures are only returned.
    pub fn for_one(config: Config, server: Arc<Server>, pool: PoolOptions) -> Self {
        let events = Events::new(config.paths(), false);
        let pool = Pool::new([server], events.observing(pool.short_lived()));
        let (_, snapshots) = watch::channel(Arc::new(Snapshot { config, pool: pool.into() }));
        Self::new(Options::default(), snapshots, events, &CancellationToken::new())
    }

    fn new(
        options: Options,
        snapshots: watch::Receiver<Arc<Snapshot>>,
        events: Arc<Events>,
        stopping: &CancellationToken,
    ) -> Self {
        Self(Arc::new(Core {
            bridged: options.bridge.iter().flat_map(Tool::of_bridge).collect(),
            options,
            snapshots,
            events,
            subscriptions: Subscriptions::default(),
            errands: TaskTracker::new(),
            rounds: Rounds::default(),
            call_observer: OnceLock::new(),
            state: Mutex::default(),
            _stops_announcer: stopping.clone().drop_guard(),
        }))
    }

    /// The door for one principal.
    pub fn client(&self, principal: Principal) -> Client {
        Client { core: self.0.clone(), principal, approver: None }
    }

    /// Reads something of the last good config.
    pub fn with_config<T>(&self, read: impl FnOnce(&Config) -> T) -> T {
        read(&self.0.snapshot().config)
    }

    /// The rules as they are now.
    pub fn rulebook(&self) -> Arc<Rulebook> {
        self.0.oversight().current()
    }

    /// Where its rules come from, and its records go.
    pub fn oversight(&self) -> &Arc<Oversight> {
        self.0.oversight()
    }

    /// Shows `observe` each call as it ends, with the time that it took. Only the first one counts.
    pub fn observe_calls(&self, observe: impl Fn(&Record, Duration) + Send + Sync + 'static) {
        let _ = self.0.call_observer.set(Box::new(observe));
    }

    /// Tells the running servers that the answer to `roots/list` has changed.
    pub fn roots_changed(&self) {
        self.0.snapshot().pool.roots_changed();
    }

    /// Stops the servers, waits until they are gone and writes the record.
    pub async fn shutdown(&self) {
        self.0.snapshot().pool.shutdown().await;
        // In the service, the other agents' calls go on meanwhile.
        let events = self.0.events.clone();
        let flush = move || {
            events.recorder.flush();
            events.oversight.flush();
        };
        let _ = tokio::task::spawn_blocking(flush).await;
        if let (Some(outage), count @ 1..) =
            (self.oversight().outage(), self.oversight().unwritten())
        {
            tracing::warn!("{count} records are not in the history: {}", outage.reason);
        }
        self.0.errands.close();
        let _ = tokio::time::timeout(ERRANDS_WAIT, self.0.errands.wait()).await;
    }
}

impl Core {
    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    pub(crate) fn oversight(&self) -> &Arc<Oversight> {
        &self.events.oversight
    }

    /// Made again when it is needed after a change.
    pub(crate) fn state(&self) -> Arc<State> {
        let mut state = lock(&self.state);
        let (snapshot, has_listed) =
            (self.snapshot(), self.events.has_listed.swap(false, Ordering::SeqCst));
        let rulebook = self.oversight().current();
        state.take_if(|it| {
            has_listed
                || !Arc::ptr_eq(&it.snapshot, &snapshot)
                || !Arc::ptr_eq(&it.rulebook, &rulebook)
        });
        let build = || {
            let policy = self.options.agent.as_ref().map(|agent| {
                AgentPolicy::new(&snapshot.config, agent)
                    .expect("a config is taken up only if it has one")
            });
            Arc::new(State {
                toolbox: snapshot.pool.known_toolbox(),
                snapshot,
                policy,
                rulebook,
                held: Mutex::default(),
                unnoted: Mutex::default(),
                listings: Mutex::default(),
            })
        };
        state.get_or_insert_with(build).clone()
    }
}

impl Events {
    fn new(paths: &clawmcp_config::Paths, warns: bool) -> Arc<Self> {
        let (recorder, announcer) = (Recorder::open(paths), Announcer::default());
        Arc::new(Self {
            recorder,
            oversight: Oversight::of(paths),
            announcer,
            has_listed: false.into(),
            warned: warns.then(Mutex::default),
        })
    }

    fn observing(self: &Arc<Self>, options: PoolOptions) -> PoolOptions {
        let this = self.clone();
        options.observer(move |server, event| match event {
            Event::Output(line) => this.recorder.output(server, line),
            Event::Failed(error) | Event::NotListed(error) => {
                this.problem(server, &error.to_string())
            }
            Event::Started => this.recorder.note(server, "started"),
            Event::Revised(before, after) => this.oversight.note_changes(server, before, after),
            Event::Listed => {
                this.has_listed.store(true, Ordering::SeqCst);
                this.announcer.look_again();
            }
            Event::Notification(method, params) => this.announcer.publish(Change::Notification {
                server: server.into(),
                method: method.into(),
                params: params.clone(),
            }),
        })
    }

    pub(crate) fn problem(&self, server: &str, problem: &str) {
        self.recorder.note(server, problem);
        let before =
            self.warned.as_ref().map(|all| lock(all).insert(server.into(), problem.into()));
        if before.is_some_and(|before| before.as_deref() != Some(problem)) {
            tracing::warn!(
                "{}",
                printable(format!("{server}: {problem}").trim_start_matches(": "))
            );
        }
    }
}

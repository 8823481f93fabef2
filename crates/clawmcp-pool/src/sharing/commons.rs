//! The instances that the pools of one process share, and how long each stays.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::schema::Share;
use clawmcp_config::{Config, SavedServer, Server};
use tokio::sync::watch;

use super::key::{Circle, Key};
use super::succession::{Newcomer, Predecessor};
use super::{Condition, Identity, Owner, Tenant};
use crate::instance::{Instance, Supervised};
use crate::options::Observer;
use crate::scope::Scope;
use crate::supervisor::{Capacity, Seat, Supervisor};
use crate::{Event, Member, PoolOptions, lock, platform};

/// How long a server stays after its last client, unless the config says.
const LINGER: Duration = Duration::from_mins(10);

/// A restart waits this long for a moment without calls.
const RESTART_WAIT: Duration = Duration::from_secs(10);

/// Servers that belong to no one pool.
#[derive(Clone)]
pub struct Commons(Arc<Shared>);

struct Shared {
    scope: Scope,
    capacity: Arc<Capacity>,
    observer: Arc<Observer>,
    state: Mutex<State>,
    is_empty: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    instances: Vec<Pooled>,
    last_id: u64,
    /// Those that have gone, for as long as their processes may be there.
    leaving: Vec<(Key, Predecessor)>,
}

/// One instance and the terms on which it stays.
#[expect(clippy::struct_excessive_bools, reason = "each can hold with any other")]
pub(super) struct Pooled {
    id: u64,
    pub(super) key: Key,
    pub(super) revision: u64,
    pub(super) inputs: u64,
    directory: PathBuf,
    pub(super) supervisor: Supervised,
    /// Its entry has changed, so nobody will come back to it.
    pub(super) is_outdated: bool,
    /// A client has used it who expects it to stay.
    lingers: bool,
    is_watched: bool,
    /// It is between two processes, and so stays though it is down.
    is_restarting: bool,
}

/// One instance, for people to look at.
pub struct Resident {
    /// What [`Commons::restart`] knows it by.
    pub id: u64,
    /// Its entry's name.
    pub server: String,
    /// Who may share it.
    pub share: Share,
    /// Where its first client worked.
    pub directory: PathBuf,
    /// How it is.
    pub condition: Condition,
    /// The connected clients that have used it.
    pub clients: Vec<Arc<Identity>>,
}

impl Commons {
    /// `observe` hears once of everything that happens to a server.
    pub fn new(observe: impl Fn(&str, Event<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared {
            scope: Scope::default(),
            capacity: Capacity::new(platform::descriptor_limit()),
            observer: Arc::new(observe),
            state: Mutex::default(),
            is_empty: watch::Sender::new(true),
        }))
    }

    /// Every instance, in the order in which they were first wanted.
    pub fn residents(&self) -> Vec<Resident> {
        let describe = |pooled: &Pooled| Resident {
            id: pooled.id,
            server: pooled.key.name.clone(),
            share: match pooled.key.circle {
                Circle::User => Share::User,
                Circle::Project(_) => Share::Project,
                Circle::Client(_) => Share::Client,
            },
            directory: pooled.directory.clone(),
            condition: Condition::of(&pooled.supervisor),
            clients: pooled.supervisor.launcher.occupants.users(),
        };
        lock(&self.0.state).instances.iter().map(describe).collect()
    }

    /// Gives one instance a new process. False if there is no such instance.
    pub fn restart(&self, id: u64) -> bool {
        let mut state = lock(&self.0.state);
        let Some(pooled) = state.instances.iter_mut().find(|pooled| pooled.id == id) else {
            return false;
        };
        if !std::mem::replace(&mut pooled.is_restarting, true) {
            let renewed = pooled.renew();
            let (this, supervisor) = (self.clone(), pooled.supervisor.clone());
            self.0.scope.spawn_within(async move {
                renewed.await;
                let _ = supervisor.connection().await;
                this.update(id, |pooled| pooled.is_restarting = false);
            });
        }
        true
    }

    /// Stops the instances of these servers, and has them listed anew.
    pub fn reload(&self, is_meant: impl Fn(&str) -> bool) {
        for pooled in
            lock(&self.0.state).instances.iter().filter(|pooled| is_meant(&pooled.key.name))
        {
            self.0.scope.spawn_within(pooled.renew());
        }
    }

    /// Stops the instances whose entries `config` no longer has, as soon as they have no client.
    pub fn align(&self, config: &Config) {
        let mut state = lock(&self.0.state);
        let file: &Path = config.paths().config_file();
        for pooled in state.instances.iter_mut().filter(|pooled| pooled.key.config_file == file) {
            let saved = config.server(&pooled.key.name).filter(|saved| saved.is_enabled());
            // An entry that is not valid here may be so with another client's variables.
            let is_current = |saved: &SavedServer| {
                saved.server().is_none_or(|server| server.revision() == pooled.revision)
            };
            pooled.is_outdated |=
                !saved.is_some_and(is_current) || pooled.key.idle_ttl != config.stated_idle_ttl();
        }
        self.tidy(&mut state);
    }

    /// Whether it holds no instance.
    pub fn is_empty(&self) -> watch::Receiver<bool> {
        self.0.is_empty.subscribe()
    }

    /// Stops every server and waits until their processes are gone.
    pub async fn shutdown(&self) {
        let credentials = |pooled: &Pooled| pooled.supervisor.launcher.options.credentials.clone();
        let all: Vec<_> = lock(&self.0.state).instances.iter().filter_map(credentials).collect();
        self.0.scope.shut_down().await;
        for credentials in all {
            credentials.settle().await;
        }
    }

    /// The instance of `server` for this tenant. `earlier` is the one that it has had so far.
    pub(super) fn house(
        &self,
        tenant: &Tenant,
        server: &Arc<Server>,
        names: &[&str],
        options: &Arc<PoolOptions>,
        earlier: Option<&Member>,
    ) -> Supervised {
        let key = Key::new(server, &tenant.identity, options);
        let mut state = lock(&self.0.state);
        let has_room = |pooled: &Pooled| {
            pooled.key == key
                && (!matches!(key.circle, Circle::Project(_))
                    || pooled.occupants().suit(&tenant.identity))
        };
        let is_home = |pooled: &Pooled| has_room(pooled) && pooled.occupants().contains(tenant.id);
        let place = state.instances.iter().position(is_home);
        let place =
            place.or_else(|| state.instances.iter().position(has_room)).unwrap_or_else(|| {
                let instance = Instance::new(server, self.own_options(options), earlier);
                let newcomer = Newcomer { key: &key, revision: server.revision(), tenant, names };
                *lock(&instance.predecessors) = state.predecessors(&newcomer);
                let (capacity, scope) = (self.0.capacity.clone(), self.0.scope.clone());
                state.last_id += 1;
                let pooled = Pooled {
                    id: state.last_id,
                    key: key.clone(),
                    revision: 0,
                    inputs: 0,
                    directory: tenant.identity.directory.clone(),
                    supervisor: Supervisor::new(instance, Seat::default(), capacity, scope),
                    is_outdated: false,
                    lingers: false,
                    is_watched: false,
                    is_restarting: false,
                };
                state.instances.push(pooled);
                state.instances.len() - 1
            });
        let pooled = &mut state.instances[place];
        (pooled.revision, pooled.inputs) = (server.revision(), tenant.identity.inputs);
        pooled.is_outdated = false;
        if !tenant.has_left.load(Ordering::SeqCst) {
            pooled.occupants().enter(tenant.id, &tenant.identity, options);
        }
        pooled.supervisor.retry_sign_in();
        let supervisor = pooled.supervisor.clone();
        self.tidy(&mut state);
        drop(state);
        // Another tenant may have made it, without the lists that this one's calls rely on.
        if earlier.is_some_and(|earlier| supervisor.launcher.lists.inherit(earlier.lists())) {
            supervisor.launcher.report(Event::Listed);
        }
        supervisor
    }

    /// Those of its first tenant, without what leads back to that one.
    fn own_options(&self, first: &PoolOptions) -> Arc<PoolOptions> {
        let mut own = first.clone();
        (own.tenant, own.client, own.observer) = (None, None, Some(self.0.observer.clone()));
        own.idle_ttl = own.idle_ttl.or(Some(LINGER));
        Arc::new(own)
    }

    pub(super) fn vacate(&self, tenant: &Tenant, is_meant: impl Fn(&Supervised) -> bool) {
        let mut state = lock(&self.0.state);
        let is_edit = !tenant.has_left.load(Ordering::SeqCst);
        for pooled in state.instances.iter_mut().filter(|pooled| is_meant(&pooled.supervisor)) {
            let Some(has_used) = pooled.occupants().leave(tenant.id) else { continue };
            pooled.is_outdated |= is_edit && pooled.occupants().count() == 0;
            pooled.lingers |= has_used && tenant.identity.lingers;
            if has_used && pooled.key.idle_ttl.is_none() {
                pooled.supervisor.touch();
            }
        }
        self.tidy(&mut state);
    }

    /// Retires the instances that nobody will come back to, and watches the other vacant ones.
    fn tidy(&self, state: &mut State) {
        let is_over = |pooled: &mut Pooled| {
            let is_down = !pooled.is_restarting
                && pooled.supervisor.running().is_none()
                && !pooled.supervisor.outlook().is_ok_and(|is_starting| is_starting);
            let is_orphan = matches!(pooled.key.circle, Circle::Client(Owner::Program(_)));
            pooled.occupants().count() == 0
                && (is_down || is_orphan || pooled.is_outdated || !pooled.lingers)
        };
        state.leaving.retain(|(_, predecessor)| predecessor.may_run());
        for pooled in state.instances.extract_if(.., is_over) {
            pooled.supervisor.retired.cancel();
            state.leaving.push((pooled.key, Predecessor::of(&pooled.supervisor)));
        }
        for pooled in
            state.instances.iter_mut().filter(|it| it.occupants().count() == 0 && !it.is_restarting)
        {
            if !std::mem::replace(&mut pooled.is_watched, true) {
                self.0
                    .scope
                    .spawn_within(self.clone().tidy_after(pooled.id, pooled.supervisor.clone()));
            }
        }
        let is_empty = state.instances.is_empty();
        self.0.is_empty.send_if_modified(|was| std::mem::replace(was, is_empty) != is_empty);
    }

    async fn tidy_after(self, id: u64, supervisor: Supervised) {
        supervisor.stopped().await;
        self.update(id, |pooled| pooled.is_watched = false);
    }

    fn update(&self, id: u64, change: impl FnMut(&mut Pooled)) {
        let mut state = lock(&self.0.state);
        state.instances.iter_mut().filter(|pooled| pooled.id == id).for_each(change);
        self.tidy(&mut state);
    }
}

impl State {
    fn predecessors(&mut self, newcomer: &Newcomer) -> Vec<Predecessor> {
        let left = self.leaving.iter().filter(|(key, _)| key.is_rival(newcomer.key));
        let replaced = (self.instances.iter_mut()).filter_map(|pooled| {
            newcomer.replaces(pooled).then(|| Predecessor::of(&pooled.supervisor))
        });
        left.map(|(_, predecessor)| predecessor.clone()).chain(replaced).collect()
    }
}

impl Pooled {
    pub(super) fn occupants(&self) -> &super::Occupants {
        &self.supervisor.launcher.occupants
    }

    /// Ends its process. The future waits out the calls that keep that alive, since until then it
    /// would list what it had.
    fn renew(&self) -> impl Future<Output = ()> + use<> {
        let supervisor = self.supervisor.clone();
        supervisor.end_term(Some(RESTART_WAIT));
        let busy = supervisor.running();
        if busy.is_none() {
            supervisor.launcher.lists.doubt();
        }
        async move {
            if let Some(connection) = busy {
                supervisor.outlive(&connection).await;
                supervisor.launcher.lists.doubt();
            }
        }
    }
}

//! One server as it is launched, with what outlasts its connections.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::Server;
use tokio::sync::watch;

use crate::connection::Connection;
use crate::lists::Lists;
use crate::rpc::Json;
use crate::scope::Scope;
use crate::sharing::{Occupants, Predecessor};
use crate::supervisor::{Launcher, Supervisor};
use crate::{Caller, Error, Event, List, Member, PoolOptions, lock};

/// How the service tells a guest of [`Instance::failure`].
pub(crate) const FAILURE: &str = "notifications/clawmcp/failure";

pub(crate) type Supervised = Arc<Supervisor<Arc<Instance>>>;

pub(crate) struct Instance {
    pub(crate) server: Arc<Server>,
    pub(crate) options: Arc<PoolOptions>,
    pub(crate) lists: Lists,
    /// A program that did not take `server/discover` is not sent it again.
    pub(crate) was_probed: AtomicBool,
    /// Empty unless it is in a commons.
    pub(crate) occupants: Occupants,
    /// In a commons, the instances that it replaces.
    pub(crate) predecessors: Mutex<Vec<Predecessor>>,
    /// Why it has died or did not start, until it next starts.
    pub(crate) failure: watch::Sender<Option<String>>,
}

impl Instance {
    /// `earlier` is the entry that this one replaces.
    pub(crate) fn new(
        server: &Arc<Server>,
        options: Arc<PoolOptions>,
        earlier: Option<&Member>,
    ) -> Arc<Self> {
        let lists = Lists::recall(server, options.cache.as_deref(), earlier.map(Member::lists));
        let (server, occupants) = (server.clone(), Occupants::default());
        let (was_probed, predecessors) = (false.into(), Mutex::default());
        let failure = watch::Sender::default();
        Arc::new(Self { server, options, lists, was_probed, occupants, predecessors, failure })
    }

    /// Those of the client for which it is started.
    pub(crate) fn launch_options(&self) -> Arc<PoolOptions> {
        self.occupants.latest_at_home().unwrap_or_else(|| self.options.clone())
    }

    /// Who is asked what belongs to no call.
    pub(crate) fn client(&self) -> Option<Arc<dyn Caller>> {
        self.occupants.latest().as_ref().unwrap_or(&self.options).client.clone()
    }

    pub(crate) fn report(&self, event: Event<'_>) {
        if let Some(observe) = &self.options.observer {
            observe(self.server.name(), event);
        }
        self.occupants.report(self.server.name(), event);
    }

    /// Takes a notification that belongs to no request.
    pub(crate) fn notified(&self, method: &str, params: &Json) {
        match method.strip_prefix("notifications/").and_then(|it| it.strip_suffix("/list_changed"))
        {
            Some(capability) => (List::ALL.into_iter())
                .filter(|list| list.capability() == capability)
                .for_each(|list| self.lists.changed(list)),
            None if method == FAILURE && self.options.dialer_of(&self.server).is_some() => {
                self.failure.send_replace(params.get("reason").and_then(|it| it.text()));
            }
            None => self.report(Event::Notification(method, params)),
        }
    }
}

impl Launcher for Arc<Instance> {
    type Connection = Connection;

    async fn start(&self, scope: &Scope) -> Result<Connection, Error> {
        let opened = Connection::open(self, scope).await;
        self.lists.missed_changes(false);
        opened.map_err(|error| error.redacted(self.server.redactor()))
    }

    async fn make_way(&self) {
        let predecessors = lock(&self.predecessors).clone();
        futures::future::join_all(predecessors.iter().map(Predecessor::gone)).await;
        lock(&self.predecessors).clear();
    }

    fn started(&self) {
        self.lists.wake_watchers();
        self.failure.send_if_modified(|failure| failure.take().is_some());
        // The service records its own starts.
        if self.options.dialer_of(&self.server).is_none() {
            self.report(Event::Started);
        }
    }

    fn failed(&self, error: &Error) {
        let error = error.clone().redacted(self.server.redactor());
        self.failure.send_replace(Some(error.to_string()));
        self.report(Event::Failed(&error));
    }

    fn queue_timeout(&self) -> Duration {
        // Ending a stubborn predecessor alone takes seconds.
        self.server.connection_timeout().max(Duration::from_secs(5))
    }

    fn idle_ttl(&self) -> Option<Duration> {
        self.options.idle_ttl.filter(|ttl| !ttl.is_zero())
    }

    fn is_held(&self) -> bool {
        self.occupants.hold_it()
    }
}

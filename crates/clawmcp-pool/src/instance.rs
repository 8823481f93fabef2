//! One server as it is launched, with what outlasts its connections.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clawmcp_config::Server;

use crate::connection::Connection;
use crate::lists::Lists;
use crate::rpc::Json;
use crate::scope::Scope;
use crate::supervisor::Launcher;
use crate::{Error, Event, List, PoolOptions};

pub(crate) struct Instance {
    pub(crate) server: Arc<Server>,
    pub(crate) options: Arc<PoolOptions>,
    pub(crate) lists: Lists,
    /// A program that did not take `server/discover` is not sent it again.
    pub(crate) was_probed: AtomicBool,
}

impl Instance {
    pub(crate) fn report(&self, event: Event<'_>) {
        if let Some(observe) = &self.options.observer {
            observe(self.server.name(), event);
        }
    }

    /// Takes a notification that belongs to no request.
    pub(crate) fn notified(&self, method: &str, params: &Json) {
        match method.strip_prefix("notifications/").and_then(|it| it.strip_suffix("/list_changed"))
        {
            Some(capability) => (List::ALL.into_iter())
                .filter(|list| list.capability() == capability)
                .for_each(|list| self.lists.changed(list)),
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

    fn started(&self) {
        self.lists.wake_watchers();
        self.report(Event::Started);
    }

    fn failed(&self, error: &Error) {
        self.report(Event::Failed(&error.clone().redacted(self.server.redactor())));
    }

    fn queue_timeout(&self) -> Duration {
        // Ending a stubborn predecessor alone takes seconds.
        self.server.connection_timeout().max(Duration::from_secs(5))
    }

    fn idle_ttl(&self) -> Option<Duration> {
        self.options.idle_ttl
    }
}

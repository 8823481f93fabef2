//! The clients of one shared instance, and which of them hears what.

use std::sync::{Arc, Mutex};

use super::Identity;
use crate::{Event, PoolOptions, lock};

#[derive(Default)]
pub(crate) struct Occupants(Mutex<State>);

#[derive(Default)]
struct State {
    /// The one that was active last comes last.
    all: Vec<Occupant>,
    /// Once the server has asked for its roots, whether the client that was asked has any.
    has_roots: Option<bool>,
}

struct Occupant {
    tenant: u64,
    identity: Arc<Identity>,
    options: Arc<PoolOptions>,
    has_used: bool,
}

impl Occupants {
    pub(super) fn enter(&self, tenant: u64, identity: &Arc<Identity>, options: &Arc<PoolOptions>) {
        let (identity, options) = (identity.clone(), options.clone());
        let all = &mut lock(&self.0).all;
        match all.iter_mut().find(|it| it.tenant == tenant) {
            Some(known) => known.options = options,
            None => all.insert(0, Occupant { tenant, identity, options, has_used: false }),
        }
    }

    /// `None` if it was not there, or else whether it had used the server.
    pub(super) fn leave(&self, tenant: u64) -> Option<bool> {
        let all = &mut lock(&self.0).all;
        let place = all.iter().position(|it| it.tenant == tenant)?;
        Some(all.remove(place).has_used)
    }

    pub(super) fn contains(&self, tenant: u64) -> bool {
        lock(&self.0).all.iter().any(|it| it.tenant == tenant)
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.0).all.len()
    }

    pub(super) fn users(&self) -> Vec<Arc<Identity>> {
        lock(&self.0).all.iter().filter(|it| it.has_used).map(|it| it.identity.clone()).collect()
    }

    pub(crate) fn put_last(&self, tenant: u64, is_use: bool) {
        let all = &mut lock(&self.0).all;
        if let Some(place) = all.iter().rposition(|it| it.tenant == tenant) {
            all[place].has_used |= is_use;
            all[place..].rotate_left(1);
        }
    }

    pub(crate) fn latest(&self) -> Option<Arc<PoolOptions>> {
        lock(&self.0).all.last().map(|it| it.options.clone())
    }

    /// A client that has used the server keeps it, unless its config says when idle ones stop.
    pub(crate) fn hold_it(&self) -> bool {
        lock(&self.0).all.iter().any(|it| it.has_used && it.options.idle_ttl.is_none())
    }

    pub(crate) fn note_roots(&self) {
        let mut state = lock(&self.0);
        state.has_roots = state.has_roots.or(state.all.last().map(|it| it.identity.has_roots));
    }

    /// A server that takes roots works elsewhere for a client that has none.
    pub(super) fn suit(&self, newcomer: &Identity) -> bool {
        lock(&self.0).has_roots.is_none_or(|has_roots| has_roots == newcomer.has_roots)
    }

    /// The rest is for the record, which the commons keeps.
    pub(crate) fn report(&self, server: &str, event: Event<'_>) {
        let state = lock(&self.0);
        let users = state.all.iter().filter(|it| it.has_used);
        let audience: Vec<_> = match event {
            Event::Listed => state.all.iter().collect(),
            // These are about one client's call, and nothing says whose.
            Event::Notification(
                "notifications/message"
                | "notifications/elicitation/complete"
                | "notifications/tasks/status",
                _,
            ) if users.clone().count() > 1 => return,
            Event::Notification(..) => users.collect(),
            _ => return,
        };
        let observers: Vec<_> =
            audience.iter().filter_map(|it| it.options.observer.clone()).collect();
        drop(state);
        for observe in observers {
            observe(server, event);
        }
    }
}

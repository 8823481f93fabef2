//! The clients of one shared instance, and which of them hears what.

use std::sync::{Arc, Mutex};

use super::Identity;
use crate::connection::no_roots;
use crate::rpc::Json;
use crate::{Event, PoolOptions, lock};

#[derive(Default)]
pub(crate) struct Occupants(Mutex<State>);

#[derive(Default)]
struct State {
    /// The one that was active last comes last.
    all: Vec<Occupant>,
    /// Once the server has asked for its roots, whether the client that was asked has any.
    has_roots: Option<bool>,
    /// How many clients it has had, now or before.
    entered: usize,
    /// And how many of those have used it.
    users: usize,
}

struct Occupant {
    tenant: u64,
    identity: Arc<Identity>,
    options: Arc<PoolOptions>,
    has_used: bool,
    /// Its answer to `roots/list`, until it says that that has changed.
    roots: Option<Json>,
}

impl State {
    fn suits(&self, client: &Identity) -> bool {
        self.has_roots.zip(client.has_roots).is_none_or(|(given, own)| given == own)
    }
}

impl Occupants {
    pub(super) fn enter(&self, tenant: u64, identity: &Arc<Identity>, options: &Arc<PoolOptions>) {
        let (identity, options) = (identity.clone(), options.clone());
        let State { all, entered, .. } = &mut *lock(&self.0);
        if let Some(known) = all.iter_mut().find(|it| it.tenant == tenant) {
            known.options = options;
        } else {
            all.insert(0, Occupant { tenant, identity, options, has_used: false, roots: None });
            *entered += 1;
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
        let State { all, users, .. } = &mut *lock(&self.0);
        if let Some(place) = all.iter().rposition(|it| it.tenant == tenant) {
            *users += usize::from(is_use && !all[place].has_used);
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

    /// That of the latest client whose directory is still there.
    pub(crate) fn latest_at_home(&self) -> Option<Arc<PoolOptions>> {
        let state = lock(&self.0);
        state.all.iter().rfind(|it| it.identity.directory.is_dir()).map(|it| it.options.clone())
    }

    /// Whether the instance is in a commons.
    pub(crate) fn are_any(&self) -> bool {
        lock(&self.0).entered > 0
    }

    /// If so, nothing that the server says between calls is any one client's.
    pub(crate) fn several_have_used(&self) -> bool {
        lock(&self.0).users > 1
    }

    /// Whether the server may still have the roots of another client.
    pub(crate) fn have_been_several(&self) -> bool {
        lock(&self.0).entered > 1
    }

    /// The server has asked the latest client for its roots.
    pub(crate) fn note_roots(&self) {
        let mut state = lock(&self.0);
        if state.has_roots.is_none() {
            state.has_roots = state.all.last().map(|it| it.identity.has_roots == Some(true));
            let misfits = state.all.iter().filter(|it| !state.suits(&it.identity));
            misfits.flat_map(|it| &it.options.tenant).for_each(|it| it.displaced.notify_one());
        }
    }

    /// A server that takes roots works elsewhere for a client that has none.
    pub(super) fn suit(&self, newcomer: &Identity) -> bool {
        lock(&self.0).suits(newcomer)
    }

    /// `None` if any roots will do, and `Some(None)` if it has yet to be asked.
    #[expect(clippy::option_option, reason = "the three cases are named above")]
    pub(crate) fn roots_of(&self, tenant: u64) -> Option<Option<Json>> {
        let state = lock(&self.0);
        let occupant = state.all.iter().find(|it| it.tenant == tenant)?;
        Some(if occupant.identity.has_roots? { occupant.roots.clone() } else { Some(no_roots()) })
    }

    pub(crate) fn set_roots(&self, tenant: u64, roots: Option<Json>) {
        if let Some(occupant) = lock(&self.0).all.iter_mut().find(|it| it.tenant == tenant) {
            occupant.roots = roots;
        }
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
            ) if state.users > 1 => return,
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

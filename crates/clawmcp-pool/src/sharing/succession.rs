//! Which instances a new one replaces. It starts when those are gone, since they may hold a lock or
//! a port that it needs.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::timeout;

use super::Tenant;
use super::commons::Pooled;
use super::key::Key;
use crate::instance::{Instance, Supervised};
use crate::supervisor::Supervisor;

/// For the other clients of an instance to follow a change. If they stay, it was not theirs.
const FOLLOWING_WAIT: Duration = Duration::from_secs(3);

/// An instance that should end before another starts.
#[derive(Clone)]
pub(crate) struct Predecessor(Weak<Supervisor<Arc<Instance>>>);

/// The instance that is about to be made.
pub(super) struct Newcomer<'n> {
    pub(super) key: &'n Key,
    pub(super) revision: u64,
    pub(super) tenant: &'n Tenant,
    /// All that its tenant wants now.
    pub(super) names: &'n [&'n str],
}

impl Predecessor {
    pub(super) fn of(supervisor: &Supervised) -> Self {
        Self(Arc::downgrade(supervisor))
    }

    pub(super) fn may_run(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub(crate) async fn gone(&self) {
        let Some(supervisor) = self.0.upgrade() else { return };
        let stays = async {
            if timeout(FOLLOWING_WAIT, supervisor.retired.cancelled()).await.is_ok() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            _ = supervisor.seat.lock() => {}
            () = stays => {}
        }
    }
}

impl Newcomer<'_> {
    /// Whether it takes the place of `pooled`, which is then told.
    pub(super) fn replaces(&self, pooled: &mut Pooled) -> bool {
        let (old, new) = (&pooled.key, self.key);
        if old == new || !old.is_rival(new) {
            return false;
        }
        let is_own = pooled.occupants().contains(self.tenant.id);
        let is_edited = if old.name == new.name {
            pooled.revision != self.revision || old.idle_ttl != new.idle_ttl
        } else {
            // One program may also be saved twice.
            pooled.is_outdated || (is_own && !self.names.contains(&&*old.name))
        };
        if is_edited {
            pooled.is_outdated = true;
            // A client that is suspended must not hold the others up. The newcomer's own lets go in
            // a moment, and until then would start the old launch again for its next call.
            if !is_own || pooled.occupants().count() > 1 {
                pooled.supervisor.end_term(None);
            }
            return true;
        }
        // With the same inputs, it is another client's variables that make the difference.
        let is_stale =
            pooled.occupants().count() == 0 && pooled.inputs != self.tenant.identity.inputs;
        pooled.is_outdated |= old.name == new.name && is_stale;
        old.name == new.name && (is_stale || is_own)
    }
}

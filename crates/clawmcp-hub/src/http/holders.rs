//! Each token has a hub of its own in front of the one broker. Its sessions, parked calls and tasks
//! are in no other's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::Digest;

use super::sessions::Sessions;
use crate::hub::HubState;
use crate::lock;

/// How soon the open streams of a token that no longer works are ended. Its requests fail at once.
const REVOCATION_CHECK: Duration = Duration::from_millis(200);

/// Whoever has one token.
pub(super) struct Holder {
    pub(super) hub: Arc<HubState>,
    pub(super) sessions: Sessions,
}

pub(super) struct Holders {
    /// Of the token that names no client.
    pub(super) unnamed: Arc<Holder>,
    named: Mutex<HashMap<Digest, Arc<Holder>>>,
}

impl Holders {
    pub(super) fn new(hub: &Arc<HubState>) -> Arc<Self> {
        let unnamed = Arc::new(Holder { hub: hub.clone(), sessions: Sessions::default() });
        Arc::new(Self { unnamed, named: Mutex::default() })
    }

    /// `None` unless it is a client's token now.
    pub(super) fn of(self: &Arc<Self>, token: Digest) -> Option<Arc<Holder>> {
        let name = self.unnamed.hub.broker.rulebook().holder_of(&token)?.clone();
        let admit = || {
            let hub = self.unnamed.hub.for_client(name);
            tokio::spawn(self.clone().watch(token, hub.clone()));
            Arc::new(Holder { hub, sessions: Sessions::default() })
        };
        Some(lock(&self.named).entry(token).or_insert_with(admit).clone())
    }

    async fn watch(self: Arc<Self>, token: Digest, hub: Arc<HubState>) {
        let revoked = async {
            while hub.broker.rulebook().holder_of(&token).is_some() {
                tokio::time::sleep(REVOCATION_CHECK).await;
            }
        };
        hub.stopping.run_until_cancelled(revoked).await;
        lock(&self.named).remove(&token);
        hub.stopping.cancel();
        hub.parking.clear();
    }
}

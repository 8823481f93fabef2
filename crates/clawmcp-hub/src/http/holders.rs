//! Each client and each person has a hub of their own in front of the one broker. Their sessions,
//! parked calls and tasks are in no other's.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clawmcp_oversight::{ClientName, Rulebook};
use serde::{Deserialize, Serialize};

use super::pace::Pace;
use super::sessions::{IDLE_LIFETIME, Sessions};
use crate::hub::HubState;
use crate::lock;

/// How soon the open streams of a token that no longer works are ended. Its requests fail at once.
const REVOCATION_CHECK: Duration = Duration::from_millis(200);
const IDLE_CHECK: Duration = Duration::from_mins(10);

/// Whom a token stands for.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Bearer {
    /// The hub's own token names no client.
    Unnamed,
    Client {
        name: ClientName,
        sha256: String,
    },
    Person {
        name: ClientName,
        groups: Arc<[ClientName]>,
    },
}

/// What one bearer has here.
pub(super) struct Holder {
    pub(super) bearer: Bearer,
    pub(super) hub: Arc<HubState>,
    pub(super) sessions: Sessions,
    pub(super) pace: Option<Pace>,
}

pub(super) struct Holders {
    pub(super) hub: Arc<HubState>,
    requests_per_minute: Option<NonZeroU32>,
    /// With the time of each one's last request.
    all: Mutex<HashMap<Bearer, (Arc<Holder>, Instant)>>,
}

impl Bearer {
    pub(super) fn is_let_in(&self, rulebook: &Rulebook) -> bool {
        match self {
            Self::Unnamed => true,
            Self::Client { name, sha256 } => rulebook.holder_of(sha256) == Some(name),
            Self::Person { name, groups } => {
                !groups.iter().chain([name]).any(|name| rulebook.is_removed(name))
            }
        }
    }

    /// It outlasts a person's token, and not a client's.
    pub(super) fn identity(&self) -> &str {
        match self {
            Self::Unnamed => "",
            Self::Client { sha256, .. } => sha256,
            Self::Person { name, .. } => name.as_str(),
        }
    }
}

impl Holders {
    pub(super) fn new(hub: &Arc<HubState>, requests_per_minute: Option<NonZeroU32>) -> Arc<Self> {
        let this = Arc::new(Self { hub: hub.clone(), requests_per_minute, all: Mutex::default() });
        tokio::spawn(hub.stopping.clone().run_until_cancelled_owned(this.clone().watch()));
        this
    }

    pub(super) fn of(&self, bearer: Bearer) -> Arc<Holder> {
        let admit = |bearer: &Bearer| {
            let hub = match bearer.clone() {
                Bearer::Unnamed => self.hub.clone(),
                Bearer::Client { name, .. } => self.hub.for_client(name, Arc::default()),
                Bearer::Person { name, groups } => self.hub.for_client(name, groups),
            };
            let (sessions, pace) = (Sessions::default(), self.requests_per_minute.map(Pace::new));
            (Holder { bearer: bearer.clone(), hub, sessions, pace }.into(), Instant::now())
        };
        let mut all = lock(&self.all);
        let (holder, last_used) = all.entry(bearer).or_insert_with_key(admit);
        *last_used = Instant::now();
        holder.clone()
    }

    /// Each that this identity has here. A person's groups may differ from token to token.
    pub(super) fn known_as(&self, identity: &str) -> Vec<Arc<Holder>> {
        let all = lock(&self.all);
        let own = all.iter().filter(|(bearer, _)| bearer.identity() == identity);
        own.map(|(_, (holder, _))| holder.clone()).collect()
    }

    async fn watch(self: Arc<Self>) {
        let (mut judged_by, mut swept_at) = (None, Instant::now());
        loop {
            tokio::time::sleep(REVOCATION_CHECK).await;
            let rulebook = self.hub.broker.rulebook();
            let is_known = judged_by.as_ref().is_some_and(|it| Arc::ptr_eq(it, &rulebook));
            if is_known && swept_at.elapsed() < IDLE_CHECK {
                continue;
            }
            let has_to_go = |bearer: &Bearer, (_, last_used): &mut (_, Instant)| {
                let is_person = matches!(bearer, Bearer::Person { .. });
                !bearer.is_let_in(&rulebook) || (is_person && last_used.elapsed() > IDLE_LIFETIME)
            };
            for (_, (holder, _)) in lock(&self.all).extract_if(has_to_go) {
                holder.hub.stopping.cancel();
                holder.hub.parking.clear();
            }
            (judged_by, swept_at) = (Some(rulebook), Instant::now());
        }
    }
}

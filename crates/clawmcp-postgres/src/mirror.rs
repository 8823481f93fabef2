//! This process's copy of the documents, kept current over one connection.
//!
//! That connection also holds two advisory locks. One shows that the process lives, and the other
//! which revision it has, so that a writer can wait until all have its change.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use clawmcp_oversight::approvals::{Answer, Place};
use clawmcp_oversight::store::Outage;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::database::{Database, parameters};
use crate::documents::OVERSIGHT;
use crate::letters::Inbox;
use crate::{Error, lock, schema};

/// As the view `clawmcp.readers` has it.
pub(crate) const LOCK_CLASS: i32 = 1_668_047_201;
/// How soon an outage or a change by hand is noticed, when nothing tells of it.
const HEARTBEAT: Duration = Duration::from_secs(1);
pub(crate) const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// For a process that has stalled.
const READERS_WAIT: Duration = Duration::from_secs(3);

const LOOK: &str = "
    select json_build_object(
        'revision', revision, 'oldest_reader', oldest_reader, 'key_id', key_id,
        'answers', (select coalesce(json_agg(json_build_array(id, allows, place)), '[]')
            from clawmcp.approvals where process = $1::bigint and allows is not null),
        'documents', case when revision <> $2::bigint then (
            select coalesce(json_agg(json_build_object(
                'kind', kind, 'name', name, 'summary', summary, 'revision', d.revision,
                'content', case when d.revision > $2::bigint then content end)), '[]')
            from clawmcp.documents d) end)::text
    from clawmcp.state";

pub(crate) struct Mirror {
    grace: Duration,
    started: Once,
    seen: Mutex<Seen>,
    /// Told when the first attempt has ended.
    tried: Condvar,
    outdated: Arc<Notify>,
    /// Set for a replica.
    pub(crate) inbox: OnceLock<Inbox>,
}

#[derive(Default)]
pub(crate) struct Seen {
    /// Counts the changes. Unlike the revision, it never repeats after a restore from a backup.
    pub(crate) changes: u64,
    /// Those to the rules, pins, clients and grants, which each reader then parses again.
    pub(crate) oversight_changes: u64,
    pub(crate) key_id: Option<String>,
    /// By kind and name.
    pub(crate) documents: BTreeMap<(String, String), Document>,
    /// To this process's approvals.
    pub(crate) answers: HashMap<String, Answer>,
    /// `None` until it has once been read.
    confirmed_at: Option<Instant>,
    /// Since when it has been connected, or else why it is not.
    link: Option<Result<Instant, String>>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Document {
    kind: String,
    name: String,
    /// The database leaves out what the mirror has already.
    pub(crate) content: Option<Arc<str>>,
    pub(crate) summary: String,
    pub(crate) revision: u64,
}

#[derive(Deserialize)]
struct Look {
    revision: u64,
    oldest_reader: usize,
    key_id: Option<String>,
    answers: Vec<(String, bool, String)>,
    documents: Option<Vec<Document>>,
}

impl Mirror {
    pub(crate) fn new(grace: Duration) -> Self {
        let (seen, tried, outdated, inbox) = Default::default();
        Self { grace, started: Once::new(), seen, tried, outdated, inbox }
    }

    pub(crate) fn outage(&self) -> Option<Outage> {
        let seen = lock(&self.seen);
        let reason = seen.link.as_ref()?.as_ref().err()?.clone();
        let grace_left = seen.confirmed_at.map(|it| self.grace.saturating_sub(it.elapsed()));
        Some(Outage { reason, grace_left: grace_left.unwrap_or_default() })
    }

    /// For how long it has been connected, or else why it is not.
    pub(crate) fn uptime(&self) -> Result<Duration, Error> {
        let link = lock(&self.seen).link.clone();
        link.map_or(Ok(Duration::ZERO), |link| link.map(|it| it.elapsed()).map_err(Error::Away))
    }

    /// Takes what the database has said, and gives its revision.
    fn take(&self, look: Look) -> u64 {
        let mut seen = lock(&self.seen);
        if let Some(documents) = look.documents {
            let mut before = std::mem::take(&mut seen.documents);
            let mut has_new_rules = false;
            for mut document in documents {
                has_new_rules |= document.kind == OVERSIGHT && document.content.is_some();
                let key = (document.kind.clone(), document.name.clone());
                document.content = document.content.or_else(|| before.remove(&key)?.content);
                seen.documents.insert(key, document);
            }
            has_new_rules |= before.keys().any(|(kind, _)| kind == OVERSIGHT);
            seen.changes += 1;
            seen.oversight_changes += u64::from(has_new_rules);
        }
        let answer = |(id, allows, place): (_, _, String)| Some((id, answer_of(allows, &place)?));
        seen.answers = look.answers.into_iter().filter_map(answer).collect();
        (seen.key_id, seen.confirmed_at) = (look.key_id, Some(Instant::now()));
        if !matches!(seen.link, Some(Ok(_))) {
            let was_away = seen.link.replace(Ok(Instant::now())).is_some();
            was_away.then(|| tracing::warn!("the store can be used again"));
            self.tried.notify_all();
        }
        look.revision
    }

    fn lose(&self, error: &Error) {
        let mut seen = lock(&self.seen);
        if let Some(Ok(_)) = seen.link.replace(Err(error.to_string())) {
            let grace = humantime::format_duration(self.grace);
            tracing::warn!("{error}; the last rules hold for {grace}, and nothing is asked");
        }
        self.tried.notify_all();
    }
}

pub(crate) fn answer_of(allows: bool, place: &str) -> Option<Answer> {
    Some(Answer { allows, place: Place::ALL.into_iter().find(|it| it.as_str() == place)? })
}

impl Database {
    /// The first use starts the mirror, and blocks until it has the documents or has failed.
    pub(crate) fn seen(&self) -> Result<MutexGuard<'_, Seen>, Error> {
        self.mirror.started.call_once(|| drop(self.runtime.spawn(self.clone().follow())));
        let waiting = self.mirror.tried.wait_while(lock(&self.mirror.seen), |it| it.link.is_none());
        let seen = waiting.unwrap_or_else(PoisonError::into_inner);
        match (&seen.link, seen.confirmed_at) {
            (Some(Err(reason)), None) => Err(Error::Away(reason.clone())),
            _ => Ok(seen),
        }
    }

    /// Waits until every connected process has this revision.
    pub(crate) async fn await_readers(&self, revision: u64) {
        let behind = "select from clawmcp.readers where revision < $1::bigint";
        let waiting = async {
            while self.query(behind, parameters![revision]).await.is_ok_and(|it| !it.is_empty()) {
                sleep(Duration::from_millis(2)).await;
            }
        };
        if timeout(READERS_WAIT, waiting).await.is_err() {
            tracing::warn!("a process has stalled, and takes up the change when it goes on");
        }
    }

    async fn follow(self) {
        loop {
            let Err(error) = self.follow_connection().await;
            self.mirror.lose(&error);
            lock(&self.idle).clear();
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn follow_connection(&self) -> Result<Infallible, Error> {
        let (this, outdated) = (self.clone(), self.mirror.outdated.clone());
        let connecting = self.connect(move |payload| match (payload, this.mirror.inbox.get()) {
            (None | Some(""), _) => outdated.notify_one(),
            (Some(piece), Some(inbox)) => inbox.take(piece),
            (Some(_), None) => {}
        });
        let (client, process) = (connecting.await?, self.process);
        let run = async |sql: String| self.in_time(client.batch_execute(&sql)).await;
        // The timeout frees the locks of a machine that has vanished.
        run(format!(
            "set idle_session_timeout = '15s'; listen clawmcp; listen clawmcp_{process};
            select pg_advisory_lock_shared({process}), pg_advisory_lock_shared({LOCK_CLASS}, 0)"
        ))
        .await?;
        let mut known = 0;
        loop {
            let rows = self.query_on(&client, LOOK, parameters![process, known]).await?;
            let look: Look =
                self.decode(&rows)?.pop().ok_or_else(|| self.away("it has no state"))?;
            schema::require(self, look.oldest_reader)?;
            let revision = self.mirror.take(look);
            if revision != known {
                run(format!(
                    "select pg_advisory_lock_shared({LOCK_CLASS}, {revision}),
                    pg_advisory_unlock_shared({LOCK_CLASS}, {known})"
                ))
                .await?;
                known = revision;
            }
            let _ = timeout(HEARTBEAT, self.mirror.outdated.notified()).await;
        }
    }
}

//! Lets one process at a time renew a sign-in, even across a restart of the database.
//!
//! The holder of a lease counts up its beat. Another takes it over only after it has itself watched
//! the beat stand still, so neither an outage nor anyone's clock ends a lease.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use clawmcp_config::Token;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::database::{Database, parameters};
use crate::{Error, lock};

const BEAT: Duration = Duration::from_secs(1);
const STANDSTILL: Duration = Duration::from_secs(10);
/// Longer than a renewal.
const TIMEOUT: Duration = Duration::from_mins(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// After a write has failed, the lease lasts this many more beats, for the write to be made again.
const BEATS_FOR_A_RETRY: u8 = 5;
/// A command must not end before its lease does, but nor may it hold up a hub's calls for long.
const RELEASE_WAIT: Duration = Duration::from_secs(1);

/// Gives the holder's turn and beat. `$4` is what they were when they stood still.
const TAKE: &str = "
    with taken as (
        insert into clawmcp.leases as old (name, process, turn) values ($1, $2::bigint, $3)
        on conflict (name) do update set process = $2::bigint, turn = $3, beat = 0
        where old.process = $2::bigint or old.turn || ' ' || old.beat = $4
        returning turn)
    select to_json(coalesce(
        (select turn from taken),
        (select turn || ' ' || beat from clawmcp.leases where name = $1), ''))::text";
const BEAT_ON: &str = "update clawmcp.leases set beat = beat + 1 where (name, turn) = ($1, $2)";
const RELEASE: &str = "delete from clawmcp.leases where (name, turn) = ($1, $2)";

/// Those that a thread of this process has or is taking.
#[derive(Default)]
pub(crate) struct Leases {
    holdings: Mutex<HashMap<String, Holding>>,
    /// Those whose last write has failed. What it wrote may be the only good refresh token.
    owed: Mutex<HashSet<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Awaited,
    Held,
}

/// Dropping it gives it up.
pub(crate) struct Lease {
    database: Database,
    name: String,
    /// Takes how many more beats it is to last, and where to tell of its end.
    release: Option<oneshot::Sender<(u8, mpsc::Sender<()>)>>,
}

impl Leases {
    pub(crate) fn is_held(&self, name: &str) -> bool {
        lock(&self.holdings).get(name) == Some(&Holding::Held)
    }

    pub(crate) fn note_write(&self, name: &str, has_succeeded: bool) {
        let mut owed = lock(&self.owed);
        if has_succeeded {
            owed.remove(name)
        } else {
            owed.insert(name.to_owned())
        };
    }

    fn reserve(&self, name: &str) -> bool {
        let mut all = lock(&self.holdings);
        !all.contains_key(name) && all.insert(name.to_owned(), Holding::Awaited).is_none()
    }
}

impl Database {
    /// It blocks.
    pub(crate) fn lease(&self, name: String) -> Result<Lease, Error> {
        let deadline = Instant::now() + TIMEOUT;
        let pause = || {
            std::thread::sleep(POLL_INTERVAL);
            let busy = || self.away("another process has held a sign-in for a minute");
            (Instant::now() < deadline).then_some(()).ok_or_else(busy)
        };
        while !self.leases.reserve(&name) {
            pause()?;
        }
        let mut lease = Lease { database: self.clone(), name: name.clone(), release: None };
        let turn = Token::random_hex().expose().to_owned();
        let (mut other, mut since) = (String::new(), Instant::now());
        loop {
            let abandoned = if since.elapsed() > STANDSTILL { &other } else { "" };
            let rows = self.ask(TAKE, parameters![name, self.process, turn, abandoned])?;
            match self.decode::<String>(&rows)?.pop().unwrap_or_default() {
                holder if holder == turn => break,
                holder if holder != other => (other, since) = (holder, Instant::now()),
                _ => {}
            }
            pause()?;
        }
        let (release, released) = oneshot::channel();
        lease.release = Some(release);
        lock(&self.leases.holdings).insert(name.clone(), Holding::Held);
        self.runtime.spawn(self.clone().keep(name, turn, released));
        Ok(lease)
    }

    async fn keep(
        self,
        name: String,
        turn: String,
        mut released: oneshot::Receiver<(u8, mpsc::Sender<()>)>,
    ) {
        let run = async |sql| self.query(sql, parameters![name, turn]).await.is_ok();
        let (mut beats, ended) = loop {
            match timeout(BEAT, &mut released).await {
                Ok(Ok(release)) => break release,
                Ok(Err(_)) => return,
                Err(_) => _ = run(BEAT_ON).await,
            }
        };
        // Nobody waits for an end that is not near.
        let ended = (beats == 0).then_some(ended);
        while beats > 0 {
            beats -= u8::from(run(BEAT_ON).await);
            sleep(BEAT).await;
        }
        let has_ended = run(RELEASE).await;
        drop(ended);
        while !has_ended && !run(RELEASE).await {
            sleep(BEAT).await;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Leases { holdings, owed } = &self.database.leases;
        let is_owing = lock(owed).contains(&self.name);
        lock(holdings).remove(&self.name);
        let (ended, end) = mpsc::channel();
        let beats = if is_owing { BEATS_FOR_A_RETRY } else { 0 };
        if self.release.take().is_some_and(|release| release.send((beats, ended)).is_ok()) {
            let _ = end.recv_timeout(RELEASE_WAIT);
        }
    }
}

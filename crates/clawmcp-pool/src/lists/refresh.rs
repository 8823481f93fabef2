//! When a list is fetched: once for all who ask, and in a task that none of them can cancel.

use std::time::Duration;

use futures::FutureExt;
use futures::future::Shared;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Fetching;
use super::fetch::fetch;
use crate::catalog::declares;
use crate::connection::Connection;
use crate::rpc::Json;
use crate::{Error, ErrorKind, Event, List, Member, lock};

/// A list that differs each time must not be fetched as fast as a client can ask.
const SHORTEST_TTL: Duration = Duration::from_secs(1);
const LONGEST_TTL: Duration = Duration::from_hours(24);
/// For the prompts and resources of a server that gives no `ttlMs` and announces no changes.
const UNANNOUNCED_TTL: Duration = Duration::from_secs(5);
/// How long a list is awaited when there is an older one to give, or the last attempt failed.
const REFRESH_WAIT: Duration = Duration::from_millis(500);
/// Between announced changes. It doubles while they keep coming.
const CHANGE_PAUSE: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(5)];
const RETRY_PAUSE: [Duration; 2] = [Duration::from_millis(500), Duration::from_mins(1)];

impl Member {
    /// Makes what is known of a list current.
    pub async fn refresh(&self, list: List) -> Result<(), Error> {
        match self.fetching(list) {
            Some((_, fetching)) => fetching.await,
            None => Ok(()),
        }
    }

    /// Keeps a list current from now on. The future waits for it only briefly, and for the first
    /// attempt at most `first_wait`, both counted from when the server was asked.
    pub fn watch(&self, list: List, first_wait: Duration) -> impl Future<Output = ()> + use<> {
        let has_failed = self.list_error(List::Tools).is_some();
        let mut known = self.lists().known(list);
        let is_first = known.content.is_none() && known.error.is_none() && !has_failed;
        if !std::mem::replace(&mut known.is_watched, true) {
            let keeping = Self { tenant: None, ..self.clone() }.keep_current(list);
            let keeping = self.supervisor.retired.clone().run_until_cancelled_owned(keeping);
            self.supervisor.scope.spawn_within(keeping.map(drop));
        }
        drop(known);
        let fetching = self.fetching(list);
        let this = self.clone();
        async move {
            let Some((began, fetching)) = fetching else { return };
            let wait = if is_first { first_wait } else { REFRESH_WAIT.min(first_wait) };
            let outcome = timeout_at(began + wait, fetching).await;
            // The next process then does not wait for it again.
            if is_first
                && list == List::Tools
                && !matches!(outcome, Ok(Ok(())))
                && this.known_catalog().is_err()
            {
                this.store(list);
            }
        }
    }

    /// `None` if the list is current.
    fn fetching(&self, list: List) -> Option<(Instant, Shared<Fetching>)> {
        let is_running = self.supervisor.running().is_some();
        let mut known = self.lists().known(list);
        let ongoing = known.fetching.as_ref().and_then(|(began, it)| Some((*began, it.upgrade()?)));
        if let Some(ongoing) = ongoing.filter(|(_, fetching)| fetching.peek().is_none()) {
            return Some(ongoing);
        }
        let is_known = known.content.is_some() && !known.is_guess;
        if is_known && !(is_running && known.expires.is_some_and(|at| at <= Instant::now())) {
            return None;
        }
        let (began, fetching) =
            (Instant::now(), self.clone().fetch(list, is_known).boxed().shared());
        known.fetching = fetching.downgrade().map(|fetching| (began, fetching));
        self.supervisor.scope.spawn(fetching.clone().map(drop));
        Some((began, fetching))
    }

    async fn fetch(self, list: List, is_known: bool) -> Result<(), Error> {
        let fetching = async {
            if !is_known {
                self.tenant.inspect(|tenant| self.instance().occupants.put_last(*tenant, false));
                return self.repeatable(async |lease| self.fetch_on(&lease, list).await).await;
            }
            let Some(connection) = self.supervisor.running() else { return Ok(()) };
            match self.fetch_on(&connection, list).await {
                // What is known stands until the next connection.
                Err(error) if error.kind() == ErrorKind::Closed => Ok(()),
                outcome => outcome,
            }
        };
        let outcome = self.supervisor.retired.run_until_cancelled(fetching).await;
        let outcome = outcome.unwrap_or_else(|| Err(Error::superseded()));
        self.lists().known(list).error = outcome.clone().err();
        outcome
    }

    async fn fetch_on(&self, connection: &Connection, list: List) -> Result<(), Error> {
        let (instance, lists) = (self.instance(), self.lists());
        // A change that is announced from here on outdates this answer too.
        lists.known(list).expires = None;
        let (content, ttl) = fetch(connection, list).await.inspect_err(|error| {
            lists.expire(list);
            if error.kind() != ErrorKind::Closed {
                instance.report(Event::NotListed(error));
            }
        })?;
        let (greeting, capability) = (connection.greeting(), list.capability());
        let is_declared = list == List::Tools || declares(greeting, capability);
        let is_unannounced = list != List::Tools
            && is_declared
            && greeting["capabilities"][capability]["listChanged"] != true;
        let was_guess = {
            let mut known = lists.known(list);
            known.expires_with_a_call = is_unannounced && ttl.is_none_or(|ttl| ttl.is_zero());
            let ttl = ttl.or(is_unannounced.then_some(UNANNOUNCED_TTL));
            let expires = ttl.map(|ttl| Instant::now() + ttl.clamp(SHORTEST_TTL, LONGEST_TTL));
            known.expires = known.expires.or(expires);
            known.is_guess
        };
        let before =
            lists.catalog().filter(|_| list == List::Tools && !connection.wire().is_dialed());
        let is_news = lists.set(list, content, false);
        if let Some((before, after)) = before.zip(lists.catalog()).filter(|_| is_news) {
            instance.report(Event::Revised(&before, &after));
        }
        if is_news {
            instance.report(Event::Listed);
        }
        if is_declared && (is_news || was_guess) && !connection.wire().is_dialed() {
            self.store(list);
        }
        Ok(())
    }

    /// Caches what is known when its turn comes, so that a later answer is never written over.
    fn store(&self, list: List) {
        let instance = self.instance().clone();
        if let Some(cache) = instance.options.cache.clone() {
            let storing = move || {
                let _in_turn = lock(&instance.lists.storing);
                let content = instance.lists.known(list).content.clone();
                cache.store(&instance.server, list, &content.map_or(Json::NULL, |it| it.to_json()));
            };
            self.supervisor.scope.spawn(tokio::task::spawn_blocking(storing).map(drop));
        }
    }

    async fn keep_current(self, list: List) {
        let longer = |pause: Duration, [first, last]: [Duration; 2]| (pause * 2).clamp(first, last);
        let (mut retry, mut pause) = (Duration::ZERO, Duration::ZERO);
        loop {
            let failure = self.refresh(list).await.err().map(|error| error.kind());
            let (since, outdated) =
                (Instant::now(), self.lists().outdated[list as usize].notified());
            if matches!(failure, None | Some(ErrorKind::Unauthorized | ErrorKind::Settings)) {
                // These two are cured by the user, whose login or edit is noticed.
                retry = Duration::ZERO;
                outdated.await;
            } else {
                retry = longer(retry, RETRY_PAUSE);
                if timeout(retry, outdated).await.is_err() {
                    continue;
                }
            }
            pause = longer(
                if since.elapsed() < SHORTEST_TTL { pause } else { Duration::ZERO },
                CHANGE_PAUSE,
            );
            sleep(pause).await;
        }
    }
}

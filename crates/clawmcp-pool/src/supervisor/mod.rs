//! One server's life. A task of its own starts it, watches it and ends it. Requests only ask for a
//! connection, so none of them can kill a start or cut a back-off short.

mod capacity;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

pub(crate) use self::capacity::Capacity;
use crate::scope::Scope;
use crate::{Error, ErrorKind};

const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// After a death, a request waits out this much back-off rather than fail.
const AWAITED_BACK_OFF: Duration = Duration::from_secs(2);
/// A server that has run this long is not in a crash loop.
const HEALTHY_UPTIME: Duration = Duration::from_mins(1);

/// What is supervised.
pub(crate) trait Launcher: Send + Sync + 'static {
    type Connection: AsRef<Scope> + Send + Sync;

    /// Whatever it starts belongs to `scope`, whose tasks end when its processes are gone.
    fn start(&self, scope: &Scope) -> impl Future<Output = Result<Self::Connection, Error>> + Send;

    /// Resolves when no other supervisor's process is in its way.
    fn make_way(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    fn started(&self);

    /// It could not be started, or it has died.
    fn failed(&self, error: &Error);

    /// How long a start may wait for its predecessor and for room.
    fn queue_timeout(&self) -> Duration;

    fn idle_ttl(&self) -> Option<Duration>;

    /// Whether it counts as in use even between requests.
    fn is_held(&self) -> bool {
        false
    }
}

/// Held from before a process starts until all of it is gone, and handed on to a successor.
pub(crate) type Seat = Arc<Mutex<()>>;
pub(crate) type WeakSeat = Weak<Mutex<()>>;

pub(crate) struct Supervisor<L: Launcher> {
    pub(crate) launcher: L,
    pub(crate) seat: Seat,
    /// Cancelled when a later pool has no place for it. It stops once its requests have ended.
    pub(crate) retired: CancellationToken,
    pub(crate) scope: Scope,
    capacity: Arc<Capacity>,
    status: watch::Sender<Status<L::Connection>>,
}

enum State<C> {
    Stopped,
    Starting,
    Ready(Arc<C>),
    /// Until then, requests get the last error at once.
    Failing(Instant),
}

struct Status<C> {
    state: State<C>,
    /// Requests that hold the connection or wait for it.
    users: usize,
    last_used: Instant,
    has_served: bool,
    /// The pause after its next failure.
    back_off: Duration,
    next_start: Instant,
    failed_starts: u64,
    last_error: Error,
    /// Cancelled when it is retired, and replaced when it is restarted.
    term: CancellationToken,
    /// How long the end of a term waits for a moment without calls.
    patience: Option<Duration>,
}

enum Ending {
    Stopped,
    NotStarted(Error),
    Died { error: Error, uptime: Duration },
}

/// A connection that is not stopped for being idle or retired while this exists.
pub(crate) struct Lease<L: Launcher> {
    connection: Arc<L::Connection>,
    user: User<L>,
}

struct User<L: Launcher>(Arc<Supervisor<L>>);

impl<L: Launcher> Supervisor<L> {
    pub(crate) fn new(launcher: L, seat: Seat, capacity: Arc<Capacity>, scope: Scope) -> Arc<Self> {
        let retired = CancellationToken::new();
        let status = watch::Sender::new(Status {
            state: State::Stopped,
            users: 0,
            last_used: Instant::now(),
            has_served: false,
            back_off: FIRST_BACK_OFF,
            next_start: Instant::now(),
            failed_starts: 0,
            last_error: stopped(),
            term: retired.child_token(),
            patience: None,
        });
        Arc::new(Self { launcher, seat, retired, scope, capacity, status })
    }

    /// The connection, for which the server is started if need be.
    pub(crate) async fn connection(self: &Arc<Self>) -> Result<Lease<L>, Error> {
        let user = User::new(self);
        let mut changes = self.status.subscribe();
        let failed_starts = changes.borrow().failed_starts;
        loop {
            let (mut outcome, mut must_start) = (None, false);
            self.status.send_if_modified(|status| {
                outcome = match &status.state {
                    _ if self.scope.has_ended() => Some(Err(stopped())),
                    _ if self.retired.is_cancelled() => Some(Err(Error::superseded())),
                    State::Ready(_) => status.open().cloned().map(Ok),
                    _ if status.failed_starts > failed_starts => {
                        Some(Err(status.last_error.clone()))
                    }
                    State::Failing(until) if Instant::now() < *until => {
                        Some(Err(status.last_error.clone()))
                    }
                    State::Starting => None,
                    State::Stopped | State::Failing(_) => {
                        (status.state, must_start) = (State::Starting, true);
                        None
                    }
                };
                must_start
            });
            if must_start {
                self.scope.spawn(Run { supervisor: self.clone(), ending: None }.supervise());
            }
            match outcome {
                Some(outcome) => return outcome.map(|connection| Lease { connection, user }),
                None => _ = self.retired.run_until_cancelled(changes.changed()).await,
            }
        }
    }

    /// The connection, if there is one already. This does not count as a use.
    pub(crate) fn running(&self) -> Option<Arc<L::Connection>> {
        self.status.borrow().open().cloned()
    }

    /// `Ok` with whether it is starting, or else why it has failed.
    pub(crate) fn outlook(&self) -> Result<bool, Error> {
        let status = self.status.borrow();
        match status.state {
            State::Failing(_) => Err(status.last_error.clone()),
            _ => Ok(matches!(status.state, State::Starting)),
        }
    }

    /// Resolves when it is neither running nor starting.
    pub(crate) async fn stopped(&self) {
        let is_down =
            |status: &Status<_>| matches!(status.state, State::Stopped | State::Failing(_));
        let _ = self.status.subscribe().wait_for(is_down).await;
    }

    /// Its idle time counts from now.
    pub(crate) fn touch(self: &Arc<Self>) {
        drop(User::new(self));
    }

    /// Cancelled when its connection is to end.
    pub(crate) fn term(&self) -> CancellationToken {
        self.status.borrow().term.clone()
    }

    /// Stops it once its requests have ended, or else after `patience`, and forgives its failures.
    /// It can be started again.
    pub(crate) fn end_term(&self, patience: Option<Duration>) {
        self.status.send_modify(|status| {
            status.patience = patience;
            std::mem::replace(&mut status.term, self.retired.child_token()).cancel();
            (status.back_off, status.next_start) = (FIRST_BACK_OFF, Instant::now());
            match &status.state {
                // At once, so that the next request cannot reach it.
                State::Ready(connection) if status.users == 0 => (**connection).as_ref().end(),
                State::Failing(_) => status.state = State::Stopped,
                _ => {}
            }
        });
    }

    /// Lets a server that wanted a sign-in be tried at once, since there may now be one.
    pub(crate) fn retry_sign_in(&self) {
        self.status.send_if_modified(|status| {
            let wants_one = matches!(status.state, State::Failing(_))
                && status.last_error.kind() == ErrorKind::Unauthorized;
            if wants_one {
                (status.state, status.next_start) = (State::Stopped, Instant::now());
            }
            wants_one
        });
    }

    async fn serve(&self, scope: &Scope, held: &mut Option<Place>) -> Ending {
        let term = self.term();
        let starting = async {
            let next_start = self.status.borrow().next_start;
            if next_start > Instant::now() {
                sleep_until(next_start).await;
            }
            *held = Some(self.take_place().await?);
            self.capacity.in_turn(self.launcher.start(scope)).await
        };
        let connection = match self.retired.run_until_cancelled(starting).await {
            Some(Ok(connection)) => Arc::new(connection),
            Some(Err(error)) => return Ending::NotStarted(error),
            None => return Ending::Stopped,
        };
        let began = Instant::now();
        self.status.send_modify(|status| {
            status.state = State::Ready(connection.clone());
            (status.last_used, status.has_served) = (began, false);
        });
        self.launcher.started();
        let connection: &Scope = (*connection).as_ref();
        tokio::select! {
            biased;
            () = connection.ended() => {}
            () = self.end_when_unused(connection) => return Ending::Stopped,
            () = self.end_after(&term, connection) => {}
        }
        if term.is_cancelled() && !self.retired.is_cancelled() {
            return Ending::Stopped;
        }
        Ending::Died { error: connection.cause(), uptime: began.elapsed() }
    }

    async fn end_after(&self, term: &CancellationToken, connection: &Scope) {
        term.cancelled().await;
        if self.retired.is_cancelled() {
            return std::future::pending().await;
        }
        let mut changes = self.status.subscribe();
        let patience = changes.borrow().patience.unwrap_or(Duration::MAX);
        let _unused = timeout(patience, changes.wait_for(|status| status.users == 0)).await;
        connection.fail(Error::new(ErrorKind::Closed, "the server was restarted"));
    }

    async fn take_place(&self) -> Result<Place, Error> {
        let limit = self.launcher.queue_timeout();
        let gave_up = |reason| Error::new(ErrorKind::Timeout, format!("after {limit:?}, {reason}"));
        let seating = async {
            self.launcher.make_way().await;
            self.seat.clone().lock_owned().await
        };
        let seat = timeout(limit, seating).await.map_err(|_| {
            gave_up("the process of its earlier entry still has a call to finish, so it waits")
        })?;
        let room = timeout(limit, self.capacity.room()).await.map_err(|_| {
            gave_up("other servers still use every file descriptor; raise `ulimit -n`")
        })?;
        Ok(Place { _seat: seat, _room: room })
    }

    async fn end_when_unused(&self, connection: &Scope) {
        let idle_ttl = self.launcher.idle_ttl();
        loop {
            let idle_at = idle_ttl.map(|ttl| {
                let status = self.status.borrow();
                let is_idle = status.users == 0 && !self.launcher.is_held();
                let since = if is_idle { status.last_used } else { Instant::now() };
                since + ttl.min(Duration::from_hours(24))
            });
            let mut gives_way = None;
            tokio::select! {
                () = self.retired.cancelled() => {
                    let _ = self.status.subscribe().wait_for(|status| status.users == 0).await;
                }
                () = sleep_until(idle_at.unwrap_or_else(Instant::now)), if idle_at.is_some() => {}
                is_urgent = self.capacity.wanted() => gives_way = Some(is_urgent),
            }
            // It ends under the lock, so a request that has just come keeps it.
            let status = self.status.borrow();
            if status.users == 0
                && (self.retired.is_cancelled()
                    || (idle_ttl.is_some_and(|ttl| status.last_used.elapsed() >= ttl)
                        && !self.launcher.is_held())
                    || gives_way.is_some_and(|is_urgent| is_urgent || !status.has_served))
            {
                return connection.end();
            }
        }
    }
}

struct Place {
    _seat: OwnedMutexGuard<()>,
    _room: Option<OwnedSemaphorePermit>,
}

/// One start and what follows it. Dropping it publishes its ending, even if its runtime has gone.
struct Run<L: Launcher> {
    supervisor: Arc<Supervisor<L>>,
    ending: Option<Ending>,
}

impl<L: Launcher> Run<L> {
    async fn supervise(mut self) {
        let supervisor = self.supervisor.clone();
        let (scope, mut place) = (supervisor.scope.branch(), None);
        self.ending = tokio::select! {
            biased;
            () = supervisor.scope.ended() => None,
            ending = supervisor.serve(&scope, &mut place) => Some(ending),
        };
        if let Some(Ending::NotStarted(error) | Ending::Died { error, .. }) = &self.ending {
            supervisor.launcher.failed(error);
        }
        drop(self);
        scope.end_and_wait().await;
        drop(place);
    }
}

impl<L: Launcher> Drop for Run<L> {
    fn drop(&mut self) {
        let ending = self.ending.take().unwrap_or(Ending::Stopped);
        self.supervisor.status.send_modify(|status| status.end(ending, Instant::now()));
    }
}

impl<C: AsRef<Scope>> Status<C> {
    fn open(&self) -> Option<&Arc<C>> {
        match &self.state {
            State::Ready(connection) if !(**connection).as_ref().has_ended() => Some(connection),
            _ => None,
        }
    }

    fn end(&mut self, ending: Ending, now: Instant) {
        let longer = |pause: Duration| (pause * 2).clamp(FIRST_BACK_OFF, LONGEST_BACK_OFF);
        self.state = match ending {
            Ending::Stopped => State::Stopped,
            Ending::NotStarted(error) => {
                // A login may come at any moment, and should not have to wait.
                let wants_login = error.kind() == ErrorKind::Unauthorized;
                let pause =
                    FIRST_BACK_OFF.max(if wants_login { Duration::ZERO } else { self.back_off });
                (self.back_off, self.next_start) = (longer(pause), now + pause);
                self.last_error = error;
                self.failed_starts += 1;
                State::Failing(self.next_start)
            }
            Ending::Died { error, uptime } => {
                let pause = if uptime < HEALTHY_UPTIME { self.back_off } else { Duration::ZERO };
                (self.back_off, self.next_start) = (longer(pause), now + pause);
                self.last_error = error;
                State::Failing(now + pause.saturating_sub(AWAITED_BACK_OFF))
            }
        };
    }
}

impl<L: Launcher> Lease<L> {
    /// A tool call was answered, so the server works and may hold state.
    pub(crate) fn mark_served(&self) {
        self.user.0.status.send_if_modified(|status| {
            (status.has_served, status.back_off) = (true, Duration::ZERO);
            false
        });
    }
}

impl<L: Launcher> Deref for Lease<L> {
    type Target = L::Connection;

    fn deref(&self) -> &Self::Target {
        &self.connection
    }
}

impl<L: Launcher> User<L> {
    fn new(supervisor: &Arc<Supervisor<L>>) -> Self {
        supervisor.status.send_if_modified(|status| {
            status.users += 1;
            false
        });
        Self(supervisor.clone())
    }
}

impl<L: Launcher> Drop for User<L> {
    fn drop(&mut self) {
        self.0.status.send_if_modified(|status| {
            (status.users, status.last_used) = (status.users - 1, Instant::now());
            status.users == 0
        });
    }
}

fn stopped() -> Error {
    Error::new(ErrorKind::Closed, "the server has been stopped")
}

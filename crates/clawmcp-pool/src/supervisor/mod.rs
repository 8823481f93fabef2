//! One server's life. A task of its own starts it, watches it and ends it. Requests only ask for a
//! connection, so none of them can kill a start or cut a back-off short.

mod capacity;
mod run;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) use self::capacity::Capacity;
use self::run::Run;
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
                self.scope.spawn(Run::of(self).supervise());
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

    /// Resolves when `connection` is no longer the one that runs.
    pub(crate) async fn outlive(&self, connection: &Arc<L::Connection>) {
        let is_gone =
            |status: &Status<_>| !status.open().is_some_and(|it| Arc::ptr_eq(it, connection));
        let _ = self.status.subscribe().wait_for(is_gone).await;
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

//! The supervising task: one start, the time in service, and the end.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{Ending, Launcher, State, Supervisor};
use crate::scope::Scope;
use crate::{Error, ErrorKind};

impl<L: Launcher> Supervisor<L> {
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
pub(super) struct Run<L: Launcher> {
    supervisor: Arc<Supervisor<L>>,
    ending: Option<Ending>,
}

impl<L: Launcher> Run<L> {
    pub(super) fn of(supervisor: &Arc<Supervisor<L>>) -> Self {
        Self { supervisor: supervisor.clone(), ending: None }
    }

    pub(super) async fn supervise(mut self) {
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

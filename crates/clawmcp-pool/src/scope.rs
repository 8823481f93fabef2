use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::{Error, ErrorKind};

/// The lifetime of a pool, or of one connection in it, with the tasks that must finish first.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    ended: CancellationToken,
    cause: Arc<OnceLock<Error>>,
    /// Shared with its children.
    tasks: TaskTracker,
    /// Messages that should still reach their servers when the pool shuts down.
    farewells: TaskTracker,
}

impl Scope {
    /// A scope that ends with this one at the latest.
    pub(crate) fn child(&self) -> Self {
        Self { ended: self.ended.child_token(), cause: Arc::default(), ..self.clone() }
    }

    /// A child whose tasks can be awaited apart from this scope's.
    pub(crate) fn branch(&self) -> Self {
        Self { tasks: TaskTracker::new(), ..self.child() }
    }

    /// Runs a task that watches [`Self::ended`] itself, to clean up.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// Runs a task until the scope ends.
    pub(crate) fn spawn_within(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.ended.clone().run_until_cancelled_owned(task));
    }

    /// Runs a task that a shutdown briefly waits for before it closes the connections.
    pub(crate) fn spawn_before_end(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.farewells.spawn(self.ended.clone().run_until_cancelled_owned(task));
    }

    /// Runs `work`, or fails with the cause if the scope ends first.
    pub(crate) async fn within<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.ended.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.cause()))
    }

    pub(crate) fn end(&self) {
        self.ended.cancel();
    }

    pub(crate) fn end_on_drop(&self) -> DropGuard {
        self.ended.clone().drop_guard()
    }

    pub(crate) async fn shut_down(&self) {
        self.farewells.close();
        let _ = tokio::time::timeout(Duration::from_millis(500), self.farewells.wait()).await;
        self.end_and_wait().await;
    }

    pub(crate) async fn end_and_wait(&self) {
        self.end();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Ends the scope. The first cause is the one that callers are told.
    pub(crate) fn fail(&self, cause: Error) {
        let _ = self.cause.set(cause);
        self.end();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub(crate) async fn ended(&self) {
        self.ended.cancelled().await;
    }

    pub(crate) fn cause(&self) -> Error {
        self.cause
            .get()
            .cloned()
            .unwrap_or_else(|| Error::new(ErrorKind::Closed, "the connection was closed"))
    }
}

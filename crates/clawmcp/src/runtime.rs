//! The async runtime, which only the commands that connect to something start.

/// Runs `future` on this thread.
pub(crate) fn block_on<T>(future: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(future);
    // A pending read of standard input would block an ordinary shutdown for ever.
    runtime.shutdown_background();
    outcome
}

/// `None` if we are asked to stop first.
pub(crate) async fn interruptible<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        // The handlers must be in place before `work` starts a child.
        biased;
        () = termination() => None,
        outcome = work => Some(outcome),
    }
}

/// Resolves when the user or the system asks us to stop.
#[cfg(unix)]
pub(crate) async fn termination() {
    use tokio::signal::unix::{SignalKind, signal};

    let received = async |kind| match signal(kind) {
        Ok(mut signal) => drop(signal.recv().await),
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        () = received(SignalKind::interrupt()) => {}
        () = received(SignalKind::terminate()) => {}
        () = received(SignalKind::hangup()) => {}
    }
}

/// Resolves when the user or the system asks us to stop.
#[cfg(not(unix))]
pub(crate) async fn termination() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

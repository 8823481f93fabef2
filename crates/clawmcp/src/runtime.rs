//! The async runtime, which only the commands that connect to something start.

pub(crate) use crate::platform::termination;

/// Runs `future` on this thread.
pub(crate) fn block_on<T>(future: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    crate::platform::raise_descriptor_limit();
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

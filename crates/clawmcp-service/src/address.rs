//! The files by which the service of one state directory is found.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clawmcp_config::{Digest, Paths, files};
use tokio::time::{Instant, sleep};

use crate::{Error, platform};

const LOCK_RETRY: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub(crate) struct Address {
    /// Where the service listens.
    pub(crate) socket: PathBuf,
    /// Where a console listens for the service.
    pub(crate) console: PathBuf,
    /// Locked for as long as the service or one of its servers runs.
    pub(crate) running: PathBuf,
    /// Locked by whoever starts the service.
    pub(crate) starting: PathBuf,
    /// Why the service last failed to start.
    pub(crate) log: PathBuf,
}

impl Address {
    pub(crate) fn of(paths: &Paths) -> Self {
        // A service judges by one store, so each store has its own.
        let store = paths.shared_store().map(|it| Digest::of(it.inventory().name()).to_string());
        let name = store.map_or("service".to_owned(), |store| format!("service-{store:.8}"));
        let directory = real(&paths.own_state_dir().join(name));
        Self {
            socket: platform::socket_path(&directory, "socket"),
            console: platform::socket_path(&directory, "console"),
            running: directory.join("running.lock"),
            starting: directory.join("starting.lock"),
            log: directory.join("start.log"),
        }
    }
}

/// One name for a directory, whichever link leads to it and whether it exists yet or not.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        _ => path.to_owned(),
    })
}

/// `None` if another process holds it for longer than `limit`. Closing the file unlocks it.
pub(crate) async fn lock_file(path: &Path, limit: Duration) -> Result<Option<File>, Error> {
    let (file, deadline) =
        (files::open_private(path).map_err(Error::at(path))?, Instant::now() + limit);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) => return Err(Error::at(path)(error)),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(None),
            Err(TryLockError::WouldBlock) => sleep(LOCK_RETRY).await,
        }
    }
}

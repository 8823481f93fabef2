//! Tells when files have changed. One thread looks for any number of waiters.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::common::lock;
use clawmcp_config::files;
use tokio::sync::oneshot;

const INTERVAL: Duration = Duration::from_millis(1100);
const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;

/// Wakes less than once a second, and wakes nobody else unless something has changed.
#[derive(Clone)]
pub struct FileWatcher(Arc<Mutex<Vec<Waiter>>>);

clawmcp_config::opaque_debug!(FileWatcher);

struct Waiter {
    files: Vec<PathBuf>,
    known: Stamps,
    told: oneshot::Sender<()>,
}

impl FileWatcher {
    /// Its thread ends after the last clone is dropped.
    pub fn start() -> std::io::Result<Self> {
        let watcher = Self(Arc::default());
        let waiters = Arc::downgrade(&watcher.0);
        std::thread::Builder::new().spawn(move || {
            while waiters.upgrade().map(|waiters| Self(waiters).look()).is_some() {
                std::thread::sleep(INTERVAL);
            }
        })?;
        Ok(watcher)
    }

    /// Resolves when the file is no longer as it is now.
    pub fn change_of(&self, file: &Path) -> impl Future<Output = ()> + use<> {
        self.change(vec![file.to_owned()], Stamps::of([file.to_owned()]))
    }

    pub(crate) fn change(
        &self,
        files: Vec<PathBuf>,
        known: Stamps,
    ) -> impl Future<Output = ()> + use<> {
        let (told, change) = oneshot::channel();
        lock(&self.0).push(Waiter { files, known, told });
        async move { _ = change.await }
    }

    fn look(&self) {
        // A slow disk must not hold up those who come to wait meanwhile.
        let mut waiters = std::mem::take(&mut *lock(&self.0));
        waiters.retain(|waiter| !waiter.told.is_closed());
        let all: std::collections::BTreeSet<_> = waiters.iter().flat_map(|it| &it.files).collect();
        let now = Stamps::of(all.into_iter().cloned());
        let has_news = |waiter: &mut Waiter| {
            waiter.files.iter().any(|file| now.0.get(file) != waiter.known.0.get(file))
        };
        for waiter in waiters.extract_if(.., has_news) {
            let _ = waiter.told.send(());
        }
        lock(&self.0).extend(waiters);
    }
}

/// A hash of each file that is there and not blank. Times and sizes miss edits that keep them.
#[derive(Clone, PartialEq)]
pub(crate) struct Stamps(pub(crate) BTreeMap<PathBuf, u64>);

impl Stamps {
    pub(crate) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamp = |path: PathBuf| {
            let (metadata, mut hasher) = (std::fs::metadata(&path).ok()?, DefaultHasher::new());
            match metadata.is_file().then(|| files::read_text(&path, MAX_FILE_BYTES)) {
                Some(Ok(text)) if text.trim().is_empty() => return None,
                Some(Ok(text)) => text.hash(&mut hasher),
                // Reading a named pipe changes its other times, so each load would cause the next.
                None if !metadata.is_dir() => metadata.created().ok().hash(&mut hasher),
                _ => metadata.modified().ok().hash(&mut hasher),
            }
            Some((path, hasher.finish()))
        };
        Self(paths.into_iter().filter_map(stamp).collect())
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }
}

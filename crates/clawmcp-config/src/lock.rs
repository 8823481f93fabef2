//! OpenClaw's write lock: the existence of `<config>.lock`, which names its holder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use crate::{ConfigError, Paths, files, platform};

const TIMEOUT: Duration = Duration::from_secs(20);
/// How long a lock that names no process is believed.
const UNSIGNED_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    pid: u32,
    #[serde(default)]
    created_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    starttime: Option<u64>,
}

/// Held until dropped.
pub(crate) struct ConfigLock(PathBuf);

impl ConfigLock {
    pub(crate) fn acquire(paths: &Paths) -> Result<Self, ConfigError> {
        let path = paths.config_file().with_added_extension("lock");
        match wait_for(&path, &paths.own_state_dir().join("takeover.lock")) {
            Ok(true) => Ok(Self(path)),
            Ok(false) => Err(ConfigError::Locked { lock: path }),
            Err(source) => Err(ConfigError::Write { path, source }),
        }
    }
}

impl Drop for ConfigLock {
    fn drop(&mut self) {
        // A lock that is left behind names a dead process, so the next writer takes it over.
        let _ = fs::remove_file(&self.0);
    }
}

fn wait_for(path: &Path, takeover_lock: &Path) -> io::Result<bool> {
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        match read(path)? {
            None if try_create(path)? => return Ok(true),
            Some(content) if is_abandoned(path, &content) => {
                // Two waiters may both see the dead holder. The second must not remove the lock
                // that the first has taken meanwhile.
                let alone = files::open_private(takeover_lock)?;
                alone.lock()?;
                if read(path)? == Some(content) {
                    files::if_present(fs::remove_file(path))?;
                }
            }
            _ => std::thread::sleep(Duration::from_millis(5)),
        }
    }
    Ok(false)
}

fn read(path: &Path) -> io::Result<Option<String>> {
    files::if_present(files::read_text(path, 64 * 1024))
}

/// The lock appears with its content, so it names its holder even if we are killed at once.
fn try_create(path: &Path) -> io::Result<bool> {
    let pid = std::process::id();
    let holder = Holder {
        pid,
        created_at: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        starttime: platform::start_time(pid),
    };
    match files::stage(path, &serde_json::to_vec(&holder)?)?.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}

fn is_abandoned(path: &Path, content: &str) -> bool {
    let Ok(holder) = serde_json::from_str::<Holder>(content) else {
        let age = fs::metadata(path)
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|modified| modified.elapsed().ok());
        return age.is_some_and(|age| age > UNSIGNED_LIFETIME);
    };
    let pid_was_reused = holder
        .starttime
        .zip(platform::start_time(holder.pid))
        .is_some_and(|(then, now)| then != now);
    pid_was_reused || !platform::is_running(holder.pid)
}

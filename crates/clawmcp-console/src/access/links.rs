//! One-time sign-in links.
//!
//! Each is a file named by its secret's digest. So whoever owns the state directory, and with it the
//! config, can issue one without talking to the console.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clawmcp_config::{Paths, files};
use serde::{Deserialize, Serialize};

use crate::{Error, secret};

const VERSION: u32 = 1;
const LIFETIME: Duration = Duration::from_mins(15);
const MAX_BYTES: u64 = 1024;

pub(crate) struct Links {
    directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    version: u32,
    /// Seconds since 1970.
    expires_at: u64,
}

impl Links {
    pub(crate) fn new(paths: &Paths) -> Self {
        Self { directory: paths.own_state_dir().join("console").join("links") }
    }

    /// The secret is in the fragment, which reaches no proxy's log and no link preview.
    pub(crate) fn issue(&self, origin: &str) -> Result<String, Error> {
        self.sweep();
        let secret = secret::random();
        let record = Record { version: VERSION, expires_at: now() + LIFETIME.as_secs() };
        files::write_private(&self.file(&secret), serde_json::json!(record).to_string())
            .map_err(|error| Error::file(&self.directory, error))?;
        Ok(format!("{origin}/sign-in#{secret}"))
    }

    /// True once for each link that has not expired: only one caller can remove its file.
    pub(super) fn redeem(&self, secret: &str) -> bool {
        let file = self.file(secret);
        is_live(&file) && fs::remove_file(file).is_ok()
    }

    fn sweep(&self) {
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let file = entry.path();
            if file.extension().is_some_and(|extension| extension == "json")
                && !is_live(&file)
                && !files::is_newer(&file, VERSION.into(), MAX_BYTES)
            {
                let _ = fs::remove_file(file);
            }
        }
    }

    fn file(&self, secret: &str) -> PathBuf {
        self.directory.join(format!("{}.json", secret::digest(secret)))
    }
}

fn is_live(file: &Path) -> bool {
    files::read_text(file, MAX_BYTES)
        .ok()
        .and_then(|text| serde_json::from_str::<Record>(&text).ok())
        .is_some_and(|record| record.version == VERSION && record.expires_at > now())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

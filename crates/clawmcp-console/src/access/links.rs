//! One-time sign-in links.
//!
//! Each is a file named by its secret's digest. So whoever owns the state directory, and with it the
//! config, can issue one without talking to the console.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clawmcp_config::{Digest, Paths, StateFile, Token};
use serde::{Deserialize, Serialize};

use crate::Error;

const LIFETIME: Duration = Duration::from_mins(15);
const MAX_BYTES: u64 = 1024;

pub(crate) struct Links {
    directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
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
        let secret = Token::random();
        let record = Record { expires_at: now() + LIFETIME.as_secs() };
        self.file(secret.expose())
            .write(&record)
            .map_err(|error| Error::file(&self.directory, error))?;
        Ok(format!("{origin}/sign-in#{}", secret.expose()))
    }

    /// True once for each link that has not expired: only one caller can remove its file.
    pub(super) fn redeem(&self, secret: &str) -> bool {
        let file = self.file(secret);
        is_live(&file) && fs::remove_file(file.path()).is_ok()
    }

    fn sweep(&self) {
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let file = StateFile::new(entry.path(), MAX_BYTES);
            if file.path().extension().is_some_and(|extension| extension == "json")
                && !is_live(&file)
                && !file.is_newer()
            {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    fn file(&self, secret: &str) -> StateFile<Record> {
        StateFile::new(self.directory.join(format!("{}.json", Digest::of(secret))), MAX_BYTES)
    }
}

fn is_live(file: &StateFile<Record>) -> bool {
    file.current().is_some_and(|record| record.expires_at > now())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

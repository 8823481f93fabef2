//! The owner-only file by which other commands find the running console.

use clawmcp_config::{Paths, StateFile, Stored, Token};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::access::Links;

const MAX_BYTES: u64 = 4 << 20;

/// The console that was started last in a state directory.
pub struct RunningConsole {
    origin: String,
    hub_url: String,
    hub_token: SecretString,
    tls: Option<rustls::ClientConfig>,
    links: Links,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    origin: String,
    hub_url: String,
    hub_token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    certificate_sha256: Option<String>,
}

impl RunningConsole {
    /// Reads the file. A console that was killed leaves it behind, so connecting may still fail.
    pub fn find(paths: &Paths) -> Result<Self, Error> {
        let file = file(paths);
        let unreadable = || {
            let problem = "it is damaged or from another version; restart `clawmcp console`";
            Error::file(file.path(), problem)
        };
        let record = match file.read().map_err(|error| Error::file(file.path(), error))? {
            Stored::Current(record) => record,
            Stored::Missing => return Err(Error::NotRunning),
            Stored::Newer(_) | Stored::Damaged(_) => return Err(unreadable()),
        };
        let tls = record
            .certificate_sha256
            .map(|pin| clawmcp_gateway::pinned_tls(&pin).ok_or_else(unreadable))
            .transpose()?;
        Ok(Self {
            origin: record.origin,
            hub_url: record.hub_url,
            hub_token: record.hub_token.into(),
            tls,
            links: Links::new(paths),
        })
    }

    /// A new link that signs one browser in.
    pub fn sign_in_link(&self) -> Result<String, Error> {
        self.links.issue(&self.origin)
    }

    /// Where a program on this machine reaches the hub.
    pub fn hub_url(&self) -> &str {
        &self.hub_url
    }

    /// The hub's bearer token, which opens nothing else.
    pub fn hub_token(&self) -> &SecretString {
        &self.hub_token
    }

    /// Under HTTPS, settings that trust the console's certificate whatever its name or issuer.
    pub fn tls_config(&self) -> Option<&rustls::ClientConfig> {
        self.tls.as_ref()
    }
}

/// Keeps the file in place until it is dropped.
pub(crate) struct Announcement {
    file: StateFile<Record>,
    record: Record,
}

impl Announcement {
    pub(crate) fn write(
        paths: &Paths,
        origin: &str,
        hub_url: String,
        hub_token: &Token,
        certificate_sha256: Option<String>,
    ) -> Result<Self, Error> {
        let record = Record {
            origin: origin.to_owned(),
            hub_url,
            hub_token: hub_token.expose().to_owned(),
            certificate_sha256,
        };
        let file = file(paths);
        file.write(&record).map_err(|error| Error::file(file.path(), error))?;
        Ok(Self { file, record })
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        // A console that started later may have taken the file over.
        if self.file.current().is_some_and(|now| now == self.record) {
            let _ = std::fs::remove_file(self.file.path());
        }
    }
}

fn file(paths: &Paths) -> StateFile<Record> {
    StateFile::new(paths.own_state_dir().join("console").join("running.json"), MAX_BYTES).pretty()
}

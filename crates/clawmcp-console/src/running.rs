//! The owner-only file by which other commands find the running console.

use std::path::PathBuf;

use clawmcp_config::{Paths, files};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::access::Links;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 4 << 20;

/// The console that was started last in a state directory.
pub struct RunningConsole {
    origin: String,
    hub_url: String,
    hub_token: SecretString,
    tls: Option<rustls::ClientConfig>,
    links: Links,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    version: u32,
    origin: String,
    hub_url: String,
    hub_token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    certificate_sha256: Option<String>,
}

impl RunningConsole {
    /// Reads the file. A console that was killed leaves it behind, so connecting may still fail.
    pub fn find(paths: &Paths) -> Result<Self, Error> {
        let path = location(paths);
        let text = files::if_present(files::read_text(&path, MAX_BYTES))
            .map_err(|error| Error::file(&path, error))?
            .ok_or(Error::NotRunning)?;
        let unreadable = || {
            Error::file(&path, "it is damaged or from another version; restart `clawmcp console`")
        };
        let record = serde_json::from_str::<Record>(&text)
            .ok()
            .filter(|record| record.version == VERSION)
            .ok_or_else(unreadable)?;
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
    path: PathBuf,
    text: SecretString,
}

impl Announcement {
    pub(crate) fn write(
        paths: &Paths,
        origin: &str,
        hub_url: String,
        hub_token: &SecretString,
        certificate_sha256: Option<String>,
    ) -> Result<Self, Error> {
        let record = Record {
            version: VERSION,
            origin: origin.to_owned(),
            hub_url,
            hub_token: hub_token.expose_secret().to_owned(),
            certificate_sha256,
        };
        let (path, text) = (location(paths), format!("{:#}\n", serde_json::json!(record)));
        files::write_private(&path, &text).map_err(|error| Error::file(&path, error))?;
        Ok(Self { path, text: text.into() })
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        // A console that started later may have taken the file over.
        if files::read_text(&self.path, MAX_BYTES).is_ok_and(|now| now == self.text.expose_secret())
        {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

fn location(paths: &Paths) -> PathBuf {
    paths.own_state_dir().join("console").join("running.json")
}

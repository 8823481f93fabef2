//! What servers listed, on disk, so that a hub can answer before it has started any.

use std::io;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use clawmcp_config::{Paths, Server, files};
use clawmcp_pool::ListCache;
use serde_json::{Value, json};

const FORMAT_VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 80 * 1024 * 1024;

/// One file for each server name and list. A file that does not fit is simply not used.
pub(crate) struct DiskCache {
    directory: PathBuf,
    /// Servers list other tools to clients that can do more.
    capabilities: Value,
}

impl DiskCache {
    pub(crate) fn new(paths: &Paths, capabilities: Value) -> Self {
        Self { directory: paths.own_state_dir().join("cache"), capabilities }
    }

    pub(crate) fn clear(paths: &Paths) -> io::Result<()> {
        files::if_present(std::fs::remove_dir_all(Self::new(paths, Value::Null).directory))
            .map(drop)
    }

    fn path(&self, server: &Server, kind: &str) -> PathBuf {
        self.directory.join(format!("{}.{kind}.json", &hash(server.name())[..22]))
    }

    /// A hash, since the entry holds secrets.
    fn fingerprint(&self, server: &Server) -> String {
        hash(&json!([server.expose_entry(), self.capabilities]).to_string())
    }
}

impl ListCache for DiskCache {
    fn load(&self, server: &Server, kind: &str) -> Option<Value> {
        let mut stored: Value =
            serde_json::from_str(&files::read_text(&self.path(server, kind), MAX_FILE_BYTES).ok()?)
                .ok()?;
        let fits = stored["version"] == FORMAT_VERSION
            && stored["fingerprint"] == self.fingerprint(server);
        fits.then(|| stored["list"].take())
    }

    fn store(&self, server: &Server, kind: &str, list: &Value) {
        let path = self.path(server, kind);
        if files::is_newer(&path, FORMAT_VERSION, MAX_FILE_BYTES) {
            return;
        }
        let stored = json!({"version": FORMAT_VERSION, "fingerprint": self.fingerprint(server), "list": list});
        let text = stored.to_string();
        // A server may repeat its credentials in a description, and this file is not encrypted.
        if !server.redactor().finds_secret_in(&text) {
            let _ = files::write_private(&path, text);
        }
    }
}

fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}

//! This installation's Ed25519 key, and the token that each Gateway gave it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clawmcp_config::files;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use crate::Error;
use crate::credentials::MAX_SECRET_FILE_BYTES;
use crate::tls::Fingerprint;

const FORMAT_VERSION: u64 = 1;

pub(crate) struct Device(Ed25519KeyPair);

impl Device {
    #[cfg(test)]
    pub(crate) fn from_seed(seed: [u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(&seed).unwrap())
    }

    pub(crate) fn id(&self) -> String {
        Fingerprint::of(self.0.public_key().as_ref()).to_string()
    }

    pub(crate) fn public_key(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.0.public_key())
    }

    pub(crate) fn sign(&self, text: &str) -> String {
        URL_SAFE_NO_PAD.encode(self.0.sign(text.as_bytes()))
    }
}

/// Owner-only files: the key, and one token for each Gateway, so that writers need no lock.
#[derive(Clone, Debug)]
pub(crate) struct DeviceStore {
    directory: PathBuf,
}

impl DeviceStore {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// Loads the key, or creates it. One that cannot be read is never replaced: it may be paired.
    pub(crate) fn device(&self) -> Result<Device, Error> {
        let path = self.directory.join("device.json");
        let failure = |reason| Error::Device { path: path.clone(), reason };
        if !path.exists() {
            match create_key(&path) {
                // Another process got there first, and its key is the installation's.
                Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {}
                Err(error) => {
                    return Err(failure(format!(
                        "{error}. Make its directory writable, or set OPENCLAW_STATE_DIR"
                    )));
                }
                Ok(()) => {}
            }
        }
        read_key(&path).map_err(|error| {
            failure(format!("{error}. Restore the file, or delete it to pair as a new device"))
        })
    }

    /// A token that cannot be read is as good as none: the shared secret earns a new one.
    pub(crate) fn token(&self, gateway: &Url) -> Option<SecretString> {
        read_field(&self.token_path(gateway), "token").ok()
    }

    pub(crate) fn save_token(&self, gateway: &Url, token: &str) {
        let path = self.token_path(gateway);
        if self.token(gateway).is_some_and(|saved| saved.expose_secret() == token)
            || files::is_newer(&path, FORMAT_VERSION, MAX_SECRET_FILE_BYTES)
        {
            return;
        }
        if let Err(error) = files::write_private(&path, record("token", token).as_bytes()) {
            tracing::warn!("cannot save the device token to {}: {error}", path.display());
        }
    }

    fn token_path(&self, gateway: &Url) -> PathBuf {
        self.directory.join(format!("token-{}.json", Fingerprint::of(gateway.as_str().as_bytes())))
    }
}

fn create_key(path: &Path) -> io::Result<()> {
    let pkcs8 =
        Ed25519KeyPair::generate().and_then(|key| key.to_pkcs8v1()).map_err(io::Error::other)?;
    files::create_private(
        path,
        record("privateKey", &URL_SAFE_NO_PAD.encode(pkcs8.as_ref())).as_bytes(),
    )
}

fn read_key(path: &Path) -> io::Result<Device> {
    let pkcs8 = URL_SAFE_NO_PAD.decode(read_field(path, "privateKey")?.expose_secret()).ok();
    let key = pkcs8.and_then(|pkcs8| Ed25519KeyPair::from_pkcs8(&pkcs8).ok());
    key.map(Device).ok_or_else(|| io::Error::other("it holds no Ed25519 key"))
}

fn record(field: &str, value: &str) -> String {
    format!("{:#}\n", json!({"version": FORMAT_VERSION, field: value}))
}

fn read_field(path: &Path, field: &str) -> io::Result<SecretString> {
    let record: Value = serde_json::from_str(&files::read_text(path, MAX_SECRET_FILE_BYTES)?)?;
    if record["version"] != FORMAT_VERSION {
        return Err(io::Error::other(format!(
            "it is not in format {FORMAT_VERSION}, so a newer clawmcp may have written it"
        )));
    }
    record[field]
        .as_str()
        .map(SecretString::from)
        .ok_or_else(|| io::Error::other(format!("it has no `{field}`")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY_V1: &str = r#"{"version":1,"privateKey":"MC4CAQAwBQYDK2VwBCIEIAcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcH"}"#;

    #[test]
    fn reads_format_1() {
        let directory = tempfile::tempdir().unwrap();
        let store = DeviceStore::new(directory.path().to_owned());
        let gateway = Url::parse("ws://127.0.0.1:18789").unwrap();
        std::fs::write(directory.path().join("device.json"), KEY_V1).unwrap();
        std::fs::write(store.token_path(&gateway), r#"{"version":1,"token":"paired"}"#).unwrap();
        assert_eq!(store.device().unwrap().id(), Device::from_seed([7; 32]).id());
        assert_eq!(store.token(&gateway).unwrap().expose_secret(), "paired");
        assert!(store.token(&Url::parse("ws://127.0.0.1:18790").unwrap()).is_none());
    }

    #[test]
    fn a_newer_token_file_is_neither_used_nor_replaced() {
        let directory = tempfile::tempdir().unwrap();
        let store = DeviceStore::new(directory.path().to_owned());
        let gateway = Url::parse("ws://127.0.0.1:18789").unwrap();
        let newer = r#"{"version":2,"token":"paired"}"#;
        std::fs::write(store.token_path(&gateway), newer).unwrap();
        store.save_token(&gateway, "another");
        assert!(store.token(&gateway).is_none());
        assert_eq!(std::fs::read_to_string(store.token_path(&gateway)).unwrap(), newer);
    }

    #[test]
    fn an_unreadable_key_is_reported_and_kept() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("device.json");
        for (text, expected) in [
            (&KEY_V1[..40], "EOF"),
            (&KEY_V1.replace(":1,", ":2,"), "a newer clawmcp"),
            (&KEY_V1.replace("MC4C", ""), "no Ed25519 key"),
        ] {
            std::fs::write(&path, text).unwrap();
            let error = DeviceStore::new(directory.path().to_owned()).device().err().unwrap();
            assert!(error.to_string().contains(expected), "{error}");
            assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
        }
    }
}

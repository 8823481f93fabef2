//! This installation's Ed25519 key, and the token that each Gateway gave it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clawmcp_config::{Digest, StateFile, Stored};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Error;
use crate::credentials::MAX_SECRET_FILE_BYTES;

pub(crate) struct Device(Ed25519KeyPair);

impl Device {
    #[cfg(test)]
    pub(crate) fn from_seed(seed: [u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(&seed).unwrap())
    }

    pub(crate) fn id(&self) -> String {
        Digest::of(self.0.public_key().as_ref()).to_string()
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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct KeyRecord {
    private_key: String,
}

#[derive(Serialize, Deserialize)]
struct TokenRecord {
    token: String,
}

impl DeviceStore {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// Loads the key, or creates it. One that cannot be read is never replaced: it may be paired.
    pub(crate) fn device(&self) -> Result<Device, Error> {
        let path = self.directory.join("device.json");
        let file = StateFile::new(path.clone(), MAX_SECRET_FILE_BYTES).pretty();
        let failure = |reason| Error::Device { path: path.clone(), reason };
        if !path.exists() {
            match create_key(&file) {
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
        read_key(&file).map_err(|error| {
            failure(format!("{error}. Restore the file, or delete it to pair as a new device"))
        })
    }

    /// A token that cannot be read is as good as none: the shared secret earns a new one.
    pub(crate) fn token(&self, gateway: &Url) -> Option<SecretString> {
        self.token_file(gateway).current().map(|record| record.token.into())
    }

    pub(crate) fn save_token(&self, gateway: &Url, token: &str) {
        let file = self.token_file(gateway);
        match file.read() {
            Ok(Stored::Current(saved)) if saved.token == token => return,
            Ok(Stored::Newer(_)) => return,
            _ => {}
        }
        if let Err(error) = file.write(&TokenRecord { token: token.to_owned() }) {
            tracing::warn!("cannot save the device token to {}: {error}", file.path().display());
        }
    }

    fn token_file(&self, gateway: &Url) -> StateFile<TokenRecord> {
        let name = format!("token-{}.json", Digest::of(gateway.as_str().as_bytes()));
        StateFile::new(self.directory.join(name), MAX_SECRET_FILE_BYTES).pretty()
    }
}

fn create_key(file: &StateFile<KeyRecord>) -> io::Result<()> {
    let pkcs8 =
        Ed25519KeyPair::generate().and_then(|key| key.to_pkcs8v1()).map_err(io::Error::other)?;
    file.create(&KeyRecord { private_key: URL_SAFE_NO_PAD.encode(pkcs8.as_ref()) })
}

fn read_key(file: &StateFile<KeyRecord>) -> Result<Device, String> {
    let record = match file.read().map_err(|error| error.to_string())? {
        Stored::Current(record) => record,
        Stored::Missing => return Err("it is gone".to_owned()),
        Stored::Newer(version) => {
            return Err(format!("a newer clawmcp has written it, in format {version}"));
        }
        Stored::Damaged(reason) => return Err(reason),
    };
    let pkcs8 = URL_SAFE_NO_PAD.decode(record.private_key).ok();
    let key = pkcs8.and_then(|pkcs8| Ed25519KeyPair::from_pkcs8(&pkcs8).ok());
    key.map(Device).ok_or_else(|| "it holds no Ed25519 key".to_owned())
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    const KEY_V1: &str = r#"{"version":1,"privateKey":"MC4CAQAwBQYDK2VwBCIEIAcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcH"}"#;

    #[test]
    fn reads_format_1() {
        let directory = tempfile::tempdir().unwrap();
        let store = DeviceStore::new(directory.path().to_owned());
        let gateway = Url::parse("ws://127.0.0.1:18789").unwrap();
        std::fs::write(directory.path().join("device.json"), KEY_V1).unwrap();
        std::fs::write(store.token_file(&gateway).path(), r#"{"version":1,"token":"paired"}"#)
            .unwrap();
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
        std::fs::write(store.token_file(&gateway).path(), newer).unwrap();
        store.save_token(&gateway, "another");
        assert!(store.token(&gateway).is_none());
        assert_eq!(std::fs::read_to_string(store.token_file(&gateway).path()).unwrap(), newer);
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

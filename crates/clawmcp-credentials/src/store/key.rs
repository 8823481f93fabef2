//! The store's one key. `key.json` records where it is, and once that file exists no other key is
//! ever made: a keychain that is locked or out of reach today still holds the right one.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use aws_lc_rs::aead::{AES_256_GCM, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use super::encrypted::{lock_beside, read_file, unusable, write_file};
use crate::{Error, ErrorKind};

const SERVICE: &str = "clawmcp";
/// Long enough to type a password into an unlock prompt. macOS also asks whether each new build of
/// a program may have the key, and its user does not expect that.
const KEYCHAIN_TIMEOUT: Duration =
    Duration::from_secs(if cfg!(target_os = "macos") { 50 } else { 15 });

/// Where the key of the encrypted store is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum KeyStore {
    /// In the operating system's keychain.
    Keychain,
    /// In an owner-only file beside the records.
    File,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "store", rename_all = "lowercase")]
enum Place {
    /// Each key has an account of its own, so that no other is ever overwritten.
    Keychain {
        account: String,
    },
    File {
        key: String,
    },
}

pub(super) struct Key {
    path: PathBuf,
    wants_file: bool,
    last_fetch: Mutex<Option<Fetch>>,
}

/// A failure is remembered briefly too, so that twenty servers do not each wait for the keychain.
struct Fetch {
    place: Place,
    outcome: Result<Arc<RandomizedNonceKey>, Error>,
    at: Instant,
}

impl Key {
    pub(super) fn new(path: PathBuf, wants_file: bool) -> Self {
        Self { path, wants_file, last_fetch: Mutex::new(None) }
    }

    pub(super) fn store(&self) -> Result<Option<KeyStore>, Error> {
        Ok(self.place()?.map(|place| match place {
            Place::Keychain { .. } => KeyStore::Keychain,
            Place::File { .. } => KeyStore::File,
        }))
    }

    pub(super) fn existing(&self) -> Result<Option<Arc<RandomizedNonceKey>>, Error> {
        self.place()?.map(|place| self.fetch(place)).transpose()
    }

    pub(super) fn existing_or_new(&self) -> Result<Arc<RandomizedNonceKey>, Error> {
        let _alone = lock_beside(&self.path)?;
        let place = match self.place()? {
            Some(place) => place,
            None => self.create()?,
        };
        self.fetch(place)
    }

    fn place(&self) -> Result<Option<Place>, Error> {
        match read_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::Damaged => Err(self.lost(&error.to_string())),
            place => place,
        }
    }

    fn create(&self) -> Result<Place, Error> {
        let mut random = [0; 32 + 12];
        aws_lc_rs::rand::fill(&mut random).map_err(|error| unusable(&self.path, error))?;
        let (key, account) = (
            BASE64_STANDARD.encode(&random[..32]),
            format!("store-{}", BASE64_URL_SAFE_NO_PAD.encode(&random[32..])),
        );
        let offered = key.clone();
        let place = match (!self.wants_file)
            .then(|| with_keychain(&account, move |entry| entry.set_password(&offered)))
        {
            Some(Some(Ok(()))) => Place::Keychain { account },
            None | Some(Some(Err(keyring::Error::NoDefaultStore))) => Place::File { key },
            Some(_) => {
                tracing::warn!(
                    "the keychain did not take the key, so it goes to {}",
                    self.path.display()
                );
                Place::File { key }
            }
        };
        write_file(&self.path, &place)?;
        Ok(place)
    }

    fn fetch(&self, place: Place) -> Result<Arc<RandomizedNonceKey>, Error> {
        let mut last = clawmcp_config::common::lock(&self.last_fetch);
        if let Some(last) = last.as_ref().filter(|last| {
            last.place == place && (last.outcome.is_ok() || last.at.elapsed() < KEYCHAIN_TIMEOUT)
        }) {
            return last.outcome.clone();
        }
        let outcome = self.encoded(&place).and_then(|encoded| {
            let key = BASE64_STANDARD
                .decode(encoded)
                .ok()
                .and_then(|bytes| RandomizedNonceKey::new(&AES_256_GCM, &bytes).ok());
            key.map(Arc::new).ok_or_else(|| self.lost("the key of the sign-ins is damaged"))
        });
        last.insert(Fetch { place, outcome, at: Instant::now() }).outcome.clone()
    }

    fn encoded(&self, place: &Place) -> Result<String, Error> {
        let account = match place {
            Place::File { key } => return Ok(key.clone()),
            Place::Keychain { account } => account,
        };
        let state = match with_keychain(account, keyring::Entry::get_password) {
            Some(Ok(key)) => return Ok(key),
            Some(Err(keyring::Error::NoEntry)) => {
                return Err(self.lost("the keychain does not have the key of the sign-ins"));
            }
            Some(Err(keyring::Error::NoDefaultStore)) => "cannot be reached from this session",
            Some(Err(_)) => "is locked or refused access",
            None => "is locked or did not answer",
        };
        Err(Error::new(
            ErrorKind::Store,
            format!(
                "the keychain, which has the key of the sign-ins, {state}; unlock it and try again"
            ),
        ))
    }

    fn lost(&self, cause: &str) -> Error {
        Error::new(
            ErrorKind::Store,
            format!("{cause}; restore it, or move {} away and sign in again", self.path.display()),
        )
    }
}

/// Runs on a thread of its own, because an unlock prompt that nobody sees blocks for ever.
/// `None` if the time ran out.
fn with_keychain<T: Send + 'static>(
    account: &str,
    work: impl FnOnce(&keyring::Entry) -> keyring::Result<T> + Send + 'static,
) -> Option<keyring::Result<T>> {
    let account = account.to_owned();
    let (done, outcome) = mpsc::channel();
    std::thread::spawn(move || {
        drop(done.send(keyring::Entry::new(SERVICE, &account).and_then(|entry| work(&entry))))
    });
    outcome.recv_timeout(KEYCHAIN_TIMEOUT).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_names_an_account_of_the_keychain() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("key.json");
        std::fs::write(&path, r#"{"version":1,"store":"keychain","account":"store-a"}"#).unwrap();
        let place = Key::new(path, false).place().unwrap();
        assert!(place == Some(Place::Keychain { account: "store-a".to_owned() }));
    }
}

use std::fs::{self};
use std::path::{Path, PathBuf};

use aws_lc_rs::aead::{Aad, Nonce};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawmcp_config::{Environment, Paths, StateFile, Stored, files};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Store;
use super::key::{Key, KeyStore};
use crate::{Error, ErrorKind};

const MAX_FILE_BYTES: u64 = 8 * 1024 * 1024;

/// One AES-256-GCM file for each record, under a key in the OS keychain or an owner-only file.
pub struct EncryptedStore {
    directory: PathBuf,
    key: Key,
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    summary: String,
    nonce: String,
    ciphertext: String,
}

impl EncryptedStore {
    /// The store in clawmcp's state directory. Touches nothing until it is used.
    ///
    /// With `CLAWMCP_KEY_STORE=file`, a new key is never offered to the keychain.
    pub fn new(paths: &Paths, environment: &Environment) -> Self {
        let directory = paths.own_state_dir().join("credentials");
        let wants_file = environment
            .var("CLAWMCP_KEY_STORE")
            .is_some_and(|choice| choice.trim().eq_ignore_ascii_case("file"));
        Self { key: Key::new(directory.join("key.json"), wants_file), directory }
    }

    /// Keeps its records elsewhere, under the same key.
    pub(crate) fn with_records_in(self, directory: PathBuf) -> Self {
        Self { directory, ..self }
    }

    /// Those of its records.
    pub(super) fn ids(&self) -> Result<Vec<String>, Error> {
        let listing = files::if_present(fs::read_dir(&self.directory));
        let listing = listing.map_err(|error| unusable(&self.directory, error))?;
        let id =
            |file: fs::DirEntry| Some(file.file_name().to_str()?.strip_suffix(".json")?.into());
        let mut ids: Vec<String> = listing.into_iter().flatten().flatten().filter_map(id).collect();
        ids.retain(|id| id != "key");
        ids.sort();
        Ok(ids)
    }

    fn path(&self, id: &str) -> PathBuf {
        self.directory.join(id).with_extension("json")
    }
}

impl Store for EncryptedStore {
    fn lock(&self, id: &str) -> Result<Box<dyn Send>, Error> {
        Ok(Box::new(lock_beside(&self.path(id))?))
    }

    fn read(&self, id: &str) -> Result<Option<SecretString>, Error> {
        let path = self.path(id);
        let Some(sealed) = read_file::<Sealed>(&path)? else { return Ok(None) };
        let key = self.key.existing()?.ok_or_else(|| damaged(&path, "its key is gone"))?;
        let open = || {
            let nonce =
                Nonce::try_assume_unique_for_key(&BASE64_STANDARD.decode(&sealed.nonce).ok()?)
                    .ok()?;
            let mut bytes = BASE64_STANDARD.decode(&sealed.ciphertext).ok()?;
            // The id is authenticated, so one server's record cannot stand in for another's.
            let plain = key.open_in_place(nonce, Aad::from(id), &mut bytes).ok()?;
            Some(SecretString::from(std::str::from_utf8(plain).ok()?))
        };
        open().map(Some).ok_or_else(|| damaged(&path, "it does not match its key"))
    }

    fn read_summary(&self, id: &str) -> Result<Option<String>, Error> {
        let path = self.path(id);
        let Some(sealed) = read_file::<Sealed>(&path)? else { return Ok(None) };
        // A record that nothing can open must not pass for a sign-in.
        self.key.store()?.ok_or_else(|| damaged(&path, "its key is gone"))?;
        Ok(Some(sealed.summary))
    }

    fn write(&self, id: &str, record: &SecretString, summary: &str) -> Result<(), Error> {
        let path = self.path(id);
        match self.read(id) {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                let aside = path.with_extension(format!("damaged-{}", crate::record::now()));
                files::rename(&path, &aside).map_err(|error| unusable(&path, error))?;
            }
            other => drop(other?),
        }
        let mut bytes = record.expose_secret().as_bytes().to_vec();
        let nonce = self
            .key
            .existing_or_new()?
            .seal_in_place_append_tag(Aad::from(id), &mut bytes)
            .map_err(|error| unusable(&path, error))?;
        let sealed = Sealed {
            summary: summary.to_owned(),
            nonce: BASE64_STANDARD.encode(nonce.as_ref()),
            ciphertext: BASE64_STANDARD.encode(bytes),
        };
        files::sweep_beside(&path);
        write_file(&path, &sealed)
    }

    fn remove(&self, id: &str) -> Result<(), Error> {
        let path = self.path(id);
        files::if_present(fs::remove_file(&path)).map(drop).map_err(|error| unusable(&path, error))
    }

    fn key_store(&self) -> Option<KeyStore> {
        self.key.store().ok()?
    }
}

/// Locks a file beside `path`, since `path` itself is replaced by each write.
pub(super) fn lock_beside(path: &Path) -> Result<fs::File, Error> {
    let path = path.with_extension("lock");
    files::lock(&path).map_err(|error| unusable(&path, error))
}

pub(super) fn read_file<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let file = StateFile::new(path.to_owned(), MAX_FILE_BYTES);
    match file.read().map_err(|error| unusable(path, error))? {
        Stored::Missing => Ok(None),
        Stored::Current(value) => Ok(Some(value)),
        Stored::Newer(version) => {
            Err(unusable(path, format!("it has format version {version}; upgrade clawmcp")))
        }
        Stored::Damaged(reason) => Err(damaged(path, &reason)),
    }
}

pub(super) fn write_file(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let file = StateFile::new(path.to_owned(), MAX_FILE_BYTES).pretty();
    file.write(value).map_err(|error| unusable(path, error))
}

fn damaged(path: &Path, reason: &str) -> Error {
    Error::new(
        ErrorKind::Damaged,
        format!("{} is damaged ({reason}) and has been kept", path.display()),
    )
}

pub(super) fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Store, format!("could not use {}: {cause}", path.display()))
}

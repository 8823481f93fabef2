//! Where sign-ins are kept.

mod encrypted;
mod key;
mod shared;

pub use encrypted::EncryptedStore;
pub use key::KeyStore;
use secrecy::SecretString;
pub use shared::{Stores, Transfer};

use crate::Error;

/// Keeps one opaque record for each server. Every method may block.
///
/// An `id` is 32 hexadecimal digits, derived from the server's name and URL.
pub trait Store: Send + Sync {
    /// Excludes every other user of this record, in any process, until the guard is dropped.
    ///
    /// A refresh token can be spent only once, so this is what keeps a sign-in alive.
    fn lock(&self, id: &str) -> Result<Box<dyn Send>, Error>;

    /// The record, if there is one.
    fn read(&self, id: &str) -> Result<Option<SecretString>, Error>;

    /// The summary that was written with the record, without unlocking anything.
    fn read_summary(&self, id: &str) -> Result<Option<String>, Error>;

    /// Replaces the record, whole or not at all. `summary` holds no secret.
    fn write(&self, id: &str, record: &SecretString, summary: &str) -> Result<(), Error>;

    /// Forgets the record. It is no error if there is none.
    fn remove(&self, id: &str) -> Result<(), Error>;

    /// Where the store's key is, if it has one.
    #[doc(hidden)]
    fn key_store(&self) -> Option<KeyStore> {
        None
    }
}

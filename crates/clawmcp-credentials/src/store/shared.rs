//! Sign-ins and secrets that a team shares.

use std::sync::Arc;

use clawmcp_config::{Environment, Paths, StoredSecrets};
use secrecy::ExposeSecret;

use super::{EncryptedStore, Store};
use crate::{Error, ErrorKind};

/// This crate's part of a [`clawmcp_config::SharedStore`].
#[derive(Clone)]
pub struct Stores {
    /// By the ids of [`Store`].
    pub sign_ins: Arc<dyn Store>,
    /// By their names.
    pub secrets: Arc<dyn Store>,
}

/// One of this machine's records, on its way to a shared store.
pub struct Transfer {
    /// A secret's name, or a sign-in's id.
    pub id: String,
    /// Whether it is a sign-in.
    pub is_sign_in: bool,
    from: Arc<dyn Store>,
    to: Arc<dyn Store>,
}

impl Stores {
    /// The shared ones, or else the encrypted files. Touches nothing.
    pub fn of(paths: &Paths, environment: &Environment) -> Self {
        if let Some(shared) = paths.shared_store() {
            return shared.part::<Self>().clone();
        }
        let [sign_ins, secrets] = files(paths, environment);
        Self { sign_ins, secrets }
    }

    /// Each record in the files under `paths`.
    pub fn transfers(
        &self,
        paths: &Paths,
        environment: &Environment,
    ) -> Result<Vec<Transfer>, Error> {
        let ([sign_ins, secrets], mut all) = (files(paths, environment), Vec::new());
        for (from, to, is_sign_in) in
            [(secrets, &self.secrets, false), (sign_ins, &self.sign_ins, true)]
        {
            let transfer = |id| Transfer { id, is_sign_in, from: from.clone(), to: to.clone() };
            all.extend(from.ids()?.into_iter().map(transfer));
        }
        Ok(all)
    }
}

impl Transfer {
    /// Whether the shared store has something else under this id.
    pub fn conflicts(&self) -> Result<bool, Error> {
        let (ours, theirs) = (self.from.read(&self.id)?, self.to.read(&self.id)?);
        Ok(ours.zip(theirs).is_some_and(|(a, b)| a.expose_secret() != b.expose_secret()))
    }

    /// Copies a secret, and moves a sign-in: of two copies of a refresh token, the first to be used
    /// would end the other.
    pub fn run(&self) -> Result<(), Error> {
        let Self { id, from, to, .. } = self;
        let _guards = (from.lock(id)?, to.lock(id)?);
        let gone = || Error::new(ErrorKind::Store, format!("{id} was removed meanwhile"));
        let (record, summary) = from.read(id)?.zip(from.read_summary(id)?).ok_or_else(gone)?;
        to.write(id, &record, &summary)?;
        if self.is_sign_in { from.remove(id) } else { Ok(()) }
    }
}

/// The sign-ins and the secrets.
fn files(paths: &Paths, environment: &Environment) -> [Arc<EncryptedStore>; 2] {
    let store = || EncryptedStore::new(paths, environment);
    [store(), store().with_records_in(StoredSecrets::directory(paths))].map(Arc::new)
}

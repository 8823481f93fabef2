//! Secrets and sign-ins, encrypted with the operator's key.

use clawmcp_credentials::{ErrorKind, Store};
use secrecy::{ExposeSecret, SecretString};

use crate::Error;
use crate::database::{Database, parameters};
use crate::documents::{Edit, READ};
use crate::key::{self, Key};

/// The first key that is used becomes the store's.
const CLAIM: &str =
    "update clawmcp.state set key_id = coalesce(key_id, $1) returning to_json(key_id)::text";

type Outcome<T> = Result<T, clawmcp_credentials::Error>;

/// The documents of one kind.
pub(crate) struct Vault {
    database: Database,
    kind: &'static str,
}

impl Vault {
    pub(crate) fn new(database: &Database, kind: &'static str) -> Self {
        Self { database: database.clone(), kind }
    }

    fn label(&self, id: &str) -> String {
        format!("{}/{id}", self.kind)
    }

    fn seal(&self, id: &str, record: &SecretString, summary: &str) -> Result<(), Error> {
        let sealed = self.database.claimed_key()?.seal(&self.label(id), record.expose_secret());
        let edit = Edit::begin(&self.database)?;
        edit.put([self.kind, id, &sealed, summary]).and_then(|()| edit.finish())
    }
}

impl Store for Vault {
    fn lock(&self, id: &str) -> Outcome<Box<dyn Send>> {
        Ok(Box::new(self.database.lease(self.label(id))?))
    }

    fn read(&self, id: &str) -> Outcome<Option<SecretString>> {
        let (database, label) = (&self.database, self.label(id));
        // The mirror may still have a refresh token that another process has spent.
        let sealed: Option<String> = if database.leases.is_held(&label) {
            database.decode(&database.ask(READ, parameters![self.kind, id])?)?.pop()
        } else {
            database.document(self.kind, id)?.and_then(|it| Some(it.content?.to_string()))
        };
        let Some(sealed) = sealed else { return Ok(None) };
        let damaged = || {
            let message = format!("the {} {id} in {} is damaged", self.kind, database.address.name);
            clawmcp_credentials::Error::new(ErrorKind::Damaged, message)
        };
        Ok(Some(database.key()?.open(&label, &sealed).ok_or_else(damaged)?.into()))
    }

    fn read_summary(&self, id: &str) -> Outcome<Option<String>> {
        Ok(self.database.document(self.kind, id)?.map(|document| document.summary))
    }

    fn write(&self, id: &str, record: &SecretString, summary: &str) -> Outcome<()> {
        let outcome = self.seal(id, record, summary);
        self.database.leases.note_write(&self.label(id), outcome.is_ok());
        Ok(outcome?)
    }

    fn remove(&self, id: &str) -> Outcome<()> {
        let edit = Edit::begin(&self.database)?;
        let sql = "delete from clawmcp.documents where (kind, name) = ($1, $2)";
        Ok(edit.run(sql, parameters![self.kind, id]).and_then(|_| edit.finish())?)
    }
}

impl Database {
    /// The key, unless the store has another.
    pub(crate) fn key(&self) -> Result<&Key, Error> {
        let known = self.seen()?.key_id.clone();
        self.key_unless_other_than(known)
    }

    /// The key, which becomes the store's if that has none.
    pub(crate) fn claimed_key(&self) -> Result<&Key, Error> {
        let mut known = self.seen()?.key_id.clone();
        if known.is_none() {
            known = self.decode(&self.ask(CLAIM, parameters![self.stated_key()?.id()])?)?.pop();
        }
        self.key_unless_other_than(known)
    }

    fn key_unless_other_than(&self, id: Option<String>) -> Result<&Key, Error> {
        let key = self.stated_key()?;
        if id.is_some_and(|id| id != key.id()) {
            let (name, variable) = (&self.address.name, key::VARIABLE);
            return Err(Error::Settings(format!(
                "{variable} is not the key of {name}; set the one that it was first used with"
            )));
        }
        Ok(key)
    }
}

//! The table of documents: read from the mirror, and changed in one transaction at a time.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use clawmcp_config::Inventory;
use clawmcp_oversight::store::{Document, Documents, Freshness, Outage, Turn};
use tokio_postgres::Row;

use crate::Error;
use crate::database::{Connection, Database, Parameters, parameters};

pub(crate) const OVERSIGHT: &str = "oversight";
pub(crate) const SECRET: &str = "secret";
pub(crate) const SIGN_IN: &str = "sign-in";

pub(crate) const READ: &str =
    "select to_json(content)::text from clawmcp.documents where (kind, name) = ($1, $2)";
const WRITE: &str = "
    insert into clawmcp.documents values ($1, $2, $3, $4, $5::bigint) on conflict (kind, name)
    do update set content = $3, summary = $4, revision = $5::bigint";

/// A transaction that holds the state's row. Dropping it changes nothing.
pub(crate) struct Edit {
    database: Database,
    connection: Arc<Connection>,
    revision: u64,
}

impl Edit {
    pub(crate) fn begin(database: &Database) -> Result<Self, Error> {
        database.wait(|database| async move {
            let connection = Arc::new(database.connection().await?);
            database.in_time(connection.client.batch_execute("begin")).await?;
            let sql = "update clawmcp.state set revision = revision + 1 returning revision::text";
            let rows = database.query_on(&connection.client, sql, Vec::new()).await?;
            let revision =
                database.decode(&rows)?.pop().ok_or_else(|| database.away("it has no state"))?;
            Ok(Self { database, connection, revision })
        })
    }

    pub(crate) fn run(&self, sql: &'static str, parameters: Parameters) -> Result<Vec<Row>, Error> {
        let connection = self.connection.clone();
        self.database
            .wait(|it| async move { it.query_on(&connection.client, sql, parameters).await })
    }

    pub(crate) fn put(&self, [kind, name, content, summary]: [&str; 4]) -> Result<(), Error> {
        self.run(WRITE, parameters![kind, name, content, summary, self.revision]).map(drop)
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        let Self { database, connection, revision } = self;
        database.wait(|database| async move {
            database.in_time(connection.client.batch_execute("notify clawmcp; commit")).await?;
            if let Some(connection) = Arc::into_inner(connection) {
                database.give_back(connection);
            }
            database.await_readers(revision).await;
            Ok(())
        })
    }
}

type Outcome<T> = Result<T, clawmcp_oversight::Error>;

impl Turn for Edit {
    fn read(&mut self, document: Document) -> Outcome<Option<String>> {
        Ok(self.database.decode(&self.run(READ, parameters![OVERSIGHT, document.name()])?)?.pop())
    }

    fn write(&mut self, document: Document, text: &str) -> Outcome<()> {
        Ok(self.put([OVERSIGHT, document.name(), text, ""])?)
    }

    fn commit(self: Box<Self>) -> Outcome<()> {
        Ok(self.finish()?)
    }
}

impl Database {
    /// As the mirror has it.
    pub(crate) fn document(
        &self,
        kind: &str,
        name: &str,
    ) -> Result<Option<crate::mirror::Document>, Error> {
        Ok(self.seen()?.documents.get(&(kind.to_owned(), name.to_owned())).cloned())
    }
}

impl Documents for Database {
    fn place(&self, document: Document) -> String {
        format!("{} in {}", document.name(), self.address.name)
    }

    fn read(&self, document: Document) -> Outcome<Option<String>> {
        Ok(self.document(OVERSIGHT, document.name())?.and_then(|it| Some(it.content?.to_string())))
    }

    fn freshness(&self) -> Freshness {
        let now = self.seen().map_or(0, |seen| seen.oversight_changes);
        if self.reported.swap(now, Ordering::Relaxed) == now {
            Freshness::Same
        } else {
            Freshness::Changed
        }
    }

    fn outage(&self) -> Option<Outage> {
        self.mirror.outage()
    }

    fn take_turn(&self) -> Outcome<Box<dyn Turn + '_>> {
        Ok(Box::new(Edit::begin(self)?))
    }
}

impl Inventory for Database {
    fn name(&self) -> &str {
        &self.address.name
    }

    fn revision(&self) -> u64 {
        self.seen().map_or(0, |seen| seen.changes)
    }

    fn secret_stamps(&self) -> io::Result<BTreeMap<String, u64>> {
        let seen = self.seen()?;
        let secrets = seen.documents.iter().filter(|((kind, _), _)| kind == SECRET);
        Ok(secrets.map(|((_, name), document)| (name.clone(), document.revision)).collect())
    }
}

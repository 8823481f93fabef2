//! Brings the tables to this release's version.

use tokio_postgres::Client;

use crate::database::Database;
use crate::{Error, mirror};

/// The one at index N leads from version N. One that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];
pub(crate) const VERSION: usize = MIGRATIONS.len();
/// Of the lock that processes take turns by.
const LOCK_CLASS: i32 = mirror::LOCK_CLASS + 1;
const OLDEST_SERVER: usize = 14;

/// Of processes that start together, one migrates and the others wait for it.
pub(crate) async fn migrate(database: &Database, client: &Client) -> Result<(), Error> {
    if version(database, client).await? >= VERSION {
        return Ok(());
    }
    let run = async |sql: &str| database.in_time(client.batch_execute(sql)).await;
    let sql = "select current_setting('server_version_num')::int / 10000";
    if number(database, client, sql).await? < OLDEST_SERVER {
        return Err(database.away(&format!("it takes PostgreSQL {OLDEST_SERVER} or later")));
    }
    // Taken outside the transaction, which then sees the tables that another has made meanwhile.
    run(&format!("select pg_advisory_lock({LOCK_CLASS}, 0)")).await?;
    for (from, sql) in MIGRATIONS.iter().enumerate().skip(version(database, client).await?) {
        run(&format!("begin; {sql}; update clawmcp.state set version = {from} + 1; commit"))
            .await?;
    }
    run(&format!("select pg_advisory_unlock({LOCK_CLASS}, 0)")).await
}

/// Zero for an empty database.
async fn version(database: &Database, client: &Client) -> Result<usize, Error> {
    let has_tables =
        "select count(*)::int from pg_tables where (schemaname, tablename) = ('clawmcp', 'state')";
    if number(database, client, has_tables).await? == 0 {
        return Ok(0);
    }
    require(database, number(database, client, "select oldest_reader from clawmcp.state").await?)?;
    number(database, client, "select version from clawmcp.state").await
}

/// Fails if a later release has changed the tables so that this one cannot use them.
pub(crate) fn require(database: &Database, oldest_reader: usize) -> Result<(), Error> {
    if oldest_reader > VERSION {
        return Err(database.away("its tables are from a newer clawmcp; upgrade this one"));
    }
    Ok(())
}

async fn number(database: &Database, client: &Client, sql: &str) -> Result<usize, Error> {
    let rows = database.query_on(client, sql, Vec::new()).await?;
    let number = rows.first().and_then(|row| row.try_get::<_, i32>(0).ok()?.try_into().ok());
    number.ok_or_else(|| database.away("the table clawmcp.state is damaged; restore a backup"))
}

use serde::{Deserialize, Serialize};

use crate::{Error, Postgres};

const STATUS: &str = "
    select json_build_object(
        'serverVersion', current_setting('server_version'), 'schemaVersion', version,
        'secrets', (select count(*) from clawmcp.documents where kind = 'secret'),
        'signIns', (select count(*) from clawmcp.documents where kind = 'sign-in'),
        'historyBytes', pg_total_relation_size('clawmcp.history'),
        'processes', (select count(distinct id) from clawmcp.processes))::text
    from clawmcp.state";

/// What `store status` shows.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// That of PostgreSQL.
    pub server_version: String,
    /// That of our tables.
    pub schema_version: u32,
    /// How many it holds.
    pub secrets: usize,
    /// How many it holds.
    pub sign_ins: usize,
    /// With its indexes.
    pub history_bytes: u64,
    /// The other replicas and commands that are connected.
    pub processes: usize,
    /// Why this process cannot open secrets and sign-ins, if it cannot.
    pub key_problem: Option<String>,
}

impl Postgres {
    /// It blocks, and makes the tables if there are none.
    pub fn status(&self) -> Result<Status, Error> {
        let database = &self.0;
        let status = database.decode(&database.ask(STATUS, Vec::new())?)?.pop();
        let status = status.ok_or_else(|| database.away("it has no state"))?;
        Ok(Status { key_problem: database.key().err().map(|it| it.to_string()), ..status })
    }
}

//! A secret in OpenClaw's shared store, which is a table of its state database.

use std::path::Path;

use secrecy::SecretString;

use crate::Database;
use crate::credentials::secret;

const TABLE: &str = "secret_store_entries";
const QUERY: &str = "SELECT value FROM secret_store_entries \
    WHERE scope_kind = 'team' AND scope_id = '' AND name = ?1 AND deleted_at_ms IS NULL";

pub(super) fn resolve(state_dir: &Path, name: &str) -> Result<SecretString, String> {
    let rows = Database::state(state_dir)
        .select(TABLE, QUERY, [name], |row| row.get::<_, String>(0))
        .map_err(|error| error.to_string())?
        .ok_or_else(|| format!("OpenClaw has no database in {}", state_dir.display()))?;
    rows.first().and_then(|value| secret(value)).ok_or_else(|| {
        "OpenClaw's secret store has no such value (see `openclaw secrets store list`)".to_owned()
    })
}

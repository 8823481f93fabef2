//! A secret in OpenClaw's shared store, which is a table of its state database.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension};
use secrecy::SecretString;
use url::Url;

use crate::credentials::secret;

const QUERY: &str = "SELECT value FROM secret_store_entries \
    WHERE scope_kind = 'team' AND scope_id = '' AND name = ?1 AND deleted_at_ms IS NULL";

pub(super) fn resolve(state_dir: &Path, name: &str) -> Result<SecretString, String> {
    let path = state_dir.join("state").join("openclaw.sqlite");
    let unreadable = |cause: String| format!("{} cannot be read: {cause}", path.display());
    // The journal lies beside a link's target.
    let file = path.canonicalize().map_err(|error| unreadable(error.to_string()))?;
    let uri = Url::from_file_path(&file).map_err(|()| unreadable("unusable path".to_owned()))?;
    // Even a read-only connection creates `-wal` and `-shm`, unless the file is immutable.
    let mut journal = file.into_os_string();
    journal.push("-wal");
    let is_in_use = Path::new(&journal).exists();
    let mode = if is_in_use { "readonly_shm=1" } else { "immutable=1" };
    let value = select(&format!("{uri}?{mode}"), name);
    let value = value.map_err(|error| unreadable(error.to_string()))?;
    value.as_deref().and_then(secret).ok_or_else(|| {
        "OpenClaw's secret store has no such value (see `openclaw secrets store list`)".to_owned()
    })
}

fn select(uri: &str, name: &str) -> rusqlite::Result<Option<String>> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    // OpenClaw creates the table on first use.
    if !connection.table_exists(None, "secret_store_entries")? {
        return Ok(None);
    }
    connection.query_row(QUERY, [name], |row| row.get(0)).optional()
}

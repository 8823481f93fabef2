//! Reading one of OpenClaw's SQLite databases without creating or changing any file.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use clawmcp_credentials::{Error, ErrorKind};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};
use url::Url;

const BUSY_WAIT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct Database {
    path: PathBuf,
    /// The `user_version` of OpenClaw 2026.9.6. It rises with most releases, for other tables'
    /// sake, so a higher one matters only when a table of ours is gone.
    known_layout: i64,
}

impl Database {
    pub(super) fn state(state_dir: &Path) -> Self {
        Self { path: state_dir.join("state").join("openclaw.sqlite"), known_layout: 18 }
    }

    pub(super) fn agent(agent_dir: &Path) -> Self {
        Self { path: agent_dir.join("openclaw-agent.sqlite"), known_layout: 23 }
    }

    /// The rows of a query on `table`, or `None` if there is no database.
    pub(super) fn select<T>(
        &self,
        table: &str,
        query: &str,
        params: impl Params + Copy,
        read_row: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<Vec<T>>, Error> {
        let found = self.read(|connection| {
            if connection.table_exists(None, table)? {
                let mut statement = connection.prepare(query)?;
                return statement.query_map(params, &read_row)?.collect::<Result<_, _>>().map(Ok);
            }
            // OpenClaw creates some tables on first use.
            let layout: i64 =
                connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            Ok(if layout <= self.known_layout {
                Ok(Vec::new())
            } else {
                Err(self.unknown(format_args!("version {layout} has no table {table}")))
            })
        })?;
        found.transpose()
    }

    /// Accepts version 1, the only one that any of OpenClaw's token records has had.
    pub(super) fn check_format(&self, version: i64) -> Result<(), Error> {
        if version == 1 {
            Ok(())
        } else {
            Err(self.unknown(format_args!("format version {version}")))
        }
    }

    pub(super) fn unknown(&self, detail: impl Display) -> Error {
        let path = self.path.display();
        let message = format!(
            "OpenClaw's database {path} has a layout that this clawmcp does not know ({detail}). \
             Update clawmcp, or sign in with `clawmcp login` on an entry without oauth.authProfileId"
        );
        Error::new(ErrorKind::Store, message)
    }

    fn read<T>(
        &self,
        query: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            found => found.map_err(|error| self.unreadable(error))?,
        };
        // The journals lie beside a link's target.
        let file = fs::canonicalize(&self.path).map_err(|error| self.unreadable(error))?;
        let uri = Url::from_file_path(&file).map_err(|()| self.unreadable("unusable path"))?;
        let deadline = Instant::now() + BUSY_WAIT;
        loop {
            let before = at_rest(&file);
            // Even a read-only connection creates `-wal` and `-shm`, unless the file is immutable.
            let mode = if before.is_some() { "immutable=1" } else { "readonly_shm=1" };
            let result = open(&format!("{uri}?{mode}")).and_then(|connection| query(&connection));
            // An immutable read takes no lock, so it counts only if no writer came meanwhile.
            let was_disturbed = before.is_some() && before != at_rest(&file);
            let obstacle = match result {
                _ if was_disturbed => self.busy(),
                Ok(found) => return Ok(Some(found)),
                Err(error) => match error.sqlite_error_code() {
                    Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => {
                        self.busy()
                    }
                    // Also seen while OpenClaw opens or closes the database.
                    Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => self.unreadable(error),
                    None | Some(ErrorCode::Unknown) => return Err(self.unknown(cause(error))),
                    Some(_) => return Err(self.unreadable(error)),
                },
            };
            if Instant::now() >= deadline {
                return Err(obstacle);
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    fn busy(&self) -> Error {
        let path = self.path.display();
        let message =
            format!("OpenClaw's database {path} stayed busy for {BUSY_WAIT:?}. Try again");
        Error::new(ErrorKind::Store, message)
    }

    fn unreadable(&self, cause: impl Display) -> Error {
        let path = self.path.display();
        let message =
            format!("cannot read OpenClaw's database {path}: {cause}. Run `openclaw doctor`");
        Error::new(ErrorKind::Store, message)
    }
}

fn open(uri: &str) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    // The caller does the waiting, against one deadline.
    connection.busy_timeout(Duration::ZERO)?;
    Ok(connection)
}

/// The size and age of a database that has no journal, and so no writer.
fn at_rest(file: &Path) -> Option<(u64, SystemTime)> {
    let has_journal = ["-wal", "-journal"].iter().any(|suffix| {
        let mut journal = file.as_os_str().to_owned();
        journal.push(suffix);
        Path::new(&journal).exists()
    });
    let metadata = fs::metadata(file).ok().filter(|_| !has_journal)?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// SQLite's complaint, without the text of our query.
fn cause(error: rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    }
}

//! Reading one of OpenClaw's SQLite databases without creating or changing any file.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};
use url::Url;

const BUSY_WAIT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// One of the SQLite databases in which OpenClaw keeps tokens and secrets.
#[derive(Debug)]
pub struct Database {
    path: PathBuf,
    /// The `user_version` of OpenClaw 2026.9.6. It rises with most releases, for other tables'
    /// sake, so a higher one matters only when a table of ours is gone.
    known_layout: i64,
}

impl Database {
    /// The main database of a state directory.
    pub fn state(state_dir: &Path) -> Self {
        Self { path: state_dir.join("state").join("openclaw.sqlite"), known_layout: 18 }
    }

    /// The database of one agent.
    pub fn agent(agent_dir: &Path) -> Self {
        Self { path: agent_dir.join("openclaw-agent.sqlite"), known_layout: 23 }
    }

    /// The rows of a query on `table`, or `None` if there is no database.
    pub fn select<T>(
        &self,
        table: &str,
        query: &str,
        params: impl Params + Copy,
        read_row: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<Vec<T>>, DatabaseError> {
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
    pub fn check_format(&self, version: i64) -> Result<(), DatabaseError> {
        if version == 1 {
            Ok(())
        } else {
            Err(self.unknown(format_args!("format version {version}")))
        }
    }

    /// The error for content that we do not understand.
    pub fn unknown(&self, detail: impl Display) -> DatabaseError {
        self.error(Problem::UnknownLayout(detail.to_string()))
    }

    fn read<T>(
        &self,
        query: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, DatabaseError> {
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
                _ if was_disturbed => self.error(Problem::Busy),
                Ok(found) => return Ok(Some(found)),
                Err(error) => match error.sqlite_error_code() {
                    Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => {
                        self.error(Problem::Busy)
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

    fn unreadable(&self, cause: impl Display) -> DatabaseError {
        self.error(Problem::Unreadable(cause.to_string()))
    }

    fn error(&self, problem: Problem) -> DatabaseError {
        DatabaseError { path: self.path.clone(), problem }
    }
}

/// Why a [`Database`] gave no rows. The next step depends on what they were for.
#[derive(Debug, thiserror::Error)]
#[error("OpenClaw's database {} {problem}", path.display())]
pub struct DatabaseError {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("has a layout that this clawmcp does not know ({0})")]
    UnknownLayout(String),
    #[error("stayed busy for {BUSY_WAIT:?}")]
    Busy,
    #[error("cannot be read: {0}")]
    Unreadable(String),
}

/// For a server's token.
impl From<DatabaseError> for clawmcp_credentials::Error {
    fn from(error: DatabaseError) -> Self {
        let next_step = match error.problem {
            Problem::UnknownLayout(_) => {
                "Update clawmcp, or sign in with `clawmcp login` on an entry without oauth.authProfileId"
            }
            Problem::Busy => "Try again",
            Problem::Unreadable(_) => "Run `openclaw doctor`",
        };
        Self::new(clawmcp_credentials::ErrorKind::Store, format!("{error}. {next_step}"))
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

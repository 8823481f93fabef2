//! A scratch PostgreSQL server on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::http::free_port;

/// If it holds the URL of a server, each [`crate::TestHome`] gets a database there as its store.
pub const SERVER_VARIABLE: &str = "CLAWMCP_TEST_POSTGRES";
/// The key of every store that tests make.
pub const KEY: &str = "the-key-of-a-store-that-only-tests-use";
/// Its one user's. No output may show it.
pub const PASSWORD: &str = "pg-s3cr3t";

/// Dropping it stops it.
pub struct Postgres {
    directory: TempDir,
    port: u16,
}

impl Postgres {
    /// With nothing in it.
    pub fn start() -> Self {
        let this = Self { directory: tempfile::tempdir().unwrap(), port: free_port() };
        fs::write(this.path("password"), PASSWORD).unwrap();
        platform::hand_over(this.directory.path());
        let flags =
            "-D data -U team -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
        succeed(this.command("initdb").args(flags.split(' ')));
        this.configure(&format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\nmax_connections = 300",
            this.port
        ));
        this.resume();
        this
    }

    /// Adds lines to its settings, for its next start.
    pub fn configure(&self, lines: &str) {
        let path = self.path("data/postgresql.conf");
        fs::write(&path, format!("{}\n{lines}\n", fs::read_to_string(&path).unwrap())).unwrap();
    }

    /// Writes a file that only it can read, and gives its path.
    pub fn write_private(&self, name: &str, text: &str) -> PathBuf {
        let mut file = tempfile::NamedTempFile::new_in(self.directory.path()).unwrap();
        std::io::Write::write_all(&mut file, text.as_bytes()).unwrap();
        file.persist(self.path(name)).unwrap();
        platform::hand_over(&self.path(name));
        self.path(name)
    }

    /// That of the database `postgres`.
    pub fn url(&self) -> String {
        format!("postgres://team:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        succeed(self.command("pg_ctl").args(["-D", "data", "-m", "immediate", "stop"]));
    }

    /// Starts it again, and waits until it takes connections.
    pub fn resume(&self) {
        succeed(self.command("pg_ctl").args(["-D", "data", "-l", "log", "start"]));
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = platform::unprivileged(&program(name));
        command.current_dir(&self.directory).stdin(Stdio::null());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl").args(["-D", "data", "-m", "immediate", "stop"]).output();
    }
}

/// The rows that statements give, a line each.
pub fn sql(url: &str, statements: &str) -> String {
    succeed(Command::new(program("psql")).args(["-XqAt", "-d", url, "-c", statements]))
}

/// The URL of a new database on the server of this one.
pub fn create_database(url: &str) -> String {
    let name = format!("t{}", uuid::Uuid::new_v4().simple());
    sql(url, &format!("create database {name}"));
    format!("{}/{name}", url.rsplit_once('/').unwrap().0)
}

/// Debian keeps the server's programs off the path.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let programs = versions.map(|version| version.path().join("bin").join(name));
    programs.filter(|program| program.exists()).max().unwrap_or_else(|| name.into())
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL's programs; see docs/development.md");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// PostgreSQL refuses to run as root.
#[cfg(target_os = "linux")]
mod platform {
    use std::os::unix::fs::{MetadataExt, chown};
    use std::os::unix::process::CommandExt;

    use super::{Command, Path, fs};

    const NOBODY: u32 = 65534;

    fn is_root() -> bool {
        fs::metadata("/proc/self").unwrap().uid() == 0
    }

    /// The root of a user namespace cannot.
    fn can_switch() -> bool {
        is_root() && !fs::read_to_string("/proc/self/uid_map").unwrap().trim_end().ends_with(" 1")
    }

    pub(super) fn hand_over(path: &Path) {
        if can_switch() {
            chown(path, Some(NOBODY), None).unwrap();
        }
    }

    pub(super) fn unprivileged(program: &Path) -> Command {
        let mut command = Command::new(program);
        if can_switch() {
            command.uid(NOBODY);
        } else if is_root() {
            command = Command::new("unshare");
            command.arg(format!("--map-user={NOBODY}")).arg(program);
        }
        command
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::{Command, Path};

    pub(super) fn hand_over(_: &Path) {}

    pub(super) fn unprivileged(program: &Path) -> Command {
        Command::new(program)
    }
}

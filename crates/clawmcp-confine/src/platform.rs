//! Everything in this crate that differs between operating systems.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod landlock;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod seccomp;

use std::path::PathBuf;

pub(crate) use files::{create_private_dir, is_socket, link, remove_beneath, temporary_directory};

pub(crate) use self::imp::{SYSTEM, command, confined};
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
use self::landlock as imp;
#[cfg(target_os = "macos")]
use self::seatbelt as imp;
use crate::Error;

/// What every program may read and write.
pub(crate) const DEVICES: [&str; 5] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// All that a program may reach, by real paths.
#[cfg_attr(windows, expect(dead_code, reason = "nothing enforces them there"))]
pub(crate) struct Rules {
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) has_network: bool,
}

/// What this system confines programs with.
#[derive(Debug, Clone)]
pub struct Enforcement {
    mechanism: &'static str,
    /// Whether it keeps a program from signalling other processes.
    stops_signals: bool,
    /// Whether it tells one Unix socket from another. If not, a program gets none at all.
    selects_sockets: bool,
}

impl Enforcement {
    /// Fails if it can confine no program.
    pub fn of_this_system() -> Result<Self, Error> {
        imp::enforcement()
    }

    /// Its name, for people.
    pub fn mechanism(&self) -> &'static str {
        self.mechanism
    }

    /// How it falls short of the newest systems.
    pub fn gaps(&self) -> Vec<&'static str> {
        let gaps = [
            (self.stops_signals, "it can signal your other processes, which Linux 6.12 stops"),
            (
                self.selects_sockets,
                "it cannot use even its own Unix sockets, which Linux 7.1 allows",
            ),
        ];
        gaps.into_iter().filter(|(is_closed, _)| !is_closed).map(|(_, gap)| gap).collect()
    }

    /// Fails if it cannot grant one of these paths.
    pub(crate) fn check(&self, writable: &[PathBuf]) -> Result<(), Error> {
        match writable.iter().find(|path| !self.selects_sockets && is_socket(path)) {
            Some(socket) => Err(Error(format!(
                "{} is a socket, and only Linux 7.1 or newer can allow one socket alone",
                socket.display()
            ))),
            None => Ok(()),
        }
    }
}

#[cfg(not(any(target_os = "macos", all(target_os = "linux", target_pointer_width = "64"))))]
mod imp {
    use std::path::Path;
    use std::process::Command;

    use super::{Enforcement, Error, Rules};

    pub(crate) const SYSTEM: &[&str] = &[];

    fn unsupported() -> Error {
        Error(
            "that needs 64-bit Linux or macOS; run it under WSL 2 or in a container, or let it run \
             unconfined with `clawmcp configure NAME --no-confine`"
                .to_owned(),
        )
    }

    pub(super) fn enforcement() -> Result<Enforcement, Error> {
        Err(unsupported())
    }

    pub(crate) fn command(program: &Path, _: &Rules) -> Command {
        Command::new(program)
    }

    pub(crate) fn confined<T>(
        _: &Rules,
        _: &Enforcement,
        _: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        Err(unsupported())
    }
}

#[cfg(unix)]
mod files {
    use std::collections::BTreeMap;
    use std::fs::{DirBuilder, Permissions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt};
    use std::path::{Path, PathBuf};

    use cap_std::fs::Dir;
    use tempfile::TempDir;

    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// Not under the server's home, whose path is too long for a socket's.
    pub(crate) fn temporary_directory() -> io::Result<TempDir> {
        let owner_only = Permissions::from_mode(0o700);
        tempfile::Builder::new().prefix("mcp-server-").permissions(owner_only).tempdir()
    }

    pub(crate) fn is_socket(path: &Path) -> bool {
        path.metadata().is_ok_and(|it| it.file_type().is_socket())
    }

    /// Removes a directory under `home`, and follows no link to the outside on the way.
    pub(crate) fn remove_beneath(home: &Path, place: &str) -> io::Result<()> {
        Dir::open_ambient_dir(home, cap_std::ambient_authority())?.remove_dir_all(place)
    }

    /// Removes the `stale` links under `home`, and makes the `wanted` ones.
    pub(crate) fn link(
        home: &Path,
        stale: &[PathBuf],
        wanted: &BTreeMap<PathBuf, PathBuf>,
    ) -> io::Result<()> {
        // The server writes here too, and a `Dir` follows none of its links to the outside.
        let home = Dir::open_ambient_dir(home, cap_std::ambient_authority())?;
        for place in stale.iter().filter(|place| home.read_link_contents(place).is_ok()) {
            clawmcp_config::files::if_present(home.remove_file(place))?;
        }
        for (place, target) in wanted {
            let is_there = || home.read_link_contents(place).is_ok_and(|now| now == *target);
            if is_there() {
                continue;
            }
            if let Some(parent) = place.parent().filter(|it| it.file_name().is_some()) {
                home.create_dir_all(parent)?;
            }
            if home.symlink_metadata(place).is_ok() && !is_there() {
                let unused = clawmcp_config::Token::random_hex();
                let aside = place.with_added_extension(format!("own-{:.6}", unused.expose()));
                home.rename(place, &home, aside)?;
            }
            // Another process may be starting the same server.
            home.symlink_contents(target, place)
                .or_else(|error| is_there().then_some(()).ok_or(error))?;
        }
        Ok(())
    }
}

/// No policy can be made here, so nothing calls for these.
#[cfg(not(unix))]
mod files {
    use std::collections::BTreeMap;
    use std::io;
    use std::path::{Path, PathBuf};

    pub(crate) use tempfile::tempdir as temporary_directory;

    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        std::fs::create_dir_all(path)
    }

    pub(crate) fn is_socket(_: &Path) -> bool {
        false
    }

    pub(crate) fn remove_beneath(_: &Path, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn link(_: &Path, _: &[PathBuf], _: &BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

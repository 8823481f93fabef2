//! A policy with its directories made, ready to start a program.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use clawmcp_config::files;
use tempfile::TempDir;

use crate::paths::real;
use crate::platform::{self, Rules};
use crate::{Error, Policy};

const MAX_RECORD_BYTES: u64 = 4 * 1024 * 1024;

/// Dropping it removes the temporary directory, so it must outlast the program.
pub struct Sandbox {
    policy: Policy,
    rules: Rules,
    temporary: TempDir,
}

clawmcp_config::opaque_debug!(Sandbox);

impl Sandbox {
    /// Makes the program's home, and a temporary directory for this one start.
    pub fn new(policy: Policy) -> Result<Self, Error> {
        let home = &policy.home;
        platform::create_private_dir(home).map_err(Error::at(home))?;
        update_links(&policy).map_err(Error::at(home))?;
        let temporary =
            platform::temporary_directory().map_err(Error::at(&std::env::temp_dir()))?;
        let mut write = [policy.writable(), &[home.clone(), real(temporary.path())]].concat();
        write.extend(policy.package.as_ref().map(|package| package.directory.clone()));
        let read = [policy.readable(), &policy.implied].concat();
        let rules = Rules { read, write, has_network: policy.has_network };
        Ok(Self { policy, rules, temporary })
    }

    /// What it enforces.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The command for `program`, in its directory. It is confined only through [`Self::spawn`].
    pub fn command(&self, program: &Path) -> Command {
        let mut command = platform::command(program, &self.rules);
        command.current_dir(self.policy.directory.as_ref().unwrap_or(&self.policy.home));
        command
    }

    /// What leads programs to their own directories. The entry's `env` may override these.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let Policy { home, package, has_network, .. } = &self.policy;
        let mut variables = vec![("HOME", home.into()), ("TMPDIR", self.temporary.path().into())];
        if !has_network {
            variables.extend([("npm_config_offline", "true".into()), ("UV_OFFLINE", "1".into())]);
        }
        let caches = package.iter().flat_map(crate::download::Package::variables);
        variables.extend(caches.map(|(name, path)| (name, path.into())));
        variables
    }

    /// The `PATH` to give it, in the place of the one in its request.
    pub fn search_path(&self) -> &OsString {
        &self.policy.search_path
    }

    /// Runs `spawn`, perhaps on another thread, so that the process that it starts is confined.
    pub fn spawn<T: Send>(&self, spawn: impl FnOnce() -> T + Send) -> Result<T, Error> {
        platform::confined(&self.rules, &self.policy.enforcement, spawn)
    }
}

/// Has `~/x` mean to the program what it means to the user, for each `x` that it may reach.
fn update_links(policy: &Policy) -> io::Result<()> {
    // A link that stayed after its grant would turn a missing file into a refused one.
    let record = policy.home.with_extension("links");
    let before =
        files::if_present(files::read_text(&record, MAX_RECORD_BYTES))?.unwrap_or_default();
    let now: String =
        policy.links.keys().filter_map(|place| place.to_str()).flat_map(|it| [it, "\0"]).collect();
    let stale = before.split_terminator('\0').map(PathBuf::from);
    let stale: Vec<_> = stale.filter(|place| !policy.links.contains_key(place)).collect();
    platform::link(&policy.home, &stale, &policy.links)?;
    if now == before { Ok(()) } else { files::write_private(&record, now) }
}

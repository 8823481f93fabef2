//! Which clients get the same instance of a server.

use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clawmcp_config::schema::Share;
use clawmcp_config::{Environment, Launch, Server};
use indexmap::IndexSet;
use serde_json::Value;

use super::{Identity, Owner};
use crate::wire::inherited_variables;
use crate::{PoolOptions, platform};

#[derive(Clone, PartialEq)]
pub(super) struct Key {
    pub(super) config_file: PathBuf,
    pub(super) name: String,
    pub(super) circle: Circle,
    pub(super) idle_ttl: Option<Duration>,
    launch: Value,
    /// Empty where only one client is served, however it comes.
    capabilities: Value,
    /// Empty unless the circle is a project.
    variables: Vec<(String, String)>,
    path: Vec<PathBuf>,
    /// A directory that is made anew is another one, and the old process is still in the old one.
    directory_id: Option<u64>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Circle {
    User,
    Project(PathBuf),
    Client(Owner),
}

impl Key {
    pub(super) fn new(server: &Server, who: &Identity, options: &PoolOptions) -> Self {
        let is_program = matches!(server.launch(), Some(Launch::Stdio(_)));
        let usual = if is_program { Share::Project } else { Share::User };
        let circle = match server.share().unwrap_or(usual) {
            Share::User => Circle::User,
            Share::Project => Circle::Project(who.directory.clone()),
            Share::Client => Circle::Client(who.owner.clone()),
        };
        let nothing = Environment::default();
        let is_inherited = is_program && matches!(circle, Circle::Project(_));
        let environment = if is_inherited { &options.environment } else { &nothing };
        // A server has no terminal, so `TERM` is no reason for a second copy.
        let variables = inherited_variables(environment)
            .filter(|(name, _)| !["PATH", "TERM"].contains(name))
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let is_private = matches!(circle, Circle::Client(_));
        Self {
            config_file: who.config_file.clone(),
            name: server.name().to_owned(),
            idle_ttl: options.idle_ttl,
            launch: server.expose_launch(),
            capabilities: if is_private { Value::Null } else { options.capabilities().clone() },
            variables: variables.collect(),
            path: search_path(environment),
            directory_id: platform::file_id(&who.directory).filter(|_| circle != Circle::User),
            circle,
        }
    }

    /// Whether both may stand for one entry and the same clients, who would expect one process.
    pub(super) fn is_rival(&self, other: &Self) -> bool {
        let is_reshared = discriminant(&self.circle) != discriminant(&other.circle);
        self.config_file == other.config_file
            && (self.name == other.name || self.launch == other.launch)
            && (self.circle == other.circle || is_reshared)
    }
}

/// The directories that `PATH` leads to. Version managers give each shell a link of its own to the
/// same one, and Codex adds a directory for each of its processes.
fn search_path(environment: &Environment) -> Vec<PathBuf> {
    let is_of_codex = |directory: &Path| {
        directory.file_name().is_some_and(|it| it.to_string_lossy().starts_with("codex-arg0"))
    };
    let directories = environment.var("PATH").into_iter().flat_map(std::env::split_paths);
    let real = directories.filter(|it| !is_of_codex(it)).map(|it| environment.locate(it));
    let real: IndexSet<_> = real.map(|it| it.canonicalize().unwrap_or(it)).collect();
    real.into_iter().collect()
}

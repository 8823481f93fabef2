//! What is enforced on a confined server, for `status` and `doctor`.

use std::path::{Path, PathBuf};

use clawmcp_config::{Config, SavedServer, Server, redact};
use clawmcp_pool::{Policy, PoolOptions};
use serde::Serialize;

use crate::Level;

/// As JSON, a server's `confinement` in `status --json`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Confinement {
    /// What enforces it. `None` if there is a `problem`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enforced_by: Option<&'static str>,
    /// The named paths that it may read.
    pub read: Vec<String>,
    /// Those that it may also change.
    pub write: Vec<String>,
    /// Whether it may use the network.
    pub network: bool,
    /// Its own home directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// How this system falls short of the newest.
    pub gaps: Vec<&'static str>,
    /// Why it cannot be confined, and so does not start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// A path among its arguments that it cannot read, with the cure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Confinement {
    /// `None` unless the server is confined. Starts nothing and writes nothing.
    pub fn of(server: &Server, config: &Config) -> Option<Self> {
        let policy = match policy(server, config)? {
            Ok(policy) => policy,
            Err(error) => {
                return Some(Self { problem: Some(error.to_string()), ..Self::default() });
            }
        };
        let shown = |path: &Path| server.redactor().apply(&path.to_string_lossy());
        let all = |paths: &[PathBuf]| paths.iter().map(|path| shown(path)).collect();
        Some(Self {
            enforced_by: Some(policy.enforcement().mechanism()),
            read: all(policy.readable()),
            write: all(policy.writable()),
            network: policy.has_network(),
            home: Some(shown(policy.home())),
            gaps: policy.enforcement().gaps(),
            problem: None,
            warning: policy.argument_hint().map(|hint| server.redactor().apply(&hint)),
        })
    }

    /// The flag that would help, if `complaint` tells of something that the server was refused.
    pub fn hint(server: &Server, config: &Config, complaint: &str) -> Option<String> {
        Some(server.redactor().apply(&policy(server, config)?.ok()?.hint(complaint)?))
    }

    /// What the user should know of a saved server's confinement.
    pub fn findings(saved: &SavedServer, config: &Config) -> Vec<(Level, String)> {
        let Some(this) = saved.server().and_then(|server| Self::of(server, config)) else {
            return Vec::new();
        };
        let unwrapped = saved.wrapper().is_none().then(|| {
            format!(
                "OpenClaw's own agent starts it unconfined, until you run `clawmcp export openclaw \
                 {} --write`",
                redact::shell_word(saved.name())
            )
        });
        let notes = this.gaps.into_iter().map(str::to_owned).chain(unwrapped);
        let faults = [(Level::Error, this.problem), (Level::Warning, this.warning)];
        let faults = faults.into_iter().filter_map(|(level, message)| Some((level, message?)));
        faults.chain(notes.map(|note| (Level::Info, note))).collect()
    }
}

fn policy(server: &Server, config: &Config) -> Option<Result<Policy, clawmcp_pool::Error>> {
    let options = server.is_confined().then(|| PoolOptions::from_config(config))?;
    clawmcp_pool::confinement(server, &options)
}

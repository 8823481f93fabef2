use std::path::PathBuf;
use std::{fmt, io};

use serde::Serialize;

use crate::KeyPath;
use crate::document::SyntaxError;

/// Why the config could not be found, read or changed. No file is left half changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// There is no home directory to look in.
    #[error("no home directory is known; set HOME or OPENCLAW_HOME")]
    NoHome,
    /// A profile name that cannot be part of a directory name.
    #[error("`{0}` is not a profile name; use letters, digits, `_` and `-`")]
    Profile(String),
    /// A file could not be read.
    #[error("could not read {}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// A file could not be written.
    #[error("could not write {}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// A file is not JSON5.
    #[error("{}:{error}", path.display())]
    #[non_exhaustive]
    Syntax {
        /// The file.
        path: PathBuf,
        /// The place and the cause.
        error: SyntaxError,
    },
    /// An `$include` cannot be followed.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    Include {
        /// The file that holds the `$include`.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Values break the schema.
    #[error("{}", list(.0))]
    Invalid(Vec<Issue>),
    /// Text that is not a path such as `mcp.servers["a.b"].args[0]`.
    #[error("`{0}` is not a config path; write it like mcp.servers[\"my.server\"].args[0]")]
    #[doc(hidden)]
    KeyPath(String),
    /// The environment forbids writes.
    #[error("the config is read-only because {0} is set; change it at its source")]
    ReadOnly(&'static str),
    /// Another process held the write lock for too long.
    #[error("another process is writing the config; try again, or remove {} if none is", lock.display())]
    #[non_exhaustive]
    Locked {
        /// The lock file.
        lock: PathBuf,
    },
    /// A program that ignores the lock changed a file during the edit.
    #[error("{} changed while it was being edited; try again", path.display())]
    #[non_exhaustive]
    Conflict {
        /// The file.
        path: PathBuf,
    },
    /// An editor's text of the `mcp` section cannot be read.
    #[error("{0}")]
    #[doc(hidden)]
    SectionSyntax(SyntaxError),
    /// The `mcp` section has changed since an editor read it.
    #[error("the `mcp` section has changed since it was read")]
    #[doc(hidden)]
    Stale,
    /// The edited value is merged from several files, and no single one owns it.
    #[error("that value is merged from several `$include` files; edit them by hand")]
    Merged,
}

/// One thing that is wrong with one value. The message never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Issue {
    /// The value's place in the config.
    pub path: KeyPath,
    /// What is wrong.
    pub message: String,
    /// `FILE:LINE:COLUMN`, for a value that came from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

impl Issue {
    pub(crate) fn new(path: KeyPath, message: impl Into<String>) -> Self {
        Self { path, message: message.into(), location: None }
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}: {}", self.path, self.message)
    }
}

impl ConfigError {
    /// [`Self::Write`], for the other crates.
    #[doc(hidden)]
    pub fn write(path: PathBuf, source: io::Error) -> Self {
        Self::Write { path, source }
    }

    /// [`Self::Conflict`], for the other crates.
    #[doc(hidden)]
    pub fn conflict(path: PathBuf) -> Self {
        Self::Conflict { path }
    }
}

#[doc(hidden)]
impl From<Issue> for ConfigError {
    fn from(issue: Issue) -> Self {
        Self::Invalid(vec![issue])
    }
}

fn list(issues: &[Issue]) -> String {
    issues.iter().map(Issue::to_string).collect::<Vec<_>>().join("\n")
}

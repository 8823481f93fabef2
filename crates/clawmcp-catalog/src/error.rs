use std::path::PathBuf;

use clawmcp_config::redact::shell_word;

/// Why nothing was found, installed or upgraded. The config and the secrets are as they were.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The config could not be read or changed.
    #[error(transparent)]
    Registry(#[from] clawmcp_registry::Error),
    /// The catalog did not answer, or not as a catalog does.
    #[error("the catalog at {url} failed: {problem}")]
    Catalog {
        /// Its address.
        url: String,
        /// What went wrong.
        problem: String,
    },
    /// The catalog has no such server or version.
    #[error("the catalog at {url} does not list `{wanted}`")]
    NotListed {
        /// Its address.
        url: String,
        /// The name, with the version if one was given.
        wanted: String,
    },
    /// The catalog has deleted this version.
    #[error("{0} was withdrawn from the catalog, which is often for malware{1}")]
    Withdrawn(String, String),
    /// A file is not a `server.json`.
    #[error("cannot use {}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// None of a server's packages and remotes will do. The text says why, for each.
    #[error("{0}")]
    Unusable(String),
    /// Something that the user gave cannot be used. The text quotes no value.
    #[error("{0}")]
    Invalid(String),
    /// Required inputs have no value: a line about each.
    #[error("nothing was saved, because it needs:\n{}", .0.join("\n"))]
    Missing(Vec<String>),
    /// An entry of this name exists already.
    #[error("an MCP server named `{0}` exists already")]
    Taken(String),
    /// The server did not answer its probe.
    #[error("{0}")]
    Probe(String),
    /// The entry does not say where it came from.
    #[error("`{0}` was not installed from a catalog or a server.json")]
    NotInstalled(String),
    /// Both the user and the publisher have changed this key of the entry.
    #[error("its `{0}` was edited by hand, and the new version changes that too")]
    Edited(&'static str),
    /// Another process has changed what the plan relied on.
    #[error("{0} was changed meanwhile, so nothing was saved; try again")]
    Overtaken(String),
}

impl From<clawmcp_config::ConfigError> for Error {
    fn from(error: clawmcp_config::ConfigError) -> Self {
        Self::Registry(error.into())
    }
}

impl Error {
    /// The next step on the command line.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Registry(error) => return error.hint(),
            Self::Catalog { .. } => "try again, or name another catalog with --catalog".to_owned(),
            Self::NotListed { .. } => "`clawmcp search WORD` shows names and versions".to_owned(),
            Self::Missing(_) => "give each with --input KEY=VALUE, or use a terminal".to_owned(),
            Self::Taken(name) => format!(
                "choose another with --name, or run `clawmcp upgrade {}` if it is this server",
                shell_word(name)
            ),
            Self::NotInstalled(_) => "change its version with `clawmcp configure`".to_owned(),
            Self::Edited(_) => "--force replaces your edit".to_owned(),
            _ => return None,
        })
    }
}

use std::path::PathBuf;

use clawmcp_config::ConfigError;
use clawmcp_config::redact::shell_word;

/// Why the registry refused a request. The config is as it was, unless the variant says otherwise.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config could not be read or written.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The config was changed, but the tokens of a server that it no longer has are still stored.
    #[error("the config was changed, but an old sign-in could not be erased")]
    Orphan(#[source] clawmcp_credentials::Error),
    /// The store of secrets cannot be used.
    #[error(transparent)]
    #[doc(hidden)]
    Secret(clawmcp_credentials::Error),
    /// No entry has this name.
    #[error("no MCP server named `{name}` in {}", path.display())]
    #[non_exhaustive]
    UnknownServer {
        /// The name that was asked for.
        name: String,
        /// The config file.
        path: PathBuf,
        /// A saved name that is spelt much like it.
        closest: Option<String>,
    },
    /// An entry of this name exists already.
    #[error("an MCP server named `{0}` exists already")]
    Exists(String),
    /// The entry is switched off.
    #[error("MCP server `{0}` is disabled")]
    Disabled(String),
    /// The entry's `clawmcp.projects` keeps it from the caller's directory.
    #[error("MCP server `{name}` is offered only in {}", projects.join(", "))]
    #[non_exhaustive]
    #[doc(hidden)]
    OtherProject {
        /// The server.
        name: String,
        /// Its directories.
        projects: Vec<String>,
    },
    /// A name with nothing in it.
    #[error("a server needs a name")]
    BlankName,
    /// Another client's whole file was given in place of one entry.
    #[error("that is a list of servers under `{0}`, not one server")]
    Wrapper(&'static str),
    /// A tool cannot be switched by itself, because a pattern stands for others too.
    #[error(
        "`{tool}` cannot be switched alone, since `{pattern}` is a pattern; edit the server's `toolFilter`"
    )]
    #[non_exhaustive]
    #[doc(hidden)]
    ToolPattern {
        /// The tool.
        tool: String,
        /// The pattern.
        pattern: String,
    },
    /// The config lists no agent with this id.
    #[error("the config has no agent named `{id}`; it has: {}", known.join(", "))]
    #[non_exhaustive]
    UnknownAgent {
        /// The id that was asked for.
        id: String,
        /// The ids that the config has.
        known: Vec<String>,
    },
    /// The `tools` or `agents` settings cannot be understood.
    #[error("cannot apply the agent's tool policy: {key}: {problem}")]
    #[non_exhaustive]
    ToolPolicy {
        /// The setting's path.
        key: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl Error {
    /// The next step on the command line.
    #[doc(hidden)]
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::UnknownServer { closest: Some(closest), .. } => {
                format!("did you mean `{closest}`?")
            }
            Self::UnknownServer { .. } => "`clawmcp list` shows the saved servers".to_owned(),
            Self::Exists(name) => format!(
                "change it with `clawmcp configure {}`, or replace it with `clawmcp set`",
                shell_word(name)
            ),
            Self::Disabled(name) => {
                format!("run `clawmcp configure {} --enable`", shell_word(name))
            }
            Self::OtherProject { name, .. } => format!(
                "work there, or offer it here too with `clawmcp configure {} --project .`",
                shell_word(name)
            ),
            Self::Wrapper(_) => {
                "save it to a file and run `clawmcp import FILE`, or give just one server's object"
                    .to_owned()
            }
            Self::Config(ConfigError::Syntax { .. }) => {
                "the file was not changed; mend it at that line and column".to_owned()
            }
            _ => return None,
        })
    }
}

use std::io;
use std::path::{Path, PathBuf};

/// Why the service could not be used, started or stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing listens.
    #[error("the service is not running")]
    NotRunning,
    /// Another process is the service of this state directory.
    #[error("the service is running already")]
    Running,
    /// It takes connections, and says nothing.
    #[error("the service does not answer")]
    Silent,
    /// It is of an older version than this program.
    #[error("the service is of an older version")]
    Outdated,
    /// It was started, and ended for this reason.
    #[error("the service could not be started: {0}")]
    NotStarted(String),
    /// It will not do what was asked.
    #[error("{message}")]
    Refused {
        /// Why.
        message: String,
        /// The next step.
        hint: Option<String>,
    },
    /// A file or a socket failed.
    #[error("could not use {}: {cause}", path.display())]
    Io {
        /// Which.
        path: PathBuf,
        /// How.
        cause: io::Error,
    },
}

impl Error {
    /// For `map_err`.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn refused(reason: impl std::fmt::Display) -> Self {
        Self::Refused { message: reason.to_string(), hint: None }
    }

    pub(crate) fn with_hint(&self) -> String {
        self.hint().map_or_else(|| self.to_string(), |hint| format!("{self}; {hint}"))
    }

    /// The next step on the command line.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NotRunning => "`clawmcp service start` starts it".into(),
            Self::Running => "`clawmcp service stop` stops it".into(),
            Self::Silent | Self::Outdated => "`clawmcp service restart` replaces it".into(),
            Self::NotStarted(_) => "`clawmcp service run` runs it in the foreground".into(),
            Self::Refused { hint, .. } => return hint.clone(),
            Self::Io { .. } => return None,
        })
    }
}

impl From<clawmcp_registry::Error> for Error {
    fn from(error: clawmcp_registry::Error) -> Self {
        Self::Refused { message: error.to_string(), hint: error.hint() }
    }
}

impl From<clawmcp_hub::Error> for Error {
    fn from(error: clawmcp_hub::Error) -> Self {
        match error {
            clawmcp_hub::Error::Registry(error) => error.into(),
            other => Self::refused(other),
        }
    }
}

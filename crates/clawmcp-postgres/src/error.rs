use std::io;

/// Why the store cannot be used. The message holds no password and no key.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// A variable is missing or wrong.
    #[error("{0}")]
    Settings(String),
    /// It cannot be reached, or has refused. That may pass.
    #[error("{0}")]
    Away(String),
    /// It will never take this value.
    #[error("{0}")]
    Unstorable(String),
}

impl From<Error> for clawmcp_oversight::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Away(reason) => Self::Away(reason),
            Error::Settings(problem) | Error::Unstorable(problem) => {
                Self::Unusable { place: "the store".to_owned(), problem }
            }
        }
    }
}

impl From<Error> for clawmcp_credentials::Error {
    fn from(error: Error) -> Self {
        Self::new(clawmcp_credentials::ErrorKind::Store, error.to_string())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

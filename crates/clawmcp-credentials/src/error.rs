/// Why there is no token. The message names the next step and holds no secret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What went wrong, as far as a caller would act differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The user has to sign in.
    LoginRequired,
    /// The server's entry does not allow this.
    Settings,
    /// The store or the keychain cannot be used now. What it holds is kept.
    Store,
    /// The stored record cannot be read. Signing in again sets it aside.
    Damaged,
    /// A host did not answer. The sign-in is kept.
    Unreachable,
    /// The authorization server refused, or broke a rule of OAuth.
    Refused,
}

impl Error {
    /// An error for a store or a profile source of your own.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

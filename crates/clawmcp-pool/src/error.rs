use std::fmt;

use clawmcp_config::redact::Redactor;
use serde_json::json;

use crate::RpcError;
use crate::rpc::code;

/// The member of an error's data that holds its place in [`RELAYED_KINDS`].
const KIND: &str = "clawmcp/kind";
/// Another version reads these too, so a new one goes last.
const RELAYED_KINDS: [ErrorKind; 8] = [
    ErrorKind::NotFound,
    ErrorKind::Settings,
    ErrorKind::Unreachable,
    ErrorKind::Unauthorized,
    ErrorKind::Closed,
    ErrorKind::Timeout,
    ErrorKind::TooLarge,
    ErrorKind::Protocol,
];

/// Why a server could not be reached or did not answer. The message holds no secret.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    rpc: Option<Box<RpcError>>,
    is_superseded: bool,
}

/// What went wrong, as far as a caller would act differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No such server or tool is offered.
    NotFound,
    /// The entry cannot be used as it is written.
    Settings,
    /// The program could not be started, or the host could not be reached.
    Unreachable,
    /// The server wants credentials, or refused the ones it got.
    Unauthorized,
    /// The server exited, hung up or forgot the session. The next request connects again.
    Closed,
    /// The server did not answer in time.
    Timeout,
    /// The server sent more than a stated limit allows.
    TooLarge,
    /// The server did not speak MCP.
    Protocol,
    /// The server answered with a JSON-RPC error.
    Rpc,
    /// The hook of [`crate::PoolOptions::before_call`] said no, and nothing was sent.
    Refused,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), rpc: None, is_superseded: false }
    }

    pub(crate) fn superseded() -> Self {
        Self { is_superseded: true, ..Self::new(ErrorKind::Closed, "its entry has changed") }
    }

    /// Whether nothing was sent, because a later pool has taken the server over.
    #[doc(hidden)]
    pub fn is_superseded(&self) -> bool {
        self.is_superseded
    }

    /// Whether it is the server's own error of this number.
    #[doc(hidden)]
    pub fn has_code(&self, code: i32) -> bool {
        self.rpc().is_some_and(|rpc| rpc.code == code)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The server's own error, for [`ErrorKind::Rpc`]. It is unchanged, so it is not for a log.
    pub fn rpc(&self) -> Option<&RpcError> {
        self.rpc.as_deref()
    }

    /// For a pool that has dialed this process. A server's own error passes as it is.
    pub(crate) fn to_relayed(&self) -> RpcError {
        let kind = RELAYED_KINDS.iter().position(|kind| *kind == self.kind);
        let own =
            || RpcError::new(code::INTERNAL_ERROR, &self.message).with_data(json!({KIND: kind}));
        self.rpc().cloned().unwrap_or_else(own)
    }

    pub(crate) fn from_relayed(rpc: RpcError) -> Self {
        let place = rpc.data.as_ref().and_then(|data| usize::try_from(data[KIND].as_u64()?).ok());
        match place.and_then(|place| RELAYED_KINDS.get(place)) {
            Some(kind) => Self::new(*kind, rpc.message),
            None => rpc.into(),
        }
    }

    /// A refused handshake is not the server's answer to the request that was waiting for it.
    pub(crate) fn about_connecting(self) -> Self {
        if self.kind == ErrorKind::Rpc {
            Self::new(ErrorKind::Protocol, self.message)
        } else {
            self
        }
    }

    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.message = reword(&self.message);
        self
    }

    pub(crate) fn redacted(self, redactor: &Redactor) -> Self {
        self.reworded(|message| shortened(&redactor.apply(message), 4000))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind)
            .field("message", &self.message)
            .finish_non_exhaustive()
    }
}

#[doc(hidden)]
impl From<clawmcp_credentials::Error> for Error {
    fn from(error: clawmcp_credentials::Error) -> Self {
        let kind = match error.kind() {
            clawmcp_credentials::ErrorKind::Settings => ErrorKind::Settings,
            clawmcp_credentials::ErrorKind::Unreachable => ErrorKind::Unreachable,
            _ => ErrorKind::Unauthorized,
        };
        Self::new(kind, error.to_string())
    }
}

#[doc(hidden)]
impl From<RpcError> for Error {
    fn from(rpc: RpcError) -> Self {
        let message = format!("{} (error {})", rpc.message, rpc.code);
        Self { rpc: Some(Box::new(rpc)), ..Self::new(ErrorKind::Rpc, message) }
    }
}

/// Cut text only after redacting it, or half a secret would no longer be recognised.
pub(crate) fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
    }
}

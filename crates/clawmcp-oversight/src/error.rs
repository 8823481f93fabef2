use crate::ClientName;

/// Why nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something that is stored cannot be read, understood or written.
    #[error("{place}: {problem}")]
    Unusable {
        /// Its path, or its place in a shared store.
        place: String,
        /// Why.
        problem: String,
    },
    /// A shared store cannot be used now, for this reason.
    #[error("{0}")]
    Away(String),
    /// The name is taken.
    #[error(
        "there is a client named `{0}` already; `clawmcp clients rotate {0}` gives it a new token"
    )]
    ClientExists(ClientName),
    /// No client has the name.
    #[error("no client is named `{0}`; `clawmcp clients list` shows them")]
    UnknownClient(ClientName),
    /// The name is a person's or a group's.
    #[error("`{0}` signs in at the identity provider, and has no token of ours")]
    HasNoToken(ClientName),
    /// Nothing waits under the id.
    #[error("no call waits for the approval `{0}`: it has been answered, cancelled or has expired")]
    NotWaiting(String),
    /// One client has as many approvals as it may.
    #[error("{0} of this client's calls are waiting already")]
    TooManyWaiting(usize),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn at<P: ToString>(place: String) -> impl FnOnce(P) -> Self {
        move |problem| Self::Unusable { place, problem: problem.to_string() }
    }
}

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clawmcp_config::ShortToken;

/// Why a console could not start, or be found.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is reachable from the network, and nothing would encrypt the traffic.
    #[error(
        "{0} is not loopback, and whoever reaches the console can run commands; \
         give --tls-cert and --tls-key, or the HTTPS --origin of a reverse proxy"
    )]
    Exposed(IpAddr),
    /// Another program has the port.
    #[error(
        "{0} is in use; choose another port, or run `clawmcp console --link` if that is a console"
    )]
    PortTaken(SocketAddr),
    /// Another program has the sandbox's port.
    #[error("{0} is in use; choose another port for the Apps' sandbox with --sandbox-port")]
    SandboxPortTaken(SocketAddr),
    /// The sandbox's origin is unsafe or malformed.
    #[error("the sandbox origin cannot be used: {0}; give it a host or a port of its own")]
    Sandbox(String),
    /// Another program has the launch listener's port.
    #[error("{0} is in use; choose another port for \"Open app\" links with --launch-port")]
    LaunchPortTaken(SocketAddr),
    /// The launch origin is unsafe, or of no use to a channel.
    #[error("--launch-origin cannot be used: {0}")]
    LaunchOrigin(&'static str),
    /// The address cannot be listened on.
    #[error("could not listen on {address}")]
    #[non_exhaustive]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The cause.
        source: io::Error,
    },
    /// A file of our own cannot be used.
    #[error("cannot use {}: {problem}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A token could be guessed.
    #[error(transparent)]
    ShortToken(#[from] ShortToken),
    /// The hub's clients would hold the key to the config.
    #[error("the hub's token must differ from the console's, which can edit the config")]
    SameTokens,
    /// No console has announced itself in this state directory.
    #[error("no console is running; start one with `clawmcp console`")]
    NotRunning,
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>, problem: impl std::fmt::Display) -> Self {
        Self::File { path: path.into(), problem: problem.to_string() }
    }
}

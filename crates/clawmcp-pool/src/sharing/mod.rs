//! One server for many clients.
//!
//! In the service, each client's pool is a [`Tenant`] of one [`Commons`], which owns the servers. A
//! pool in another process reaches them through a [`Dialer`], and is served as a [`Guest`].

mod commons;
mod condition;
mod guest;
mod key;
mod occupants;
mod succession;
mod tenant;

use clawmcp_config::Server;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::commons::{Commons, Resident};
pub use self::condition::{Condition, Phase};
pub use self::guest::Guest;
pub(crate) use self::occupants::Occupants;
pub(crate) use self::succession::Predecessor;
pub use self::tenant::{Identity, Owner, Tenant};
use crate::PoolOptions;
pub use crate::platform::hold_until_servers_are_gone;

/// Why a request has no answer.
pub const SERVICE_GONE: &str = "the clawmcp service stopped before the answer came. The request \
    may have been carried out, and was not repeated. The next one starts the service again";

/// A connection to another process.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// Leads to the process that runs servers for a pool.
pub trait Dialer: Send + Sync {
    /// Whether this server is to be reached there, if it is needed now.
    fn takes(&self, server: &Server) -> bool;

    /// A connection at whose other end a [`Guest`] is served, or the reason why there is none.
    fn dial<'a>(
        &'a self,
        server: &'a Server,
        options: &'a PoolOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Stream>, String>>;
}

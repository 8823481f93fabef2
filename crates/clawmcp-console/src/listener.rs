//! One of the console's ports, with the console's errors.

use std::io;
use std::net::SocketAddr;

use axum::Router;

use crate::{Error, Tls};

pub(crate) struct Listener(clawmcp_listener::Listener);

impl Listener {
    pub(crate) async fn bind(address: SocketAddr, tls: Option<Tls>) -> Result<Self, Error> {
        let bound = clawmcp_listener::Listener::bind(address, tls.map(|tls| tls.config)).await;
        bound.map(Self).map_err(|source| match source.kind() {
            io::ErrorKind::AddrInUse => Error::PortTaken(address),
            _ => Error::Listen { address, source },
        })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.address()
    }

    pub(crate) fn local_origin(&self) -> String {
        self.0.local_origin()
    }

    /// Serves until the future is dropped.
    pub(crate) async fn serve(self, router: Router) -> io::Result<()> {
        self.0.serve(router).await;
        Ok(())
    }
}

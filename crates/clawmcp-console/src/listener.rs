//! A bound port that serves a router, with or without TLS.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use clawmcp_config::{Digest, files};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::Error;

const MAX_PEM_BYTES: u64 = 1 << 20;
const MAX_HANDSHAKES: usize = 256;
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

impl Listener {
    pub(crate) async fn bind(address: SocketAddr, tls: Option<Tls>) -> Result<Self, Error> {
        let failed = |source: io::Error| match source.kind() {
            io::ErrorKind::AddrInUse => Error::PortTaken(address),
            _ => Error::Listen { address, source },
        };
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket, tls })
    }

    /// With the port that the system chose, if it was asked to.
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where a program on this machine reaches it.
    pub(crate) fn local_origin(&self) -> String {
        let mut address = self.address;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }

    /// Serves until the future is dropped.
    pub(crate) async fn serve(self, router: Router) -> io::Result<()> {
        // Without this, a stream's second event waits for the first one's acknowledgement.
        let plain = self.socket.tap_io(|connection| drop(connection.set_nodelay(true)));
        match self.tls {
            None => axum::serve(plain, router).await,
            Some(Tls { acceptor, .. }) => {
                axum::serve(Encrypted { plain, acceptor, handshakes: JoinSet::new() }, router).await
            }
        }
    }
}

/// A certificate chain and its key.
#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    /// The SHA-256 of the first certificate.
    pub(crate) fingerprint: Digest,
}

impl Tls {
    /// Reads both from PEM files, which may be the same file.
    pub fn from_pem_files(certificate: &Path, key: &Path) -> Result<Self, Error> {
        let read =
            |path| files::read_text(path, MAX_PEM_BYTES).map_err(|error| Error::file(path, error));
        let chain = CertificateDer::pem_slice_iter(read(certificate)?.as_bytes())
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| Error::file(certificate, "it holds no PEM certificate"))?;
        let private_key = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
            .map_err(|_| Error::file(key, "it holds no unencrypted PEM private key"))?;
        let fingerprint = Digest::of(&chain[0]);
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key))
            .map_err(|error| {
                Error::file(key, format!("it does not fit {}: {error}", certificate.display()))
            })?;
        Ok(Self { acceptor: Arc::new(config).into(), fingerprint })
    }
}

/// Handshakes run side by side, so that a slow client holds up nobody.
struct Encrypted<L> {
    plain: L,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl<L> axum::serve::Listener for Encrypted<L>
where
    L: axum::serve::Listener<Io = TcpStream, Addr = SocketAddr>,
{
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = self.plain.accept(), if self.handshakes.len() < MAX_HANDSHAKES => {
                    let handshake =
                        tokio::time::timeout(HANDSHAKE_PATIENCE, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(finished) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = finished {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.plain.local_addr()
    }
}

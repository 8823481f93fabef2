//! The certificate that a port shows.

use std::io;
use std::path::Path;
use std::sync::Arc;

use clawmcp_config::{Digest, files};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

const MAX_PEM_BYTES: u64 = 1 << 20;

/// A certificate chain and its key.
#[derive(Clone)]
pub struct Tls {
    /// For [`crate::Listener::bind`].
    pub config: Arc<ServerConfig>,
    /// The SHA-256 of the first certificate.
    pub fingerprint: Digest,
}

impl Tls {
    /// Reads both from PEM files, which may be the same file. An error names its file.
    pub fn from_pem_files(certificate: &Path, key: &Path) -> io::Result<Self> {
        let read = |path| files::read_text(path, MAX_PEM_BYTES).map_err(|it| unusable(path, it));
        let chain = CertificateDer::pem_slice_iter(read(certificate)?.as_bytes())
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| unusable(certificate, "it holds no PEM certificate"))?;
        let private_key = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
            .map_err(|_| unusable(key, "it holds no unencrypted PEM private key"))?;
        let fingerprint = Digest::of(&chain[0]);
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key))
            .map_err(|error| {
                unusable(key, format!("it does not fit {}: {error}", certificate.display()))
            })?;
        Ok(Self { config: Arc::new(config), fingerprint })
    }
}

fn unusable(path: &Path, problem: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot use {}: {problem}", path.display()))
}

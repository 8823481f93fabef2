//! The certificate that the console's ports show.

use std::path::Path;
use std::sync::Arc;

use clawmcp_config::{Digest, files};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::Error;

const MAX_PEM_BYTES: u64 = 1 << 20;

/// A certificate chain and its key.
#[derive(Clone)]
pub struct Tls {
    pub(crate) config: Arc<ServerConfig>,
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
        Ok(Self { config: Arc::new(config), fingerprint })
    }
}

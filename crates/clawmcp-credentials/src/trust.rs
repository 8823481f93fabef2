//! Whose certificates are trusted: the system's authorities, and those that variables name.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use clawmcp_config::files;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{self, WantsClientCert};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme,
};

const MAX_BUNDLE_BYTES: u64 = 8 * 1024 * 1024;

/// TLS settings that trust the system's authorities, and the certificates that
/// `NODE_EXTRA_CA_CERTS`, `SSL_CERT_FILE` and `SSL_CERT_DIR` name. None is loaded before a handshake.
#[expect(clippy::missing_panics_doc, reason = "it depends on no input")]
pub fn trusting_tls() -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let verifier = Verifier { provider: provider.clone(), system: OnceLock::new() };
    ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
}

#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    /// `None` on a system that has no authorities.
    system: OnceLock<Option<rustls_platform_verifier::Verifier>>,
}

impl Verifier {
    fn verify_by_named(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (named, parsed) = (named_certificates(), ParsedCertificate::try_from(certificate)?);
        let is_named = named.iter().any(|known| known == certificate);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(named);
        let algorithms = self.provider.signature_verification_algorithms.all;
        match client::verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            intermediates,
            now,
            algorithms,
        ) {
            // `openssl req -x509` marks a certificate as an authority. Its dates are checked by now.
            Err(error) if is_named && error.to_string().contains("CaUsedAsEndEntity") => {}
            outcome => outcome?,
        }
        client::verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }
}

/// Like proxies, they come from the process's environment, which a project's `.env` cannot change.
fn named_certificates() -> Vec<CertificateDer<'static>> {
    let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty());
    let mut named = Vec::new();
    if variable("SSL_CERT_FILE").or_else(|| variable("SSL_CERT_DIR")).is_some() {
        named = rustls_native_certs::load_native_certs().certs;
    }
    if let Some(path) = variable("NODE_EXTRA_CA_CERTS") {
        match read_bundle(path.as_ref()) {
            Ok(extra) => named.extend(extra),
            Err(problem) => {
                tracing::warn!("NODE_EXTRA_CA_CERTS names {}, which {problem}", path.display())
            }
        }
    }
    named
}

fn read_bundle(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = files::read_text(path, MAX_BUNDLE_BYTES)
        .map_err(|error| format!("cannot be read: {error}"))?;
    let found: Vec<_> =
        CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok).collect();
    if found.is_empty() { Err("holds no PEM certificate".to_owned()) } else { Ok(found) }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let load = || rustls_platform_verifier::Verifier::new(self.provider.clone()).ok();
        let unknown = Error::InvalidCertificate(CertificateError::UnknownIssuer);
        let by_system = match self.system.get_or_init(load) {
            Some(system) => system.verify_server_cert(certificate, intermediates, name, ocsp, now),
            None => Err(unknown.clone()),
        };
        match by_system {
            Ok(_) | Err(Error::InvalidCertificate(CertificateError::Revoked)) => by_system,
            Err(first) => self
                .verify_by_named(certificate, intermediates, name, now)
                .map_err(|second| if second == unknown { first } else { second }),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

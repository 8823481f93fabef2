//! A throwaway certificate authority for loopback listeners.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

/// Issues certificates for `localhost` and `127.0.0.1`.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate with its key.
pub struct Issued {
    /// The certificate, for a file.
    pub certificate_pem: String,
    /// The key, for a file.
    pub key_pem: String,
    /// The certificate, for a fingerprint.
    pub certificate_der: CertificateDer<'static>,
    key_der: PrivateKeyDer<'static>,
}

impl Default for Authority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "clawmcp test authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }
}

impl Authority {
    /// The root certificate, for `SSL_CERT_FILE`.
    pub fn root_pem(&self) -> String {
        self.0.pem()
    }

    /// A new certificate, good for a server or a client.
    pub fn issue(&self) -> Issued {
        let key = KeyPair::generate().unwrap();
        let params =
            CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
        Issued::new(&params.signed_by(&key, &self.0).unwrap(), &key)
    }

    /// A certificate for `host` that signs itself as an authority, as `openssl req -x509` makes one.
    pub fn self_signed(host: &str, last_year: i32) -> Issued {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new([host.to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(last_year, 12, 31);
        Issued::new(&params.self_signed(&key).unwrap(), &key)
    }

    /// A listener's settings. With `mutual`, clients must show a certificate of this authority.
    pub fn server_config(&self, identity: &Issued, mutual: bool) -> Arc<ServerConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap();
        let builder = if mutual {
            let mut roots = RootCertStore::empty();
            roots.add(self.0.der().clone()).unwrap();
            builder.with_client_cert_verifier(
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider)
                    .build()
                    .unwrap(),
            )
        } else {
            builder.with_no_client_auth()
        };
        Arc::new(
            builder
                .with_single_cert(
                    vec![identity.certificate_der.clone()],
                    identity.key_der.clone_key(),
                )
                .unwrap(),
        )
    }
}

impl Issued {
    fn new(certificate: &rcgen::Certificate, key: &KeyPair) -> Self {
        Self {
            certificate_pem: certificate.pem(),
            key_pem: key.serialize_pem(),
            certificate_der: certificate.der().clone(),
            key_der: PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        }
    }
}

//! Certificate pinning. A pin takes the place of both the CA and the host name, as in OpenClaw.

use std::sync::Arc;

use clawmcp_config::Digest;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};
use tokio_tungstenite::tungstenite;

/// Reads a SHA-256 in hex of either case, with or without colons and a leading `sha256:`.
pub(crate) fn parse_fingerprint(text: &str) -> Option<Digest> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.strip_prefix("sha256:").unwrap_or(&text).chars().filter(|&c| c != ':');
    let digits: Vec<u8> = digits.map(|c| c.to_digit(16)?.try_into().ok()).collect::<Option<_>>()?;
    (digits.len() == 64)
        .then(|| Digest::from(std::array::from_fn(|i| digits[2 * i] * 16 + digits[2 * i + 1])))
}

/// Settings that trust only the certificate with this SHA-256, or `None` if that is not one in hex.
pub fn pinned_tls(fingerprint: &str) -> Option<ClientConfig> {
    parse_fingerprint(fingerprint).map(pinned_config)
}

/// Without a pin, the same authorities are trusted as for servers.
pub(crate) fn config(pin: Option<Digest>) -> ClientConfig {
    pin.map_or_else(|| clawmcp_credentials::trusting_tls().with_no_client_auth(), pinned_config)
}

fn pinned_config(pin: Digest) -> ClientConfig {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions");
    let verifier = Arc::new(PinVerifier { pin, algorithms });
    builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()
}

/// What was wrong with the peer's certificate, if that is why dialling failed.
pub(crate) fn certificate_problem(error: &tungstenite::Error) -> Option<String> {
    let tungstenite::Error::Io(error) = error else { return None };
    match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(CertificateError::Other(OtherError(problem))) => {
            Some(match problem.downcast_ref::<PinMismatch>() {
                Some(mismatch) => mismatch.to_string(),
                None => format!("no known authority vouches for its certificate ({problem})"),
            })
        }
        problem @ rustls::Error::InvalidCertificate(_) => Some(problem.to_string()),
        _ => None,
    }
}

#[derive(Debug, thiserror::Error)]
#[error("its certificate has the fingerprint {0}, which is not the pinned one")]
struct PinMismatch(Digest);

#[derive(Debug)]
struct PinVerifier {
    pin: Digest,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let found = Digest::of(certificate);
        if found == self.pin {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::Other(OtherError(Arc::new(PinMismatch(found)))).into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_spelling_reads_the_same_and_nothing_longer_reads(bytes: [u8; 32], extra in "[0-9g-zé+]{1,3}") {
            let pin = Digest::from(bytes);
            let openssl = bytes.map(|byte| format!("{byte:02X}")).join(":");
            for text in [pin.to_string(), format!(" SHA256:{pin}\r\n"), openssl] {
                prop_assert_eq!(parse_fingerprint(&text), Some(pin));
                prop_assert_eq!(parse_fingerprint(&(text + &extra)), None);
            }
        }
    }
}

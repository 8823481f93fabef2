//! The HTTP client of one server entry, which its MCP requests and its OAuth requests share.

use std::path::Path;

use clawmcp_config::{HttpLaunch, files};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, Identity};
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use url::Url;

use crate::{Error, ErrorKind, trusting_tls};

/// A client for `target` with the entry's TLS settings. The caller decides about redirects.
pub fn client_builder(launch: &HttpLaunch, target: &Url) -> Result<ClientBuilder, Error> {
    // A compressed answer is decoded but not asked for, since compressors hold events back.
    let plain = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
    let mut builder = builder_for(target).default_headers(plain);
    let identity = identity_pem(launch)?;
    let identity = identity.as_deref().map(str::as_bytes);
    let invalid = || {
        Error::new(
            ErrorKind::Settings,
            "`clientCert` and `clientKey` must hold a PEM certificate and its unencrypted key",
        )
    };
    if launch.ssl_verify {
        return Ok(builder.tls_backend_preconfigured(verifying_tls(identity).ok_or_else(invalid)?));
    }
    if let Some(pem) = identity {
        builder = builder.identity(Identity::from_pem(pem).map_err(|_| invalid())?);
    }
    Ok(builder.tls_danger_accept_invalid_certs(true))
}

/// A client for an address that is no entry's, with the same proxies and trusted certificates.
pub fn plain_client_builder(target: &Url) -> ClientBuilder {
    builder_for(target).tls_backend_preconfigured(trusting_tls().with_no_client_auth())
}

fn builder_for(target: &Url) -> ClientBuilder {
    let builder =
        Client::builder().user_agent(concat!("clawmcp/", env!("CARGO_PKG_VERSION"))).referer(false);
    if is_always_direct(target) { builder.no_proxy() } else { builder }
}

/// The proxy that a request to `target` goes through, without its credentials.
pub(crate) fn proxy_for(target: &Url) -> Option<String> {
    let proxy = Matcher::from_system().intercept(&target.as_str().parse().ok()?)?;
    (!is_always_direct(target)).then(|| proxy.uri().to_string().trim_end_matches('/').to_owned())
}

fn is_always_direct(target: &Url) -> bool {
    let is_local = matches!(target.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    // reqwest takes `*` for every name, but for no address.
    let exempt = std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy"));
    (target.scheme() == "http" && is_local)
        || exempt.is_ok_and(|hosts| hosts.split(',').any(|host| host.trim() == "*"))
}

/// `None` if `identity` is not a certificate with its key.
fn verifying_tls(identity: Option<&[u8]>) -> Option<ClientConfig> {
    let mut config = match identity {
        Some(pem) => {
            let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
            let key = PrivateKeyDer::from_pem_slice(pem).ok()?;
            trusting_tls().with_client_auth_cert(chain, key).ok()?
        }
        None => trusting_tls().with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Some(config)
}

fn identity_pem(launch: &HttpLaunch) -> Result<Option<String>, Error> {
    match (&launch.client_cert, &launch.client_key) {
        (Some(certificate), Some(key)) => {
            Ok(Some(read_pem("clientCert", certificate)? + "\n" + &read_pem("clientKey", key)?))
        }
        (Some(both), None) => read_pem("clientCert", both).map(Some),
        (None, Some(_)) => {
            Err(Error::new(ErrorKind::Settings, "it has a `clientKey` but no `clientCert`"))
        }
        (None, None) => Ok(None),
    }
}

fn read_pem(key: &str, path: &Path) -> Result<String, Error> {
    let unreadable = |error| {
        Error::new(
            ErrorKind::Settings,
            format!("could not read its `{key}`, {}: {error}", path.display()),
        )
    };
    files::read_text(path, 1024 * 1024).map_err(unreadable)
}

//! The HTTP client of one server entry, which its MCP requests and its OAuth requests share.

use std::path::Path;

use clawmcp_config::{HttpLaunch, files};
use reqwest::{Client, ClientBuilder, Identity};
use url::Url;

use crate::{Error, ErrorKind};

/// A client for `target` with the entry's TLS settings. The caller decides about redirects.
pub fn client_builder(launch: &HttpLaunch, target: &Url) -> Result<ClientBuilder, Error> {
    let mut builder = Client::builder()
        .user_agent(concat!("clawmcp/", env!("CARGO_PKG_VERSION")))
        .referer(false)
        .tls_danger_accept_invalid_certs(!launch.ssl_verify);
    if target.scheme() == "http"
        && matches!(target.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    {
        // Loading the system's roots takes longer than a local probe, and fails where there are none.
        builder = builder.tls_certs_only([]).no_proxy();
    }
    match (&launch.client_cert, &launch.client_key) {
        (Some(certificate), key) => {
            let pem = read_pem("clientCert", certificate)?
                + "\n"
                + &key.as_deref().map_or(Ok(String::new()), |key| read_pem("clientKey", key))?;
            let invalid = |_| {
                Error::new(
                    ErrorKind::Settings,
                    "`clientCert` and `clientKey` must hold a PEM certificate and its unencrypted key",
                )
            };
            Ok(builder.identity(Identity::from_pem(pem.as_bytes()).map_err(invalid)?))
        }
        (None, Some(_)) => {
            Err(Error::new(ErrorKind::Settings, "it has a `clientKey` but no `clientCert`"))
        }
        (None, None) => Ok(builder),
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

/// The innermost cause, which is the one that says something. reqwest's own text holds the URL.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    if cause.contains("UnknownIssuer") {
        cause + "; add its authority to the system's roots, or name it in SSL_CERT_FILE"
    } else if cause.contains("CertificateRequired") {
        cause + "; give it a `clientCert` and `clientKey`"
    } else {
        cause
    }
}

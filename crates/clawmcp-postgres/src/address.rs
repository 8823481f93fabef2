//! The URL in `CLAWMCP_STORE`.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::files;
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BUNDLE_BYTES: u64 = 8 * 1024 * 1024;
const DEFAULT_PORT: u16 = 5432;

pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
    /// Without the user, the password and the options.
    pub(crate) name: String,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(invalid("it must be a URL such as postgres://USER:PASSWORD@HOST/DATABASE"));
        }
        // The driver would take the rest of such a password for the host.
        if url.matches('@').count() > 1 {
            return Err(invalid("write `@` in a user's name, a password or an option as %40"));
        }
        // The driver knows neither `sslrootcert` nor the modes that verify.
        let (base, query) =
            url.rsplit_once('?').filter(|it| !it.1.contains('@')).unwrap_or((url, ""));
        let mut options: Vec<_> = query.split('&').filter(|it| !it.is_empty()).collect();
        let mut take = |key: &str| {
            let last = options.extract_if(.., |it| it.starts_with(key)).last()?;
            Some(percent_decode_str(&last[key.len()..]).decode_utf8_lossy().into_owned())
        };
        let (mode, roots) = (take("sslmode="), take("sslrootcert="));
        // Its own message may quote a part of a password that was taken for something else.
        let mut config: Config = format!("{base}?{}", options.join("&")).parse().map_err(|_| {
            invalid("it has a wrong port or an unknown option; write `%` in a password as %25")
        })?;
        let name = name_of(&config).ok_or_else(|| {
            invalid("it needs a host and a database, as in postgres://USER:PASSWORD@HOST/DATABASE")
        })?;
        // With `hostaddr`, the host's name says nothing of where the connection goes.
        let stays_here = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(std::net::IpAddr::is_loopback);
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("prefer" | "allow") if stays_here && roots.is_none() => SslMode::Disable,
            None | Some("prefer" | "allow" | "require" | "verify-ca" | "verify-full") => {
                SslMode::Require
            }
            Some(_) => return Err(invalid("its `sslmode` must be `verify-full` or `disable`")),
        });
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("clawmcp");
        }
        let tls = match roots.as_deref() {
            None | Some("system") => clawmcp_credentials::trusting_tls().with_no_client_auth(),
            Some(path) => trusting_only(path.as_ref())?,
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), name })
    }
}

fn name_of(config: &Config) -> Option<String> {
    let host = match config.get_hosts().first()? {
        Host::Tcp(name) if name.contains(':') => format!("[{name}]"),
        Host::Tcp(name) => name.clone(),
        #[cfg(unix)]
        Host::Unix(directory) => format!("({})", directory.display()),
    };
    let port = config.get_ports().first().unwrap_or(&DEFAULT_PORT);
    Some(format!("postgres://{host}:{port}/{}", config.get_dbname()?))
}

fn is_local(host: &Host) -> bool {
    let is_loopback = |name: &str| name.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    !matches!(host, Host::Tcp(name) if name != "localhost" && !is_loopback(name))
}

fn trusting_only(bundle: &Path) -> Result<ClientConfig, Error> {
    let unusable = |problem: &dyn std::fmt::Display| {
        invalid(&format!("cannot use its `sslrootcert`, {}: {problem}", bundle.display()))
    };
    let text = files::read_text(bundle, MAX_BUNDLE_BYTES).map_err(|error| unusable(&error))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(text.as_bytes()).flatten());
    if roots.is_empty() {
        return Err(unusable(&"it holds no PEM certificate"));
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    Ok(builder
        .map_err(|error| unusable(&error))?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

fn invalid(problem: &str) -> Error {
    Error::Settings(format!("CLAWMCP_STORE cannot be used: {problem}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn beyond_this_machine_it_is_encrypted_unless_the_url_says_otherwise() {
        for (url, name, mode) in [
            ("postgres://u:p@localhost/d", "postgres://localhost:5432/d", SslMode::Disable),
            (" postgresql://[::1]:7/d?sslmode=prefer\n", "postgres://[::1]:7/d", SslMode::Disable),
            (
                "postgres://localhost/d?hostaddr=10.0.0.5",
                "postgres://localhost:5432/d",
                SslMode::Require,
            ),
            ("postgres://u@db/d", "postgres://db:5432/d", SslMode::Require),
            ("postgres://u@db/d?sslmode=prefer", "postgres://db:5432/d", SslMode::Require),
            ("postgres://localhost,db/d", "postgres://localhost:5432/d", SslMode::Require),
            (
                "postgres://u@db/d?connect_timeout=1&sslmode=disable",
                "postgres://db:5432/d",
                SslMode::Disable,
            ),
            (
                "postgres://127.0.0.1/d?sslmode=verify-full",
                "postgres://127.0.0.1:5432/d",
                SslMode::Require,
            ),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!((&*address.name, address.config.get_ssl_mode()), (name, mode), "{url}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_part_of_a_password_is_shown(odd in "[@/?#:%&=, ]{0,3}", more in "[@/?:]?") {
            let url = format!("postgres://u:s3cr3t{odd}s3cr3t{more}s3cr3t@db/d");
            let shown = Address::parse(&url).map_or_else(|error| error.to_string(), |it| it.name);
            prop_assert!(!shown.contains("s3cr3t"), "{url}: {shown}");
        }
    }
}

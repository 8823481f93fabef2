//! Finding the Gateway as OpenClaw does: flag, variable, remote config, local config.

use std::fmt;

use clawmcp_config::common::is_loopback;
use clawmcp_config::{Config, Digest, Environment, Paths, redact};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Host, Url};

use crate::credentials::{Credentials, secret};
use crate::{EndpointError, frame, tls};

#[cfg(test)]
mod tests;

const DEFAULT_PORT: u16 = 18789;

/// What the user gave on the command line, ahead of the environment and the config.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Overrides {
    /// The Gateway's URL. No secret from the environment or the config is ever sent to it.
    pub url: Option<String>,
    /// The SHA-256 of the certificate at `url`, which is then the only one trusted.
    pub tls_fingerprint: Option<String>,
    /// The shared token.
    pub token: Option<SecretString>,
    /// The shared password.
    pub password: Option<SecretString>,
}

/// Where a Gateway is, and the secret for it. It prints as its URL, redacted.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) url: Url,
    pub(crate) pin: Option<Digest>,
    pub(crate) credentials: Credentials,
    /// What the config puts before the Gateway's HTTP routes.
    pub(crate) base_path: Option<String>,
}

impl Endpoint {
    /// Works out the endpoint. The config file is read only when `overrides` has no URL.
    pub fn resolve(
        paths: &Paths,
        environment: &Environment,
        overrides: Overrides,
    ) -> Result<Self, EndpointError> {
        Self::find(paths, environment, overrides, true)
    }

    /// The endpoint's URL, redacted. No secret is looked up, which could run a program.
    pub fn locate(
        paths: &Paths,
        environment: &Environment,
        overrides: Overrides,
    ) -> Result<String, EndpointError> {
        Ok(Self::find(paths, environment, overrides, false)?.to_string())
    }

    fn find(
        paths: &Paths,
        environment: &Environment,
        overrides: Overrides,
        wants_secret: bool,
    ) -> Result<Self, EndpointError> {
        let trim = |given: Option<SecretString>| secret(given?.expose_secret());
        let given =
            Credentials { token: trim(overrides.token), password: trim(overrides.password) };
        if let Some(url) = overrides.url {
            let url = parse_url("--url", &url, environment)?;
            let pin =
                overrides.tls_fingerprint.map(|text| parse_pin("--tls-fingerprint", &text, &url));
            return Ok(Self { url, pin: pin.transpose()?, credentials: given, base_path: None });
        }
        if overrides.tls_fingerprint.is_some() {
            return Err(EndpointError::invalid("--tls-fingerprint", "needs --url"));
        }

        let config = Config::load(paths, environment)?;
        let environment = config.environment();
        let gateway = config.section("gateway").unwrap_or_default();
        let is_remote = gateway["mode"] == "remote";
        let named_url = variable(environment, "OPENCLAW_GATEWAY_URL");
        let (url, pin) = if let Some(url) = named_url {
            let url = parse_url("OPENCLAW_GATEWAY_URL", url, environment)?;
            let pin = if is_remote { remote_pin(&gateway, &url)? } else { None };
            (url, pin)
        } else if is_remote {
            let url = frame::text(&gateway["remote"]["url"]).ok_or_else(|| {
                EndpointError::invalid(
                    "gateway.remote.url",
                    "must be set when gateway.mode is \"remote\"",
                )
            })?;
            let url = parse_url("gateway.remote.url", url, environment)?;
            let pin = remote_pin(&gateway, &url)?;
            (url, pin)
        } else {
            let pin = local_pin(paths, &gateway["tls"])?;
            let scheme = if pin.is_some() { "wss" } else { "ws" };
            let port = local_port(&config, &gateway)?;
            let url =
                parse_url("gateway.port", &format!("{scheme}://127.0.0.1:{port}"), environment)?;
            (url, pin)
        };
        let credentials = match named_url {
            _ if !wants_secret || !given.is_empty() => given,
            Some(_) => Credentials::from_environment(environment),
            None if is_remote => Credentials::for_remote(&config, &gateway)?,
            None => Credentials::for_local(&config, &gateway)?,
        };
        let base_path = frame::text(&gateway["controlUi"]["basePath"])
            .filter(|_| !is_remote && is_loopback(&url))
            .map(str::to_owned);
        Ok(Self { url, pin, credentials, base_path })
    }

    /// Whether the peer is this machine or holds the pinned certificate.
    pub(crate) fn is_known_host(&self) -> bool {
        self.pin.is_some() || self.is_loopback()
    }

    /// Whether its address is one of this machine's own, which a tunnel's is too.
    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.url)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(redact::url(self.url.as_str()).trim_end_matches('/'))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Endpoint({self})")
    }
}

fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.var(name).map(str::trim).filter(|value| !value.is_empty())
}

fn parse_url(setting: &str, text: &str, environment: &Environment) -> Result<Url, EndpointError> {
    let invalid = || {
        EndpointError::invalid(
            setting,
            "must be a ws:// or wss:// URL, such as ws://127.0.0.1:18789",
        )
    };
    let mut url = Url::parse(text).map_err(|_| invalid())?;
    let scheme = match url.scheme() {
        "ws" | "http" => "ws",
        "wss" | "https" => "wss",
        _ => return Err(invalid()),
    };
    url.set_scheme(scheme).map_err(|()| invalid())?;
    let trust_names = variable(environment, "OPENCLAW_ALLOW_INSECURE_PRIVATE_WS") == Some("1");
    if scheme == "ws" && !is_private(&url, trust_names) {
        return Err(EndpointError::Unencrypted { url: redact::url(url.as_str()) });
    }
    Ok(url)
}

fn is_private(url: &Url, trust_names: bool) -> bool {
    is_loopback(url)
        || match url.host() {
            Some(Host::Domain(name)) => {
                trust_names
                    || [".local", ".ts.net"]
                        .iter()
                        .any(|suffix| name.trim_end_matches('.').ends_with(suffix))
            }
            // 100.64.0.0/10 is where Tailscale puts its nodes.
            Some(Host::Ipv4(address)) => {
                address.is_private()
                    || address.is_link_local()
                    || matches!(address.octets(), [100, 64..128, ..])
            }
            Some(Host::Ipv6(address)) => {
                address.is_unique_local() || address.is_unicast_link_local()
            }
            None => false,
        }
}

fn local_port(config: &Config, gateway: &Value) -> Result<u16, EndpointError> {
    let parse = |setting, text: &str| {
        let port = text.parse().ok().filter(|&port| port > 0);
        port.ok_or_else(|| EndpointError::invalid(setting, "must be a port number from 1 to 65535"))
    };
    if let Some(text) = variable(config.environment(), "OPENCLAW_GATEWAY_PORT") {
        // Compose files share this variable with a `HOST:PORT` mapping.
        return parse(
            "OPENCLAW_GATEWAY_PORT",
            text.rsplit_once(':').map_or(text, |(_, port)| port),
        );
    }
    match &gateway["port"] {
        Value::Null => Ok(profile(config).map_or(DEFAULT_PORT, profile_port)),
        port => parse("gateway.port", &port.to_string()),
    }
}

/// The profile in use: the one that chose the state directory, else the variable's.
fn profile(config: &Config) -> Option<&str> {
    let environment = config.environment();
    let directory = config.paths().state_dir().file_name().and_then(|name| name.to_str());
    directory
        .filter(|_| variable(environment, "OPENCLAW_STATE_DIR").is_none())
        .and_then(|name| name.strip_prefix(".openclaw-"))
        .or_else(|| variable(environment, "OPENCLAW_PROFILE"))
        .filter(|name| !name.eq_ignore_ascii_case("default"))
}

/// A named profile's Gateway listens on a port derived from the name's FNV-1a hash.
fn profile_port(profile: &str) -> u16 {
    let hash = profile
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    20_000 + (hash % 40_000) as u16
}

fn remote_pin(gateway: &Value, url: &Url) -> Result<Option<Digest>, EndpointError> {
    let text = frame::text(&gateway["remote"]["tlsFingerprint"]);
    text.map(|text| parse_pin("gateway.remote.tlsFingerprint", text, url)).transpose()
}

fn parse_pin(setting: &str, text: &str, url: &Url) -> Result<Digest, EndpointError> {
    let invalid = |problem| EndpointError::invalid(setting, problem);
    if url.scheme() != "wss" {
        return Err(invalid("needs a wss:// URL"));
    }
    tls::parse_fingerprint(text)
        .ok_or_else(|| invalid("must be a SHA-256 fingerprint: 64 hexadecimal digits"))
}

/// A local Gateway with TLS is known by its own certificate file.
fn local_pin(paths: &Paths, tls: &Value) -> Result<Option<Digest>, EndpointError> {
    if tls["enabled"] != true {
        return Ok(None);
    }
    let path = frame::text(&tls["certPath"]).map_or_else(
        || paths.state_dir().join("gateway/tls/gateway-cert.pem"),
        |path| paths.expand_home(path),
    );
    let unreadable = |error: &dyn fmt::Display| {
        let problem = format!(
            "is enabled, but {} cannot be read: {error}. Start the Gateway once to create it",
            path.display()
        );
        EndpointError::invalid("gateway.tls", problem)
    };
    let pem = clawmcp_config::files::read_text(&path, crate::credentials::MAX_SECRET_FILE_BYTES)
        .map_err(|error| unreadable(&error))?;
    let certificate =
        CertificateDer::from_pem_slice(pem.as_bytes()).map_err(|error| unreadable(&error))?;
    Ok(Some(Digest::of(&certificate)))
}

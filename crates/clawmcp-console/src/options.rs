use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;

use clawmcp_catalog::CatalogUrl;
use clawmcp_config::Token;
use clawmcp_gateway::Overrides;
use secrecy::SecretString;
use url::{Host, Url};

use crate::{Error, Tls};

/// Clear of the Gateway's ports.
const DEFAULT_PORT: u16 = 18787;

/// Where a [`Console`](crate::Console) listens, and whom it lets in.
#[non_exhaustive]
pub struct Options {
    /// Beyond loopback, this needs `tls` or an HTTPS `origin`.
    pub address: SocketAddr,
    /// Serve HTTPS.
    pub tls: Option<Tls>,
    /// Where browsers reach the console, if not at `address`.
    pub origin: Option<PublicOrigin>,
    /// The port of the Apps' sandbox, in place of the config's.
    pub sandbox_port: Option<u16>,
    /// Where browsers reach the sandbox, in place of the config's origin.
    pub sandbox_origin: Option<PublicOrigin>,
    /// Where "Open app" links in channels lead. Without it, messages get none.
    pub launch_origin: Option<PublicOrigin>,
    /// The port behind `launch_origin`, in place of the one before the console's.
    pub launch_port: Option<u16>,
    /// Whether the agent's own replies in channels get such links too.
    pub links_replies: bool,
    /// The directory whose files Apps may open, in place of a conversation's own.
    pub workspace: Option<std::path::PathBuf>,
    /// More host names to answer to.
    pub hosts: Vec<String>,
    /// The bearer token for scripts. Without one, only sign-in links let anyone in.
    pub token: Option<SecretString>,
    /// The bearer token of `/hub`. Without one, a new one is made.
    pub hub_token: Option<SecretString>,
    /// A Gateway other than the config's.
    pub gateway: Overrides,
    /// The flags of its hub, which a `hub --shared` without any takes over.
    pub offer: clawmcp_service::Offer,
    /// The catalog that the settings page searches.
    pub catalog: CatalogUrl,
    /// The `--profile` for the commands that pages suggest.
    pub profile: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(),
            tls: None,
            origin: None,
            sandbox_port: None,
            sandbox_origin: None,
            launch_origin: None,
            launch_port: None,
            links_replies: false,
            workspace: None,
            hosts: Vec::new(),
            token: None,
            hub_token: None,
            gateway: Overrides::default(),
            offer: clawmcp_service::Offer::default(),
            catalog: CatalogUrl::default(),
            profile: None,
        }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_encrypted =
            self.tls.is_some() || self.origin.as_ref().is_some_and(PublicOrigin::is_https);
        if !self.address.ip().is_loopback() && !is_encrypted {
            return Err(Error::Exposed(self.address.ip()));
        }
        let tokens = [&self.token, &self.hub_token].map(|token| token.as_ref().map(Token::from));
        tokens.iter().flatten().try_for_each(Token::check_length)?;
        if let [Some(token), Some(hub_token)] = tokens
            && token.digest() == hub_token.digest()
        {
            return Err(Error::SameTokens);
        }
        Ok(())
    }
}

/// A scheme, host and port that browsers use: HTTPS, or HTTP on loopback.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicOrigin(Url);

impl PublicOrigin {
    pub(crate) fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(crate) fn url(&self) -> &Url {
        &self.0
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }
}

impl FromStr for PublicOrigin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.as_str() == format!("{}/", url.origin().ascii_serialization()))
            .ok_or("expected a scheme and a host with no path, such as https://mcp.example.com")?;
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        match url.scheme() {
            "https" => Ok(Self(url)),
            "http" if is_loopback => Ok(Self(url)),
            _ => Err("expected https://, or http:// on loopback"),
        }
    }
}

/// As a browser writes it in `Origin`.
impl fmt::Display for PublicOrigin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.origin().ascii_serialization())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_encrypted_or_local_and_has_no_path() {
        for (text, expected) in [
            ("https://MCP.example.com:443/", Some("https://mcp.example.com")),
            ("http://localhost:9000", Some("http://localhost:9000")),
            ("http://[::1]:9000", Some("http://[::1]:9000")),
            ("http://mcp.example.com", None),
            ("https://example.com/console", None),
            ("https://user@example.com", None),
            ("wss://example.com", None),
            ("example.com", None),
        ] {
            let origin = text.parse::<PublicOrigin>().ok().map(|origin| origin.to_string());
            assert_eq!(origin.as_deref(), expected, "{text}");
        }
    }
}

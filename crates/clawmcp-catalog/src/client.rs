//! Requests to a catalog: the MCP Registry, or another that follows its API.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use clawmcp_config::common::is_loopback;
use clawmcp_credentials::{describe, plain_client_builder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use url::Url;

use crate::listing::is_name;
use crate::manifest::{self, prose};
use crate::{Error, Listing, Place};

const OFFICIAL: &str = "https://registry.modelcontextprotocol.io";
/// The official catalog has taken 25 s.
pub(crate) const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_REDIRECTS: usize = 5;
const MAX_VERSION_BYTES: usize = 255;
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A catalog's address, without the API's own path. The default is the official MCP Registry.
#[derive(Debug, Clone, PartialEq)]
pub struct CatalogUrl(String);

/// A client for one catalog.
#[derive(Clone)]
pub struct Catalog {
    url: CatalogUrl,
    http: Client,
}

impl Catalog {
    /// Connects to nothing yet.
    pub fn at(url: &CatalogUrl) -> Result<Self, Error> {
        let base = Url::parse(&url.0).map_err(|error| url.failed(error.to_string()))?;
        // What a catalog says becomes a command, so it stays encrypted, and off this machine's ports.
        let origin = base.origin();
        let redirects = Policy::custom(move |attempt| {
            let next = attempt.url();
            if attempt.previous().len() > MAX_REDIRECTS {
                attempt.error(format!("it redirects more than {MAX_REDIRECTS} times"))
            } else if next.origin() == origin || (next.scheme() == "https" && !is_loopback(next)) {
                attempt.follow()
            } else {
                attempt.error("it redirects to plain HTTP or to this machine")
            }
        });
        let http = plain_client_builder(&base).redirect(redirects).build();
        Ok(Self { url: url.clone(), http: http.map_err(|error| url.failed(describe(error)))? })
    }

    pub(crate) fn url(&self) -> &CatalogUrl {
        &self.url
    }

    /// One version of a server, or else its latest.
    pub async fn listing(&self, name: &str, version: Option<&str>) -> Result<Listing, Error> {
        Ok(self.item(name, version).await?.0)
    }

    /// [`Self::listing`], and the item that [`Listing::read`] reads it from.
    pub async fn item(&self, name: &str, version: Option<&str>) -> Result<(Listing, Value), Error> {
        let wanted = prose(&version.map_or(name.to_owned(), |version| format!("{name}@{version}")));
        // A path would lose a version such as `..`.
        let is_version =
            |it: &str| it.len() <= MAX_VERSION_BYTES && it.contains(char::is_alphanumeric);
        if !is_name(name) || !version.is_none_or(is_version) {
            return Err(Error::Invalid(format!("`{wanted}` is not a name with a version")));
        }
        let [name_part, version_part] =
            [name, version.unwrap_or("latest")].map(|it| utf8_percent_encode(it, ENCODED));
        let query = if version.is_some() { "?include_deleted=true" } else { "" };
        let path = format!("/{name_part}/versions/{version_part}{query}");
        let item = self.get(&path, manifest::MAX_BYTES).await?;
        let item = item.ok_or_else(|| Error::NotListed { url: self.url.to_string(), wanted })?;
        let listing = Listing::read(&item, Place::Catalog(self.url.clone()))
            .map_err(|problem| self.url.failed(format!("its answer cannot be used: {problem}")))?;
        let found = &listing.manifest;
        if !found.name.eq_ignore_ascii_case(name) || version.is_some_and(|it| it != found.version) {
            let problem = format!("it answered with {}, which was not asked for", listing.label());
            return Err(self.url.failed(problem));
        }
        Ok((listing, item))
    }

    /// The JSON at `/v0.1/servers` and then `rest`. `None` for a 404.
    pub(crate) async fn get(&self, rest: &str, max_bytes: usize) -> Result<Option<Value>, Error> {
        let answer = tokio::time::timeout(TIMEOUT, self.fetch(rest, max_bytes)).await;
        let (status, body) = answer
            .unwrap_or_else(|_| Err(format!("no whole answer came within {TIMEOUT:?}")))
            .map_err(|problem| self.url.failed(problem))?;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        match (status, serde_json::from_slice::<Value>(body)) {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (StatusCode::OK, Ok(answer)) => Ok(Some(answer)),
            (StatusCode::OK, Err(_)) => Err(self.url.failed(
                "its answer is not JSON; check the address, and whether this network wants a sign-in",
            )),
            (status, answer) => {
                let words = manifest::text(&answer.unwrap_or_default(), &["detail", "error", "title"]);
                let words = if words.is_empty() { words } else { format!(": {}", prose(&words)) };
                Err(self.url.failed(format!("it answered {status}{words}")))
            }
        }
    }

    async fn fetch(&self, rest: &str, max_bytes: usize) -> Result<(StatusCode, Vec<u8>), String> {
        let request = self.http.get(format!("{}/v0.1/servers{rest}", self.url));
        let mut response =
            request.header("accept", "application/json").send().await.map_err(describe)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(describe)? {
            if body.len() + chunk.len() > max_bytes {
                return Err(format!(
                    "its answer is larger than the limit of {} MiB",
                    max_bytes >> 20
                ));
            }
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), body))
    }
}

impl CatalogUrl {
    pub(crate) fn failed(&self, problem: impl Into<String>) -> Error {
        Error::Catalog { url: self.to_string(), problem: problem.into() }
    }
}

impl Default for CatalogUrl {
    fn default() -> Self {
        Self(OFFICIAL.to_owned())
    }
}

impl FromStr for CatalogUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = secure_url(text.trim())?;
        let text = url.as_str().trim_end_matches('/');
        let base = ["/v0.1/servers", "/v0.1"].iter().find_map(|path| text.strip_suffix(path));
        Ok(Self(base.unwrap_or(text).to_owned()))
    }
}

impl fmt::Display for CatalogUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An address that code may come from, and that can be written in the config.
pub(crate) fn secure_url(text: &str) -> Result<Url, &'static str> {
    let is_secure =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
    let url = Url::parse(text)
        .ok()
        .filter(is_secure)
        .ok_or("expected https://, or http:// on loopback")?;
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.as_str().contains(['?', '#', '$']) {
        return Err("expected an address with no user, password, query or variable");
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_encrypted_or_local_and_loses_the_apis_path() {
        for (text, expected) in [
            ("https://Example.com/", Some("https://example.com")),
            ("https://example.com/mcp/v0.1/servers/", Some("https://example.com/mcp")),
            ("http://127.0.0.1:8080/v0.1", Some("http://127.0.0.1:8080")),
            ("http://example.com", None),
            ("https://me:pw@example.com", None),
            ("https://example.com/?key=1", None),
            ("example.com", None),
        ] {
            let url = text.parse::<CatalogUrl>().ok().map(|url| url.to_string());
            assert_eq!(url.as_deref(), expected, "{text}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_catalog_that_never_answers_is_given_up() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap()).parse().unwrap();
        let error = Catalog::at(&url).unwrap().listing("a.b/c", None).await.unwrap_err();
        assert!(error.to_string().ends_with("no whole answer came within 60s"), "{error}");
    }
}

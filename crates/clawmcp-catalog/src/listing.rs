//! One version of a server, where it was found, and what the catalog says of it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clawmcp_config::{document, files};
use serde::Serialize;
use serde_json::Value;

use crate::manifest::{self, Manifest, prose};
use crate::{Catalog, CatalogUrl, Error};

const OFFICIAL_META: &str = "io.modelcontextprotocol.registry/official";
const MAX_NAME_BYTES: usize = 255;

/// One version of a server.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    /// What its publisher says.
    #[serde(flatten)]
    pub manifest: Manifest,
    /// What the catalog says.
    pub status: Status,
    /// The catalog's reason for that. It may be empty.
    pub status_message: String,
    /// Where it was found.
    #[serde(skip)]
    pub place: Place,
}

/// Whether a version should be used.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Nothing is known against it.
    Active,
    /// Its publisher advises against it.
    Deprecated,
    /// It was withdrawn, often as malware.
    Deleted,
}

/// Where a server's versions come from.
#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    /// A catalog.
    Catalog(CatalogUrl),
    /// A `server.json`, by its absolute path.
    File(PathBuf),
}

/// What a user asks to install.
#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    /// A name in a catalog, and a version other than the latest.
    Named(String, Option<String>),
    /// A `server.json`.
    File(PathBuf),
}

impl Listing {
    /// Reads an item of a catalog's answer, or a bare `server.json`. The error speaks of "it".
    pub fn read(item: &Value, place: Place) -> Result<Self, String> {
        // The `_meta` of a bare server is its publisher's own word.
        let (server, meta) = match item.get("server").filter(|server| server.is_object()) {
            Some(server) => (server, &item["_meta"][OFFICIAL_META]),
            None => (item, &Value::Null),
        };
        // Before 2025-09-29 the status was in the server. Its own word can only count against it.
        let says = |status: &str| meta["status"] == status || server["status"] == status;
        let status = match (says("deleted"), says("deprecated")) {
            (true, _) => Status::Deleted,
            (_, true) => Status::Deprecated,
            _ => Status::Active,
        };
        let status_message = prose(&manifest::text(meta, &["statusMessage"]));
        Ok(Self { manifest: Manifest::read(server)?, status, status_message, place })
    }

    pub(crate) fn from_file(path: &Path) -> Result<Self, Error> {
        let read = || {
            let path = std::path::absolute(path).map_err(|error| error.to_string())?;
            let text = files::read_text(&path, manifest::MAX_BYTES as u64)
                .map_err(|error| error.to_string())?;
            let item =
                document::parse(&text).map_err(|error| format!("it is not JSON at {error}"))?;
            Self::read(&item, Place::File(path))
        };
        read().map_err(|problem| Error::File { path: path.to_owned(), problem })
    }

    pub(crate) fn is_superseded(item: &Value) -> bool {
        item["_meta"][OFFICIAL_META]["isLatest"] == false
    }

    /// Whom the name belongs to. The official catalog verifies that, and nothing else.
    pub fn publisher(&self) -> String {
        let namespace = self.manifest.name.split_once('/').map(|(namespace, _)| namespace);
        match (&self.place, namespace) {
            (Place::Catalog(_), Some(namespace)) => match namespace.strip_prefix("io.github.") {
                Some(account) => format!("the GitHub account {account}"),
                None => {
                    format!("the owner of {}", namespace.rsplit('.').collect::<Vec<_>>().join("."))
                }
            },
            _ => "not verified, since a file can claim any name".to_owned(),
        }
    }

    /// Its name and version.
    pub fn label(&self) -> String {
        format!("{} {}", self.manifest.name, self.manifest.version).trim_end().to_owned()
    }

    /// The catalog's reason, to follow a sentence.
    pub(crate) fn reason(&self) -> String {
        if self.status_message.is_empty() {
            String::new()
        } else {
            format!(": {}", self.status_message)
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Catalog(url) => url.fmt(f),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

impl Source {
    /// Asks the catalog, or reads the file.
    pub async fn listing(&self, catalog: &CatalogUrl) -> Result<Listing, Error> {
        match self {
            Self::Named(name, version) => {
                Catalog::at(catalog)?.listing(name, version.as_deref()).await
            }
            Self::File(path) => Listing::from_file(path),
        }
    }
}

impl FromStr for Source {
    type Err = Error;

    /// A name always means the catalog, so that no file in the working directory can pose as it.
    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (name, version) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        let is_json = Path::new(text).extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
        if text.contains("://") {
            let advice =
                "save a server.json to a file first, or give a server's URL to `clawmcp add`";
            Err(Error::Invalid(format!("a URL cannot be installed; {advice}")))
        } else if is_name(name) && !is_json {
            let version = version.filter(|version| *version != "latest");
            Ok(Self::Named(name.to_owned(), version.map(str::to_owned)))
        } else if is_json || text.starts_with(['.', '/']) || Path::new(text).is_file() {
            Ok(Self::File(text.into()))
        } else {
            Err(Error::Invalid(format!(
                "`{}` is neither a catalog's name, such as io.github.octocat/notes, nor a \
                 server.json; `clawmcp search WORD` finds names",
                prose(text)
            )))
        }
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    let is_made_of = |part: &str, others: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    text.len() <= MAX_NAME_BYTES
        && !text.starts_with('.')
        && text.split_once('/').is_some_and(|(a, b)| is_made_of(a, ".-") && is_made_of(b, "._-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_a_name_or_a_file() {
        let named = |name: &str, version: Option<&str>| {
            Some(Source::Named(name.to_owned(), version.map(str::to_owned)))
        };
        for (text, expected) in [
            (" a.b/c ", named("a.b/c", None)),
            ("a.b/c@1.0.0+x", named("a.b/c", Some("1.0.0+x"))),
            ("a.b/c@latest", named("a.b/c", None)),
            ("a.b/c.json@latest", named("a.b/c.json", None)),
            ("notes/server.JSON", Some(Source::File("notes/server.JSON".into()))),
            ("./manifest", Some(Source::File("./manifest".into()))),
            ("https://example.com/server.json", None),
            ("@scope/package", None),
            ("notes", None),
        ] {
            assert_eq!(text.parse().ok(), expected, "{text}");
        }
    }
}

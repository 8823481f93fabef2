//! A client's file, JSON or TOML, read as one kind of value.

use std::io;
use std::path::{Path, PathBuf};

use clawmcp_config::{document, files};
use serde_json::{Map, Value};

use super::{ClientError, toml};

/// Claude Code keeps each project's history beside its servers, so its file grows large.
pub(super) const MAX_BYTES: u64 = 64 * 1024 * 1024;

#[derive(Clone)]
pub(super) struct ClientFile {
    pub(super) path: PathBuf,
    pub(super) text: String,
    /// Always an object.
    pub(super) root: Value,
}

impl ClientFile {
    /// `None` if there is no such file.
    pub(super) fn read(path: &Path, is_toml: bool) -> Result<Option<Self>, ClientError> {
        let text = files::if_present(files::read_exact_text(path, MAX_BYTES))
            .map_err(|cause| ClientError::Read { path: path.to_owned(), cause })?;
        text.map(|text| Self::parse(path, text, is_toml)).transpose()
    }

    pub(super) fn parse(path: &Path, text: String, is_toml: bool) -> Result<Self, ClientError> {
        let root = if is_toml {
            toml::parse(&text)
        } else {
            document::parse(&text).map_err(|e| e.to_string())
        };
        let mut file = Self { text, ..Self::empty(path) };
        file.root = root.map_err(|reason| file.malformed(reason))?;
        if !file.root.is_object() {
            return Err(file.malformed("expected an object, `{ … }`"));
        }
        Ok(file)
    }

    pub(super) fn empty(path: &Path) -> Self {
        Self { path: path.to_owned(), text: String::new(), root: Map::new().into() }
    }

    /// The entries under a top-level key, which may be missing.
    pub(super) fn servers(&self, key: &str) -> Result<Map<String, Value>, ClientError> {
        match &self.root[key] {
            Value::Null => Ok(Map::new()),
            Value::Object(servers) => Ok(servers.clone()),
            _ => Err(self.malformed(format!("`{key}` must hold servers by name"))),
        }
    }

    pub(super) fn malformed(&self, reason: impl Into<String>) -> ClientError {
        ClientError::Format { path: self.path.clone(), reason: reason.into() }
    }
}

/// Writes the file, or removes it for `None`, unless its client has written since `original` was read.
pub(super) fn commit(path: &Path, original: &str, text: Option<&str>) -> Result<(), ClientError> {
    let write = || {
        if is_read_only(path) {
            return Err(io::Error::other("it is read-only"));
        }
        let now = files::if_present(files::read_exact_text(path, MAX_BYTES))?;
        if now.unwrap_or_default() != original {
            return Err(io::Error::other("another program has just written it; try again"));
        }
        match text {
            Some(text) => files::replace(path, text),
            None => std::fs::remove_file(path),
        }
    };
    write().map_err(|cause| ClientError::Write { path: path.to_owned(), cause })
}

/// Renaming another file over it would work, but its owner has said no.
pub(super) fn is_read_only(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.permissions().readonly())
}

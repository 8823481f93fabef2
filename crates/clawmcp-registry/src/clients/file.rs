//! A client's file, JSON or TOML, read as one kind of value.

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

//! A JSON file of our own, with a format version.

use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::files;

const VERSION: u64 = 1;

/// An owner-only file that holds the members of `T` beside a `version`.
///
/// `T` is a JSON object that has no `version` itself, and ignores unknown members.
pub struct StateFile<T> {
    path: PathBuf,
    max_bytes: u64,
    is_pretty: bool,
    content: PhantomData<fn() -> T>,
}

/// What a [`StateFile`] was found to hold.
#[derive(Debug, PartialEq, Eq)]
pub enum Stored<T> {
    /// There is no file.
    Missing,
    /// It is in the format that this release writes.
    Current(T),
    /// A later release wrote it, with this format version.
    Newer(u64),
    /// What is wrong with it. This quotes nothing, since the file may hold secrets.
    Damaged(String),
}

impl<T> StateFile<T> {
    /// Touches nothing until it is used. A file larger than `max_bytes` counts as damaged.
    pub fn new(path: PathBuf, max_bytes: u64) -> Self {
        Self { path, max_bytes, is_pretty: false, content: PhantomData }
    }

    /// Writes indented lines, for a file that people open.
    #[must_use]
    pub fn pretty(self) -> Self {
        Self { is_pretty: true, ..self }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether a later release wrote it.
    pub fn is_newer(&self) -> bool {
        let file = StateFile::<IgnoredAny>::new(self.path.clone(), self.max_bytes);
        matches!(file.read(), Ok(Stored::Newer(_)))
    }
}

impl<T: DeserializeOwned> StateFile<T> {
    /// An error tells nothing of the content: the system would not let it be read.
    pub fn read(&self) -> io::Result<Stored<T>> {
        match files::read_text(&self.path, self.max_bytes) {
            Ok(text) => Ok(Stored::of(&text)),
            Err(error) => match error.kind() {
                ErrorKind::NotFound => Ok(Stored::Missing),
                ErrorKind::InvalidData | ErrorKind::FileTooLarge => {
                    Ok(Stored::Damaged(error.to_string()))
                }
                _ => Err(error),
            },
        }
    }

    /// For a file that is simply not used if anything is wrong with it.
    pub fn current(&self) -> Option<T> {
        match self.read() {
            Ok(Stored::Current(value)) => Some(value),
            _ => None,
        }
    }
}

impl<T: Serialize> StateFile<T> {
    /// Atomically replaces whatever is there, even a [newer](Self::is_newer) file.
    pub fn write(&self, value: &T) -> io::Result<()> {
        files::write_private(&self.path, versioned(value, self.is_pretty)?)
    }

    /// Fails with [`ErrorKind::AlreadyExists`] rather than replace.
    pub fn create(&self, value: &T) -> io::Result<()> {
        files::create_private(&self.path, versioned(value, self.is_pretty)?)
    }
}

/// The text of a [`StateFile`]. The version is spliced in, since serde's `flatten` cannot carry a
/// `RawValue`.
pub fn versioned(value: &impl Serialize, is_pretty: bool) -> io::Result<String> {
    let (mut text, version) = if is_pretty {
        (serde_json::to_string_pretty(value)? + "\n", format!("\n  \"version\": {VERSION}"))
    } else {
        (serde_json::to_string(value)?, format!("\"version\":{VERSION}"))
    };
    let members = text.strip_prefix('{').ok_or_else(|| io::Error::other("not an object"))?;
    let comma = if members.starts_with('}') { "" } else { "," };
    text.insert_str(1, &(version + comma));
    Ok(text)
}

impl<T: DeserializeOwned> Stored<T> {
    /// What a [`StateFile`] with this text holds.
    pub fn of(text: &str) -> Self {
        match files::format_version(text) {
            Some(VERSION) => serde_json::from_str(text).map_or_else(
                |_| Self::Damaged("a field is missing or wrong".to_owned()),
                Self::Current,
            ),
            Some(newer) if newer > VERSION => Self::Newer(newer),
            _ => Self::Damaged(match serde_json::from_str(text) {
                Ok(IgnoredAny) => "it has no format version".to_owned(),
                Err(error) => format!("it is not JSON: {error}"),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde::Deserialize;
    use serde_json::json;
    use serde_json::value::RawValue;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Count {
        count: u8,
    }

    fn scratch<T>() -> (tempfile::TempDir, StateFile<T>) {
        let directory = tempfile::tempdir().unwrap();
        let file = StateFile::new(directory.path().join("state.json"), 1024);
        (directory, file)
    }

    #[test]
    fn a_file_is_missing_current_newer_or_damaged() {
        let (_directory, file) = scratch();
        assert_eq!(file.read().unwrap(), Stored::Missing);
        let damaged = |reason: &str| Stored::Damaged(reason.to_owned());
        for (bytes, expected) in [
            (&br#"{"count":3,"more":0,"version":1}"#[..], Stored::Current(Count { count: 3 })),
            (br#"{"version":2,"count":"three"}"#, Stored::Newer(2)),
            (br#"{"version":1,"count":"secret"}"#, damaged("a field is missing or wrong")),
            (br#"{"version":0,"count":3}"#, damaged("it has no format version")),
            (br#""secret""#, damaged("it has no format version")),
            (b"{", damaged("it is not JSON: EOF while parsing an object at line 1 column 1")),
            (b"\xff", damaged("it is not UTF-8 text; save it as UTF-8")),
            (&[b' '; 1025], damaged("it is larger than the limit of 1 KiB")),
        ] {
            fs::write(file.path(), bytes).unwrap();
            assert_eq!(file.is_newer(), matches!(expected, Stored::Newer(_)), "{expected:?}");
            assert_eq!(file.read().unwrap(), expected);
        }
    }

    #[test]
    fn the_version_is_written_first() {
        let (_directory, file) = scratch();
        for (value, expected) in
            [(json!({"count": 3}), r#"{"version":1,"count":3}"#), (json!({}), r#"{"version":1}"#)]
        {
            file.write(&value).unwrap();
            assert_eq!(fs::read_to_string(file.path()).unwrap(), expected);
        }
        let file = file.pretty();
        file.write(&json!({"count": 3})).unwrap();
        assert_eq!(file.create(&json!({})).unwrap_err().kind(), ErrorKind::AlreadyExists);
        let expected = "{\n  \"version\": 1,\n  \"count\": 3\n}\n";
        assert_eq!(fs::read_to_string(file.path()).unwrap(), expected);
    }

    #[test]
    fn a_raw_value_keeps_its_bytes() {
        #[derive(Serialize, Deserialize)]
        struct Raw {
            list: Box<RawValue>,
        }
        let (_directory, file) = scratch();
        let list = r#"[25000000000000000001, 1.50, "\u0041"]"#;
        file.write(&Raw { list: RawValue::from_string(list.to_owned()).unwrap() }).unwrap();
        assert_eq!(file.current().unwrap().list.get(), list);
    }
}

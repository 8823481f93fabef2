//! The little that is stored about a view, from which it is rebuilt read-only.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clawmcp_config::{StateFile, Stored};
use serde::{Deserialize, Serialize};

use crate::lock;

const MAX_DESCRIPTORS: usize = 64;
const MAX_FILE_BYTES: u64 = 2 * 1024 * 1024;

/// Names a view, and holds none of its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub(crate) server: String,
    pub(crate) tool: String,
    pub(crate) resource: String,
    pub(crate) call_id: String,
}

impl Descriptor {
    /// `None` if a part is longer than any real one.
    pub fn new(server: &str, tool: &str, resource: &str, call_id: &str) -> Option<Self> {
        let fits = server.len() <= 256
            && tool.len() <= 256
            && resource.len() <= 2048
            && call_id.len() <= 512;
        fits.then(|| Self {
            server: server.to_owned(),
            tool: tool.to_owned(),
            resource: resource.to_owned(),
            call_id: call_id.to_owned(),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    views: Vec<Descriptor>,
}

pub(crate) struct Descriptors {
    /// `None` if the file could not be read, in which case it is left as it is.
    file: Option<Arc<StateFile<Record>>>,
    /// Oldest first.
    views: Mutex<Vec<Descriptor>>,
    writing: tokio::sync::Mutex<()>,
}

impl Descriptors {
    pub(crate) fn load(path: PathBuf) -> Self {
        let file = StateFile::new(path, MAX_FILE_BYTES);
        let views = read(&file).inspect_err(|reason| {
            let path = file.path().display();
            tracing::warn!("views are not remembered until {path} is removed: {reason}");
        });
        Self {
            file: views.is_ok().then(|| Arc::new(file)),
            views: Mutex::new(views.unwrap_or_default()),
            writing: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn all(&self) -> Vec<Descriptor> {
        lock(&self.views).clone()
    }

    pub(crate) fn add(&self, descriptor: Descriptor) {
        let mut views = lock(&self.views);
        views.push(descriptor);
        let excess = views.len().saturating_sub(MAX_DESCRIPTORS);
        views.drain(..excess);
    }

    pub(crate) fn remove(&self, call_id: &str) {
        lock(&self.views).retain(|descriptor| descriptor.call_id != call_id);
    }

    pub(crate) async fn save(&self) {
        let Some(file) = self.file.clone() else { return };
        // The list is taken under the lock, so an older one cannot overwrite a newer.
        let _writing = self.writing.lock().await;
        let record = Record { views: self.all() };
        let writing = tokio::task::spawn_blocking(move || file.write(&record));
        if let Ok(Err(error)) = writing.await {
            tracing::warn!("could not remember the open views: {error}");
        }
    }
}

fn read(file: &StateFile<Record>) -> Result<Vec<Descriptor>, String> {
    match file.read().map_err(|error| error.to_string())? {
        Stored::Missing => Ok(Vec::new()),
        Stored::Current(record) => Ok(record.views),
        Stored::Newer(version) => Err(format!("its format version is {version}")),
        Stored::Damaged(reason) => Err(reason),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = r#"{"version":1,"views":[{"server":"notes","tool":"board","resource":"ui://notes/view","callId":"c1"}]}"#;

    fn stored(text: &str) -> (tempfile::TempDir, PathBuf) {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("views.json");
        std::fs::write(&path, text).unwrap();
        (directory, path)
    }

    #[tokio::test]
    async fn version_1_opens_and_is_written_the_same() {
        let (_directory, path) = stored(VERSION_1);
        let descriptors = Descriptors::load(path.clone());
        assert_eq!(
            descriptors.all(),
            [Descriptor::new("notes", "board", "ui://notes/view", "c1").unwrap()]
        );
        descriptors.save().await;
        assert_eq!(std::fs::read_to_string(path).unwrap(), VERSION_1);
    }

    #[tokio::test]
    async fn a_newer_file_is_left_alone_and_the_list_is_bounded() {
        let newer = r#"{"version":2,"views":[]}"#;
        let (_directory, path) = stored(newer);
        let descriptors = Descriptors::load(path.clone());
        for call in 0..100 {
            descriptors.add(Descriptor::new("s", "t", "ui://r", &call.to_string()).unwrap());
        }
        descriptors.save().await;
        assert_eq!((descriptors.all().len(), descriptors.all()[0].call_id.as_str()), (64, "36"));
        assert_eq!(std::fs::read_to_string(path).unwrap(), newer);
    }
}

//! The little that is stored about a view, from which it is rebuilt read-only.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use clawmcp_config::{StateFile, Stored};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::document::{resource_of, title_of};
use crate::wire::{Opener, State, Summary};
use crate::{Servers, lock, now_ms, random_id};

const MAX_RECIPE_BYTES: usize = 64 * 1024;
const MAX_INPUT_BYTES: usize = 2048;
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
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    /// In milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) opened_at: Option<u64>,
    /// `None` for arguments that someone gave, which are never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) input: Option<Input>,
}

/// Where a view's arguments came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Input {
    Nothing,
    /// By its title.
    QuickAction(String),
    /// By its path in the workspace.
    File(String),
}

/// What it takes to run a view's tool again. It is kept in memory only.
#[derive(Clone)]
pub(crate) struct Recipe {
    /// `None` if they are too large to keep.
    pub(crate) arguments: Option<Map<String, Value>>,
    /// Those of the client that made the call.
    pub(crate) servers: Weak<dyn Servers>,
}

impl Recipe {
    pub(crate) fn new(servers: &Arc<dyn Servers>, arguments: &Value) -> Self {
        let fits = arguments.to_string().len() <= MAX_RECIPE_BYTES;
        let arguments = fits.then(|| arguments.as_object().cloned().unwrap_or_default());
        Self { arguments, servers: Arc::downgrade(servers) }
    }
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
            title: None,
            opened_at: None,
            input: None,
        })
    }

    /// For a call of the tool with this definition that begins now.
    pub(crate) fn of_a_call(server: &str, tool: &Value) -> Option<Self> {
        let named = Self::new(server, tool["name"].as_str()?, resource_of(tool)?, &random_id())?;
        let title = Some(format!("{:.200}", title_of(tool)));
        Some(Self { title, opened_at: Some(now_ms()), ..named })
    }

    pub(crate) fn note_input(&mut self, input: Option<Input>) {
        match input {
            Some(Input::File(text) | Input::QuickAction(text)) if text.len() > MAX_INPUT_BYTES => {}
            Some(input) => self.input = Some(input),
            None => {}
        }
    }

    /// As a page lists it once its lease is over.
    pub(crate) fn summary(&self) -> Summary {
        let title = match &self.input {
            Some(Input::File(path)) => path.rsplit('/').next(),
            _ => self.title.as_deref(),
        };
        Summary {
            id: self.call_id.clone(),
            server: self.server.clone(),
            tool: self.tool.clone(),
            title: title.unwrap_or(&self.tool).to_owned(),
            opened_at: self.opened_at,
            state: State::ReadOnly,
            reason: None,
            opener: Opener::Console,
        }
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
    views: Mutex<Vec<(Descriptor, Option<Recipe>)>>,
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
            views: Mutex::new(views.into_iter().flatten().map(|it| (it, None)).collect()),
            writing: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn all(&self) -> Vec<Descriptor> {
        lock(&self.views).iter().map(|(descriptor, _)| descriptor.clone()).collect()
    }

    pub(crate) fn get(&self, call_id: &str) -> Option<(Descriptor, Option<Recipe>)> {
        lock(&self.views).iter().find(|(descriptor, _)| descriptor.call_id == call_id).cloned()
    }

    pub(crate) fn add(&self, descriptor: Descriptor, recipe: Option<Recipe>) {
        let mut views = lock(&self.views);
        views.push((descriptor, recipe));
        let excess = views.len().saturating_sub(MAX_DESCRIPTORS);
        views.drain(..excess);
    }

    pub(crate) fn remove(&self, call_id: &str) {
        lock(&self.views).retain(|(descriptor, _)| descriptor.call_id != call_id);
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
    async fn version_1_may_also_hold_a_title_a_time_and_the_input() {
        let more = r#""c1","title":"Board","openedAt":5,"input":{"file":"notes/a.note"}"#;
        let text = VERSION_1.replace(r#""c1""#, more);
        let (_directory, path) = stored(&text);
        let descriptors = Descriptors::load(path.clone());
        let summary = descriptors.all()[0].summary();
        assert_eq!((summary.title.as_str(), summary.opened_at), ("a.note", Some(5)));

        descriptors.save().await;
        assert_eq!(std::fs::read_to_string(path).unwrap(), text);
    }

    #[tokio::test]
    async fn a_newer_file_is_left_alone_and_the_list_is_bounded() {
        let newer = r#"{"version":2,"views":[]}"#;
        let (_directory, path) = stored(newer);
        let descriptors = Descriptors::load(path.clone());
        for call in 0..100 {
            descriptors.add(Descriptor::new("s", "t", "ui://r", &call.to_string()).unwrap(), None);
        }
        descriptors.save().await;
        assert_eq!((descriptors.all().len(), descriptors.all()[0].call_id.as_str()), (64, "36"));
        assert_eq!(std::fs::read_to_string(path).unwrap(), newer);
    }
}

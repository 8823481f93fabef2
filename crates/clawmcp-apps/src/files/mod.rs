//! Workspace files, which an App reaches through an opaque URI that is good for one view.

mod workspace;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

pub(crate) use self::workspace::{MAX_FILE_BYTES, Stamp, Workspace};
use crate::tab::Tab;
use crate::wire::{Event, Folder};
use crate::{Conversations, Outcome, Visitor, random_id, refusal};

pub(crate) const SCHEME: &str = "clawmcp-file://";
const FOLDER_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Finds the workspace of a page.
pub(crate) struct Files {
    /// In place of a conversation's own.
    pub(crate) fixed: Option<PathBuf>,
    pub(crate) conversations: Arc<dyn Conversations>,
}

/// The one file of a view. It stays in the workspace that it was opened in.
pub(crate) struct OpenFile {
    pub(crate) uri: String,
    workspace: Arc<Workspace>,
    /// Within the workspace.
    path: PathBuf,
    requester: Visitor,
}

impl OpenFile {
    pub(crate) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn full_path(&self) -> PathBuf {
        self.workspace.root().join(&self.path)
    }

    /// What a file entry point is called with.
    pub(crate) fn arguments(&self) -> Value {
        json!({"file": {"name": self.name(), "resourceUri": self.uri}})
    }

    pub(crate) fn check(&self, visitor: &Visitor) -> Outcome<()> {
        let is_theirs = *visitor == self.requester;
        is_theirs
            .then_some(())
            .ok_or_else(|| refusal("this file was opened in another browser; open it again here"))
    }

    pub(crate) async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace, &Path) -> io::Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let (workspace, path) = (self.workspace.clone(), self.path.clone());
        blocking(&self.name(), move || work(&workspace, &path)).await
    }
}

impl Files {
    pub(crate) async fn workspace(&self, tab: &Tab) -> Outcome<Arc<Workspace>> {
        let root = match (&self.fixed, tab.conversation()) {
            (None, Some(key)) => self.conversations.workspace(&key).await,
            (fixed, _) => fixed.clone(),
        };
        let root = root.ok_or_else(|| {
            refusal("There is no workspace. Choose a conversation of a local Gateway, or start the console with --workspace DIR.")
        })?;
        blocking("the workspace", move || Workspace::open(&root).map(Arc::new)).await
    }

    pub(crate) async fn open(
        &self,
        tab: &Tab,
        path: &str,
        extensions: &[String],
    ) -> Outcome<OpenFile> {
        if !extensions.iter().any(|extension| path.to_lowercase().ends_with(extension)) {
            return Err(refusal(format!("that App does not open files like {path}")));
        }
        let file = OpenFile {
            uri: format!("{SCHEME}{}", random_id()),
            workspace: self.workspace(tab).await?,
            path: path.into(),
            requester: tab.visitor.clone(),
        };
        file.with(Workspace::stamp).await?;
        Ok(file)
    }

    /// Tells the page what a folder holds, and again whenever that changes.
    pub(crate) async fn follow(&self, tab: &Tab, path: &str) {
        let (workspace, mut told) = (self.workspace(tab).await, None);
        loop {
            let listing = async {
                let (workspace, folder) = (workspace.clone()?, Path::new(".").join(path));
                blocking(path, move || workspace.list(&folder)).await
            };
            let folder = listing.await.unwrap_or_else(|error| Folder {
                problem: Some(error.message),
                ..Folder::default()
            });
            let folder = Folder { path: path.to_owned(), ..folder };
            if told.as_ref() != Some(&folder) {
                tab.emit(&Event::Files(told.insert(folder)));
            }
            tokio::time::sleep(FOLDER_POLL_INTERVAL).await;
            tab.outbox.room().await;
        }
    }
}

/// Errors name `subject`, and never the workspace's own path.
pub(crate) async fn blocking<T: Send + 'static>(
    subject: &str,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Outcome<T> {
    let done = tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)));
    done.map_err(|error| refusal(format!("{subject}: {error}")))
}

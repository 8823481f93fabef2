//! Workspace files, which an App reaches through an opaque URI that is good for one view.

mod requests;
mod workspace;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

pub(crate) use self::requests::FileUse;
use self::workspace::Workspace;
use crate::page::Tab;
use crate::view::View;
use crate::{Outcome, Visitor, random_id, refusal};

const SCHEME: &str = "clawmcp-file://";

/// The one file of a view.
pub(crate) struct OpenFile {
    uri: String,
    workspace: Arc<Workspace>,
    /// Within the workspace.
    path: PathBuf,
    requester: Visitor,
    conversation: Option<String>,
}

impl OpenFile {
    pub(crate) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// What a file entry point is called with.
    pub(crate) fn arguments(&self) -> Value {
        json!({"file": {"name": self.name(), "resourceUri": self.uri}})
    }

    pub(crate) fn check(&self, tab: &Tab) -> Outcome<()> {
        if tab.visitor == self.requester && tab.conversation() == self.conversation {
            Ok(())
        } else {
            Err(refusal(
                "this file was opened in another conversation or browser; open it again here",
            ))
        }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace, &std::path::Path) -> io::Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let (workspace, path) = (self.workspace.clone(), self.path.clone());
        blocking(&self.name(), move || work(&workspace, &path)).await
    }
}

impl View {
    /// The parameters of a `tools/call`. Only the host tells the server where the view's file is.
    pub(crate) fn call_params(&self, name: &str, arguments: Value) -> Value {
        let mut params: Value =
            [("name", name.into()), ("arguments", arguments)].into_iter().collect();
        if let Some(file) = &self.file {
            let path = file.workspace.root().join(&file.path);
            params["_meta"] = json!({"openai/resource": {"path": path.to_string_lossy()}});
        }
        params
    }
}

impl Tab {
    async fn workspace(&self) -> Outcome<Arc<Workspace>> {
        let root = match (
            &self.host.options.workspace,
            self.host.conversations.get(),
            self.conversation(),
        ) {
            (Some(root), ..) => Some(root.clone()),
            (None, Some(conversations), Some(key)) => conversations.workspace(&key).await,
            _ => None,
        };
        let root = root.ok_or_else(|| {
            refusal("There is no workspace. Choose a conversation of a local Gateway, or start the console with --workspace DIR.")
        })?;
        blocking("the workspace", move || Workspace::open(&root).map(Arc::new)).await
    }

    pub(crate) async fn list_files(&self, directory: &str) -> Outcome {
        let (workspace, path) = (self.workspace().await?, PathBuf::from(".").join(directory));
        blocking(directory, move || workspace.list(&path)).await
    }

    pub(crate) async fn open_file(&self, path: &str, extensions: &[String]) -> Outcome<OpenFile> {
        if !extensions.iter().any(|extension| path.to_lowercase().ends_with(extension)) {
            return Err(refusal(format!("that App does not open files like {path}")));
        }
        let file = OpenFile {
            uri: format!("{SCHEME}{}", random_id()),
            conversation: self.conversation(),
            workspace: self.workspace().await?,
            path: path.into(),
            requester: self.visitor.clone(),
        };
        file.with(Workspace::stamp).await?;
        Ok(file)
    }
}

/// Errors name `subject`, and never the workspace's own path.
async fn blocking<T: Send + 'static>(
    subject: &str,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Outcome<T> {
    let done = tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)));
    done.map_err(|error| refusal(format!("{subject}: {error}")))
}

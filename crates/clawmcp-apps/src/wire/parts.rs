//! What the messages hold: views, Apps, files, selections, and questions with their answers.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A view, as a page lists it. Times are milliseconds since 1970.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub(crate) id: String,
    pub(crate) server: String,
    pub(crate) tool: String,
    pub(crate) title: String,
    pub(crate) opened_at: Option<u64>,
    pub(crate) state: State,
    pub(crate) reason: Option<String>,
    pub(crate) opener: Opener,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum State {
    Running,
    Finished,
    Failed,
    Stopped,
    ReadOnly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Opener {
    Console,
    Hub,
    Gateway,
}

/// Why a view's server does not answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "reason", rename_all = "lowercase")]
pub enum Trouble {
    /// The config does not let it.
    Off(String),
    /// It has died, or did not start.
    Failed(String),
}

#[derive(Default, PartialEq, Serialize)]
pub(crate) struct Apps {
    #[serde(rename = "apps")]
    pub(crate) listed: Vec<App>,
    pub(crate) failures: Vec<Failure>,
    /// The servers that have yet to answer.
    pub(crate) awaited: Vec<String>,
    pub(crate) problem: Option<String>,
}

#[derive(PartialEq, Serialize)]
pub(crate) struct Failure {
    pub(crate) server: String,
    pub(crate) reason: String,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct App {
    pub(crate) server: String,
    pub(crate) tool: String,
    pub(crate) title: String,
    pub(crate) description: Option<String>,
    pub(crate) input_schema: Value,
    pub(crate) global: bool,
    pub(crate) thread: bool,
    pub(crate) extensions: Vec<String>,
    pub(crate) quick_action: Option<QuickAction>,
}

#[derive(PartialEq, Serialize)]
pub(crate) struct QuickAction {
    pub(crate) title: String,
    pub(crate) tool: String,
    pub(crate) arguments: Map<String, Value>,
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Folder {
    pub(crate) path: String,
    pub(crate) entries: Vec<FolderEntry>,
    pub(crate) is_cut: bool,
    pub(crate) problem: Option<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FolderEntry {
    pub(crate) name: String,
    pub(crate) is_file: bool,
    pub(crate) size: u64,
}

/// What one view has selected for the next turn.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Selection {
    pub(crate) update_id: String,
    pub(crate) server: String,
    pub(crate) content: Vec<Value>,
    pub(crate) structured_content: Option<Value>,
}

#[derive(Serialize)]
pub(crate) struct Asked {
    pub(crate) id: String,
    pub(crate) asker: Asker,
    #[serde(flatten)]
    pub(crate) question: Question,
}

/// Whose question it is. A call that is yet to open its view has only a server.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Asker {
    pub(crate) server: String,
    pub(crate) view: Option<String>,
    pub(crate) title: Option<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(
    tag = "kind",
    content = "details",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub(crate) enum Question {
    Approval { tool: String, title: String, arguments: Value, choices: Vec<Choice> },
    Form { message: Option<String>, schema: Value },
    Link { url: String, message: Option<String> },
    Download { files: Vec<Download> },
    File { path: String },
    Message { is_new: bool, conversation: String, text: String, attachments: Vec<Value> },
}

#[derive(PartialEq, Serialize)]
pub(crate) struct Download {
    pub(crate) name: String,
    pub(crate) size: usize,
    pub(crate) base64: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Choice {
    AllowOnce,
    /// While the App is open.
    AllowAlways,
    Deny,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Answer {
    Agrees(bool),
    Choice(Choice),
    Form(FormAnswer),
}

/// As MCP has it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub(crate) enum FormAnswer {
    Accept { content: Map<String, Value> },
    Decline,
    Cancel,
}

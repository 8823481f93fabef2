//! What a page and the host say to each other. The console's `assets/apps/messages.js` has the same
//! types for the page.
//!
//! A page sends `{op, params}`, or `{id, op, params}` for which it gets `{id, result}` or
//! `{id, error}`. It is also sent `{event, params}`. A `Value` here is MCP's, and passes as it is.

mod parts;

use clawmcp_pool::RpcError;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::parts::Trouble;
pub(crate) use self::parts::{
    Answer, App, Apps, Asked, Asker, Choice, Download, Failure, Folder, FolderEntry, FormAnswer,
    Opener, Question, QuickAction, Selection, State, Summary,
};

/// What has no answer, and is handled in order.
#[derive(Deserialize)]
#[serde(tag = "op", content = "params", rename_all = "camelCase")]
pub(crate) enum Notice {
    Relay {
        mount: String,
        message: Value,
    },
    Display {
        mount: String,
        mode: Mode,
    },
    Unmount {
        mount: String,
    },
    Answer {
        id: String,
        answer: Answer,
    },
    Select {
        conversation: Option<String>,
    },
    FollowApps {},
    /// Without a path, no folder is followed.
    FollowFiles {
        path: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(tag = "op", content = "params", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Request {
    Open(Opening),
    /// Opens a new view as this one was opened.
    Again {
        view: String,
    },
    Mount(Mounting),
    /// Gives a running App a new result of its tool.
    Refresh {
        mount: String,
    },
    Preview {
        mount: String,
        target: Value,
    },
    StartServer {
        mount: String,
    },
    /// Has our own server answer for a view of the Gateway's.
    TakeOver {
        view: String,
    },
    Cancel {
        view: String,
    },
    Close {
        view: String,
    },
    /// Removes the block at `index` from a selection, or without one the whole selection.
    Detach {
        update_id: String,
        index: Option<usize>,
    },
    /// `updates` are the selections that the page shows. `run` names the turn, however often it is sent.
    Send {
        conversation: String,
        text: String,
        run: String,
        updates: Vec<String>,
    },
}

#[derive(Deserialize)]
pub(crate) struct Opening {
    pub(crate) server: String,
    pub(crate) tool: String,
    #[serde(default)]
    pub(crate) arguments: Map<String, Value>,
    /// A path in the workspace, for a file entry point.
    pub(crate) file: Option<String>,
    /// Whether it is the conversation's one instance of a thread entry point.
    #[serde(default)]
    pub(crate) thread: bool,
}

#[derive(Deserialize)]
pub(crate) struct Mounting {
    pub(crate) view: String,
    /// The page's part of `hostContext`: theme, size, language and the like.
    #[serde(default)]
    pub(crate) context: Map<String, Value>,
    pub(crate) running: Option<RunningApp>,
}

/// An App that has outlived its mount, and carries on under a new one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RunningApp {
    pub(crate) mode: Mode,
    pub(crate) has_result: bool,
    pub(crate) watches_file: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Inline,
    Fullscreen,
    Pip,
}

/// The response to a page's request.
#[derive(Serialize)]
pub struct Response<T> {
    id: u64,
    #[serde(flatten)]
    outcome: Ending<T>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending<T> {
    Result(T),
    Error(RpcError),
}

impl<T> Response<T> {
    /// To the request with this id.
    pub fn new(id: u64, outcome: Result<T, RpcError>) -> Self {
        Self { id, outcome: outcome.map_or_else(Ending::Error, Ending::Result) }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Reply {
    Done,
    View(Summary),
    /// The user must give the arguments again.
    Form {
        form: App,
    },
    Mounted(Mounted),
    Preview(Value),
    /// A message that only stops the agent begins no turn.
    Sent {
        run: Option<String>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mounted {
    pub(crate) mount: String,
    pub(crate) view: Summary,
    pub(crate) html: String,
    pub(crate) sandbox_url: String,
    pub(crate) prefers_border: Option<bool>,
    pub(crate) dropped: Vec<String>,
    /// When the result came, if things may have changed since.
    pub(crate) replays_from: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "event", content = "params", rename_all = "camelCase")]
pub(crate) enum Event<'e> {
    /// Newest first.
    Views(&'e [Summary]),
    Apps(&'e Apps),
    Files(&'e Folder),
    Attachments {
        conversation: &'e Option<String>,
        selections: &'e [Selection],
    },
    Ask(&'e Asked),
    Settled {
        id: &'e str,
    },
    Relay {
        mount: &'e str,
        message: &'e Value,
    },
    Display {
        mount: &'e str,
        mode: Mode,
    },
    Log {
        mount: &'e str,
        level: &'e str,
        text: &'e str,
    },
    Status {
        mount: &'e str,
        view: &'e Summary,
        trouble: &'e Option<Trouble>,
    },
    /// The view was closed or had to make room, and the mount has ended with it.
    Ended {
        mount: &'e str,
    },
    OpenFile {
        path: &'e str,
    },
    Sent {
        conversation: &'e str,
    },
    Unsent {
        reason: &'e str,
    },
}

//! One record for each call.
//!
//! A call that waits for a person is written when it starts to wait, when it is approved and when
//! it ends. Its last record counts.

mod reading;
mod writer;

use clawmcp_config::redact::Redactor;
use clawmcp_pool::rpc::Json;
use serde::{Deserialize, Serialize};

pub use self::reading::Filter;
pub(crate) use self::writer::Writer;
use crate::{Time, shown};

const MAX_ARGUMENTS_BYTES: usize = 8 * 1024;

/// One call, or one change to a server's tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// When it began.
    pub time: Time,
    /// The caller's name, or else where it called from, such as `(shell)`. Empty for a change.
    pub client: String,
    /// The server's name in the config.
    pub server: String,
    /// The tool's original name.
    pub tool: String,
    /// Whether it was let through. `None` for a change.
    pub decision: Option<Decision>,
    /// The rule that decided, or whatever else did. `None` if nothing stood in its way.
    pub rule: Option<String>,
    /// Where a person answered, or why nobody did.
    pub place: Option<String>,
    /// How it ended.
    pub outcome: Outcome,
    /// With any wait for an answer.
    pub duration_ms: u64,
    /// The size of its arguments.
    pub request_bytes: u64,
    /// The size of its result.
    pub response_bytes: u64,
    /// The id of its approval.
    pub approval: Option<String>,
    /// Its arguments as text, with secrets masked, where the user has turned that on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
}

/// Whether a call was let through.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Decision {
    /// Without asking.
    Allow,
    /// Not, and without asking.
    Deny,
    /// A person said yes.
    Approved,
    /// A person said no.
    Rejected,
    /// A person was asked, and has not answered.
    Unanswered,
}

/// How a call ended, or what became of a tool.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// With a result.
    Ok,
    /// With a result that has `isError`.
    ToolError,
    /// Without a result.
    Failed,
    /// Its caller gave up.
    Cancelled,
    /// It was not sent.
    Refused,
    /// It is under way, or its process was killed.
    Unfinished,
    /// The server has a new tool.
    ToolAdded,
    /// One of its tools has another definition.
    ToolChanged,
    /// One of its tools has gone.
    ToolRemoved,
}

impl Record {
    /// One that begins now, and of which nothing else is known.
    pub fn new(client: &str, server: &str, tool: &str, outcome: Outcome) -> Self {
        let bounded = |name: &str| name[..name.floor_char_boundary(1024)].to_owned();
        Self {
            time: Time::now(),
            client: client.to_owned(),
            server: bounded(server),
            tool: bounded(tool),
            decision: None,
            rule: None,
            place: None,
            outcome,
            duration_ms: 0,
            request_bytes: 0,
            response_bytes: 0,
            approval: None,
            arguments: None,
        }
    }

    /// Adds the arguments, with secrets masked.
    pub fn keep_arguments(&mut self, arguments: Option<&Json>, redactor: &Redactor) {
        self.arguments = Some(shown::arguments(arguments, redactor, MAX_ARGUMENTS_BYTES));
    }
}

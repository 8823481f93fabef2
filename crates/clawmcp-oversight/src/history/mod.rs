//! One record for each call, appended to files that any number of processes share.
//!
//! A file is named for its day, and holds one JSON array a line. A call that waits for a person is
//! written when it starts to wait, when it is approved and when it ends. Its last line counts.

mod reader;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};

use clawmcp_config::redact::Redactor;
use clawmcp_pool::rpc::Json;
use serde::{Deserialize, Serialize};

pub use self::reader::{Filter, Follower};
pub(crate) use self::writer::Writer;
use crate::{Time, shown};

const VERSION: u64 = 1;
const MAX_ARGUMENTS_BYTES: usize = 8 * 1024;

/// One call, or one change to a server's tools.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

/// A record as it is stored.
type Line<S, O> = (u64, u64, S, S, S, Option<Decision>, O, O, Outcome, u64, u64, u64, O, O);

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

    /// The newline comes first, so that half a line from a full disk costs no other.
    fn write_to(&self, text: &mut Vec<u8>) {
        let line: Line<&String, &Option<String>> = (
            VERSION,
            self.time.0,
            &self.client,
            &self.server,
            &self.tool,
            self.decision,
            &self.rule,
            &self.place,
            self.outcome,
            self.duration_ms,
            self.request_bytes,
            self.response_bytes,
            &self.approval,
            &self.arguments,
        );
        text.push(b'\n');
        serde_json::to_writer(text, &line).expect("memory takes any write");
    }

    fn read(text: &[u8]) -> Option<Self> {
        let line: Line<String, Option<String>> = serde_json::from_slice(text).ok()?;
        (line.0 == VERSION).then_some(Self {
            time: Time(line.1),
            client: line.2,
            server: line.3,
            tool: line.4,
            decision: line.5,
            rule: line.6,
            place: line.7,
            outcome: line.8,
            duration_ms: line.9,
            request_bytes: line.10,
            response_bytes: line.11,
            approval: line.12,
            arguments: line.13,
        })
    }
}

/// One file, named `DAY.NUMBER.jsonl`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    day: String,
    number: u32,
    path: PathBuf,
}

/// The oldest first.
fn segments(directory: &Path) -> std::io::Result<Vec<Segment>> {
    let listing = clawmcp_config::files::if_present(std::fs::read_dir(directory))?;
    let segment = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (day, number) = name.strip_suffix(".jsonl")?.split_once('.')?;
        Some(Segment { day: day.to_owned(), number: number.parse().ok()?, path: entry.path() })
    };
    let mut all: Vec<_> = listing.into_iter().flatten().flatten().filter_map(segment).collect();
    all.sort();
    Ok(all)
}

fn day(time: Time) -> String {
    format!("{:.10}", time.to_string())
}

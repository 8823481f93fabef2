use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a mock server offers and how it behaves.
///
/// Left alone, a tool echoes: its `structuredContent` is `{"tool": …, "arguments": …}`, and its
/// text is the same as JSON.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Script {
    /// The entries of `tools/list`.
    pub tools: Vec<Value>,
    /// Each resource's text, by URI.
    pub resources: BTreeMap<String, String>,
    /// Each prompt's text, by name.
    pub prompts: BTreeMap<String, String>,
    /// The protocol version that it picks, instead of the client's.
    pub version: Option<String>,
    /// How many items a page of a list holds, instead of all.
    pub page_size: Option<usize>,
    /// Over stdio, it outlives the end of its input and SIGTERM.
    pub stubborn: bool,
    /// Over streamable HTTP, it answers with JSON and not with an event stream.
    pub plain_json: bool,
    /// See [`Self::on`].
    pub steps: BTreeMap<String, Vec<Step>>,
}

/// One thing that the server does before, or instead of, its usual answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    /// Waits this many milliseconds.
    Sleep(u64),
    /// Waits until a request of this key (see [`Script::on`]) has come.
    Await(String),
    /// Waits until this file exists; see [`Gate::wait`](super::Gate::wait).
    AwaitFile(PathBuf),
    /// Takes a step unless this file exists; see [`Gate::while_shut`](super::Gate::while_shut).
    UnlessFile(PathBuf, Box<Step>),
    /// On `initialize`, takes a step if the client declares this capability.
    IfDeclared(String, Box<Step>),
    /// Never answers.
    Hang,
    /// Over stdio, the whole process stops reading and writing.
    Freeze,
    /// Over stdio, writes this text again and again from now on, as fast as it is read.
    Flood(Stream, String),
    /// Reports this much progress.
    Progress(u64),
    /// Sends a notification of this method, with these parameters.
    Notify(String, Value),
    /// Makes a request and waits for the response, which an echo then holds as `answer`.
    Ask(String, Value),
    /// Offers one more tool, and says that the list has changed.
    AddTool(String),
    /// Writes text to standard output or the event stream, this many times.
    Raw(String, usize),
    /// Writes text to standard error, this many times.
    Stderr(String, usize),
    /// Exits with this status. Over HTTP, ends the stream.
    Exit(i32),
    /// Answers with this line, which need not be JSON. `$ID` stands for the request's id.
    Line(String),
    /// Tries something, and answers with a tool result that is an error if it has failed.
    Attempt(super::Deed),
    /// Answers with this result.
    Result(Value),
    /// Answers with a JSON-RPC error of this code and message.
    Error(i32, String),
}

/// One of a program's outputs.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// A plain entry for `tools/list`.
pub fn tool(name: &str) -> Value {
    json!({"name": name, "description": format!("The {name} tool."), "inputSchema": {"type": "object"}})
}

impl Script {
    /// A server with these tools.
    pub fn with_tools(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            tools: names.into_iter().map(|name| tool(name.as_ref())).collect(),
            ..Self::default()
        }
    }

    /// Adds a tool that takes `steps` when it is called.
    pub fn tool(mut self, name: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        self.tools.push(tool(name));
        self.on(&format!("tools/call {name}"), steps)
    }

    /// Adds a text resource.
    pub fn resource(mut self, uri: &str, text: &str) -> Self {
        self.resources.insert(uri.to_owned(), text.to_owned());
        self
    }

    /// Adds a prompt.
    pub fn prompt(mut self, name: &str, text: &str) -> Self {
        self.prompts.insert(name.to_owned(), text.to_owned());
        self
    }

    /// Takes `steps` on a request or a notification. `key` is its method, which a space and its `name`, `uri` or
    /// `cursor` may follow.
    pub fn on(mut self, key: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.insert(key.to_owned(), steps.into_iter().collect());
        self
    }
}

impl Step {
    /// Asks the user for a `name` through a form.
    pub fn form(message: &str) -> Self {
        let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
        Self::Ask(
            "elicitation/create".to_owned(),
            json!({"message": message, "requestedSchema": schema}),
        )
    }
}

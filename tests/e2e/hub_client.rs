//! What the hub's tests share.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::sign_in::Running;

pub(crate) const TOKEN: &str = "the-token-of-the-hub";
pub(crate) const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
pub(crate) const FORM: &str = "elicitation/create";
pub(crate) const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}"#;

pub(crate) fn home_with(servers: &Value) -> TestHome {
    let home = crate::home();
    home.write_servers(servers);
    home
}

/// A home whose one server, `s`, plays `script`.
pub(crate) fn playing(script: &Script) -> (TestHome, StdioMock) {
    let mock = StdioMock::new(script);
    (home_with(&json!({"s": mock.entry()})), mock)
}

pub(crate) fn command(home: &TestHome, flags: &[&str]) -> Command {
    let mut command = home.command();
    command.arg("hub").args(flags);
    command
}

/// The client of a new hub on stdio.
pub(crate) fn connect(home: &TestHome, flags: &[&str]) -> Client {
    capable(Client::spawn(command(home, flags)))
}

/// Opens a session that can answer whatever a server asks.
pub(crate) fn capable(client: Client) -> Client {
    client.initialize("2025-11-25", capabilities())
}

pub(crate) fn capabilities() -> Value {
    json!({"elicitation": {}, "sampling": {}, "roots": {"listChanged": true}})
}

pub(crate) fn accept(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

/// `hub` under the limits that a shell's `ulimit` commands set.
#[cfg(unix)]
pub(crate) fn limited(home: &TestHome, ulimits: &str, flags: &[&str]) -> Command {
    let hub = command(home, flags);
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"{ulimits} && exec "$0" "$@""#)]);
    shell.arg(hub.get_program()).args(hub.get_args()).current_dir(home.path()).env_clear();
    shell.envs(hub.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

/// A hub on stdio whose messages are text, which nothing parses on the way.
pub(crate) struct TextHub {
    pub(crate) process: Running,
    lines: Receiver<String>,
}

impl TextHub {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { process: Running(child), lines }
    }

    pub(crate) fn initialized(mut self) -> Self {
        self.ask(INITIALIZE);
        self
    }

    /// What the hub says from this request on, up to the first message with an `id`.
    pub(crate) fn ask(&mut self, request: &str) -> Vec<String> {
        self.send(request);
        let mut heard: Vec<String> = Vec::new();
        while heard.last().is_none_or(|line| member(line, "id").is_none()) {
            heard.push(self.next_line());
        }
        heard
    }

    pub(crate) fn send(&mut self, line: &str) {
        let input = self.process.0.stdin.as_mut().unwrap();
        input.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(crate) fn next_line(&self) -> String {
        self.lines.recv_timeout(Duration::from_mins(1)).unwrap()
    }
}

/// The text of one member of a JSON object.
pub(crate) fn member<'t>(object: &'t str, key: &str) -> Option<&'t str> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(object).unwrap();
    members.get(key).map(|value| value.get())
}

/// A hub on HTTP.
pub(crate) struct HttpHub {
    pub(crate) url: String,
    /// With the token.
    pub(crate) endpoint: Endpoint,
    _process: Running,
}

impl HttpHub {
    pub(crate) fn start(home: &TestHome, flags: &[&str]) -> Self {
        home.write("token", format!("{TOKEN}\n"));
        let args = [&["hub", "--http", "127.0.0.1:0", "--token-file", "~/token"], flags].concat();
        let mut process = Running::start(home, &args);
        let url =
            BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let endpoint = Endpoint::new(&url).with("authorization", &format!("Bearer {TOKEN}"));
        Self { url, endpoint, _process: process }
    }

    pub(crate) fn connect(&self) -> Client {
        capable(self.endpoint.client())
    }

    /// A new session, with no standing stream.
    pub(crate) fn session(&self) -> Endpoint {
        let opened = self.endpoint.send("POST", INITIALIZE);
        self.endpoint.with("mcp-session-id", &opened.headers["mcp-session-id"])
    }
}

/// The names in the list of `tools` or `prompts`.
pub(crate) fn names(client: &mut Client, list: &str) -> Vec<String> {
    let result = client.request(&format!("{list}/list"), json!({}));
    let items = result[list].as_array().unwrap();
    items.iter().map(|item| item["name"].as_str().unwrap().to_owned()).collect()
}

pub(crate) fn tools(client: &mut Client) -> Vec<String> {
    names(client, "tools")
}

/// Lists the tools after each `list_changed`, until they are these.
pub(crate) fn await_tools(client: &mut Client, expected: &[&str]) {
    client.notification(TOOLS_CHANGED);
    while tools(client) != expected {
        client.notification(TOOLS_CHANGED);
    }
}

/// What a mock's tool echoes.
#[track_caller]
pub(crate) fn echo(client: &mut Client, tool: &str) -> Value {
    let mut result = client.try_call(tool, json!({}));
    assert!(result["structuredContent"].is_object(), "{tool}: {result}");
    result["structuredContent"].take()
}

/// Whether a call to a mock's tool is echoed, and not refused or failed.
pub(crate) fn answers(client: &mut Client, tool: &str) -> bool {
    client.try_call(tool, json!({}))["structuredContent"].is_object()
}

#[track_caller]
pub(crate) fn assert_not_offered(client: &mut Client, tool: &str) {
    let error = client.error("tools/call", json!({"name": tool}));
    assert_eq!(error["message"], format!("no tool named `{tool}` is offered"));
}

/// Waits until a mock has been sent `count` messages of this method, and returns the last.
#[track_caller]
pub(crate) fn await_sent(mock: &impl Mock, method: &str, count: usize) -> Value {
    eventually(method, || mock.messages(method).into_iter().nth(count - 1))
}

#[track_caller]
pub(crate) fn await_log(home: &TestHome, text: &str) -> String {
    eventually(text, || Some(home.run(&["logs"]).stdout).filter(|log| log.contains(text)))
}

/// The parameters of what a client has been sent of this method and has not claimed.
pub(crate) fn heard(client: &Client, method: &str) -> Vec<Value> {
    let messages = client.unclaimed.iter().filter(|message| message["method"] == method);
    messages.map(|message| message["params"].clone()).collect()
}

//! A raw MCP client, which shares no code with the server under test.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::eventually;

const TIMEOUT: Duration = Duration::from_mins(1);

/// One field of each item of a list.
pub fn pluck(list: &Value, pointer: &str) -> Value {
    list.as_array().expect("a list").iter().map(|item| item.pointer(pointer).cloned()).collect()
}

/// A server's client. A server that it started is killed when this is dropped.
pub struct Client {
    /// The result of `initialize`.
    pub hello: Value,
    /// Notifications and answers that nobody has asked for yet.
    pub unclaimed: Vec<Value>,
    /// Goes into the `_meta` of each request.
    meta: Option<Value>,
    /// The server and its standard error.
    process: Option<(Child, Receiver<String>)>,
    input: Option<Input>,
    lines: Receiver<String>,
    next_id: u64,
}

type Input = Box<dyn FnMut(&Value) + Send>;

#[expect(clippy::needless_pass_by_value, reason = "callers pass `json!` literals")]
impl Client {
    /// Spawns the server and completes the handshake.
    pub fn start(command: Command) -> Self {
        Self::spawn(command).initialize("2025-06-18", json!({}))
    }

    /// Spawns the server and says nothing yet.
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("the binary");
        let (stdout, log) =
            (child.stdout.take().expect("a pipe"), child.stderr.take().expect("a pipe"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let (sender, stderr) = mpsc::channel();
        thread::spawn(move || sender.send(std::io::read_to_string(log).expect("text")));
        let mut stdin = child.stdin.take().expect("a pipe");
        let input = move |message: &Value| {
            stdin.write_all(format!("{message}\n").as_bytes()).expect("a running server")
        };
        let mut client = Self::over(Box::new(input), lines);
        client.process = Some((child, stderr));
        client
    }

    pub(crate) fn over(input: Input, lines: Receiver<String>) -> Self {
        Self {
            hello: Value::Null,
            unclaimed: Vec::new(),
            meta: None,
            process: None,
            input: Some(input),
            lines,
            next_id: 0,
        }
    }

    /// Opens a session.
    #[must_use]
    pub fn initialize(mut self, version: &str, capabilities: Value) -> Self {
        let hello = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
        self.hello = self.request("initialize", hello);
        self.notify("notifications/initialized", json!({}));
        self
    }

    /// Speaks protocol 2026-07-28, which has no session.
    #[must_use]
    pub fn stateless(mut self, capabilities: Value) -> Self {
        self.meta = Some(json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }));
        self
    }

    /// The process id of the server that it started.
    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a process").0.id()
    }

    /// Sends any JSON.
    pub fn write(&mut self, message: &Value) {
        self.input.as_mut().expect("open input")(message);
    }

    /// The first message that matches. Anything on standard output but JSON-RPC fails the test.
    pub fn claim(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unclaimed.iter().position(&matches) {
                return self.unclaimed.remove(index);
            }
            let line = self.lines.recv_timeout(TIMEOUT).expect("a message from the server");
            let message: Value = serde_json::from_str(&line).expect("JSON");
            assert_eq!(message["jsonrpc"], "2.0");
            self.unclaimed.push(message);
        }
    }

    /// Sends a notification.
    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// The parameters of the oldest unclaimed notification of this kind, once there is one.
    pub fn notification(&mut self, method: &str) -> Value {
        self.claim(|message| message["method"] == method)["params"].take()
    }

    /// Answers the oldest unclaimed request of this kind, once there is one, and returns its parameters.
    pub fn answer(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.claim(|message| message["method"] == method);
        self.write(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
        request["params"].take()
    }

    /// Starts a request, and returns the id to pass to [`Self::result`].
    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        for (key, value) in self.meta.iter().filter_map(Value::as_object).flatten() {
            params["_meta"][key] = value.clone();
        }
        self.next_id += 1;
        self.write(
            &json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}),
        );
        self.next_id
    }

    /// Starts a tool call, and returns the id to pass to [`Self::result`].
    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for the result of a request.
    pub fn result(&mut self, id: u64) -> Value {
        self.response(id)["result"].take()
    }

    /// Waits for the whole response to a request.
    pub fn response(&mut self, id: u64) -> Value {
        self.claim(|message| message["id"] == id && message["method"].is_null())
    }

    /// The JSON-RPC error of a request that must fail.
    #[track_caller]
    pub fn error(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        let mut response = self.response(id);
        assert!(response["error"].is_object(), "{method} should fail: {response}");
        response["error"].take()
    }

    /// Sends a request and waits for its result.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.result(id)
    }

    /// The whole result of a tool call, which may have failed.
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.result(id)
    }

    /// The structured content of a call that must succeed.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.try_call(tool, arguments);
        assert_eq!(result["isError"], false, "{tool}: {result}");
        result["structuredContent"].take()
    }

    /// The first text content of a tool call.
    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.try_call(tool, arguments)["content"][0]["text"]
            .as_str()
            .expect("text content")
            .to_owned()
    }

    /// Asserts that a tool call fails with a text that holds `expected`.
    #[track_caller]
    pub fn assert_fails(&mut self, tool: &str, arguments: Value, expected: &str) {
        let result = self.try_call(tool, arguments);
        let says_so =
            result["content"][0]["text"].as_str().is_some_and(|text| text.contains(expected));
        assert!(
            result["isError"] == true && says_so,
            "{tool} should fail with {expected:?}: {result}"
        );
    }

    /// The bridge's `number`th event, counted from 1, once it is there.
    pub fn event(&mut self, number: usize) -> Value {
        let mut event = json!({"cursor": 0});
        for _ in 0..number {
            event =
                self.call("events_wait", json!({"after_cursor": event["cursor"]}))["event"].take();
            assert!(event.is_object(), "event {number} did not come");
        }
        event
    }

    /// Closes standard input, and returns the exit status and standard error.
    pub fn finish(&mut self) -> (ExitStatus, String) {
        self.input = None;
        self.await_exit()
    }

    /// The same, for a server that must exit though its input is open.
    pub fn await_exit(&mut self) -> (ExitStatus, String) {
        let (child, stderr) = self.process.as_mut().expect("a process");
        let status = eventually("the server to exit", || child.try_wait().expect("a status"));
        (status, stderr.recv_timeout(TIMEOUT).expect("standard error"))
    }
}

impl Drop for Client {
    #[expect(clippy::print_stderr, reason = "it goes beside the failed assertion")]
    fn drop(&mut self) {
        let Some((child, stderr)) = &mut self.process else { return };
        let _ = child.kill();
        let _ = child.wait();
        // The server's own children may hold the pipe open.
        if thread::panicking()
            && let Ok(log) = stderr.recv_timeout(Duration::from_secs(1))
        {
            eprintln!("--- the server's standard error\n{log}");
        }
    }
}

//! A raw MCP client, which shares no code with the server under test.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::eventually;

const PATIENCE: Duration = Duration::from_mins(1);

/// One field of each item of a list.
pub fn pluck(list: &Value, pointer: &str) -> Value {
    list.as_array().expect("a list").iter().map(|item| item.pointer(pointer).cloned()).collect()
}

/// A server on standard input and output, which is killed when this is dropped.
pub struct Client {
    /// The result of `initialize`.
    pub hello: Value,
    /// Notifications and answers that nobody has asked for yet.
    pub unclaimed: Vec<Value>,
    child: Child,
    lines: Receiver<String>,
    stderr: Receiver<String>,
    next_id: u64,
}

#[expect(clippy::needless_pass_by_value, reason = "callers pass `json!` literals")]
impl Client {
    /// Spawns the server and completes the handshake.
    pub fn start(mut command: Command) -> Self {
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
        let mut client =
            Self { hello: Value::Null, unclaimed: Vec::new(), child, lines, stderr, next_id: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        client.hello = client.request("initialize", hello);
        client.notify("notifications/initialized", json!({}));
        client
    }

    fn write(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_ref().expect("open input"), "{message}")
            .expect("a running server");
    }

    /// The first message that matches. Anything on standard output but JSON-RPC fails the test.
    fn claim(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unclaimed.iter().position(&matches) {
                return self.unclaimed.remove(index);
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("a message from the server");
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

    /// Sends a request, and returns its id for [`Self::result`].
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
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
        self.claim(|message| message["id"] == id)["result"].take()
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
        drop(self.child.stdin.take());
        let status = eventually("the server to exit", || self.child.try_wait().expect("a status"));
        (status, self.stderr.recv_timeout(PATIENCE).expect("standard error"))
    }
}

impl Drop for Client {
    #[expect(clippy::print_stderr, reason = "it goes beside the failed assertion")]
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // The server's own children may hold the pipe open.
        if thread::panicking()
            && let Ok(log) = self.stderr.recv_timeout(Duration::from_secs(1))
        {
            eprintln!("--- the server's standard error\n{log}");
        }
    }
}

//! A raw MCP client for `clawmcp serve`, and the scene that the `serve` tests share.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use clawmcp_testkit::gateway::{Gateway, TOKEN};
use clawmcp_testkit::{TestHome, eventually};
use serde_json::{Value, json};

pub(crate) const DIRECT: &str = "agent:main:telegram:direct:1001";
pub(crate) const TOPIC: &str = "agent:main:telegram:group:-2:topic:7";
pub(crate) const UNROUTED: &str = "agent:main:main";
const PATIENCE: Duration = Duration::from_mins(1);

/// A Gateway with three sessions, and a home whose config points at it.
pub(crate) struct Scene {
    pub(crate) gateway: Gateway,
    pub(crate) home: TestHome,
}

impl Scene {
    pub(crate) fn new() -> Self {
        Self::around(Gateway::start())
    }

    pub(crate) fn around(gateway: Gateway) -> Self {
        gateway.add_session(DIRECT, json!({"channel": "telegram", "to": "telegram:1001"}));
        gateway.add_session(TOPIC, json!({"channel": "telegram", "to": "telegram:-2:topic:7", "accountId": "default", "threadId": 7}));
        gateway.add_session(UNROUTED, Value::Null);
        let scene = Self { gateway, home: TestHome::new(env!("CARGO_BIN_EXE_clawmcp")) };
        scene.configure(&json!({"port": scene.gateway.port(), "auth": {"token": TOKEN}}));
        scene
    }

    pub(crate) fn configure(&self, gateway: &Value) {
        self.home.write_config(json!({"gateway": gateway}).to_string());
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.home.command();
        command.args(["mcp", "serve"]).args(args);
        command
    }

    /// A bridge that has answered `initialize`.
    pub(crate) fn spawn(&self, args: &[&str]) -> Client {
        Client::start(self.command(args))
    }

    /// A bridge that has also connected and subscribed.
    pub(crate) fn connect(&self, args: &[&str]) -> Client {
        let mut client = self.spawn(args);
        client.call("permissions_list_open", json!({}));
        client
    }
}

/// One field of each item of a list.
pub(crate) fn pluck(list: &Value, pointer: &str) -> Value {
    list.as_array().expect("a list").iter().map(|item| item.pointer(pointer).cloned()).collect()
}

pub(crate) struct Client {
    pub(crate) hello: Value,
    /// Notifications and answers that nobody has asked for yet.
    pub(crate) unclaimed: Vec<Value>,
    child: Child,
    lines: Receiver<String>,
    stderr: Option<JoinHandle<String>>,
    next_id: u64,
}

#[expect(clippy::needless_pass_by_value, reason = "callers pass `json!` literals")]
impl Client {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("the binary");
        let (stdout, stderr) =
            (child.stdout.take().expect("a pipe"), child.stderr.take().expect("a pipe"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let stderr = Some(thread::spawn(move || std::io::read_to_string(stderr).expect("text")));
        let mut client =
            Self { hello: Value::Null, unclaimed: Vec::new(), child, lines, stderr, next_id: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        client.hello = client.request("initialize", hello);
        client.notify("notifications/initialized", json!({}));
        client
    }

    fn write(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_ref().expect("open input"), "{message}")
            .expect("a running bridge");
    }

    /// The first message that matches. Anything on standard output but JSON-RPC fails the test.
    fn claim(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unclaimed.iter().position(&matches) {
                return self.unclaimed.remove(index);
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("a message from the bridge");
            let message: Value = serde_json::from_str(&line).expect("JSON");
            assert_eq!(message["jsonrpc"], "2.0");
            self.unclaimed.push(message);
        }
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub(crate) fn notification(&mut self, method: &str) -> Value {
        self.claim(|message| message["method"] == method)["params"].take()
    }

    fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.write(
            &json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}),
        );
        self.next_id
    }

    pub(crate) fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub(crate) fn result(&mut self, id: u64) -> Value {
        self.claim(|message| message["id"] == id)["result"].take()
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.result(id)
    }

    pub(crate) fn try_call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.result(id)
    }

    /// The structured content of a call that must succeed.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.try_call(tool, arguments);
        assert_eq!(result["isError"], false, "{tool}: {result}");
        result["structuredContent"].take()
    }

    pub(crate) fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.try_call(tool, arguments)["content"][0]["text"]
            .as_str()
            .expect("text content")
            .to_owned()
    }

    #[track_caller]
    pub(crate) fn assert_fails(&mut self, tool: &str, arguments: Value, expected: &str) {
        let result = self.try_call(tool, arguments);
        let says_so =
            result["content"][0]["text"].as_str().is_some_and(|text| text.contains(expected));
        assert!(
            result["isError"] == true && says_so,
            "{tool} should fail with {expected:?}: {result}"
        );
    }

    /// The event with this cursor, once it is there.
    pub(crate) fn event(&mut self, cursor: u64) -> Value {
        self.call("events_wait", json!({"after_cursor": cursor - 1}))["event"].take()
    }

    /// Closes standard input, and returns the exit status and standard error.
    pub(crate) fn finish(&mut self) -> (ExitStatus, String) {
        drop(self.child.stdin.take());
        let status = eventually("the bridge to exit", || self.child.try_wait().expect("a status"));
        (status, self.stderr.take().expect("one finish").join().expect("standard error"))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

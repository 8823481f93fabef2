//! What the tests of Apps share: a server that has them, and a page's end of the socket.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::net::TcpStream;
use std::time::Duration;

use clawmcp_testkit::TestHome;
use clawmcp_testkit::gateway::Gateway;
use clawmcp_testkit::mcp::{Script, Step};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message, WebSocket};

use crate::console::{Console, TOKEN};

pub(crate) const URI: &str = "ui://s/view";

/// A harmless tool with this `_meta.ui`.
pub(crate) fn tool(name: &str, ui: &Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}, "_meta": {"ui": ui}})
}

/// A server whose tools `show` and `slow` have an App with this HTML and `csp`. `slow` never answers.
pub(crate) fn script(html: &str, csp: &Value) -> Script {
    let item = json!({"uri": URI, "mimeType": "text/html;profile=mcp-app", "text": html, "_meta": {"ui": {"csp": csp}}});
    let app = json!({"resourceUri": URI});
    let tools = vec![tool("show", &app), tool("slow", &app), tool("echo", &json!({}))];
    Script { tools, ..Script::default() }
        .resource(URI, "")
        .on("resources/read", [Step::Result(json!({"contents": [item]}))])
        .on("tools/call slow", [Step::Hang])
}

/// A home whose config names a stand-in Gateway.
pub(crate) struct AppsHome {
    pub(crate) home: TestHome,
    pub(crate) gateway: Gateway,
}

impl AppsHome {
    /// With Apps on, and one server, `s`.
    pub(crate) fn with(entry: &Value) -> Self {
        Self::new(json!({"mcp": {"apps": {"enabled": true}, "servers": {"s": entry}}}))
    }

    pub(crate) fn new(mut config: Value) -> Self {
        let (home, gateway) = (crate::home(), Gateway::start());
        config["gateway"] = json!({"port": gateway.port()});
        home.write_config(format!("{config:#}"));
        Self { home, gateway }
    }

    pub(crate) fn set(&self, key: &str, json: &str) {
        self.home.run(&["config", "set", key, json, "--strict-json"]).success();
    }
}

pub(crate) struct Page {
    socket: WebSocket<TcpStream>,
    unclaimed: Vec<Value>,
    last_id: u64,
}

impl Page {
    pub(crate) fn open(console: &Console) -> Self {
        Self::try_open(console, TOKEN).unwrap()
    }

    /// Fails with the HTTP status.
    pub(crate) fn try_open(console: &Console, token: &str) -> Result<Self, u16> {
        let stream = TcpStream::connect(("127.0.0.1", console.port())).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        let url = format!("ws://127.0.0.1:{}/api/apps", console.port());
        let request = ClientRequestBuilder::new(url.parse().unwrap())
            .with_header("authorization", format!("Bearer {token}"));
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Self { socket, unclaimed: Vec::new(), last_id: 0 }),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(response))) => {
                Err(response.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    /// Sends an operation without waiting, and returns its id.
    pub(crate) fn tell(&mut self, op: &str, params: &Value) -> u64 {
        self.last_id += 1;
        let message = json!({"id": self.last_id, "op": op, "params": params});
        self.socket.send(Message::text(message.to_string())).unwrap();
        self.last_id
    }

    /// The result of an operation, or its error's message.
    pub(crate) fn ask(&mut self, op: &str, params: &Value) -> Result<Value, String> {
        let id = self.tell(op, params);
        outcome(self.claim(|message| message["id"] == id))
    }

    /// The parameters of the oldest unclaimed event of this kind.
    pub(crate) fn event(&mut self, event: &str) -> Value {
        self.claim(|message| message["event"] == event)["params"].take()
    }

    /// Runs a tool of `s`, and returns its view's id.
    pub(crate) fn run(&mut self, tool: &str) -> Value {
        self.ask("open", &json!({"server": "s", "tool": tool})).unwrap()["id"].take()
    }

    /// Runs a tool of `s`, and mounts its view.
    pub(crate) fn show(&mut self, tool: &str) -> Value {
        let view = self.run(tool);
        self.ask("mount", &json!({"view": view})).unwrap()
    }

    /// Sends a request as the App of `mounted`, and returns the id to pass to [`Self::answer`].
    pub(crate) fn begin(&mut self, mounted: &Value, method: &str, params: &Value) -> u64 {
        let message = json!({"id": self.last_id + 1, "method": method, "params": params});
        self.tell("relay", &json!({"mount": mounted["mount"], "message": message}))
    }

    pub(crate) fn answer(&mut self, id: u64) -> Result<Value, String> {
        let mut relayed = self.claim(|message| message["params"]["message"]["id"] == id);
        outcome(relayed["params"]["message"].take())
    }

    pub(crate) fn call(&mut self, mounted: &Value, tool: &str) -> Result<Value, String> {
        let id = self.begin(mounted, "tools/call", &json!({"name": tool}));
        self.answer(id)
    }

    fn claim(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unclaimed.iter().position(&matches) {
                return self.unclaimed.remove(index);
            }
            if let Message::Text(text) = self.socket.read().unwrap() {
                self.unclaimed.push(serde_json::from_str(&text).unwrap());
            }
        }
    }
}

fn outcome(mut response: Value) -> Result<Value, String> {
    match response["error"]["message"].as_str() {
        Some(message) => Err(message.to_owned()),
        None => Ok(response["result"].take()),
    }
}

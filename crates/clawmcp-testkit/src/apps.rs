//! A server that has Apps, and a page's end of the console's socket.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message, WebSocket};

use crate::http::Endpoint;
use crate::mcp::{Script, Step};

/// The resource of the App.
pub const URI: &str = "ui://s/view";

/// A harmless tool with this `_meta.ui`.
pub fn tool(name: &str, ui: &Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}, "_meta": {"ui": ui}})
}

/// A server whose tools `show` and `slow` have an App with this HTML and `csp`. `slow` never answers.
pub fn script(html: &str, csp: &Value) -> Script {
    let item = json!({"uri": URI, "mimeType": "text/html;profile=mcp-app", "text": html, "_meta": {"ui": {"csp": csp}}});
    let app = json!({"resourceUri": URI});
    let tools = vec![tool("show", &app), tool("slow", &app), tool("echo", &json!({}))];
    Script { tools, ..Script::default() }
        .resource(URI, "")
        .on("resources/read", [Step::Result(json!({"contents": [item]}))])
        .on("tools/call slow", [Step::Hang])
}

/// A page of the console. Dropping it hangs up without a word.
pub struct Page {
    socket: WebSocket<TcpStream>,
    /// Events and answers that nobody has asked for yet.
    pub unclaimed: Vec<Value>,
    last_id: u64,
}

impl Page {
    /// Connects to a console's `/api/apps`.
    pub fn open(socket: impl Into<Endpoint>) -> Self {
        Self::try_open(socket.into()).unwrap()
    }

    /// Fails with the HTTP status.
    pub fn try_open(Endpoint { mut url, headers, .. }: Endpoint) -> Result<Self, u16> {
        let stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        stream.set_nodelay(true).unwrap();
        url.set_scheme("ws").unwrap();
        let request = ClientRequestBuilder::new(url.as_str().parse().unwrap())
            .with_header("authorization", &headers["authorization"]);
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Self { socket, unclaimed: Vec::new(), last_id: 0 }),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(response))) => {
                Err(response.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    /// Sends what has no answer.
    pub fn notify(&mut self, op: &str, params: &Value) {
        self.send(&json!({"op": op, "params": params}));
    }

    /// Sends any frame.
    pub fn send(&mut self, message: &Value) {
        self.socket.send(Message::text(message.to_string())).unwrap();
    }

    /// The next list of Apps that no server has yet to add to.
    pub fn apps(&mut self) -> Value {
        self.unclaimed.retain(|message| message["event"] != "apps");
        self.notify("followApps", &json!({}));
        self.event_where("apps", |listed| listed["awaited"] == json!([]))
    }

    /// The parameters of the oldest unclaimed event of this kind for which `holds` does.
    pub fn event_where(&mut self, event: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.claim(|message| message["event"] == event && holds(&message["params"]))["params"]
            .take()
    }

    /// Sends an operation without waiting, and returns its id.
    pub fn tell(&mut self, op: &str, params: &Value) -> u64 {
        self.last_id += 1;
        self.send(&json!({"id": self.last_id, "op": op, "params": params}));
        self.last_id
    }

    /// The result of an operation, or its error's message.
    pub fn ask(&mut self, op: &str, params: &Value) -> Result<Value, String> {
        let id = self.tell(op, params);
        self.result(id)
    }

    /// The same, for an operation that [`Self::tell`] has sent.
    pub fn result(&mut self, id: u64) -> Result<Value, String> {
        outcome(self.claim(|message| message["id"] == id))
    }

    /// Sends this text and reads on. Whether the console then hangs up, rather than fall silent.
    pub fn is_hung_up_on(&mut self, text: &str) -> bool {
        let _ = self.socket.send(Message::text(text));
        let error = std::iter::repeat_with(|| self.socket.read()).find_map(Result::err);
        !matches!(error, Some(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock)
    }

    /// The parameters of the oldest unclaimed event of this kind.
    pub fn event(&mut self, event: &str) -> Value {
        self.claim(|message| message["event"] == event)["params"].take()
    }

    /// Runs a tool of `s`, and returns its view's id.
    pub fn run(&mut self, tool: &str) -> Value {
        self.ask("open", &json!({"server": "s", "tool": tool})).unwrap()["id"].take()
    }

    /// Runs a tool of `s`, and mounts its view.
    pub fn show(&mut self, tool: &str) -> Value {
        let view = self.run(tool);
        self.ask("mount", &json!({"view": view})).unwrap()
    }

    /// Sends a request as the App of `mounted`, and returns the id to pass to [`Self::answer`].
    pub fn begin(&mut self, mounted: &Value, method: &str, params: &Value) -> u64 {
        self.last_id += 1;
        let message = json!({"id": self.last_id, "method": method, "params": params});
        self.notify("relay", &json!({"mount": mounted["mount"], "message": message}));
        self.last_id
    }

    /// The result of an App's request, or its error's message.
    pub fn answer(&mut self, id: u64) -> Result<Value, String> {
        let mut relayed = self.claim(|message| message["params"]["message"]["id"] == id);
        outcome(relayed["params"]["message"].take())
    }

    /// Calls a tool as the App of `mounted`.
    pub fn call(&mut self, mounted: &Value, tool: &str) -> Result<Value, String> {
        let id = self.begin(mounted, "tools/call", &json!({"name": tool}));
        self.answer(id)
    }

    /// The oldest unclaimed frame that matches.
    pub fn claim(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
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

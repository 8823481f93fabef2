//! The scenario's hold on a real Gateway, through `tests/interop/support/real-gateway.mjs`.

use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Inbound, Messenger};
use crate::eventually;
use crate::gateway::Author;

/// A running OpenClaw Gateway, whose Telegram and model are mocks.
pub struct RealGateway {
    info: Info,
    http: reqwest::Client,
    runtime: Runtime,
}

#[derive(Deserialize)]
struct Info {
    url: String,
    token: String,
    control: String,
}

impl RealGateway {
    /// `info` is the line of JSON that `real-gateway.mjs` prints.
    pub fn attach(info: &str) -> Self {
        Self {
            info: serde_json::from_str(info).expect("the line that real-gateway.mjs prints"),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            runtime: Runtime::new().unwrap(),
        }
    }

    fn post(&self, route: &str, body: &Value) {
        self.send(self.http.post(format!("{}{route}", self.info.control)).json(body));
    }

    fn send(&self, request: RequestBuilder) -> Value {
        self.runtime.block_on(async {
            let response = request.send().await.expect("the control API");
            let status = response.status();
            let body = response.json().await.unwrap();
            assert!(status.is_success(), "the control API refused: {body}");
            body
        })
    }
}

impl Messenger for RealGateway {
    fn access(&self) -> (String, String) {
        (self.info.url.clone(), self.info.token.clone())
    }

    fn turn(&self, Inbound { chat, text, has_photo }: Inbound, reply: &str) {
        let from = if chat.author == Author::Owner { "owner" } else { "other" };
        let chat = if chat.topic.is_some() { "topic" } else { "dm" };
        self.post("/model", &json!({"text": reply}));
        self.post(
            "/inbound",
            &json!({"text": text, "from": from, "chat": chat, "photo": has_photo}),
        );
        eventually(&format!("the agent to answer {text:?}"), || self.recipients(reply).pop());
    }

    fn recipients(&self, text: &str) -> Vec<String> {
        let sent = self.send(self.http.get(format!("{}/telegram", self.info.control)));
        let calls = sent["calls"].as_array().unwrap().iter().map(|call| &call["params"]);
        calls.filter(|params| params["text"] == text).map(address).collect()
    }
}

/// Where a Bot API call went, as OpenClaw writes it.
fn address(params: &Value) -> String {
    // The Bot API takes a chat's id as a number or as a string.
    let chat = params["chat_id"].to_string().replace('"', "");
    match &params["message_thread_id"] {
        Value::Null => format!("telegram:{chat}"),
        topic => format!("telegram:{chat}:topic:{topic}"),
    }
}

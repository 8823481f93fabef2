//! A page with one App, whose host sends its turns to the stand-in Gateway.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_apps::{
    Descriptor, ForeignView, Host, Options, Outcome, Page, Servers, Source, Visitor,
};
use clawmcp_chat::Chat;
use clawmcp_config::{Environment, Paths};
use clawmcp_gateway::Overrides;
use clawmcp_pool::Caller;
use clawmcp_testkit::gateway::{Fault, Gateway, TOKEN};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::mpsc;

const KEY: &str = "agent:work:main";

/// No servers, and an App that is only a document.
struct Bare;

impl Servers for Bare {
    fn door(&self, _: Option<&str>) -> Outcome<clawmcp_broker::Client> {
        Err(clawmcp_pool::RpcError::new(0, "there are none"))
    }
}

impl Source for Bare {
    fn document<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Outcome> {
        Box::pin(async { Ok(json!({"mimeType": "text/html;profile=mcp-app", "text": "<p>"})) })
    }

    fn tools(&self) -> BoxFuture<'_, Outcome<Vec<Value>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn request<'a>(
        &'a self,
        method: &'a str,
        _: Value,
        _: Arc<dyn Caller>,
    ) -> BoxFuture<'a, Outcome> {
        panic!("the App asked for {method}")
    }
}

struct Tab {
    chat: Chat,
    host: Host,
    page: Page,
    incoming: mpsc::Receiver<Value>,
    mount: Value,
}

impl Tab {
    fn adopt(&self, is_read_only: bool) {
        let descriptor =
            Descriptor::new("notes", "board", "ui://notes", "view").expect("it is short");
        let mut view = ForeignView::new(descriptor, KEY.to_owned(), Arc::new(Bare));
        view.is_read_only = is_read_only;
        self.host.adopt(view);
    }

    async fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let next = tokio::time::timeout(Duration::from_secs(30), self.incoming.recv()).await;
            let message = next.expect("a message in time").expect("an open page");
            if is_wanted(&message) {
                return message;
            }
        }
    }

    async fn request(&mut self, op: &str, params: Value) -> Value {
        self.page.receive(json!({"id": 1, "op": op, "params": params}));
        self.until(|message| message["id"] == 1).await
    }

    async fn send(&mut self, text: &str) -> Value {
        self.request("send", json!({"conversation": KEY, "text": text})).await
    }

    fn as_the_app(&self, method: &str, params: &Value) {
        let message = json!({"id": method, "method": method, "params": params});
        self.page
            .receive(json!({"op": "relay", "params": {"mount": self.mount, "message": message}}));
    }

    async fn answer_to(&mut self, method: &str) -> Value {
        self.until(|event| event["params"]["message"]["id"] == method).await["params"]["message"]
            .take()
    }

    async fn attach(&mut self, text: &str) -> Value {
        let method = "ui/update-model-context";
        self.as_the_app(method, &json!({"content": [{"type": "text", "text": text}]}));
        self.answer_to(method).await
    }

    /// The id of the preview.
    async fn propose(&mut self, target: &str) -> Value {
        let content = json!([{"type": "text", "text": "stop"}]);
        let meta = json!({"openai/message": {"target": target}});
        self.as_the_app("ui/message", &json!({"role": "user", "content": content, "_meta": meta}));
        self.until(|message| message["event"] == "ask").await["params"]["id"].take()
    }

    async fn agree(&mut self, preview: Value) -> Value {
        self.page.receive(json!({"op": "answer", "params": {"id": preview, "answer": true}}));
        self.answer_to("ui/message").await
    }
}

fn with_a_page(test: impl AsyncFnOnce(&Gateway, &mut Tab)) {
    let (gateway, home) = (Gateway::start(), tempfile::tempdir().expect("a directory"));
    let environment =
        Environment::from_vars([("OPENCLAW_HOME", home.path().to_str().expect("UTF-8"))]);
    let mut overrides = Overrides::default();
    (overrides.url, overrides.token) = (Some(gateway.url()), Some(TOKEN.into()));
    let chat =
        Chat::new(Paths::resolve(&environment, None).expect("paths"), environment, overrides);
    let origin = || "http://127.0.0.1:1".parse().expect("a URL");
    let host = Host::new(Arc::new(Bare), Options::new(origin(), 2, home.path().join("views.json")));
    host.set_conversations(Arc::new(chat.clone()));
    tokio::runtime::Runtime::new().expect("a runtime").block_on(async {
        let (page, incoming) = host.connect(Visitor::Operator("sign-in".into()), origin());
        let mut tab = Tab { chat, host, page, incoming, mount: Value::Null };
        tab.adopt(false);
        tab.mount = tab.request("mount", json!({"view": "view"})).await["result"]["mount"].take();
        test(&gateway, &mut tab).await;
    });
}

/// For each `chat.send`, whether its message holds `text`.
fn carried(gateway: &Gateway, text: &str) -> Vec<bool> {
    gateway
        .requests("chat.send")
        .iter()
        .map(|sent| sent["message"].to_string().contains(text))
        .collect()
}

#[test]
fn it_connects_on_first_use_and_asks_only_to_read_and_write() {
    with_a_page(async |gateway, tab| {
        assert!(gateway.requests("connect").is_empty());
        tab.send("hello").await;
        assert_eq!(
            gateway.requests("connect")[0]["scopes"],
            json!(["operator.read", "operator.write"])
        );
        assert_eq!(tab.chat.conversations(None).await.unwrap()[0].key, KEY);
        assert_eq!(
            json!(tab.chat.transcript(KEY, 10).await.unwrap())["entries"][0]["text"],
            "hello"
        );
    });
}

#[test]
fn attachments_outlast_a_failed_send_and_a_command_and_go_once() {
    with_a_page(async |gateway, tab| {
        tab.attach("selected").await;
        gateway.fail_next(
            "chat.send",
            Fault::Refuse(json!({"code": "UNAVAILABLE", "message": "busy"})),
        );
        assert_eq!(
            tab.send("first").await["error"]["message"],
            "the Gateway refused `chat.send`: busy"
        );
        for text in ["/status", "second", "third"] {
            assert!(tab.send(text).await["result"]["run"].is_string());
        }
        assert_eq!(carried(gateway, "selected"), [true, false, true, false]);
        assert_eq!(tab.send(" ").await["error"]["message"], "the message is empty");
    });
}

#[test]
fn a_send_whose_answer_is_lost_is_not_repeated_and_says_so() {
    with_a_page(async |gateway, tab| {
        gateway.fail_next("chat.send", Fault::LoseAnswer);
        let error = tab.send("once").await["error"].to_string();
        assert!(error.contains("may have arrived"), "{error}");
        assert_eq!(carried(gateway, "once"), [true]);
    });
}

#[test]
fn an_apps_message_carries_only_what_was_previewed_and_still_stands() {
    with_a_page(async |gateway, tab| {
        tab.attach("previewed").await;
        let preview = tab.propose("active").await;
        tab.send("this takes the selection").await;
        tab.attach("unseen").await;
        assert!(tab.agree(preview).await["result"].is_object());
        assert_eq!(carried(gateway, "previewed"), [true, false]);
        assert_eq!(carried(gateway, "unseen"), [false, false]);
    });
}

#[test]
fn a_message_for_a_new_conversation_stays_with_the_agent() {
    with_a_page(async |gateway, tab| {
        let preview = tab.propose("new").await;
        tab.agree(preview).await;
        let key = gateway.requests("chat.send")[0]["sessionKey"].to_string();
        assert!(key.starts_with("\"agent:work:dashboard:"), "{key}");
    });
}

#[test]
fn an_app_is_not_told_why_the_gateway_failed() {
    with_a_page(async |gateway, tab| {
        gateway.stop();
        let preview = tab.propose("active").await;
        assert_eq!(tab.agree(preview).await["error"]["message"], "the message could not be sent");
    });
}

#[test]
fn a_view_that_is_adopted_again_keeps_its_mounts_until_it_is_read_only() {
    with_a_page(async |_, tab| {
        tab.adopt(false);
        assert!(tab.attach("still here").await["result"].is_object());
        tab.adopt(true);
        tab.until(|message| message["event"] == "expired").await;
    });
}

#[test]
fn a_view_that_the_transcript_does_not_name_is_never_asked_for() {
    with_a_page(async |gateway, tab| {
        let refused = tab.chat.adopt_view(&tab.host, KEY, "mcp-app-other").await.unwrap_err();
        assert_eq!(refused.message, "This conversation has no such view.");
        assert!(gateway.requests("mcp.app.view").is_empty());
    });
}

//! A page with one App, whose host sends its turns to the stand-in Gateway.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_apps::{
    Descriptor, ForeignView, Host, Options, Outcome, Page, Placement, Servers, Source, Visitor,
};
use clawmcp_chat::Chat;
use clawmcp_config::{Environment, Paths};
use clawmcp_gateway::{Decision, Overrides};
use clawmcp_pool::Caller;
use clawmcp_testkit::gateway::{Fault, Gateway, TOKEN};
use futures::future::BoxFuture;
use serde_json::{Value, json};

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
    read: u64,
    /// The selections that its chips show.
    updates: Vec<Value>,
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
            let (outbox, limit) = (self.page.outbox(), Duration::from_secs(30));
            let next = tokio::time::timeout(limit, outbox.message(self.read)).await;
            let message: Value =
                serde_json::from_str(&next.expect("a message in time")).expect("JSON");
            self.read += 1;
            outbox.confirm(self.read);
            if let Some(selections) = message["params"]["selections"].as_array() {
                self.updates = selections.iter().map(|it| it["updateId"].clone()).collect();
            }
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
        self.send_as(&uuid::Uuid::new_v4().to_string(), text).await
    }

    async fn send_as(&mut self, run: &str, text: &str) -> Value {
        let params =
            json!({"conversation": KEY, "text": text, "run": run, "updates": self.updates});
        self.request("send", params).await
    }

    async fn until_chips(&mut self, count: usize) {
        while self.updates.len() != count {
            self.until(|_| true).await;
        }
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

    async fn attach(&mut self, text: &str) {
        let block = json!({"type": "text", "text": text, "_meta": {"openai/title": "A title"}});
        self.as_the_app("ui/update-model-context", &json!({"content": [block]}));
        self.until(|message| message["params"]["selections"][0]["content"][0]["text"] == text)
            .await;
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
    let options = Options {
        page_url: origin(),
        guest_ancestors: Vec::new(),
        descriptor_file: home.path().join("views.json"),
        workspace: None,
        conversations: Arc::new(chat.clone()),
    };
    let host = Host::new(Arc::new(Bare), options);
    host.place_sandbox(Some(Placement { port: 2, origin: None, protected: Vec::new() }));
    tokio::runtime::Runtime::new().expect("a runtime").block_on(async {
        let page = host.connect(Visitor::Operator("sign-in".into()), origin());
        page.receive(json!({"op": "select", "params": {"conversation": KEY}}));
        let mut tab = Tab { chat, host, page, read: 0, updates: Vec::new(), mount: Value::Null };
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
fn it_connects_on_first_use_and_never_asks_to_be_an_admin() {
    with_a_page(async |gateway, tab| {
        assert!(gateway.requests("connect").is_empty());
        tab.send("hello").await;
        assert_eq!(
            gateway.requests("connect")[0]["scopes"],
            json!(["operator.read", "operator.write", "operator.approvals"])
        );
        assert_eq!(tab.chat.conversations(None).await.unwrap()[0].key, KEY);
        assert_eq!(first_message(tab).await.text, "hello");
        assert_eq!(tab.send("/stop").await["result"], json!({"run": null}));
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
        for text in ["/status", "/tmp/second"] {
            assert!(tab.send(text).await["result"]["run"].is_string());
        }
        tab.until_chips(0).await;
        tab.send("third").await;
        assert_eq!(carried(gateway, "selected"), [true, false, true, false]);
        assert_eq!(tab.send(" ").await["error"]["message"], "the message is empty");
    });
}

async fn first_message(tab: &Tab) -> clawmcp_chat::Message {
    match tab.chat.transcript(KEY, 10).await.expect("a transcript").entries.swap_remove(0) {
        clawmcp_chat::Entry::User(message) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_message_arrives_once_however_the_connection_breaks() {
    with_a_page(async |gateway, tab| {
        let faults = [Fault::LoseAnswer, Fault::HangUp, Fault::CrashBefore, Fault::CrashAfter];
        for (run, fault) in ["a", "b", "c", "d"].into_iter().zip(faults) {
            gateway.fail_next("chat.send", fault);
            for _ in 0..2 {
                assert_eq!(tab.send_as(run, "once").await["result"]["run"], run);
            }
        }
        let entries = json!(tab.chat.transcript(KEY, 100).await.unwrap().entries);
        let runs: Vec<_> =
            entries.as_array().unwrap().iter().filter_map(|it| it["run"].as_str()).collect();
        assert_eq!(runs, ["a", "b", "c", "d"]);
    });
}

#[test]
fn a_message_goes_with_the_chips_that_were_shown_or_not_at_all() {
    with_a_page(async |gateway, tab| {
        tab.attach("seen").await;
        let seen = tab.updates.clone();
        tab.attach("unseen").await;

        tab.updates = seen;
        assert!(tab.send("stale").await["error"].to_string().contains("have just changed"));
        tab.updates.clear();
        tab.send("alone").await;

        assert_eq!(carried(gateway, "seen"), [false]);
    });
}

#[test]
fn a_large_selection_keeps_its_title_and_hides_no_text() {
    with_a_page(async |_, tab| {
        tab.attach(&"x".repeat(300_000)).await;
        tab.send("the words").await;

        let message = first_message(tab).await;
        assert_eq!(
            (message.text.as_str(), &json!(message)["attachments"]),
            ("the words", &json!(["A title"]))
        );
    });
}

#[test]
fn an_apps_message_is_previewed_anew_when_its_attachments_change() {
    with_a_page(async |gateway, tab| {
        tab.attach("removed").await;
        let stale = tab.propose("active").await;
        tab.page.receive(json!({"id": 1, "op": "detach", "params": {"updateId": tab.updates[0]}}));
        let preview = tab.until(|message| message["event"] == "ask").await["params"].take();
        assert_eq!(preview["details"]["attachments"], json!([]));

        tab.page.receive(json!({"op": "answer", "params": {"id": stale, "answer": false}}));
        assert_eq!(tab.agree(preview["id"].clone()).await["result"], json!({}));
        assert_eq!(carried(gateway, "removed"), [false]);
    });
}

#[test]
fn an_approval_is_listed_and_takes_only_what_it_offers_and_only_once() {
    with_a_page(async |gateway, tab| {
        gateway.raise_approval(KEY, "exec", "id", "rm a");
        assert_eq!(json!(tab.chat.approvals(KEY).await.unwrap())[0]["command"], "rm a");

        let mut refusals = Vec::new();
        for decision in [Decision::AllowAlways, Decision::AllowOnce, Decision::Deny] {
            refusals.push(
                tab.chat
                    .decide("id", decision)
                    .await
                    .err()
                    .map(|it| it.message)
                    .unwrap_or_default(),
            );
        }
        assert_eq!(
            refusals,
            ["this approval does not take `allow-always`", "", "it was already allowed"]
        );
        assert!(tab.chat.approvals(KEY).await.unwrap().is_empty());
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
fn a_view_that_is_adopted_again_keeps_its_mounts_even_when_it_is_read_only() {
    with_a_page(async |_, tab| {
        tab.adopt(false);
        tab.attach("still here").await;
        tab.adopt(true);
        tab.until(|message| message["params"]["view"]["state"] == "readOnly").await;
        tab.as_the_app("ping", &json!({}));
        assert_eq!(tab.answer_to("ping").await["result"], json!({}));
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

#[test]
fn an_apps_message_that_it_gave_up_on_the_way_keeps_its_id() {
    with_a_page(async |gateway, tab| {
        gateway.fail_next("chat.send", Fault::Hang);
        let preview = tab.propose("active").await;
        tab.page.receive(json!({"op": "answer", "params": {"id": preview, "answer": true}}));
        clawmcp_testkit::eventually("the send", || gateway.requests("chat.send").pop());
        let message =
            json!({"method": "notifications/cancelled", "params": {"requestId": "ui/message"}});
        tab.page
            .receive(json!({"op": "relay", "params": {"mount": tab.mount, "message": message}}));
        gateway.stop();
        gateway.resume();
        tab.as_the_app("ping", &json!({}));
        tab.answer_to("ping").await;

        let preview = tab.propose("active").await;
        tab.agree(preview).await;
        let sent = gateway.requests("chat.send");
        assert!(
            sent.iter().all(|it| it["idempotencyKey"] == sent[0]["idempotencyKey"]),
            "{sent:?}"
        );
    });
}

#[test]
fn an_apps_message_that_may_have_arrived_is_not_run_again() {
    with_a_page(async |gateway, tab| {
        // It arrives, but neither the Gateway's answer nor its transcript says so.
        gateway.fail_next("chat.send", Fault::LoseAnswer);
        let refusal = json!({"code": "UNAVAILABLE", "message": "busy"});
        gateway.fail_next("chat.history", Fault::Refuse(refusal));
        for is_sent in [false, true, true] {
            let preview = tab.propose("active").await;
            assert_eq!(tab.agree(preview).await["error"].is_null(), is_sent);
        }
        // The third is a message of its own.
        let sent = gateway.requests("chat.send");
        assert_eq!(sent.len(), 2);
        assert_ne!(sent[0]["idempotencyKey"], sent[1]["idempotencyKey"]);
    });
}

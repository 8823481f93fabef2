//! The bridge's smoke test: one scenario, for the stand-in Gateway and the real one.

mod real;
mod stand_in;
mod without_gateway;

use std::path::Path;

pub use real::RealGateway;
use serde_json::{Value, json};
pub use without_gateway::run_without_gateway;

use crate::gateway::Author;
use crate::{Client, TestHome, pluck};

/// The people's side of a Gateway that has a Telegram channel.
pub trait Messenger {
    /// The Gateway's URL and shared token.
    fn access(&self) -> (String, String);

    /// Someone writes, and the agent has answered with `reply` by the time this returns.
    fn turn(&self, inbound: Inbound, reply: &str);

    /// The address of each chat to which `text` has been sent.
    fn recipients(&self, text: &str) -> Vec<String>;
}

/// A message from a person.
#[derive(Clone, Copy)]
pub struct Inbound {
    chat: Chat,
    text: &'static str,
    has_photo: bool,
}

/// A chat that the real Gateway's mock Telegram has, and the one person who writes there.
#[derive(Clone, Copy)]
struct Chat {
    key: &'static str,
    to: &'static str,
    topic: Option<u32>,
    author: Author,
}

const DIRECT: Chat = Chat {
    key: "agent:main:telegram:direct:1001",
    to: "telegram:1001",
    topic: None,
    author: Author::Owner,
};
const TOPIC: Chat = Chat {
    key: "agent:main:telegram:group:-1002002:topic:7",
    to: "telegram:-1002002:topic:7",
    topic: Some(7),
    author: Author::Stranger,
};

impl Chat {
    fn says(self, text: &'static str) -> Inbound {
        Inbound { chat: self, text, has_photo: false }
    }
}

/// Seeds conversations, spawns `clawmcp serve`, and panics at the first thing that is wrong.
///
/// The Gateway may hold other conversations and earlier messages.
#[expect(clippy::print_stdout, reason = "this is the test's report")]
pub fn run(clawmcp: &Path, messenger: &dyn Messenger) {
    type Check = fn(&mut Client, &dyn Messenger);
    let checks: [(&str, Check); 7] = [
        ("discovery", discovery),
        ("transcript", transcript),
        ("attachment metadata", attachment),
        ("live queue", live_queue),
        ("Claude channel", claude_channel),
        ("Claude permission", claude_permission),
        ("routed send", routed_send),
    ];

    messenger.turn(TOPIC.says("is anyone here?"), "I am");
    messenger.turn(Inbound { has_photo: true, ..DIRECT.says("my cat") }, "a fine cat");

    let home = TestHome::new(clawmcp);
    let (url, token) = messenger.access();
    let mut serve = home.command();
    serve.args(["serve", "--url", &url, "--token-file"]).arg(home.write("token", token));
    let mut client = Client::start(serve);
    for (name, check) in checks {
        check(&mut client, messenger);
        println!("ok: {name}");
    }
    let (status, log) = client.finish();
    assert!(status.success(), "at the end of its input, the bridge ended with {status}\n{log}");
    println!("ok: clean exit");
}

fn discovery(client: &mut Client, _: &dyn Messenger) {
    let tools = client.request("tools/list", json!({}))["tools"].take();
    for name in ["conversations_list", "messages_read", "events_wait", "messages_send"] {
        find(&tools, "name", name);
    }
    let listed = client.call("conversations_list", json!({}))["conversations"].take();
    for chat in [DIRECT, TOPIC] {
        let fetched = client.call("conversation_get", json!({"session_key": chat.key}));
        let route = json!({"channel": "telegram", "to": chat.to, "threadId": chat.topic});
        assert_has(find(&listed, "sessionKey", chat.key), &route);
        assert_has(&fetched["conversation"], &route);
    }
}

fn transcript(client: &mut Client, _: &dyn Messenger) {
    let messages = last_turn(client, TOPIC);
    assert_eq!(pluck(&messages, "/role"), json!(["user", "assistant"]));
    assert_eq!(messages[0]["content"], "is anyone here?");
    assert_eq!(messages[1]["content"][0]["text"], "I am");
}

fn attachment(client: &mut Client, _: &dyn Messenger) {
    let id = last_turn(client, DIRECT)[0]["__openclaw"]["id"].take();
    let found =
        client.call("attachments_fetch", json!({"session_key": DIRECT.key, "message_id": id}));
    assert_eq!(pluck(&found["attachments"], "/type"), json!(["openclaw_media"]));
    assert_eq!(found["attachments"][0]["media"]["contentType"], "image/png");
}

fn live_queue(client: &mut Client, messenger: &dyn Messenger) {
    let cursor = client.call("events_poll", json!({}))["next_cursor"].take();
    let news = json!({"session_key": TOPIC.key, "after_cursor": cursor});
    let waiting = client.begin_call("events_wait", news.clone());
    messenger.turn(TOPIC.says("any news?"), "none yet");

    let question = client.result(waiting)["structuredContent"]["event"].take();
    assert_has(&question, &json!({"type": "message", "role": "user", "text": "any news?"}));
    let next = json!({"session_key": TOPIC.key, "after_cursor": question["cursor"]});
    let answer = client.call("events_wait", next)["event"].take();
    assert_has(&answer, &json!({"type": "message", "role": "assistant", "text": "none yet"}));
    assert_eq!(client.call("events_poll", news)["events"], json!([question, answer]));
}

/// The question that [`live_queue`] waited for was also pushed.
fn claude_channel(client: &mut Client, _: &dyn Messenger) {
    assert_eq!(client.hello["capabilities"]["experimental"]["claude/channel"], json!({}));
    let pushed = client.notification("notifications/claude/channel");
    assert_eq!(pushed["content"], "any news?");
    assert_has(
        &pushed["meta"],
        &json!({"session_key": TOPIC.key, "channel": "telegram", "to": TOPIC.to, "thread_id": "7"}),
    );
}

fn claude_permission(client: &mut Client, messenger: &dyn Messenger) {
    let cursor = client.call("events_poll", json!({}))["next_cursor"].take();
    client.notify(
        "notifications/claude/channel/permission_request",
        json!({"request_id": "smoke", "tool_name": "Bash", "description": "List files", "input_preview": "ls"}),
    );
    assert_has(
        &client.call("events_wait", json!({"after_cursor": cursor}))["event"],
        &json!({"type": "claude_permission_request", "requestId": "smoke", "toolName": "Bash"}),
    );
    // The stranger answers first, and must not count.
    messenger.turn(TOPIC.says("no smoke"), "not for you to say");
    messenger.turn(DIRECT.says("yes smoke"), "as you wish");
    assert_eq!(
        client.notification("notifications/claude/channel/permission"),
        json!({"request_id": "smoke", "behavior": "allow"})
    );
}

fn routed_send(client: &mut Client, messenger: &dyn Messenger) {
    for (chat, text) in [(TOPIC, "für alle 🦞"), (DIRECT, "just for you")] {
        client.call("messages_send", json!({"session_key": chat.key, "text": text}));
        assert_eq!(messenger.recipients(text), [chat.to], "the recipients of {text:?}");
    }
}

fn last_turn(client: &mut Client, chat: Chat) -> Value {
    client.call("messages_read", json!({"session_key": chat.key, "limit": 2}))["messages"].take()
}

#[track_caller]
fn find<'a>(list: &'a Value, field: &str, wanted: &str) -> &'a Value {
    let found = list.as_array().into_iter().flatten().find(|item| item[field] == wanted);
    found.unwrap_or_else(|| panic!("no {field} is {wanted} in {list}"))
}

/// Asserts the fields of `expected`, where `null` means absent, and allows others.
#[track_caller]
fn assert_has(actual: &Value, expected: &Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[field], value, "{field} of {actual}");
    }
}

//! Approvals of the Gateway's agent, and Claude's permission requests.

use clawmcp_testkit::eventually;
use clawmcp_testkit::gateway::{Author, Fault};
use serde_json::{Value, json};

use crate::serve_client::{Client, DIRECT, Scene, TOPIC, UNROUTED, pluck};

const CHANNEL: &str = "notifications/claude/channel";
const VERDICT: &str = "notifications/claude/channel/permission";

fn open_ids(client: &mut Client) -> Value {
    pluck(&client.call("permissions_list_open", json!({}))["approvals"], "/id")
}

fn ask_permission(client: &mut Client, id: &str) {
    let request = json!({"request_id": id, "tool_name": "Bash", "description": "List files", "input_preview": "ls"});
    client.notify("notifications/claude/channel/permission_request", request);
    let event = client.event(1);
    assert_eq!(
        event,
        json!({"cursor": event["cursor"], "type": "claude_permission_request", "requestId": id, "toolName": "Bash", "description": "List files", "inputPreview": "ls"})
    );
}

#[test]
fn both_kinds_are_raised_and_answered_without_the_admin_scope() {
    for (kind, field, decision) in [("exec", "command", "allow-once"), ("plugin", "title", "deny")]
    {
        let scene = Scene::new();
        let mut client = scene.connect(&[]);
        scene.gateway.raise_approval(UNROUTED, kind, "a", "do it");
        let requested = client.event(1);
        assert_eq!(requested["type"], format!("{kind}_approval_requested"));
        assert_eq!(requested["raw"]["request"][field], "do it");
        assert_eq!(open_ids(&mut client), json!(["a"]));

        client.call("permissions_respond", json!({"kind": kind, "id": "a", "decision": decision}));
        assert_eq!(open_ids(&mut client), json!([]));
        let later =
            client.call("events_poll", json!({"after_cursor": requested["cursor"]}))["events"]
                .take();
        assert_eq!(pluck(&later, "/type"), json!([format!("{kind}_approval_resolved")]));
        assert_eq!(later[0]["raw"]["decision"], decision);
        assert_eq!(
            scene.gateway.requests("connect")[0]["scopes"],
            json!(["operator.read", "operator.write", "operator.approvals"])
        );
    }
}

#[test]
fn a_mistaken_answer_leaves_the_approval_open_and_a_late_one_fails() {
    let scene = Scene::new();
    scene.gateway.raise_approval(DIRECT, "exec", "a", "ls");
    let mut client = scene.connect(&[]);
    let answer = |kind, decision| json!({"kind": kind, "id": "a", "decision": decision});
    client.assert_fails("permissions_respond", answer("plugin", "allow-once"), "is of kind exec");
    client.assert_fails(
        "permissions_respond",
        answer("exec", "allow-always"),
        "does not offer allow-always",
    );
    assert_eq!(open_ids(&mut client), json!(["a"]));
    scene.gateway.expire_approval("a");
    assert_eq!(client.event(2)["raw"]["decision"], "deny");
    client.assert_fails(
        "permissions_respond",
        answer("exec", "allow-once"),
        "already settled: expired",
    );
}

#[test]
fn a_session_that_is_new_since_connecting_is_watched() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    scene.gateway.add_session("agent:main:new", Value::Null);
    scene.gateway.raise_approval("agent:main:new", "exec", "a", "ls");
    assert_eq!(client.event(1)["raw"]["request"]["sessionKey"], "agent:main:new");
}

#[test]
fn the_open_list_is_rebuilt_on_each_connection() {
    let scene = Scene::new();
    scene.gateway.raise_approval(DIRECT, "exec", "kept", "ls");
    scene.gateway.raise_approval(DIRECT, "exec", "lapsed", "ls");
    let mut client = scene.connect(&[]);
    scene.gateway.stop();
    scene.gateway.expire_approval("lapsed");
    scene.gateway.raise_approval(TOPIC, "plugin", "new", "Act");
    scene.gateway.resume();
    assert_eq!(client.event(4)["type"], "exec_approval_resolved");
    assert_eq!(open_ids(&mut client), json!(["kept", "new"]));
    assert_eq!(
        pluck(&client.call("events_poll", json!({}))["events"], "/raw/id"),
        json!(["kept", "lapsed", "new", "lapsed"])
    );
}

#[test]
fn a_session_that_cannot_be_watched_is_named_until_it_can() {
    let scene = Scene::new();
    scene.gateway.fail_next(
        "sessions.messages.subscribe",
        Fault::Refuse(json!({"code": "UNAVAILABLE", "message": "no replay"})),
    );
    let mut client = scene.connect(&[]);
    let text = client.text("permissions_list_open", json!({}));
    assert!(text.contains("incomplete: ") && text.contains("no replay"), "{text}");

    scene.gateway.raise_approval(UNROUTED, "exec", "a", "ls");
    scene.gateway.say(UNROUTED, Author::Agent, "a sign of life");
    assert_eq!(client.event(2)["raw"]["id"], "a");
    assert_eq!(client.call("permissions_list_open", json!({}))["incomplete"], Value::Null);
}

#[test]
fn an_approval_is_not_called_resolved_while_its_session_cannot_be_watched() {
    let scene = Scene::new();
    let gateway = &scene.gateway;
    for id in ["kept", "lapsed"] {
        gateway.raise_approval(DIRECT, "exec", id, "ls");
    }
    let mut client = scene.connect(&["--conversation", DIRECT]);
    gateway.stop();
    gateway.expire_approval("lapsed");
    gateway.fail_next("sessions.messages.subscribe", Fault::Refuse(json!({"message": "busy"})));
    gateway.resume();
    let listed = eventually("the refusal", || {
        let listed =
            client.try_call("permissions_list_open", json!({}))["structuredContent"].take();
        listed["incomplete"].is_string().then_some(listed)
    });
    assert_eq!(pluck(&listed["approvals"], "/id"), json!(["kept", "lapsed"]));

    gateway.say(DIRECT, Author::Agent, "a sign of life");
    assert_eq!(client.event(4)["raw"]["id"], "lapsed");
    assert_eq!(open_ids(&mut client), json!(["kept"]));
}

#[test]
fn a_posted_permission_request_shows_the_command_without_its_secrets() {
    let scene = Scene::new();
    let mut client = scene.connect(&["--permission-conversation", DIRECT]);
    let command = "curl -H 'Authorization: Bearer hunter2hunter2' example.com";
    let request = json!({"request_id": "abcde", "tool_name": "Bash", "description": "", "input_preview": command});
    client.notify("notifications/claude/channel/permission_request", request);
    let post = eventually("the post", || scene.gateway.requests("send").pop());
    assert!(post["message"].to_string().contains("Bearer ***' example.com"), "{post}");
}

#[test]
fn only_people_in_conversations_are_pushed() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    assert_eq!(
        client.hello["capabilities"]["experimental"],
        json!({"claude/channel": {}, "claude/channel/permission": {}})
    );
    scene.gateway.say(TOPIC, Author::Agent, "an answer");
    scene.gateway.say(UNROUTED, Author::Owner, "no chat");
    let id = scene.gateway.send_photo(TOPIC, Author::Stranger, "hello");
    let meta = json!({"session_key": TOPIC, "channel": "telegram", "to": "telegram:-2:topic:7", "account_id": "default", "thread_id": "7", "message_id": id, "sender": "Stranger", "sender_is_owner": "false", "attachments": "image/png"});
    assert_eq!(client.notification(CHANNEL), json!({"content": "hello", "meta": meta}));
}

#[test]
fn only_the_owner_answers_a_permission_request_and_only_once() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    ask_permission(&mut client, "abcde");
    for (author, text) in [
        (Author::Stranger, "yes abcde"),
        (Author::Agent, "yes abcde"),
        (Author::Owner, "yes zzzzz"),
        (Author::Owner, "No ABCDE"),
        (Author::Owner, "yes abcde"),
    ] {
        scene.gateway.say(DIRECT, author, text);
    }
    assert_eq!(client.notification(VERDICT), json!({"request_id": "abcde", "behavior": "deny"}));
    for ordinary in ["yes abcde", "yes zzzzz", "yes abcde"] {
        assert_eq!(client.notification(CHANNEL)["content"], ordinary);
    }
    assert!(!client.text("events_poll", json!({})).contains("ABCDE"));
    assert_eq!(client.unclaimed, Vec::<Value>::new());
}

#[test]
fn a_permission_request_is_posted_and_answered_there_even_during_an_outage() {
    let scene = Scene::new();
    let mut client = scene.connect(&["--permission-conversation", DIRECT, "--conversation", TOPIC]);
    ask_permission(&mut client, "abcde");
    let post = eventually("the post", || scene.gateway.requests("send").pop());
    assert_eq!(post["to"], "telegram:1001");
    assert_eq!(
        post["message"],
        "Claude asks for permission:\n```\nBash\nList files\nls\n```\nAnswer `yes abcde` or `no abcde`."
    );
    scene.gateway.stop();
    scene.gateway.say(DIRECT, Author::Stranger, "no abcde");
    scene.gateway.say(DIRECT, Author::Owner, "yes abcde");
    scene.gateway.resume();
    assert_eq!(client.notification(VERDICT), json!({"request_id": "abcde", "behavior": "allow"}));
    assert_eq!(
        pluck(&client.call("events_poll", json!({}))["events"], "/type"),
        json!(["claude_permission_request"])
    );
}

#[test]
fn all_approvals_adds_those_without_a_session() {
    let scene = Scene::new();
    scene.gateway.raise_approval("", "exec", "early", "ls");
    assert_eq!(open_ids(&mut scene.connect(&[])), json!([]));
    let mut client = scene.connect(&["--all-approvals"]);
    assert_eq!(scene.gateway.requests("connect")[1]["scopes"][3], "operator.admin");
    scene.gateway.raise_approval("", "plugin", "late", "Act");
    assert_eq!(client.event(2)["type"], "plugin_approval_requested");
    assert_eq!(open_ids(&mut client), json!(["early", "late"]));
    scene.gateway.expire_approval("late");
    assert_eq!(client.event(3)["raw"]["status"], "expired");
    client.call("permissions_respond", json!({"kind": "exec", "id": "early", "decision": "deny"}));
    assert_eq!(open_ids(&mut client), json!([]));
}

#[test]
fn mode_off_pushes_nothing() {
    let scene = Scene::new();
    let mut client = scene.connect(&["--claude-channel-mode", "off"]);
    assert_eq!(client.hello["capabilities"]["experimental"], Value::Null);
    ask_permission(&mut client, "abcde");
    scene.gateway.say(DIRECT, Author::Owner, "yes abcde");
    assert_eq!(client.event(2)["text"], "yes abcde");
    client.call("conversations_list", json!({}));
    assert_eq!(client.unclaimed, Vec::<Value>::new());
}

//! The conversation, message and event tools of `serve`.

use clawmcp_testkit::gateway::{Author, Fault};
use serde_json::{Value, json};

use crate::serve_client::{DIRECT, Scene, TOPIC, UNROUTED, pluck};

#[test]
fn lists_its_tools_while_the_gateway_is_down() {
    let scene = Scene::new();
    scene.gateway.stop();
    insta::assert_json_snapshot!(scene.spawn(&[]).request("tools/list", json!({}))["tools"]);
}

#[test]
fn conversations_are_filtered_before_they_are_limited() {
    let scene = Scene::new();
    for n in 0..450 {
        scene.gateway.add_session(&format!("agent:main:cron:{n}"), Value::Null);
    }
    let mut client = scene.connect(&[]);
    for (arguments, expected) in [
        (json!({}), json!([TOPIC, DIRECT])),
        (json!({"limit": 1, "search": null}), json!([TOPIC])),
        (json!({"channel": "Telegram", "search": "direct"}), json!([DIRECT])),
        (json!({"channel": "discord"}), json!([])),
    ] {
        assert_eq!(
            pluck(&client.call("conversations_list", arguments)["conversations"], "/sessionKey"),
            expected
        );
    }
    assert_eq!(
        client.call("conversation_get", json!({"session_key": TOPIC}))["conversation"],
        json!({"sessionKey": TOPIC, "channel": "telegram", "to": "telegram:-2:topic:7", "accountId": "default", "threadId": 7, "updatedAt": 1})
    );
}

#[test]
fn reads_messages_and_attachments() {
    let scene = Scene::new();
    scene.gateway.say(DIRECT, Author::Owner, "too old");
    let photo = scene.gateway.send_photo(DIRECT, Author::Stranger, "look\nhere");
    scene.gateway.say(DIRECT, Author::Agent, "nice");
    let mut client = scene.connect(&[]);
    let last_two = json!({"session_key": DIRECT, "limit": 2});
    assert_eq!(
        pluck(&client.call("messages_read", last_two.clone())["messages"], "/role"),
        json!(["user", "assistant"])
    );
    insta::assert_snapshot!(client.text("messages_read", last_two), @r#"
    messages: 2
    {"messageId":"message-2","role":"user","sender":"Stranger","senderIsOwner":false,"text":"look\nhere","attachments":["image/png"]}
    {"messageId":"message-3","role":"assistant","text":"nice"}
    "#);
    assert_eq!(
        client.call("attachments_fetch", json!({"session_key": DIRECT, "message_id": photo}))["attachments"],
        json!([{"type": "openclaw_media", "media": {"contentType": "image/png", "kind": "image"}}])
    );
}

#[test]
fn sends_only_along_the_conversations_own_route() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    client.call("messages_send", json!({"session_key": TOPIC, "text": " zażółć 🦞\n", "to": "telegram:9", "channel": "slack"}));
    client.call("messages_send", json!({"session_key": DIRECT, "text": "hi"}));
    let sent = Value::from(scene.gateway.requests("send"));
    assert_eq!(pluck(&sent, "/to"), json!(["telegram:-2:topic:7", "telegram:1001"]));
    assert_eq!(pluck(&sent, "/channel"), json!(["telegram", "telegram"]));
    assert_eq!(pluck(&sent, "/threadId"), json!(["7", null]));
    assert_eq!(pluck(&sent, "/message"), json!([" zażółć 🦞\n", "hi"]));
}

#[test]
fn a_send_whose_answer_is_lost_is_reported_and_not_repeated() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    scene.gateway.fail_next("send", Fault::HangUp);
    client.assert_fails(
        "messages_send",
        json!({"session_key": DIRECT, "text": "hi"}),
        "may have been delivered",
    );
    client.call("conversations_list", json!({}));
    assert_eq!(scene.gateway.requests("send").len(), 1);
}

#[test]
fn bad_calls_name_their_fault_and_cost_nothing() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    for (tool, arguments, expected) in [
        ("absent", json!({}), "no tool named absent"),
        ("messages_read", json!({}), "missing field `session_key`"),
        (
            "messages_read",
            json!({"session_key": DIRECT, "limit": 201}),
            "limit: must be a whole number from 1 to 200",
        ),
        ("events_wait", json!({"timeout_ms": "soon"}), "timeout_ms: must be a whole number"),
        ("events_poll", json!({"after_cursor": -1}), "after_cursor"),
        ("messages_send", json!({"session_key": DIRECT, "text": " "}), "text: must not be empty"),
        (
            "messages_send",
            json!({"session_key": DIRECT, "text": "x".repeat(2 << 20)}),
            "takes at most 1048576",
        ),
        ("messages_send", json!({"session_key": UNROUTED, "text": "hi"}), "Conversation not found"),
        ("conversation_get", json!({"session_key": UNROUTED}), "conversation not found"),
        (
            "attachments_fetch",
            json!({"session_key": DIRECT, "message_id": "x"}),
            "message not found: x",
        ),
        (
            "permissions_respond",
            json!({"kind": "exec", "id": "x", "decision": "maybe"}),
            "`allow-once`",
        ),
    ] {
        client.assert_fails(tool, arguments, expected);
    }
    assert_eq!(
        (scene.gateway.requests("connect").len(), scene.gateway.requests("send").len()),
        (1, 0)
    );
}

#[test]
fn events_are_waited_for_filtered_and_not_consumed() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    assert_eq!(client.call("events_wait", json!({"timeout_ms": 1})), json!({"event": null}));
    let waiting = client.begin_call("events_wait", json!({"session_key": TOPIC}));
    for junk in [
        "not json",
        "[]",
        r#"{"type":"new"}"#,
        r#"{"type":"event","event":"session.message","payload":7}"#,
    ] {
        scene.gateway.send_raw(junk);
    }
    scene.gateway.say(DIRECT, Author::Owner, "one");
    scene.gateway.say(TOPIC, Author::Agent, "two");
    let event = client.result(waiting)["structuredContent"]["event"].take();
    assert_eq!(
        (&event["cursor"], &event["text"], &event["conversation"]["threadId"]),
        (&json!(2), &json!("two"), &json!(7))
    );
    assert_eq!(
        client.call("events_poll", json!({"after_cursor": 1})),
        json!({"events": [event], "next_cursor": 2})
    );
    insta::assert_snapshot!(client.text("events_poll", json!({"limit": 1})), @r#"
    events: 1
    {"cursor":1,"type":"message","sessionKey":"agent:main:telegram:direct:1001","messageId":"message-1","role":"user","sender":"Owner","senderIsOwner":true,"text":"one"}
    next_cursor: 1
    "#);
}

#[test]
fn a_burst_arrives_in_order_and_what_does_not_fit_is_a_gap() {
    let scene = Scene::new();
    let mut client = scene.connect(&["--claude-channel-mode", "off"]);
    for n in 1..=1100 {
        scene.gateway.say(DIRECT, Author::Stranger, &n.to_string());
    }
    assert_eq!(client.event(1100)["text"], "1100");
    let page = client.call("events_poll", json!({"limit": 2}));
    assert_eq!(pluck(&page["events"], "/text"), json!(["101", "102"]));
    assert_eq!(page["gap"], json!({"requested_after_cursor": 0, "oldest_available_cursor": 101}));
}

#[test]
fn calls_past_the_limit_are_refused_until_one_is_cancelled() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    let waits: Vec<_> = (0..256)
        .map(|_| client.begin_call("events_wait", json!({"timeout_ms": 300_000})))
        .collect();
    client.assert_fails("events_poll", json!({}), "256 calls are already running");
    client.notify("notifications/cancelled", json!({"requestId": waits[0]}));
    client.request("ping", json!({}));
    client.call("events_poll", json!({}));
}

#[test]
fn the_end_of_input_ends_open_waits_and_the_process() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    let waiting = client.begin_call("events_wait", json!({"timeout_ms": 300_000}));
    let (status, stderr) = client.finish();
    assert_eq!((status.code(), stderr.as_str()), (Some(0), ""));
    assert_eq!(client.result(waiting)["structuredContent"], json!({"event": null}));
    assert!(
        scene.command(&[]).output().unwrap().status.success(),
        "input that ends before `initialize`"
    );
}

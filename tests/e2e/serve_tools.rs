//! The conversation, message and event tools of `serve`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use clawmcp_testkit::gateway::Author;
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
    next_before: 2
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
fn conversations_and_transcripts_are_paged_to_their_end() {
    let scene = Scene::new();
    for n in 0..120 {
        scene.gateway.add_session(
            &n.to_string(),
            json!((n % 2 == 0).then(|| json!({"channel": "slack", "to": "C"}))),
        );
        scene.gateway.say(DIRECT, Author::Owner, &n.to_string());
    }
    let mut client = scene.connect(&[]);
    let (mut keys, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let mut page = client
            .call("conversations_list", json!({"channel": "slack", "limit": 20, "offset": offset}));
        keys.extend_from_slice(pluck(&page["conversations"], "/sessionKey").as_array().unwrap());
        offset = page["next_offset"].take();
    }
    assert_eq!(keys, (0..120).step_by(2).rev().map(|n| n.to_string()).collect::<Vec<_>>());

    let (mut texts, mut before) = (Vec::new(), json!(0));
    while !before.is_null() {
        let mut page = client
            .call("messages_read", json!({"session_key": DIRECT, "limit": 50, "before": before}));
        texts.splice(..0, pluck(&page["messages"], "/content").as_array().unwrap().clone());
        before = page["next_before"].take();
        scene.gateway.say(DIRECT, Author::Owner, "this does not shift the pages");
    }
    assert_eq!(texts, (0..120).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[test]
fn an_old_cursor_a_mistyped_key_and_a_cut_text_are_reported() {
    let scene = Scene::new();
    let mut earlier = scene.connect(&[]);
    scene.gateway.say(DIRECT, Author::Owner, "old");
    let old = earlier.event(1)["cursor"].take();
    let mut client = scene.connect(&[]);
    assert!(
        client
            .text("events_wait", json!({"after_cursor": old}))
            .contains("did not give out that cursor")
    );

    scene.gateway.say(DIRECT, Author::Owner, &"é".repeat(9000));
    let event = client.event(1);
    assert_eq!(event["truncated"], true);
    assert_eq!(client.notification("notifications/claude/channel")["meta"]["truncated"], "true");
    let page = client.call("events_poll", json!({"after_cursor": old}));
    assert_eq!((&page["events"][0], &page["gap"]["requested_after_cursor"]), (&event, &old));

    for tool in ["events_poll", "events_wait", "messages_read"] {
        let text = client.text(tool, json!({"session_key": "typo", "timeout_ms": 1}));
        assert!(text.contains("conversation not found: typo"), "{text}");
    }
}

#[test]
fn a_client_that_stops_reading_is_no_longer_read_and_loses_nothing() {
    const REQUESTS: usize = 20_000;
    let scene = Scene::new();
    let mut child =
        scene.command(&[]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (written, progress) = mpsc::channel();
    std::thread::spawn(move || {
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": hello})
        )
        .unwrap();
        for id in 0..REQUESTS {
            input
                .write_all(
                    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": "ping"}))
                        .as_bytes(),
                )
                .unwrap();
            written.send(()).unwrap();
        }
    });
    let taken = std::iter::from_fn(|| progress.recv_timeout(Duration::from_secs(1)).ok()).count();
    assert!(taken < REQUESTS / 2, "{taken} requests were taken in");
    assert_eq!(BufReader::new(output).lines().count(), REQUESTS + 1);
    assert!(child.wait().unwrap().success());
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
    assert_eq!((&event["text"], &event["conversation"]["threadId"]), (&json!("two"), &json!(7)));
    let first = client.event(1)["cursor"].take();
    assert_eq!(
        client.call("events_poll", json!({"after_cursor": first})),
        json!({"events": [event], "next_cursor": event["cursor"]})
    );
    insta::assert_snapshot!(client.text("events_poll", json!({"limit": 1})).replace(&first.to_string(), "1"), @r#"
    events: 1
    {"cursor":1,"type":"message","sessionKey":"agent:main:telegram:direct:1001","messageId":"message-1","role":"user","sender":"Owner","senderIsOwner":true,"text":"one"}
    next_cursor: 1
    "#);
}

#[test]
fn a_burst_arrives_in_order_and_what_does_not_fit_is_a_gap() {
    let scene = Scene::new();
    let mut client = scene.connect(&["--claude-channel-mode", "off"]);
    let origin = client.call("events_poll", json!({}))["next_cursor"].as_u64().unwrap();
    for n in 1..=1100 {
        scene.gateway.say(DIRECT, Author::Stranger, &n.to_string());
    }
    clawmcp_testkit::eventually("the last event", || {
        (client.call("events_poll", json!({"after_cursor": origin + 1099}))["events"][0]["text"]
            == "1100")
            .then_some(())
    });
    let page = client.call("events_poll", json!({"limit": 2}));
    assert_eq!(pluck(&page["events"], "/text"), json!(["101", "102"]));
    assert_eq!(
        page["gap"],
        json!({"requested_after_cursor": 0, "oldest_available_cursor": origin + 101})
    );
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

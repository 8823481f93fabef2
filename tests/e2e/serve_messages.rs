//! Replies, media, edits and reactions, and conversations as resources.

use clawmcp_testkit::gateway::Author;
use serde_json::{Value, json};

use crate::serve_client::{DIRECT, Scene, TOPIC, pluck};

const UPDATED: &str = "notifications/resources/updated";

#[test]
fn either_id_of_a_message_serves_to_reply_edit_and_react() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    let theirs = scene.gateway.say(DIRECT, Author::Stranger, "question");
    let sent = client.call(
        "messages_send",
        json!({"session_key": DIRECT, "text": "answer", "reply_to": theirs}),
    );
    assert_eq!(scene.gateway.requests("send")[0]["replyToId"], "channel-message-1");
    let echo = client.event(2);
    for id in [&sent["result"]["messageId"], &echo["messageId"]] {
        client.call(
            "messages_edit",
            json!({"session_key": DIRECT, "message_id": id, "text": "better"}),
        );
        client.call("attachments_fetch", json!({"session_key": DIRECT, "message_id": id}));
    }
    client.call(
        "messages_react",
        json!({"session_key": DIRECT, "message_id": theirs, "emoji": "👍", "remove": true}),
    );
    let edit =
        json!({"to": "telegram:1001", "messageId": "channel-message-2", "message": "better"});
    assert_eq!(
        pluck(&scene.gateway.requests("message.action").into(), "/params"),
        json!([edit, edit, {"to": "telegram:1001", "messageId": "channel-message-1", "emoji": "👍", "remove": true}])
    );
    assert_eq!(client.text("events_poll", json!({})).matches(r#""echo":true"#).count(), 1);
}

#[test]
fn what_a_channel_cannot_do_is_an_error() {
    let scene = Scene::new();
    scene.gateway.add_session("sms", json!({"channel": "sms", "to": "1"}));
    let agents = scene.gateway.say(DIRECT, Author::Agent, "not ours");
    let mut client = scene.connect(&[]);
    for (key, id, expected) in [
        ("sms", "7", "sms could not edit"),
        (DIRECT, "7", "no such message"),
        (DIRECT, &agents, "has not recorded the channel's id"),
    ] {
        client.assert_fails(
            "messages_edit",
            json!({"session_key": key, "message_id": id, "text": "new"}),
            expected,
        );
    }
}

#[test]
fn media_is_content_and_never_a_path() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    let send = |data, name| json!({"session_key": DIRECT, "media": {"data": data, "mime_type": "image/png", "filename": name}});
    client.assert_fails(
        "messages_send",
        send("/tmp/a.png", "a.png"),
        "paths and URLs are not read",
    );
    client.assert_fails("messages_send", send("iVBORw==", "../a.png"), "not a path");
    client.call("messages_send", send("iVBORw==", "a.png"));
    let sent = &scene.gateway.requests("send")[0];
    assert_eq!(
        json!(["buffer", "contentType", "filename", "message"].map(|name| &sent[name])),
        json!(["iVBORw==", "image/png", "a.png", null])
    );
}

#[test]
fn text_arrives_as_written_or_the_result_says_what_changed() {
    let scene = Scene::new();
    scene.gateway.add_session("sms", json!({"channel": "sms", "to": "1"}));
    let mut client = scene.connect(&[]);
    for (key, text, on_the_wire, is_changed) in [
        (DIRECT, "Vec<String> `Vec<u8>`", "Vec&lt;String> `Vec<u8>`", false),
        ("sms", "Vec<String>", "Vec<\u{2060}String>", true),
        (DIRECT, "MEDIA:/tmp/a.png", "MEDIA\u{2060}:/tmp/a.png", true),
        (DIRECT, "[[reply_to_current]]", "[\u{2060}[reply_to_current]]", true),
    ] {
        let result = client.text("messages_send", json!({"session_key": key, "text": text}));
        assert_eq!(result.contains("changes: "), is_changed, "{result}");
        assert_eq!(scene.gateway.requests("send").pop().unwrap()["message"], on_the_wire);
    }
}

#[test]
fn a_photo_comes_back_as_an_image_up_to_the_limit() {
    let scene = Scene::new();
    let id = scene.gateway.send_photo(DIRECT, Author::Owner, "look");
    for _ in 0..300 {
        scene.gateway.say(DIRECT, Author::Agent, "later");
    }
    let mut client = scene.connect(&[]);
    let fetch = json!({"session_key": DIRECT, "message_id": id, "include_content": true});
    assert_eq!(
        client.try_call("attachments_fetch", fetch.clone())["content"][1],
        json!({"type": "image", "data": "iVBORw==", "mimeType": "image/png"})
    );
    scene.gateway.set_photo(vec![0; (5 << 20) + 1]);
    assert!(client.text("attachments_fetch", fetch).contains("over the limit of 5242880 bytes"));
}

#[test]
fn subscribed_resources_are_announced_until_unsubscribed() {
    let scene = Scene::new();
    let mut client = scene.connect(&["--claude-channel-mode", "off"]);
    let [topic, direct] = [TOPIC, DIRECT].map(|key| format!("openclaw://conversations/{key}"));
    assert_eq!(
        pluck(&client.request("resources/list", json!({}))["resources"], "/uri"),
        json!(["openclaw://conversations", "openclaw://approvals", topic, direct])
    );
    // As a client that fills in the template spells it.
    let escaped =
        json!({"uri": format!("openclaw://conversations/{}", DIRECT.replace(':', "%3A"))});
    let approvals = json!({"uri": "openclaw://approvals"});
    assert_eq!(
        client.request("resources/subscribe", json!({"uri": "openclaw://conversations/typo"})),
        Value::Null
    );
    for resource in [&escaped, &approvals] {
        assert_eq!(client.request("resources/subscribe", resource.clone()), json!({}));
    }
    scene.gateway.say(TOPIC, Author::Owner, "not subscribed");
    scene.gateway.say(DIRECT, Author::Owner, "news");
    assert_eq!(client.notification(UPDATED), escaped);
    assert!(
        client.request("resources/read", escaped.clone())["contents"][0]["text"]
            .to_string()
            .contains("news")
    );

    client.request("resources/unsubscribe", escaped);
    scene.gateway.say(DIRECT, Author::Owner, "no longer");
    scene.gateway.raise_approval(DIRECT, "exec", "a", "make it");
    assert_eq!(client.notification(UPDATED), approvals);
    assert!(
        client.request("resources/read", approvals)["contents"][0]["text"]
            .to_string()
            .contains("make it")
    );
}

#[test]
fn a_client_of_2026_listens_for_the_same_updates() {
    let scene = Scene::new();
    let mut client = scene.connect(&["--claude-channel-mode", "off"]);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let filter = json!({"resourceSubscriptions": ["openclaw://conversations"]});
    client.begin("subscriptions/listen", json!({"_meta": meta, "notifications": filter}));
    client.notification("notifications/subscriptions/acknowledged");
    client.request("ping", json!({}));
    scene.gateway.say(DIRECT, Author::Owner, "news");
    assert_eq!(client.notification(UPDATED)["uri"], "openclaw://conversations");
}

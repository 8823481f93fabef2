//! What `serve` recovers after an outage, and what it reports as lost.

use clawmcp_testkit::gateway::{Author, Fault};
use serde_json::{Value, json};

use crate::serve_client::{Client, DIRECT, Scene, TOPIC, pluck};

fn events(client: &mut Client, key: &str) -> Value {
    client.call("events_poll", json!({"session_key": key, "limit": 200}))["events"].take()
}

#[test]
fn each_message_is_queued_once_and_in_order_across_outages() {
    let scene = Scene::new();
    let gateway = &scene.gateway;
    gateway.say(DIRECT, Author::Owner, "from before the start");
    let mut client = scene.connect(&[]);
    let mut said = Vec::new();
    let mut say = |count| {
        for _ in 0..count {
            let text = said.len().to_string();
            gateway.say(DIRECT, Author::Owner, &text);
            gateway.say(TOPIC, Author::Agent, &text);
            said.push(text);
        }
    };
    for fault in ["chat.history", "sessions.list", "sessions.subscribe"] {
        say(2);
        gateway.stop();
        say(55);
        gateway.fail_next(fault, Fault::HangUp);
        gateway.resume();
        // These race with the catch-up.
        clawmcp_testkit::eventually("a connection", || {
            (client.try_call("conversations_list", json!({}))["isError"] == false).then_some(())
        });
        say(3);
    }
    client.event(2 * said.len());
    for key in [DIRECT, TOPIC] {
        assert_eq!(pluck(&events(&mut client, key), "/text"), json!(said));
    }
    for text in said {
        assert_eq!(client.notification("notifications/claude/channel")["content"], text);
    }
}

#[test]
fn only_transcripts_that_moved_are_read_and_new_ones_count() {
    let scene = Scene::new();
    scene.gateway.say(DIRECT, Author::Owner, "still");
    let mut client = scene.connect(&[]);
    scene.gateway.stop();
    scene.gateway.add_session("new", json!({"channel": "slack", "to": "C1"}));
    scene.gateway.say("new", Author::Stranger, "hello");
    scene.gateway.resume();
    let event = client.event(1);
    assert_eq!(
        (&event["conversation"]["to"], &event["sender"], &event["senderIsOwner"]),
        (&json!("C1"), &json!("Stranger"), &json!(false))
    );
    assert_eq!(
        pluck(&scene.gateway.requests("chat.history").into(), "/sessionKey"),
        json!(["new"])
    );
}

#[test]
fn messages_from_before_the_first_connection_and_dropped_events_are_recovered() {
    let scene = Scene::new();
    scene.gateway.stop();
    let mut client = scene.spawn(&[]);
    client.assert_fails("events_poll", json!({}), "cannot reach");
    client.assert_fails("events_poll", json!({}), "cannot reach");
    scene.gateway.say(DIRECT, Author::Owner, "early");
    scene.gateway.resume();
    client.event(1);
    // This waits out the catch-up, so only the numbering can show the loss of the first live event.
    client.call("permissions_list_open", json!({}));
    scene.gateway.skip_next_event();
    scene.gateway.say(DIRECT, Author::Owner, "dropped");
    scene.gateway.say(DIRECT, Author::Owner, "next");
    client.event(3);
    assert_eq!(pluck(&events(&mut client, DIRECT), "/text"), json!(["early", "dropped", "next"]));
}

#[test]
fn what_cannot_be_recovered_is_a_gap() {
    type Loss = fn(&Scene);
    let losses: [(Loss, &str); 3] = [
        (|scene| scene.gateway.reset_transcript(DIRECT), "was reset"),
        (
            |scene| {
                scene
                    .gateway
                    .fail_next("chat.history", Fault::Refuse(json!({"message": "damaged"})))
            },
            "damaged",
        ),
        (
            |scene| (0..1000).for_each(|_| drop(scene.gateway.say(DIRECT, Author::Agent, "flood"))),
            "too many",
        ),
    ];
    for (lose, cause) in losses {
        let scene = Scene::new();
        let mut client = scene.connect(&[]);
        scene.gateway.stop();
        scene.gateway.say(DIRECT, Author::Owner, "lost");
        lose(&scene);
        scene.gateway.resume();
        let gap = client.call("events_wait", json!({"session_key": DIRECT}))["event"].take();
        assert!(gap["type"] == "gap" && gap["reason"].to_string().contains(cause), "{gap}");
        assert_eq!(
            client.notification("notifications/claude/channel")["meta"],
            json!({"gap": "true", "session_key": DIRECT})
        );
    }
}

#[test]
fn a_send_whose_answer_is_lost_is_delivered_once_or_called_uncertain() {
    for (fault, copies) in [
        (Fault::HangUp, 1),
        (Fault::LoseAnswer, 1),
        (Fault::CrashAfter, 1),
        (Fault::CrashBefore, 0),
    ] {
        let scene = Scene::new();
        let mut client = scene.connect(&[]);
        scene.gateway.fail_next("send", fault);
        let send = json!({"session_key": DIRECT, "text": "hi"});
        if copies == 0 {
            client.assert_fails("messages_send", send, "may have been delivered");
        } else {
            client.call("messages_send", send);
            assert_eq!(client.event(1)["echo"], true);
        }
        let transcript = client.call("messages_read", json!({"session_key": DIRECT}));
        assert_eq!(transcript["messages"].as_array().map(Vec::len), Some(copies));
    }
}

#[test]
fn a_wait_for_events_does_not_wait_for_a_hung_look_at_its_session() {
    let scene = Scene::new();
    let mut client = scene.connect(&[]);
    scene.gateway.fail_next("sessions.describe", Fault::Hang);
    let waited = client.call("events_wait", json!({"session_key": DIRECT, "timeout_ms": 1}));
    assert_eq!(waited["warning"], "the Gateway is slow to answer");
}

#[test]
fn a_session_that_is_neither_listed_nor_described_is_a_gap() {
    let scene = Scene::new();
    let (gateway, mut client) = (&scene.gateway, scene.connect(&[]));
    gateway.stop();
    gateway.say(DIRECT, Author::Owner, "missed");
    // So it is still behind at the connection after this one.
    gateway.fail_next("chat.history", Fault::Hang);
    gateway.resume();
    clawmcp_testkit::eventually("a read", || gateway.requests("chat.history").pop());
    gateway.stop();
    gateway.remove_session(DIRECT);
    gateway.fail_next("sessions.describe", Fault::Refuse(json!({"message": "no such agent"})));
    gateway.resume();
    let gap = client.event(1);
    assert!(gap["sessionKey"] == DIRECT && gap.to_string().contains("no such agent"), "{gap}");
}

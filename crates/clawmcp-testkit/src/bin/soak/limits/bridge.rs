//! `serve`, between its client and its Gateway.

use std::net::TcpListener;

use clawmcp_testkit::gateway::{Author, Gateway};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::json;

use super::{Case, MIB, assert_says, nested, run_on_huge_input};
use crate::events::{await_catch_up, configure, serve};

const KEY: &str = "chat";

pub(super) const CASES: &[Case] = &[
    ("Connecting to the Gateway", |home| {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("ws://{}", silent.local_addr().unwrap());
        home.run(&["serve", "--check", "--url", &url, "--token", "token"]).failure("15");
    }),
    ("A request to the Gateway", |home| {
        let (_gateway, mut client) = connect(home);
        client.assert_fails(
            "messages_send",
            json!({"session_key": KEY, "text": "x".repeat(15 * MIB)}),
            "bytes",
        );
    }),
    ("Requests to the Gateway at once", |home| {
        let (_gateway, mut client) = connect(home);
        let reads =
            [(); 250].map(|()| client.begin_call("messages_read", json!({"session_key": KEY})));
        assert_eq!(reads.map(|id| client.result(id)["isError"] == false), [true; 250]);
    }),
    ("A frame from the Gateway", |home| {
        let (gateway, mut client) = connect(home);
        gateway.send_raw(&nested(1_000_000));
        gateway.send_raw(&"x".repeat(65 * MIB));
        eventually("a new connection", || (gateway.requests("connect").len() > 1).then_some(()));
        await_catch_up(&mut client);
    }),
    ("A message from the bridge's client", |home| {
        let gateway = Gateway::start();
        configure(home, &gateway);
        assert_says(&run_on_huge_input(home, &["serve"]), "exceeded the maximum line length");
        let mut client = serve(home, &gateway, &[]);
        assert_says(&client.error("ping", json!({"a": "x".repeat(17 * MIB)})), "Invalid request");
    }),
    ("Bridge tool calls at once", |home| {
        let (_gateway, mut client) = connect(home);
        (0..256).for_each(|_| _ = client.begin_call("events_wait", json!({})));
        client.assert_fails("events_poll", json!({}), "256 calls are already running");
    }),
    ("The bridge's event queue", |home| {
        for (count, bytes) in [(1000, 1), (100, 400_000)] {
            let gateway = gateway();
            let mut client = serve(home, &gateway, &["--claude-channel-mode", "off"]);
            await_catch_up(&mut client);
            let subject = "x".repeat(bytes);
            (0..count)
                .for_each(|id| gateway.raise_approval(KEY, "exec", &id.to_string(), &subject));
            gateway.say(KEY, Author::Stranger, "one more");
            let mut poll = || client.call("events_poll", json!({"limit": 1}));
            eventually("a gap", || poll()["gap"].is_object().then_some(()));
        }
    }),
    ("Sessions watched for approvals", |home| {
        let (sessions, approvals) = (gateway(), gateway());
        (0..10_001).for_each(|number| sessions.add_session(&number.to_string(), route()));
        (0..1001).for_each(|id| approvals.raise_approval(KEY, "exec", &id.to_string(), "ls"));
        for (gateway, cause) in [(sessions, "10000 sessions"), (approvals, "more than 1000")] {
            let mut client = serve(home, &gateway, &[]);
            await_catch_up(&mut client);
            assert_says(&client.call("permissions_list_open", json!({}))["incomplete"], cause);
        }
    }),
    ("Catching up after an outage", |home| {
        let (gateway, mut client) = connect(home);
        gateway.stop();
        (0..1200).for_each(|_| _ = gateway.say(KEY, Author::Stranger, "x"));
        gateway.resume();
        assert_says(&client.notification("notifications/claude/channel")["meta"], "gap");
    }),
    ("Content from one `attachments_fetch`", |home| {
        let (gateway, mut client) = connect(home);
        gateway.set_photo(vec![0; 600 * MIB]);
        let id = gateway.send_photo(KEY, Author::Owner, "");
        let fetch = json!({"session_key": KEY, "message_id": id, "include_content": true});
        assert_says(&client.text("attachments_fetch", fetch), "over the limit");
    }),
];

fn route() -> serde_json::Value {
    json!({"channel": "slack", "to": "C1"})
}

fn gateway() -> Gateway {
    let gateway = Gateway::start();
    gateway.add_session(KEY, route());
    gateway
}

fn connect(home: &TestHome) -> (Gateway, Client) {
    let gateway = gateway();
    let mut client = serve(home, &gateway, &[]);
    await_catch_up(&mut client);
    (gateway, client)
}

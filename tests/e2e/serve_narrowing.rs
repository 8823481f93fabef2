//! The flags that narrow what a client of `serve` can see and do.

use clawmcp_testkit::gateway::Author;
use serde_json::{Value, json};

use crate::serve_client::{DIRECT, Scene, TOPIC, pluck};

const SLACK: &str = "agent:main:slack:channel:c1";

#[test]
fn withheld_tools_are_not_listed_not_run_and_their_scopes_not_asked_for() {
    let cases: [(&str, &[&str], _); 2] = [
        (
            "--read-only",
            &["messages_send", "messages_edit", "messages_react", "permissions_respond"],
            "operator.approvals",
        ),
        ("--no-approvals", &["permissions_list_open", "permissions_respond"], "operator.write"),
    ];
    for (flag, withheld, scope) in cases {
        let scene = Scene::new();
        let mut client = scene.spawn(&[flag]);
        let listed = pluck(&client.request("tools/list", json!({}))["tools"], "/name");
        assert_eq!(listed.as_array().unwrap().len(), 11 - withheld.len());
        for tool in withheld {
            assert!(!listed.to_string().contains(tool));
            client.assert_fails(tool, json!({}), flag);
        }
        client.call("conversations_list", json!({}));
        assert_eq!(scene.gateway.requests("connect")[0]["scopes"], json!(["operator.read", scope]));
    }
}

#[test]
fn no_approvals_means_no_events_resource_or_relay_either() {
    let scene = Scene::new();
    let mut client = scene.spawn(&["--no-approvals"]);
    assert_eq!(client.hello["capabilities"]["experimental"], json!({"claude/channel": {}}));
    let request =
        json!({"request_id": "abcde", "tool_name": "Bash", "description": "", "input_preview": ""});
    client.notify("notifications/claude/channel/permission_request", request);
    assert!(!client.request("resources/list", json!({})).to_string().contains("approvals"));
    scene.gateway.raise_approval(DIRECT, "exec", "a", "ls");
    scene.gateway.say(DIRECT, Author::Owner, "yes abcde");
    assert_eq!(client.event(1)["text"], "yes abcde");
    assert!(scene.gateway.requests("sessions.messages.subscribe").is_empty());
}

#[test]
fn a_hidden_conversation_is_out_of_reach_by_every_way() {
    for flags in [["--channel", "Slack"], ["--conversation", SLACK]] {
        let scene = Scene::new();
        let gateway = &scene.gateway;
        gateway.add_session(SLACK, json!({"channel": "slack", "to": "C1"}));
        let mut client = scene.connect(&flags);
        client.request("resources/subscribe", json!({"uri": "openclaw://conversations"}));
        let id = gateway.say(DIRECT, Author::Owner, "live");
        gateway.raise_approval(DIRECT, "exec", "a", "ls");
        gateway.stop();
        gateway.say(DIRECT, Author::Owner, "missed");
        gateway.say(SLACK, Author::Owner, "shown");
        gateway.resume();

        assert_eq!(client.event(1)["text"], "shown");
        assert_eq!(client.notification("notifications/claude/channel")["content"], "shown");
        client.notification("notifications/resources/updated");
        assert_eq!(client.call("permissions_list_open", json!({}))["approvals"], json!([]));
        assert_eq!(
            pluck(&client.call("conversations_list", json!({}))["conversations"], "/sessionKey"),
            json!([SLACK])
        );
        for tool in [
            "conversation_get",
            "messages_read",
            "attachments_fetch",
            "messages_send",
            "messages_edit",
            "messages_react",
        ] {
            let arguments =
                json!({"session_key": DIRECT, "message_id": id, "text": "hi", "emoji": "👍"});
            client.assert_fails(tool, arguments, "onversation not found");
        }
        client.assert_fails(
            "permissions_respond",
            json!({"kind": "exec", "id": "a", "decision": "deny"}),
            "is not open in",
        );
        assert_eq!(
            client.request(
                "resources/read",
                json!({"uri": format!("openclaw://conversations/{DIRECT}")})
            ),
            Value::Null
        );
        assert_eq!(client.unclaimed, Vec::<Value>::new());
    }
}

#[test]
fn approvals_follow_a_session_off_the_channel_and_back() {
    let scene = Scene::new();
    let gateway = &scene.gateway;
    let mut client = scene.connect(&["--channel", "telegram"]);
    gateway.reroute(DIRECT, json!({"channel": "slack", "to": "C1"}));
    gateway.raise_approval(DIRECT, "exec", "a", "ls");
    gateway.say(TOPIC, Author::Owner, "after it");
    assert_eq!(client.event(1)["text"], "after it");
    let answer = json!({"kind": "exec", "id": "a", "decision": "allow-once"});
    client.assert_fails("permissions_respond", answer.clone(), "is not open in");

    gateway.reroute(DIRECT, json!({"channel": "telegram", "to": "telegram:1001"}));
    assert_eq!(client.event(2)["raw"]["id"], "a");
    client.call("permissions_respond", answer);
}

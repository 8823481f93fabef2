//! Prompts, resources and subscriptions through a hub.

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, pluck};
use serde_json::{Value, json};

use crate::hub_client::{HttpHub, await_sent, connect, echo, heard, home_with, names, playing};

const UPDATED: &str = "notifications/resources/updated";

fn read(client: &mut Client, uri: &str) -> Value {
    client.request("resources/read", json!({"uri": uri}))["contents"][0].take()
}

#[test]
fn prompts_are_named_for_their_server_and_completed_there() {
    let completion = json!({"completion": {"values": ["paris"]}});
    let script = Script::default().prompt("p", "of a");
    let a = StdioMock::new(&script.on("completion/complete", [Step::Result(completion.clone())]));
    let b = StdioMock::new(&Script::default().prompt("p", "of b"));
    let home = home_with(&json!({"a": a.entry(), "b": b.entry()}));
    let mut client = connect(&home, &[]);
    assert_eq!(names(&mut client, "prompts"), ["a__p", "b__p"]);
    let prompt = client.request("prompts/get", json!({"name": "b__p"}));
    assert_eq!(prompt["messages"][0]["content"]["text"], "of b");
    assert_eq!(client.error("prompts/get", json!({"name": "p"}))["code"], -32602);

    let mut complete = |name| {
        let reference = json!({"type": "ref/prompt", "name": name});
        client.request(
            "completion/complete",
            json!({"ref": reference, "argument": {"name": "city", "value": "p"}}),
        )
    };
    assert_eq!(complete("a__p"), completion);
    assert_eq!(a.messages("completion/complete")[0]["params"]["ref"]["name"], "p");
    assert_eq!(complete("b__p"), json!({"completion": {"values": []}}));
}

#[test]
fn a_read_goes_to_the_one_server_that_lists_fits_or_linked_the_uri() {
    let content = |uri: &str| Step::Result(json!({"contents": [{"uri": uri, "text": "unlisted"}]}));
    let links = ["link://1", "doc://shared"]
        .map(|uri| json!({"type": "resource_link", "uri": uri, "name": "n"}));
    let templates = json!({"resourceTemplates": [{"uriTemplate": "db://{id}", "name": "row"}]});
    let a = StdioMock::new(&Script::default().resource("doc://shared", "of a"));
    let b = StdioMock::new(
        &Script::default()
            .resource("doc://b", "only b")
            .resource("doc://shared", "of b")
            .tool("link", [Step::Result(json!({"content": links}))])
            .on("resources/templates/list", [Step::Result(templates.clone())])
            .on("completion/complete", [Step::Result(json!({"completion": {"values": ["7"]}}))])
            .on("resources/read db://7", [content("db://7")])
            .on("resources/read link://1", [content("link://1")]),
    );
    let home = home_with(&json!({"a": a.entry(), "b": b.entry()}));
    let mut client = connect(&home, &[]);
    assert_eq!(
        pluck(&client.request("resources/list", json!({}))["resources"], "/uri"),
        json!(["doc://shared", "doc://b", "clawmcp://b/doc://shared"])
    );
    assert_eq!(client.request("resources/templates/list", json!({})), templates);
    assert_eq!(client.error("resources/read", json!({"uri": "link://1"}))["code"], -32002);
    client.try_call("b__link", json!({}));
    for (uri, text) in [
        ("doc://shared", "of a"),
        ("clawmcp://b/doc://shared", "of b"),
        ("doc://b", "only b"),
        ("db://7", "unlisted"),
        ("link://1", "unlisted"),
    ] {
        assert_eq!(read(&mut client, uri), json!({"uri": uri, "text": text}));
    }
    assert_eq!((a.messages("resources/read").len(), b.messages("resources/read").len()), (1, 4));
    let complete = json!({"ref": {"type": "ref/resource", "uri": "db://{id}"}, "argument": {"name": "id", "value": ""}});
    assert_eq!(
        client.request("completion/complete", complete)["completion"]["values"],
        json!(["7"])
    );
}

#[test]
fn clients_share_one_subscription_which_outlives_a_restart() {
    let doc = json!({"uri": "doc://1"});
    let script = Script::default()
        .resource("doc://1", "text")
        .on("resources/subscribe", [Step::Result(json!({}))])
        .tool("touch", [Step::Notify(UPDATED.into(), doc.clone())])
        .tool("die", [Step::Exit(1)]);
    let (home, mock) = playing(&script);
    let hub = HttpHub::start(&home, &[]);
    let (mut first, mut second, mut bystander) = (hub.connect(), hub.connect(), hub.connect());
    let mut stateless = hub.endpoint.client().stateless(json!({}));
    for client in [&mut first, &mut second] {
        assert_eq!(client.request("resources/subscribe", doc.clone()), json!({}));
    }
    echo(&mut bystander, "s__touch");
    for client in [&mut first, &mut second] {
        assert_eq!(client.notification(UPDATED), doc);
    }
    first.request("resources/unsubscribe", doc.clone());
    assert_eq!(mock.messages("resources/subscribe").len(), 1);

    bystander.try_call("s__die", json!({}));
    await_sent(&mock, "resources/subscribe", 2);
    assert_eq!(second.notification(UPDATED), doc, "it may have changed meanwhile");
    assert!(mock.messages("resources/unsubscribe").is_empty());
    second.request("resources/unsubscribe", doc.clone());
    await_sent(&mock, "resources/unsubscribe", 1);

    let wanted = json!({"notifications": {"resourceSubscriptions": ["doc://1"]}});
    let id = stateless.begin("subscriptions/listen", wanted.clone());
    let granted = stateless.notification("notifications/subscriptions/acknowledged");
    assert_eq!(granted["notifications"], wanted["notifications"]);
    for client in [&mut first, &mut bystander] {
        echo(client, "s__touch");
        assert!(heard(client, UPDATED).is_empty());
    }
    assert_eq!(
        stateless.notification(UPDATED),
        json!({"uri": "doc://1", "_meta": {"io.modelcontextprotocol/subscriptionId": id}})
    );
}

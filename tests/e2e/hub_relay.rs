//! What passes between a call and its client, in each protocol version.

use clawmcp_testkit::mcp::{HttpMock, Mock, Script, Step, modern};
use clawmcp_testkit::{Client, pluck};
use serde_json::{Value, json};

use crate::hub_client::{
    FORM, HttpHub, accept, await_log, await_sent, await_tools, capabilities, command, connect,
    echo, heard, home_with, playing, tools,
};

const PROGRESS: &str = "notifications/progress";
const LOG: &str = "notifications/message";

fn log(level: &str) -> Step {
    Step::Notify(LOG.into(), json!({"level": level, "data": level}))
}

fn ask(method: &str) -> Step {
    Step::Ask(method.into(), json!({"messages": [], "maxTokens": 1}))
}

fn answer_of(client: &mut Client, call: u64) -> Value {
    client.result(call)["structuredContent"]["answer"].take()
}

#[test]
fn every_client_version_meets_every_server_version() {
    let old = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
    let mocks = old.map(|version| {
        HttpMock::start(Script { version: Some(version.into()), ..Script::with_tools(["locate"]) })
    });
    let mut servers: Value =
        mocks.iter().enumerate().map(|(n, mock)| (format!("s{n}"), mock.entry())).collect();
    servers["s4"] = modern::stdio();
    let home = home_with(&servers);
    let hub = HttpHub::start(&home, &[]);
    let mut clients =
        vec![hub.endpoint.with("mcp-param-region", "eu").client().stateless(json!({}))];
    for version in old {
        let client = hub.endpoint.client().initialize(version, json!({}));
        assert_eq!(client.hello["protocolVersion"], version);
        clients.push(client);
    }
    for client in &mut clients {
        for server in 0..5 {
            let result = client.try_call(&format!("s{server}__locate"), json!({"region": "eu"}));
            assert_eq!(result["structuredContent"]["arguments"], json!({"region": "eu"}));
        }
    }
    assert_eq!(clients[0].try_call("s0__locate", json!({}))["resultType"], "complete");
}

#[test]
fn progress_goes_to_its_own_client_even_under_the_same_token() {
    let script = Script::default()
        .tool("one", [Step::Await("tools/call two".into()), Step::Progress(1)])
        .tool("two", [Step::Await("tools/call one".into()), Step::Progress(2)]);
    let (home, mock) = playing(&script);
    let hub = HttpHub::start(&home, &[]);
    let calls = [("s__one", 1), ("s__two", 2)].map(|(name, progress)| {
        let mut client = hub.connect();
        let call =
            client.begin("tools/call", json!({"name": name, "_meta": {"progressToken": "t"}}));
        (client, call, progress)
    });
    for (mut client, call, progress) in calls {
        client.result(call);
        echo(&mut client, "s__one");
        assert_eq!(heard(&client, PROGRESS), [json!({"progressToken": "t", "progress": progress})]);
    }
    assert_eq!(mock.starts().len(), 1);
}

#[test]
fn logs_go_to_the_caller_at_its_own_level() {
    let (home, _mock) = playing(&Script::default().tool("talk", [log("debug"), log("error")]));
    let hub = HttpHub::start(&home, &[]);
    let (mut quiet, mut curious) = (hub.connect(), hub.connect());
    let mut stateless = hub.endpoint.client().stateless(json!({}));
    quiet.request("logging/setLevel", json!({"level": "warning"}));
    curious.request("logging/setLevel", json!({"level": "debug"}));
    let levels = |client: &mut Client, meta: Value| {
        client.request("tools/call", json!({"name": "s__talk", "_meta": meta}));
        pluck(&heard(client, LOG).into(), "/level")
    };
    assert_eq!(levels(&mut curious, json!({})), json!(["debug", "error"]));
    assert_eq!(levels(&mut quiet, json!({})), json!(["error"]));
    assert_eq!(levels(&mut stateless, json!({})), json!([]));
    let asking = json!({"io.modelcontextprotocol/logLevel": "info"});
    assert_eq!(levels(&mut stateless, asking), json!(["error"]));
}

#[test]
fn cancelling_or_hanging_up_cancels_the_call_at_the_server() {
    let (home, mock) = playing(&Script::with_tools(["a"]).tool("hang", [Step::Hang]));
    let assert_cancelled = |count, cancel: &mut dyn FnMut()| {
        let sent = await_sent(&mock, "tools/call", count);
        cancel();
        let cancelled = await_sent(&mock, "notifications/cancelled", count);
        assert_eq!(cancelled["params"]["requestId"], sent["id"]);
    };
    let hub = HttpHub::start(&home, &[]);
    let mut clients = [connect(&home, &[]), hub.connect()];
    for (count, client) in (1..).zip(&mut clients) {
        let id = client.begin_call("s__hang", json!({}));
        assert_cancelled(count, &mut || {
            client.notify("notifications/cancelled", json!({"requestId": id}))
        });
    }
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "s__hang", "_meta": meta}});
    let mut connection = Some(hub.endpoint.post(&call));
    assert_cancelled(3, &mut || drop(connection.take()));
    await_log(&home, "s call hang: cancelled");
    for client in &mut clients {
        echo(client, "s__a");
        assert!(client.unclaimed.is_empty(), "a cancelled call has no answer");
    }
}

#[test]
fn forms_sampling_and_roots_reach_a_client_that_can_answer_them() {
    let script = Script::default()
        .tool("form", [Step::form("Who?")])
        .tool("sample", [ask("sampling/createMessage")])
        .tool("roots", [ask("roots/list")]);
    let (home, mock) = playing(&script);
    let hub = HttpHub::start(&home, &[]);
    for mut client in [connect(&home, &[]), hub.connect()] {
        for (tool, method, answer) in [
            ("s__form", FORM, accept("Ada")),
            ("s__sample", "sampling/createMessage", json!({"model": "m", "novel": 1})),
            ("s__roots", "roots/list", json!({"roots": [{"uri": "file:///work"}]})),
        ] {
            let call = client.begin_call(tool, json!({}));
            client.answer(method, answer.clone());
            assert_eq!(answer_of(&mut client, call), answer);
        }
    }
    let mut unable = hub.endpoint.client().initialize("2025-11-25", json!({}));
    assert_eq!(echo(&mut unable, "s__form")["answer"], json!({"action": "decline"}));
    assert_eq!(echo(&mut unable, "s__sample")["answer"]["code"], -32601);
    assert!(unable.unclaimed.is_empty());
    let declared = &mock.messages("initialize")[0]["params"]["capabilities"];
    assert!(["elicitation", "sampling", "roots"].iter().all(|name| declared[name].is_object()));
}

/// `wait` lasts until `release` is called.
fn crowded() -> Script {
    Script::with_tools(["release"])
        .tool("wait", [Step::Await("tools/call release".into())])
        .tool("form", [log("error"), Step::form("Who?")])
}

#[test]
fn a_question_that_could_be_either_clients_is_declined() {
    let (home, mock) = playing(&crowded());
    let hub = HttpHub::start(&home, &[]);
    let (mut waiter, mut asker) = (hub.connect(), hub.connect());
    let waiting = waiter.begin_call("s__wait", json!({}));
    await_sent(&mock, "tools/call", 1);
    assert_eq!(echo(&mut asker, "s__form")["answer"], json!({"action": "decline"}));

    // Two calls of one client leave no doubt.
    let call = waiter.begin_call("s__form", json!({}));
    waiter.answer(FORM, accept("Ada"));
    assert_eq!(answer_of(&mut waiter, call), accept("Ada"));
    echo(&mut asker, "s__release");
    waiter.result(waiting);
    assert_eq!((heard(&waiter, LOG).len(), asker.unclaimed.len()), (1, 0));
}

#[test]
fn a_server_on_http_says_whose_question_it_is() {
    let mock = HttpMock::start(crowded());
    let home = home_with(&json!({"s": mock.entry()}));
    let hub = HttpHub::start(&home, &[]);
    let (mut waiter, mut asker) = (hub.connect(), hub.connect());
    let waiting = waiter.begin_call("s__wait", json!({}));
    await_sent(&mock, "tools/call", 1);
    let call = asker.begin_call("s__form", json!({}));
    assert_eq!(asker.answer(FORM, accept("Ada"))["message"], "Who?");
    assert_eq!(answer_of(&mut asker, call), accept("Ada"));
    echo(&mut asker, "s__release");
    waiter.result(waiting);
    assert!(waiter.unclaimed.is_empty());
}

#[test]
fn between_calls_only_the_client_on_stdio_is_asked() {
    const DONE: &str = "notifications/elicitation/complete";
    let done = Step::Notify(DONE.into(), json!({"elicitationId": "e"}));
    let script =
        Script::with_tools(["a"]).on("tools/list", [log("info"), done, Step::form("Who?")]);
    let answer_to = |mock: &dyn Mock| {
        let mut sent = mock.received().into_iter();
        sent.find_map(|sent| sent.message.get("result").cloned())
    };

    let (home, mock) = playing(&script);
    let mut client = connect(&home, &[]);
    let listing = client.begin("tools/list", json!({}));
    client.answer(FORM, accept("Ada"));
    client.result(listing);
    assert_eq!(answer_to(&mock), Some(accept("Ada")));
    assert_eq!(client.notification(LOG)["data"], "info");
    assert_eq!(client.notification(DONE)["elicitationId"], "e");
    client.notify("notifications/roots/list_changed", json!({}));
    await_sent(&mock, "notifications/roots/list_changed", 1);

    let (home, mock) = playing(&script);
    assert_eq!(tools(&mut HttpHub::start(&home, &[]).connect()), ["s__a"]);
    assert_eq!(answer_to(&mock), Some(json!({"action": "decline"})));
}

#[test]
fn a_stateless_client_gets_input_required_from_an_older_server() {
    let (home, mock) = playing(&Script::default().tool("form", [Step::form("Who?")]));
    let hub = HttpHub::start(&home, &[]);
    for client in [Client::spawn(command(&home, &[])), hub.endpoint.client()] {
        let mut client = client.stateless(capabilities());
        let asked = client.try_call("s__form", json!({}));
        assert_eq!(asked["resultType"], "input_required");
        let unanswered = json!({"name": "s__form", "requestState": asked["requestState"]});
        let asked = client.request("tools/call", unanswered);
        let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(
            json!([question["method"], question["params"]["message"]]),
            json!([FORM, "Who?"])
        );
        let retry = json!({"name": "s__form", "requestState": asked["requestState"], "inputResponses": {key: accept("Ada")}});
        let result = client.request("tools/call", retry.clone());
        assert_eq!(result["structuredContent"]["answer"], accept("Ada"));
        assert_eq!(client.error("tools/call", retry)["code"], -32602);
    }
    assert_eq!(mock.messages("tools/call").len(), 2, "one call for each client");
}

#[test]
fn a_stateless_server_asks_and_notifies_clients_of_either_era() {
    let home = home_with(&json!({"s": modern::stdio()}));
    let hub = HttpHub::start(&home, &[]);
    let (mut old, mut new) = (hub.connect(), hub.endpoint.client().stateless(capabilities()));
    let call = old.begin_call("s__greet", json!({}));
    old.answer(FORM, accept("Ada"));
    assert_eq!(old.result(call)["structuredContent"]["responses"], json!({"who": accept("Ada")}));
    assert_eq!(new.try_call("s__greet", json!({}))["requestState"], "asked");

    new.begin("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    new.notification("notifications/subscriptions/acknowledged");
    echo(&mut old, "s__grow");
    for client in [&mut old, &mut new] {
        await_tools(client, &["s__greet", "s__grow", "s__grown", "s__locate"]);
    }
}

//! Any request may reach any replica.

use std::collections::HashSet;

use clawmcp_testkit::mcp::{HttpMock, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, eventually};
use serde_json::{Value, json};

use super::Team;
use crate::hub_client::{
    FORM, INITIALIZE, TOOLS_CHANGED, accept, await_sent, capabilities, capable, echo, tools,
};
use crate::oversight_client::{await_approval, await_history, run, waiting};

const PING: &str = r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#;

fn asking() -> Script {
    Script::with_tools(["echo"]).tool("ask", [Step::form("Who?")]).tool("hang", [Step::Hang])
}

fn stateless(team: &Team) -> Client {
    team.endpoint.client().stateless(capabilities())
}

fn resumption(tool: &str, state: &Value, name: &str) -> Value {
    json!({"name": tool, "requestState": state, "inputResponses": {"input": accept(name)}})
}

fn answered_name(result: &Value) -> &Value {
    &result["structuredContent"]["answer"]["content"]["name"]
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn in_a_session_an_answer_a_cancellation_and_an_approval_find_their_call() {
    let (team, mock) = Team::playing(&asking());
    let mut client = capable(team.endpoint.client());
    // Longer than one notification of the database.
    for (from, to, name) in [(1, 0, "é\0".repeat(50_000)), (0, 1, "Ann".to_owned())] {
        team.route_to(from);
        let call = client.begin_call("s__ask", json!({}));
        team.route_to(to);
        client.answer(FORM, accept(&name));
        assert_eq!(*answered_name(&client.result(call)), name);
    }

    let call = client.begin_call("s__hang", json!({}));
    await_sent(&mock, "tools/call", 3);
    team.route_to(0);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    await_sent(&mock, "notifications/cancelled", 1);

    run(&team.home, "rules ask s/echo");
    let call = client.begin_call("s__echo", json!({}));
    run(&team.home, &format!("approvals allow {}", await_approval(&team.home)));
    assert_eq!(client.result(call)["structuredContent"]["tool"], "echo");
    let asked = "me ask allow ok";
    await_history(&team.home, &[asked, asked, "me hang allow cancelled", "me echo approved ok"]);
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn without_a_session_the_next_round_and_a_task_go_back_to_their_replica() {
    let more = json!({"resultType": "input_required", "requestState": "own", "inputRequests": {}});
    let script = (asking().tool("more", [Step::Result(more)]))
        .tool("stuck", [Step::form("Who?"), Step::Progress(1), Step::Hang])
        .tool("start", [Step::Result(json!({"taskId": "t1", "resultType": "task"}))])
        .on("tasks/get", [Step::Result(json!({"taskId": "t1", "status": "working"}))]);
    // Over HTTP a server says which call a form belongs to, so several can wait.
    let mock = HttpMock::start(script);
    let team = Team::serving(&mock.entry(), &[]);
    run(&team.home, "rules ask s/more");
    let mut client = stateless(&team);
    let [asked, stuck, started] =
        ["s__ask", "s__stuck", "s__start"].map(|it| client.try_call(it, json!({})));
    let call = client.begin_call("s__more", json!({}));
    run(&team.home, &format!("approvals allow {}", await_approval(&team.home)));
    let more = client.result(call);

    team.route_to(1);
    let resumed = resumption("s__ask", &asked["requestState"], "Ann");
    let other = run(&team.home, "clients add other").stdout;
    let mut other = team.replicas[1].0.endpoint(other.trim()).client().stateless(capabilities());
    assert_eq!(other.error("tools/call", resumed.clone())["code"], -32602);
    assert_eq!(*answered_name(&client.request("tools/call", resumed.clone())), "Ann");
    assert_eq!(client.error("tools/call", resumed)["code"], -32602);

    let task = json!({"taskId": started["taskId"]});
    assert_eq!(client.request("tasks/get", task.clone())["taskId"], task["taskId"]);
    assert_eq!(mock.messages("tasks/get")[0]["params"]["taskId"], "t1");

    client.request(
        "tools/call",
        json!({"name": "s__more", "arguments": {}, "requestState": more["requestState"]}),
    );
    assert_eq!(await_sent(&mock, "tools/call", 5)["params"]["requestState"], "own");
    let calls = mock.received().into_iter().filter(|it| it.is("tools/call") || it.is("tasks/get"));
    let sessions: HashSet<_> = calls.map(|it| it.headers["mcp-session-id"].clone()).collect();
    assert_eq!((waiting(&team.home).len(), sessions.len()), (0, 1));

    let mut params = resumption("s__stuck", &stuck["requestState"], "Ann");
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities(), "progressToken": 1,
    });
    let request = json!({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": params});
    let progress = team.endpoint.try_post(&request).unwrap().messages().next().unwrap();
    assert!(progress.contains("notifications/progress"), "{progress}");
    await_sent(&mock, "notifications/cancelled", 1);
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn when_a_replica_dies_only_what_it_held_fails() {
    let script = asking().tool("stuck", [Step::form("Who?"), Step::Progress(1), Step::Hang]);
    let mock = HttpMock::start(script);
    let mut team = Team::serving(&mock.entry(), &[]);
    run(&team.home, "rules ask s/hang");
    let (mut in_session, mut client) = (capable(team.endpoint.client()), stateless(&team));
    in_session.begin_call("s__hang", json!({}));
    let approval = await_approval(&team.home);
    let [parked, stuck] =
        ["s__ask", "s__stuck"].map(|it| client.try_call(it, json!({}))["requestState"].take());
    team.route_to(1);
    let mut params = resumption("s__stuck", &stuck, "Ann");
    params["_meta"]["progressToken"] = 1.into();
    let under_way = client.begin("tools/call", params);
    client.notification("notifications/progress");

    team.kill(0);
    assert!(
        client.response(under_way)["error"]["message"].as_str().unwrap().contains("has stopped")
    );
    let error = client.error("tools/call", resumption("s__ask", &parked, "Ann"));
    assert!(error["message"].as_str().unwrap().contains("make the request anew"));
    team.home.run(&["approvals", "allow", &approval]).failure("no call waits");
    let call = in_session.begin_call("s__ask", json!({}));
    in_session.answer(FORM, accept("Bob"));
    assert_eq!(*answered_name(&in_session.result(call)), "Bob");
    assert_eq!(mock.messages("tools/call").len(), 3);
}

#[cfg(unix)]
#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn a_draining_replica_still_gets_the_answers_to_its_forms() {
    let (mut team, _mock) = Team::playing(&asking());
    let mut client = stateless(&team);
    let state = client.try_call("s__ask", json!({}))["requestState"].take();
    team.route_to(1);
    let (draining, _home) = team.replicas.remove(0);
    draining.signal("TERM");
    eventually("the drain", || (draining.readiness().0 == 503).then_some(()));
    let result = client.request("tools/call", resumption("s__ask", &state, "Ann"));
    assert_eq!(*answered_name(&result), "Ann");
    assert!(draining.process.succeeds());
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn a_session_keeps_its_subscriptions_and_its_end_on_replicas_that_start_later() {
    let updated = Step::Notify("notifications/resources/updated".into(), json!({"uri": "a://b"}));
    let script = (Script::default().tool("touch", [updated]).resource("a://b", "text"))
        .on("resources/subscribe", [Step::Result(json!({}))]);
    let (mut team, mock) = Team::playing(&script);
    let id = team.endpoint.send("POST", INITIALIZE).headers["mcp-session-id"].clone();
    let session = team.endpoint.with("mcp-session-id", &id);
    let ask = |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 3, "method": method, "params": params});
        session.send("POST", &request.to_string()).text()
    };
    team.route_to(1);
    assert!(ask("resources/subscribe", json!({"uri": "a://b"})).contains("result"));
    await_sent(&mock, "resources/subscribe", 2);

    team.add_replica(&[]);
    team.route_to(2);
    let mut stream = session.send("GET", "").messages();
    await_sent(&mock, "resources/subscribe", 3);
    ask("tools/call", json!({"name": "s__touch"}));
    assert!(stream.any(|message| message.contains("resources/updated")));

    let other = run(&team.home, "clients add other").stdout;
    let stranger = team.replicas[2].0.endpoint(other.trim()).with("mcp-session-id", &id);
    assert_eq!(stranger.send("POST", PING).status, 404);
    team.route_to(0);
    assert_eq!(session.send("DELETE", "").status, 200);
    await_sent(&mock, "resources/unsubscribe", 3);
    team.add_replica(&[]);
    for replica in 0..4 {
        team.route_to(replica);
        assert_eq!(session.send("POST", PING).status, 404);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn a_new_rule_is_announced_and_a_link_leads_to_its_server_on_every_replica() {
    let link = json!({"content": [{"type": "resource_link", "uri": "made://1", "name": "1"}]});
    let read = json!({"contents": [{"uri": "made://1", "text": "found"}]});
    let script = (Script::with_tools(["echo"]).tool("make", [Step::Result(link)]))
        .resource("a://b", "text")
        .on("resources/read made://1", [Step::Result(read)]);
    let ((team, mock), other) =
        (Team::playing(&script), StdioMock::new(&Script::with_tools(["x"]).resource("c://d", "")));
    for (_, home) in &team.replicas {
        home.write_servers(&json!({"s": mock.entry(), "t": other.entry()}));
    }
    let mut client = capable(team.endpoint.client());
    for replica in [0, 1] {
        team.route_to(replica);
        eventually("the other server", || {
            tools(&mut client).contains(&"t__x".into()).then_some(())
        });
    }
    let uri = client.try_call("s__make", json!({}))["content"][0]["uri"].take();
    team.route_to(0);
    assert_eq!(
        client.request("resources/read", json!({"uri": uri}))["contents"][0]["text"],
        "found"
    );

    let mut listener = capable(team.endpoint.client());
    team.route_to(1);
    echo(&mut listener, "s__echo");
    run(&team.home, "rules deny s/echo");
    listener.notification(TOOLS_CHANGED);
    assert!(!tools(&mut listener).contains(&"s__echo".into()));
}

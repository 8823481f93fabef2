//! Agents stay connected when the service is killed or restarted.

use clawmcp_testkit::mcp::{Gate, Mock, Script, Step};
use clawmcp_testkit::{Client, eventually};
use serde_json::json;

use crate::hub_client::{
    FORM, TOOLS_CHANGED, accept, await_sent, capabilities, command, connect, echo, playing, tools,
};
use crate::service_client::{agent_in, kill, subscribable};

#[test]
fn a_call_under_way_fails_once_and_the_next_works() {
    let (home, mock) = playing(&Script::with_tools(["echo"]).tool("hang", [Step::Hang]));
    let stateless = Client::spawn(command(&home, &["--shared"])).stateless(capabilities());
    let mut clients = [connect(&home, &["--shared"]), stateless];
    let calls = clients.each_mut().map(|client| client.begin_call("s__hang", json!({})));
    await_sent(&mock, "tools/call", 2);
    kill(&home);
    for (client, call) in clients.iter_mut().zip(calls) {
        let result = client.result(call);
        assert_eq!(result["isError"], true);
        assert!(result["content"][0]["text"].as_str().unwrap().contains("was not repeated"));
    }
    eventually("its server to end", || (mock.running() == 0).then_some(()));
    for client in &mut clients {
        echo(client, "s__echo");
        assert_eq!(client.unclaimed.len(), 0);
    }
    assert_eq!((mock.messages("tools/call").len(), mock.starts().len()), (4, 2));
}

#[test]
fn a_shell_call_fails_once_too() {
    let (home, mock) = playing(&Script::default().tool("hang", [Step::Hang]));
    std::thread::scope(|scope| {
        let calling = scope.spawn(|| home.run(&["call", "s", "hang", "--shared"]));
        await_sent(&mock, "tools/call", 1);
        kill(&home);
        calling.join().unwrap().failure("was not repeated");
    });
    assert_eq!(mock.messages("tools/call").len(), 1);
}

#[test]
fn a_stubborn_server_is_gone_before_its_successor_starts() {
    let (home, mock) = playing(&Script::with_tools(["echo"]).tool("freeze", [Step::Freeze]));
    let mut client = connect(&home, &["--shared"]);
    client.begin_call("s__freeze", json!({}));
    await_sent(&mock, "tools/call", 1);
    kill(&home);
    echo(&mut client, "s__echo");
    assert_eq!((mock.running(), mock.has_overlapped()), (1, false));
}

#[test]
fn a_session_keeps_its_subscriptions_and_hears_what_it_missed() {
    let script = subscribable(&["old"]);
    let (home, mock) = playing(&script);
    let mut client = agent_in(&home, "", &["connect", "s", "--shared"]);
    assert_eq!(tools(&mut client), ["old"]);
    client.request("resources/subscribe", json!({"uri": "a://b"}));
    mock.rewrite(&subscribable(&["new"]));
    home.run(&["service", "restart"]).success();
    assert_eq!(client.notification("notifications/resources/updated")["uri"], "a://b");
    client.notification(TOOLS_CHANGED);
    assert_eq!(tools(&mut client), ["new"]);
    assert_eq!(mock.messages("resources/subscribe").len(), 2);
}

#[test]
fn a_late_answer_fits_no_question_of_the_next_service() {
    let (home, _mock) = playing(&Script::default().tool("ask", [Step::form("Who?")]));
    let mut client = connect(&home, &["--shared"]);
    client.begin_call("s__ask", json!({}));
    let old = client.claim(|message| message["method"] == FORM)["id"].take();
    kill(&home);
    assert_eq!(client.notification("notifications/cancelled")["requestId"], old);

    let call = client.begin_call("s__ask", json!({}));
    let new = client.claim(|message| message["method"] == FORM)["id"].take();
    client.write(&json!({"jsonrpc": "2.0", "id": old, "result": accept("late")}));
    client.write(&json!({"jsonrpc": "2.0", "id": new, "result": accept("Ada")}));
    assert_eq!(client.result(call)["structuredContent"]["answer"], accept("Ada"));
}

#[test]
fn a_subscription_that_could_not_be_restored_is_tried_again() {
    let gate = Gate::default();
    let (home, mock) = playing(&subscribable(&["echo"]));
    let mut client = agent_in(&home, "", &["connect", "s", "--shared"]);
    client.request("resources/subscribe", json!({"uri": "a://b"}));
    let steps = [gate.while_shut(Step::Error(-32603, "not yet".into())), Step::Result(json!({}))];
    mock.rewrite(&subscribable(&["echo"]).on("resources/subscribe", steps));
    home.run(&["service", "restart"]).success();
    await_sent(&mock, "resources/subscribe", 2);
    // The server answers in order, so the relay has had the refusal by now.
    echo(&mut client, "echo");
    gate.open();
    client.notification("notifications/resources/updated");
}

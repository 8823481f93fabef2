//! Who shares an instance, and what reaches which client.

use std::env::{join_paths, split_paths, var_os};

use clawmcp_testkit::mcp::{self, Gate, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually, pluck};
use serde_json::{Value, json};

use crate::hub_client::{
    FORM, accept, await_sent, connect, echo, heard, home_with, playing, tools,
};
use crate::service_client::{agent_in, command_in, sharing, status, subscribable};

const HUB: &[&str] = &["hub", "--shared"];
const CONNECT: &[&str] = &["connect", "s", "--shared"];
const UPDATED: &str = "notifications/resources/updated";

fn shared(share: &str, script: &Script) -> (TestHome, StdioMock) {
    let mock = StdioMock::new(script);
    (home_with(&json!({"s": sharing(&mock, share)})), mock)
}

#[test]
fn every_command_of_one_directory_uses_one_process() {
    let script = Script::with_tools(["echo"]).resource("a://b", "text").prompt("p", "words");
    let (home, mock) = playing(&script);
    echo(&mut agent_in(&home, "", HUB), "s__echo");
    echo(&mut agent_in(&home, "", CONNECT), "echo");
    let called = home.run(&["call", "s", "echo", "--args", r#"{"n":1}"#, "--json", "--shared"]);
    assert_eq!(called.success().json()["structuredContent"]["arguments"], json!({"n": 1}));
    assert!(home.run(&["read", "s", "a://b", "--shared"]).success().mentions("text"));
    let prompt = home.finish(home.command().args(["prompt", "s", "p"]).env("CLAWMCP_SHARED", "1"));
    assert!(prompt.success().mentions("words"));
    assert_eq!((mock.starts().len(), mock.running()), (1, 1));
    let calls = || home.run(&["logs", "--json"]).stdout.matches(r#""tool":"echo""#).count();
    eventually("each call to be recorded once", || (calls() == 3).then_some(()));
}

#[test]
fn share_says_who_gets_the_same_process_and_needs_no_flag() {
    for (share, expected) in [("user", 1), ("project", 2), ("client", 5)] {
        let (home, mock) = shared(share, &Script::with_tools(["echo"]));
        let mut agents =
            [("a", "hub"), ("a", "connect s"), ("b", "connect s")].map(|(at, args)| {
                let mut agent = agent_in(&home, at, &args.split(' ').collect::<Vec<_>>());
                echo(&mut agent, if args == "hub" { "s__echo" } else { "echo" });
                agent
            });
        for directory in ["a", "a", "b"] {
            home.finish(&mut command_in(&home, directory, &["call", "s", "echo"])).success();
        }
        assert_eq!((mock.starts().len(), mock.running()), (expected, expected), "{share}");

        for agent in &mut agents {
            drop(agent.finish());
        }
        let staying = expected.min(2);
        eventually("the agents' own to end", || (mock.running() == staying).then_some(()));
    }
}

#[test]
fn a_server_gets_what_its_client_would_have_given_it() {
    let mock = StdioMock::new(&Script::with_tools(["echo"]));
    let mut entry = mock.entry();
    entry["env"] = json!({"KEY": "${KEY}", "LOCAL": "${LOCAL}"});
    let home = home_with(&json!({"s": entry}));
    home.finish(home.command().args(["service", "start"]).env("USER", "starter")).success();
    home.write("a/.env", "LOCAL=of-the-project");
    let path = |first: &str| {
        let rest = var_os("PATH").unwrap();
        join_paths([home.path().join(first)].into_iter().chain(split_paths(&rest))).unwrap()
    };
    let call = |key, path| {
        let mut command = command_in(&home, "a", &["call", "s", "echo", "--shared"]);
        home.finish(command.env("KEY", key).env("PATH", path)).success();
        mock.starts().pop().unwrap()
    };
    let first = call("one", path("bin"));
    assert_eq!(first.cwd, home.path().join("a"));
    assert_eq!([&first.env["KEY"], &first.env["LOCAL"]], ["one", "of-the-project"]);
    assert_eq!((&*first.env["PATH"], first.env.get("USER")), (path("bin").to_str().unwrap(), None));
    assert_eq!(call("two", path("bin")).env["KEY"], "two");
    assert_eq!(call("one", path("other")).env["PATH"], path("other").to_str().unwrap());

    call("one", path("codex-arg0AAAA"));
    call("one", path("codex-arg0BBBB"));
    assert_eq!((mock.starts().len(), mock.running()), (4, 4));
}

#[test]
fn flags_and_filters_hold_for_one_client_alone() {
    let mock = StdioMock::new(&Script::with_tools(["one"]));
    let home = home_with(&json!({"a": mock.entry(), "b": mcp::entry(&["two"])}));
    let mut all = connect(&home, &["--shared"]);
    assert_eq!(tools(&mut connect(&home, &["--shared", "--server", "a"])), ["a__one"]);
    assert!(tools(&mut connect(&home, &["--shared", "--search"])).contains(&"find_tools".into()));
    assert_eq!(tools(&mut all), ["a__one", "b__two"]);
    assert_eq!(mock.starts().len(), 1);
}

#[test]
fn a_form_waits_until_it_is_clear_whose_it_is() {
    let gate = Gate::default();
    let script = Script::default()
        .tool("slow", [gate.wait()])
        .tool("ask", [Step::Progress(1), Step::form("Who?")]);
    let (home, mock) = playing(&script);
    let (mut waiting, mut asking) = (agent_in(&home, "", CONNECT), agent_in(&home, "", CONNECT));
    let slow = waiting.begin_call("slow", json!({}));
    await_sent(&mock, "tools/call", 1);
    let ask = asking.begin("tools/call", json!({"name": "ask", "_meta": {"progressToken": "t"}}));
    asking.notification("notifications/progress");
    gate.open();
    asking.answer(FORM, accept("Ada"));
    assert_eq!(asking.result(ask)["structuredContent"]["answer"], accept("Ada"));
    waiting.result(slow);
    assert_eq!(waiting.unclaimed.len(), 0);
}

#[test]
fn a_subscription_ends_with_its_last_client_and_tells_no_other() {
    let script =
        subscribable(&[]).tool("touch", [Step::Notify(UPDATED.into(), json!({"uri": "a://b"}))]);
    let (home, mock) = playing(&script);
    let [mut first, mut second] = [(); 2].map(|()| agent_in(&home, "", CONNECT));
    for client in [&mut first, &mut second] {
        client.request("resources/subscribe", json!({"uri": "a://b"}));
    }
    first.request("resources/unsubscribe", json!({"uri": "a://b"}));
    echo(&mut first, "touch");
    second.notification(UPDATED);
    echo(&mut first, "touch");
    assert_eq!(
        (heard(&first, UPDATED).len(), mock.messages("resources/unsubscribe").len()),
        (0, 0)
    );
    second.finish();
    await_sent(&mock, "resources/unsubscribe", 1);
}

/// Like server-filesystem, it asks at its start and after each change.
fn taking_roots() -> Script {
    let ask = || [Step::Ask("roots/list".into(), json!({}))];
    (Script::with_tools(["echo"]).on("notifications/initialized", ask()))
        .on("notifications/roots/list_changed", ask())
}

fn roots(name: &str) -> Value {
    json!({"roots": [{"uri": format!("file:///{name}")}]})
}

#[test]
fn each_call_runs_under_the_roots_of_its_own_client() {
    let (home, mock) = shared("user", &taking_roots());
    let mut first = agent_in(&home, "a", CONNECT);
    first.answer("roots/list", roots("a"));
    let mut second = agent_in(&home, "b", CONNECT);
    let last_told = || {
        let mut told = mock.received().into_iter().map(|mut it| it.message["result"].take());
        told.rfind(|result| result["roots"].is_array()).unwrap()
    };
    for (client, name) in [(&mut second, "b"), (&mut first, "a")] {
        let call = client.begin_call("echo", json!({}));
        client.answer("roots/list", roots(name));
        client.result(call);
        assert_eq!(last_told(), roots(name));
    }
    echo(&mut second, "echo");
    assert_eq!((last_told(), mock.starts().len()), (roots("b"), 1));
}

#[test]
fn a_client_without_roots_does_not_get_those_of_another() {
    let (home, mock) = playing(&taking_roots());
    let rootless =
        |args| Client::spawn(command_in(&home, "", args)).initialize("2025-11-25", json!({}));
    let _early = rootless(HUB);
    let mut rooted = agent_in(&home, "", CONNECT);
    rooted.answer("roots/list", roots("a"));
    echo(&mut rootless(CONNECT), "echo");
    assert_eq!(mock.starts().len(), 2);
    assert_eq!(pluck(&status(&home)["instances"], "/state"), json!(["ready", "ready"]));
}

#[test]
fn a_hub_of_its_own_hears_of_a_shared_servers_questions_and_changes() {
    let script = Script::default()
        .tool("ask", [Step::form("Who?")])
        .tool("add", [Step::AddTool("new".into())]);
    let (home, _mock) = shared("user", &script);
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__add", "s__ask"]);
    let ask = client.begin_call("s__ask", json!({}));
    client.answer(FORM, accept("Ada"));
    assert_eq!(client.result(ask)["structuredContent"]["answer"], accept("Ada"));
    home.run(&["call", "s", "add"]).success();
    crate::hub_client::await_tools(&mut client, &["s__add", "s__ask", "s__new"]);
}

#[test]
fn a_server_that_asks_during_a_call_is_told_the_roots_of_that_client() {
    let script = Script::default().tool("where", [Step::Ask("roots/list".into(), json!({}))]);
    let (home, _mock) = shared("user", &script);
    let mut clients = ["a", "b"].map(|name| (agent_in(&home, name, CONNECT), name));
    for (client, name) in &mut clients {
        let call = client.begin_call("where", json!({}));
        client.answer("roots/list", roots(name));
        assert_eq!(client.result(call)["structuredContent"]["answer"], roots(name));
    }
}

#[test]
fn the_form_of_a_cancelled_call_reaches_no_other_client() {
    let (late, slow) = (Gate::default(), Gate::default());
    let script = Script::default()
        .tool("slow", [slow.wait()])
        .tool("ask", [late.wait(), Step::form("Who?")]);
    let (home, mock) = playing(&script);
    let (mut waiting, mut asking) = (agent_in(&home, "", CONNECT), agent_in(&home, "", CONNECT));
    let (call, ask) = (waiting.begin_call("slow", json!({})), asking.begin_call("ask", json!({})));
    await_sent(&mock, "tools/call", 2);
    asking.notify("notifications/cancelled", json!({"requestId": ask}));
    await_sent(&mock, "notifications/cancelled", 1);
    late.open();
    let is_declined = |it: &mcp::Received| it.message["result"]["action"] == "decline";
    eventually("the form to be declined", || mock.received().into_iter().find(is_declined));
    slow.open();
    waiting.result(call);
    assert_eq!(waiting.unclaimed.len(), 0);
}

//! How a hub restarts and replaces servers.

use std::time::Duration;

use clawmcp_testkit::mcp::{self, Gate, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::json;

use crate::hub_client::{
    answers, await_sent, await_tools, connect, echo, home_with, playing, tools,
};

/// A running server that takes a while to end.
fn slow_to_end() -> (TestHome, StdioMock, Client) {
    let (home, mock) = playing(&Script { stubborn: true, ..Script::with_tools(["a"]) });
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__a"]);
    echo(&mut client, "s__a");
    (home, mock, client)
}

/// No call fails on the way.
#[track_caller]
fn assert_succeeded_in_turn(client: &mut Client, mock: &StdioMock) {
    eventually("the successor", || {
        echo(client, "s__a");
        (mock.starts().len() == 2).then_some(())
    });
    assert!(!mock.has_overlapped());
}

#[test]
fn after_an_edit_the_successor_waits_for_the_old_process() {
    let (home, mock, mut client) = slow_to_end();
    home.write_servers(&json!({"s": mock.entry_with(json!({"env": {"MODE": "new"}}))}));
    assert_succeeded_in_turn(&mut client, &mock);
}

#[test]
fn after_a_reload_the_successor_waits_for_the_old_process() {
    let (home, mock, mut client) = slow_to_end();
    home.run(&["reload"]).success();
    assert_succeeded_in_turn(&mut client, &mock);
}

#[test]
fn a_renamed_server_never_runs_twice() {
    let (home, mock, mut client) = slow_to_end();
    home.write_servers(&json!({"t": mock.entry()}));
    await_tools(&mut client, &["t__a"]);
    echo(&mut client, "t__a");
    assert!(!mock.has_overlapped());
}

#[test]
fn calls_under_way_finish_on_the_old_process_while_new_ones_wait() {
    let gate = Gate::default();
    let version = |name: &str| Step::Result(json!({"content": [], "version": name}));
    let old = Script::default().tool("a", [version("old")]);
    let (home, mock) = playing(&old.tool("held", [gate.wait(), version("old")]));
    let mut client = connect(&home, &[]);
    let under_way = client.begin_call("s__held", json!({}));
    await_sent(&mock, "tools/call", 1);

    mock.rewrite(&Script::default().tool("a", [version("new")]));
    let edited = mock.entry_with(json!({"env": {"MODE": "new"}}));
    home.write_servers(&json!({"s": edited, "marker": mcp::entry(&["a"])}));
    eventually("the edit to count", || answers(&mut client, "marker__a").then_some(()));
    let waiting = client.begin_call("s__a", json!({}));
    echo(&mut client, "marker__a");
    assert_eq!((mock.starts().len(), mock.running()), (1, 1));

    gate.open();
    assert_eq!(client.result(under_way)["version"], "old");
    assert_eq!(client.result(waiting)["version"], "new");
    assert!(!mock.has_overlapped());
}

#[track_caller]
fn assert_backed_off(mock: &StdioMock) {
    let (gaps, least) = (mock.gaps(), [500, 1000].map(Duration::from_millis));
    assert!(gaps[0] >= least[0] && gaps[1] >= least[1], "{gaps:?}");
}

#[test]
fn an_idle_hub_backs_off_from_a_server_that_dies_after_its_handshake() {
    let script = Script::with_tools(["a"]).on("tools/list", [Step::Exit(1)]);
    let (home, mock) = playing(&script);
    let mut client = connect(&home, &[]);
    client.begin("tools/list", json!({}));
    eventually("three starts", || (mock.starts().len() >= 3).then_some(()));
    assert_backed_off(&mock);
}

#[test]
fn calls_do_not_shorten_the_back_off() {
    let (home, mock) = playing(&Script::default().tool("die", [Step::Exit(1)]));
    let mut client = connect(&home, &[]);
    eventually("three starts", || {
        assert_eq!(client.try_call("s__die", json!({}))["isError"], true);
        (mock.starts().len() >= 3).then_some(())
    });
    assert_backed_off(&mock);
}

#[test]
fn an_answered_call_resets_the_back_off() {
    let (home, mock) = playing(&Script::with_tools(["a"]).tool("die", [Step::Exit(1)]));
    let mut client = connect(&home, &[]);
    // Seven pauses that doubled would be twice as long as this waits.
    eventually("eight starts", || {
        if answers(&mut client, "s__a") {
            client.assert_fails("s__die", json!({}), "exit");
        }
        (mock.starts().len() >= 8).then_some(())
    });
}

fn freezing() -> StdioMock {
    StdioMock::new(&Script::with_tools(["a"]).tool("freeze", [Step::Freeze]))
}

#[test]
fn a_server_that_is_silent_after_a_timeout_is_replaced_and_one_that_answers_is_not() {
    let (frozen, busy) =
        (freezing(), StdioMock::new(&Script::with_tools(["a"]).tool("hang", [Step::Hang])));
    let timeout = json!({"requestTimeoutMs": 1000});
    let home = home_with(
        &json!({"frozen": frozen.entry_with(timeout.clone()), "busy": busy.entry_with(timeout)}),
    );
    let mut client = connect(&home, &[]);
    let hanging = client.begin_call("busy__hang", json!({}));
    await_sent(&busy, "tools/call", 1);
    client.assert_fails("frozen__freeze", json!({}), "requestTimeoutMs");
    assert_eq!(client.result(hanging)["isError"], true);

    eventually("the frozen process to end", || {
        echo(&mut client, "busy__a");
        (frozen.running() == 0 || frozen.starts().len() > 1).then_some(())
    });
    eventually("its successor", || answers(&mut client, "frozen__a").then_some(()));
    assert_eq!((frozen.starts().len(), busy.starts().len()), (2, 1));
    assert!(!frozen.has_overlapped());
}

#[test]
fn a_server_that_is_silent_after_a_cancellation_is_replaced() {
    let mock = freezing();
    let home = home_with(&json!({"s": mock.entry_with(json!({"requestTimeoutMs": 1000}))}));
    let mut client = connect(&home, &[]);
    let call = client.begin_call("s__freeze", json!({}));
    await_sent(&mock, "tools/call", 1);
    client.notify("notifications/cancelled", json!({"requestId": call}));

    eventually("the frozen process to end", || {
        (mock.running() == 0 || mock.starts().len() > 1).then_some(())
    });
    eventually("its successor", || answers(&mut client, "s__a").then_some(()));
    assert_eq!(mock.messages("tools/call").len(), 2, "no call is sent twice");
}

#[test]
fn cancelling_a_call_does_not_kill_the_start_that_it_caused() {
    let (home, mock) = playing(&Script::with_tools(["a"]));
    // With the list cached, nothing but the call needs the server.
    let mut earlier = connect(&home, &[]);
    assert_eq!(tools(&mut earlier), ["s__a"]);
    earlier.finish();

    let gate = Gate::default();
    mock.rewrite(&Script::with_tools(["a"]).on("initialize", [gate.wait()]));
    let mut client = connect(&home, &[]);
    let call = client.begin_call("s__a", json!({}));
    await_sent(&mock, "initialize", 2);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    client.request("ping", json!({}));
    gate.open();
    echo(&mut client, "s__a");
    assert_eq!((mock.starts().len(), mock.messages("tools/call").len()), (2, 1));
}

#[test]
fn a_server_that_hangs_at_its_start_keeps_no_removed_one_alive() {
    let hanging = StdioMock::new(&Script::default().on("initialize", [Step::Hang]));
    let removed = StdioMock::new(&Script::with_tools(["a"]));
    let entry = hanging.entry_with(json!({"connectionTimeoutMs": 600_000}));
    let home = home_with(&json!({"hanging": entry, "removed": removed.entry()}));
    let mut client = connect(&home, &[]);
    client.begin("tools/list", json!({}));
    client.begin_call("hanging__a", json!({}));
    await_sent(&hanging, "initialize", 1);
    echo(&mut client, "removed__a");

    home.write_servers(&json!({"hanging": entry}));
    eventually("the removed server to stop", || (removed.running() == 0).then_some(()));
    assert_eq!((hanging.starts().len(), hanging.running()), (1, 1));
}

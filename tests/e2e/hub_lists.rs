//! When a hub fetches lists, and what it does while it lacks one.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use clawmcp_testkit::mcp::{self, Gate, HttpMock, Mock, Reply, Script, StdioMock, Step};
use clawmcp_testkit::{Client, eventually};
use serde_json::{Value, json};

use crate::hub_client::{
    await_sent, await_tools, capable, command, connect, echo, heard, home_with, names, playing,
    tools,
};

/// How long a list is good for if its server does not announce changes.
const UNANNOUNCED_LIFETIME: Duration = Duration::from_secs(5);

#[test]
fn a_failed_first_list_is_retried_and_announced() {
    let gate = Gate::default();
    let failure = gate.while_shut(Step::Error(-32603, "still warming up".into()));
    let (home, _mock) = playing(&Script::with_tools(["a"]).on("tools/list", [failure]));
    let mut client = connect(&home, &[]);
    assert!(tools(&mut client).is_empty());
    gate.open();
    await_tools(&mut client, &["s__a"]);
}

#[test]
fn lists_are_served_from_what_is_known() {
    let script = Script::with_tools(["a"]).prompt("p", "text").resource("s://r", "text");
    let (home, mock) = playing(&script);
    let mut client = connect(&home, &[]);
    for _ in 0..3 {
        assert_eq!(tools(&mut client)[0], "s__a");
        assert_eq!(names(&mut client, "prompts"), ["s__p"]);
        assert_eq!(names(&mut client, "resources"), ["s://r"]);
        assert_eq!(read(&mut client, "s://r"), "text");
    }
    let fetched = ["tools/list", "prompts/list", "resources/list"];
    assert_eq!(fetched.map(|method| mock.messages(method).len()), [1, 1, 1]);
}

#[test]
fn a_list_that_differs_each_time_makes_no_loop() {
    let list = r#"{"jsonrpc":"2.0","id":$ID,"result":{"resources":[{"uri":"s://r","name":"r","_meta":{"fetch":$ID}}]}}"#;
    let script = Script::default().resource("s://r", "");
    let (home, mock) = playing(&script.on("resources/list", [Step::Line(list.into())]));
    let mut client = connect(&home, &[]);
    for _ in 0..20 {
        assert_eq!(names(&mut client, "resources"), ["r"]);
    }
    assert_eq!(mock.messages("resources/list").len(), 1);
    assert!(heard(&client, "notifications/resources/list_changed").is_empty());
}

#[test]
fn a_list_is_fetched_again_after_its_ttl_but_at_most_once_a_second() {
    for (ttl, least) in [(0, 1000), (1500, 1500)] {
        let list = Step::Result(json!({"tools": [mcp::tool("a")], "ttlMs": ttl}));
        let (home, mock) = playing(&Script::default().on("tools/list", [list]));
        let (started, mut client) = (Instant::now(), connect(&home, &[]));
        eventually("a second fetch", || {
            assert_eq!(tools(&mut client), ["s__a"]);
            (mock.messages("tools/list").len() > 1).then_some(())
        });
        assert!(started.elapsed() >= Duration::from_millis(least), "ttlMs {ttl}");
    }
}

/// The `prompts` of a server without `listChanged`: `old`, and `new` once the gate is open.
fn changing_prompts(gate: &Gate) -> Script {
    let old = gate.while_shut(Step::Result(json!({"prompts": [{"name": "old"}]})));
    Script::with_tools(["a"]).prompt("new", "text").on("prompts/list", [old])
}

#[test]
fn a_list_whose_changes_are_not_announced_expires() {
    let gate = Gate::default();
    let (home, _mock) = playing(&changing_prompts(&gate));
    let (started, mut client) = (Instant::now(), connect(&home, &[]));
    assert_eq!(names(&mut client, "prompts"), ["s__old"]);
    gate.open();
    eventually("the new list", || (names(&mut client, "prompts") == ["s__new"]).then_some(()));
    assert!(started.elapsed() >= UNANNOUNCED_LIFETIME);
}

#[test]
fn a_tool_call_outdates_a_list_whose_changes_are_not_announced() {
    let gate = Gate::default();
    let (home, mock) = playing(&changing_prompts(&gate));
    let mut client = connect(&home, &[]);
    assert_eq!(names(&mut client, "prompts"), ["s__old"]);
    gate.open();
    echo(&mut client, "s__a");
    // Only one use, so that the list's age cannot be what has it fetched.
    names(&mut client, "prompts");
    await_sent(&mock, "prompts/list", 2);
    eventually("the new list", || (names(&mut client, "prompts") == ["s__new"]).then_some(()));
}

/// The text of a resource, or null if the read fails.
fn read(client: &mut Client, uri: &str) -> Value {
    client.request("resources/read", json!({"uri": uri}))["contents"][0]["text"].clone()
}

/// The servers `quick` and `late`, whose list of resources waits for the gate.
fn quick_and_late(gate: &Gate, timeout_ms: u32) -> (Value, StdioMock, StdioMock) {
    let offering = |name| Script::with_tools(["a"]).resource(&format!("{name}://r"), name);
    let quick = StdioMock::new(&offering("quick"));
    let late = StdioMock::new(&offering("late").on("resources/list", [gate.wait()]));
    let entry = late.entry_with(json!({"requestTimeoutMs": timeout_ms}));
    (json!({"quick": quick.entry(), "late": entry}), quick, late)
}

#[test]
fn a_read_does_not_wait_for_a_later_servers_list() {
    let gate = Gate::default();
    let (servers, _quick, late) = quick_and_late(&gate, 4000);
    let home = home_with(&servers);
    let mut client = connect(&home, &[]);
    assert_eq!(read(&mut client, "quick://r"), "quick");
    // The call stands behind a cancellation of the list, had that timed out.
    echo(&mut client, "late__a");
    assert!(late.messages("notifications/cancelled").is_empty());
}

fn assert_read_goes_to_no_other_server(timeout_ms: u32) {
    let gate = Gate::default();
    let (servers, quick, _late) = quick_and_late(&gate, timeout_ms);
    let home = home_with(&servers);
    let mut client = connect(&home, &[]);
    read(&mut client, "late://r");
    assert_eq!(quick.messages("resources/read"), [Value::Null; 0]);
    gate.open();
    eventually("its own server", || (read(&mut client, "late://r") == "late").then_some(()));
    assert_eq!(quick.messages("resources/read"), [Value::Null; 0]);
}

#[test]
fn a_read_goes_to_no_other_server_while_a_list_is_late() {
    // Longer than a hub waits for a list.
    assert_read_goes_to_no_other_server(6000);
}

#[test]
fn a_read_goes_to_no_other_server_after_a_list_timed_out() {
    assert_read_goes_to_no_other_server(1000);
}

#[test]
fn a_standing_stream_that_closes_at_once_is_opened_ever_more_seldom() {
    let mock = HttpMock::start(Script::with_tools(["a"]));
    let (sender, openings) = mpsc::channel();
    mock.intercept(move |received| {
        (received.verb == "GET").then(|| {
            let _ = sender.send(Instant::now());
            Reply::status(200).body("text/event-stream", "")
        })
    });
    let home = home_with(&json!({"s": mock.entry()}));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__a"]);

    let next = || openings.recv_timeout(Duration::from_secs(30)).unwrap();
    let mut last = next();
    let has_grown = (0..7).any(|_| {
        let previous = std::mem::replace(&mut last, next());
        last - previous >= Duration::from_millis(1900)
    });
    assert!(has_grown);
    echo(&mut client, "s__a");
}

#[cfg(unix)]
#[test]
fn a_hundred_servers_all_appear_with_256_descriptors() {
    for ulimit in ["ulimit -S -n 256", "ulimit -n 256"] {
        let entry = |n| (format!("s{n}"), mcp::entry(&[&format!("t{n}")]));
        let home = home_with(&(0..100).map(entry).collect());
        let mut client = capable(Client::spawn(crate::hub_client::limited(&home, ulimit, &[])));
        eventually(ulimit, || (tools(&mut client).len() == 100).then_some(()));
        echo(&mut client, "s0__t0");
        echo(&mut client, "s99__t99");
    }
}

#[test]
fn the_cache_tells_directories_apart() {
    let home = home_with(&json!({"s": {"command": mcp::program(), "args": ["--script", "."]}}));
    let projects = ["one", "two"].map(|tool| (tool, StdioMock::new(&Script::with_tools([tool]))));
    for (tool, project) in projects.iter().chain(&projects) {
        let [_, directory] = project.args();
        let mut hub = command(&home, &[]);
        hub.current_dir(directory);
        let mut client = capable(Client::spawn(hub));
        // A server that is slow to start is first listed as it was in the other directory.
        let expected = format!("s__{tool}");
        if tools(&mut client) != [&*expected] {
            await_tools(&mut client, &[&expected]);
        }
        client.finish();
        assert_eq!(project.starts().len(), 1, "the second time, the cache serves");
    }
}

//! `hub --shared` beside a console.

use clawmcp_testkit::mcp::{self, Gate, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{eventually, pluck};
use serde_json::{Value, json};

use crate::apps_page::{AppsHome, Page, script};
use crate::console::Console;
use crate::hub_client::{
    FORM, accept, await_log, await_sent, connect, echo, home_with, playing, tools,
};
use crate::service_client::{agent_in, sharing};

#[test]
fn a_call_that_has_an_app_gains_one_link_and_a_view() {
    let mock = StdioMock::new(&script("<p>", &Value::Null).tool("ask", [Step::form("Who?")]));
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &[]);
    let mut client = connect(&setup.home, &["--shared"]);
    let shown = client.try_call("s__show", json!({}));
    let views = Page::open(&console).event("views");
    let link = format!(
        "Open app: http://127.0.0.1:{}/apps#view={}",
        console.port(),
        views[0]["id"].as_str().unwrap()
    );
    assert_eq!(pluck(&shown["content"], "/text").as_array().unwrap()[1..], [json!(link)]);
    assert_eq!(pluck(&client.try_call("s__echo", json!({}))["content"], "/type"), json!(["text"]));

    let asking = client.begin_call("s__ask", json!({}));
    client.answer(FORM, accept("Ada"));
    assert_eq!(client.result(asking)["structuredContent"]["answer"], accept("Ada"));

    let slow = client.begin_call("s__slow", json!({}));
    await_sent(&mock, "tools/call", 4);
    client.notify("notifications/cancelled", json!({"requestId": slow}));
    let mut page = Page::open(&console);
    eventually("the view to stop", || (page.event("views")[0]["state"] == "stopped").then_some(()));

    assert!(client.finish().0.success());
    connect(&setup.home, &["--shared"]).try_call("s__echo", json!({}));
    await_sent(&mock, "tools/call", 5);
    assert_eq!(mock.starts().len(), 1);
}

#[test]
fn an_agent_outlasts_any_console_and_its_apps_appear_in_the_next() {
    let gate = Gate::default();
    let mock = StdioMock::new(&script("<p>", &Value::Null).on("tools/call slow", [gate.wait()]));
    let setup = AppsHome::with(&mock.entry());
    let mut client = connect(&setup.home, &["--shared"]);
    assert_eq!(pluck(&client.try_call("s__show", json!({}))["content"], "/type"), json!(["text"]));

    let console = Console::start(&setup.home, &[]);
    let slow = client.begin_call("s__slow", json!({}));
    await_sent(&mock, "tools/call", 2);
    let mut page = Page::open(&console);
    eventually("the view", || (page.event("views")[0]["tool"] == "slow").then_some(()));
    drop((page, console));
    gate.open();
    assert_eq!(client.result(slow)["isError"], Value::Null);
    assert_eq!(mock.starts().len(), 1);
}

#[test]
fn an_app_reaches_the_instance_of_its_own_agent() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let setup = AppsHome::with(&sharing(&mock, "client"));
    let console = Console::start(&setup.home, &[]);
    let mut client = agent_in(&setup.home, "project", &["hub", "--shared"]);
    client.try_call("s__show", json!({}));
    let mut page = Page::open(&console);
    let view = page.event("views")[0]["id"].clone();
    page.ask("mount", &json!({"view": view})).unwrap();
    await_sent(&mock, "resources/read", 1);
    assert_eq!(mock.starts().len(), 1);
}

#[test]
fn the_console_shows_the_instances_and_restarts_one() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    let console = Console::start(&home, &[]);
    console.ok("POST", "/api/tools/call", &json!({"server": "s", "tool": "echo", "arguments": {}}));
    let mut client = connect(&home, &["--shared"]);
    echo(&mut client, "s__echo");
    let instances = console.ok("GET", "/api/instances", &Value::Null)["instances"].take();
    assert_eq!(pluck(&instances, "/pid"), json!([mock.starts()[0].pid]));
    assert_eq!(instances[0]["clients"].as_array().unwrap().len(), 2);

    console.ok("POST", "/api/instances/restart", &json!({"id": instances[0]["id"]}));
    echo(&mut client, "s__echo");
    assert_eq!((mock.starts().len(), mock.has_overlapped()), (2, false));
    assert_eq!(console.ask("POST", "/api/instances/restart", &json!({"id": 99})).0, 424);
}

#[test]
fn an_instance_without_a_client_is_restarted_too() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    home.run(&["call", "s", "echo", "--shared"]).success();
    let console = Console::start(&home, &[]);
    let instance = || console.ok("GET", "/api/instances", &Value::Null)["instances"][0].take();
    console.ok("POST", "/api/instances/restart", &json!({"id": instance()["id"]}));
    eventually("its new process", || {
        mock.starts().get(1).filter(|it| instance()["pid"] == it.pid).map(drop)
    });
}

#[test]
fn an_agent_without_flags_takes_those_of_the_console() {
    let home = home_with(&json!({"a": mcp::entry(&["one"]), "b": mcp::entry(&["two"])}));
    let _console = Console::start(&home, &["--server", "a"]);
    assert_eq!(tools(&mut connect(&home, &["--shared"])), ["a__one"]);
    assert_eq!(tools(&mut connect(&home, &["--shared", "--server", "b"])), ["b__two"]);
}

#[test]
fn an_entry_that_leads_back_to_the_console_does_not_recurse() {
    let entry = json!({"command": crate::program(), "args": ["hub", "--shared"]});
    let setup = AppsHome::with(&entry);
    let _console = Console::start(&setup.home, &[]);
    assert!(tools(&mut connect(&setup.home, &["--shared"])).is_empty());
    await_log(&setup.home, "this entry is the hub itself");
}

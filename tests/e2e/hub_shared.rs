//! `hub --shared`: a stdio client relayed to the running console.

use clawmcp_testkit::mcp::{Mock, StdioMock, Step};
use clawmcp_testkit::tls::Authority;
use clawmcp_testkit::{eventually, pluck};
use serde_json::{Value, json};

use crate::apps_page::{AppsHome, Page, script};
use crate::console::Console;
use crate::hub_client::{FORM, accept, await_log, await_sent, connect, tools};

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
fn it_trusts_the_consoles_own_certificate() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let (setup, issued) = (AppsHome::with(&mock.entry()), Authority::default().issue());
    setup.home.write("both.pem", issued.certificate_pem + &issued.key_pem);
    let _console =
        Console::start(&setup.home, &["--tls-cert", "both.pem", "--tls-key", "both.pem"]);
    let shown = connect(&setup.home, &["--shared"]).try_call("s__show", json!({}));
    assert!(shown["content"][1]["text"].as_str().unwrap().starts_with("Open app: https://"));
}

#[test]
fn without_a_console_it_says_how_to_start_one() {
    let setup = AppsHome::new(json!({}));
    setup.home.run(&["hub", "--shared"]).failure("clawmcp console");

    let console = Console::start(&setup.home, &[]);
    let mut client = connect(&setup.home, &["--shared"]);
    drop(console);
    let (status, complaint) = client.await_exit();
    assert!(!status.success() && complaint.contains("the console has stopped"), "{complaint}");
}

#[test]
fn an_entry_that_leads_back_to_the_console_does_not_recurse() {
    let entry = json!({"command": env!("CARGO_BIN_EXE_clawmcp"), "args": ["hub", "--shared"]});
    let setup = AppsHome::with(&entry);
    let _console = Console::start(&setup.home, &[]);
    assert!(tools(&mut connect(&setup.home, &["--shared"])).is_empty());
    await_log(&setup.home, "this entry is the hub itself");
}

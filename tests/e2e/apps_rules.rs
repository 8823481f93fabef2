//! What an App may call, and when.

use clawmcp_testkit::mcp::{Mock, StdioMock, Step};
use clawmcp_testkit::{eventually, pluck};
use serde_json::{Value, json};

use crate::apps_page::{AppsHome, Page, script, tool};
use crate::console::Console;
use crate::hub_client::await_sent;

fn called(mock: &StdioMock) -> Value {
    pluck(&mock.messages("tools/call").into(), "/params/name")
}

#[test]
fn an_app_calls_only_what_visibility_the_filter_and_the_policy_allow() {
    let mut script = script("<p>", &Value::Null);
    script.tools.extend([
        tool("for_app", &json!({"visibility": ["app"]})),
        tool("for_model", &json!({"visibility": ["model"]})),
        tool("filtered", &json!({"visibility": ["app"]})),
        tool("denied", &json!({"visibility": ["app"]})),
    ]);
    let mock = StdioMock::new(&script);
    let entry = mock.entry_with(json!({"toolFilter": {"exclude": ["filtered"]}}));
    let setup = AppsHome::new(json!({
        "tools": {"deny": ["s__denied", "s__slow"]},
        "mcp": {"apps": {"enabled": true}, "servers": {"s": entry}},
    }));
    let console = Console::start(&setup.home, &["--agent", "main"]);
    let mut page = Page::open(&console);
    assert_eq!(pluck(&page.apps()["apps"], "/tool"), json!(["show"]));
    for name in ["slow", "echo"] {
        let refusal = page.ask("open", &json!({"server": "s", "tool": name})).unwrap_err();
        assert!(refusal.contains("offers no App named"), "{refusal}");
    }

    let app = page.show("show");
    await_sent(&mock, "tools/call", 1);
    let listing = page.begin(&app, "tools/list", &json!({}));
    let listed = pluck(&page.answer(listing).unwrap()["tools"], "/name");
    assert_eq!(listed, json!(["echo", "show", "for_app"]));
    for name in ["for_model", "filtered", "denied", "s__echo"] {
        assert_eq!(page.call(&app, name), Err(format!("this App may call no tool named `{name}`")));
    }
    page.call(&app, "for_app").unwrap();
    assert_eq!(called(&mock), json!(["show", "for_app"]));

    setup.home.write_config(setup.home.read_config().replace("s__denied", "s__for_app"));
    eventually("the new policy", || page.call(&app, "denied").ok().or_else(pause));
    assert!(page.call(&app, "for_app").is_err());
    setup.set("mcp.apps.enabled", "false");
    page.event_where("apps", |listed| listed["problem"].is_string());
    assert_eq!(page.call(&app, "echo").unwrap_err(), "Apps have been switched off in the config");
}

/// Keeps a retry within the view's rate.
fn pause<T>() -> Option<T> {
    std::thread::sleep(std::time::Duration::from_millis(500));
    None
}

#[test]
fn an_approval_is_no_wider_than_what_was_offered() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let setup =
        AppsHome::with(&mock.entry_with(json!({"codex": {"defaultToolsApprovalMode": "prompt"}})));
    let console = Console::start(&setup.home, &[]);
    let (mut page, mut other) = (Page::open(&console), Page::open(&console));
    for answer in ["allow-always", "allow-once"] {
        page.tell("open", &json!({"server": "s", "tool": "show"}));
        let question = page.event("ask");
        assert_eq!(question["details"]["choices"], json!(["allow-once", "deny"]));
        page.notify("answer", &json!({"id": question["id"], "answer": answer}));
    }
    let views = eventually("a view", || Some(page.event("views")).filter(|all| all[0].is_object()));
    let app = page.ask("mount", &json!({"view": views[0]["id"]})).unwrap();
    await_sent(&mock, "tools/call", 1);

    let call = page.begin(&app, "tools/call", &json!({"name": "echo"}));
    let question = page.event("ask");
    other.notify("answer", &json!({"id": question["id"], "answer": "allow-once"}));
    other.apps();
    page.notify("answer", &json!({"id": question["id"], "answer": "deny"}));
    assert_eq!(page.answer(call).unwrap_err(), "the user denied this call");
    assert_eq!(called(&mock), json!(["show"]));
}

#[test]
fn calls_that_open_an_app_take_turns_but_a_views_own_do_not() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &[]);
    let mut page = Page::open(&console);
    let first = page.show("slow");
    await_sent(&mock, "tools/call", 1);
    page.run("show");
    page.call(&first, "echo").unwrap();
    assert_eq!(called(&mock), json!(["slow", "echo"]));

    page.ask("cancel", &json!({"view": first["view"]["id"]})).unwrap();
    assert_eq!(await_sent(&mock, "tools/call", 3)["params"]["name"], "show");
    await_sent(&mock, "notifications/cancelled", 1);
}

#[test]
fn a_views_limits_hold_across_its_pages() {
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &[]);
    let (mut page, mut other) = (Page::open(&console), Page::open(&console));
    let app = page.show("show");
    let twin = other.ask("mount", &json!({"view": app["view"]["id"]})).unwrap();
    for _ in 0..15 {
        page.call(&app, "echo").unwrap();
        other.call(&twin, "echo").unwrap();
    }
    assert_eq!(other.call(&twin, "echo").unwrap_err(), "an App may make 30 tool calls a minute");
    let fresh = page.show("show");
    page.call(&fresh, "echo").unwrap();
}

#[test]
fn a_view_that_was_too_large_shows_once_its_server_is_trusted() {
    let mock = StdioMock::new(&script(&"x".repeat((2 << 20) + 1), &Value::Null));
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &[]);
    let mut page = Page::open(&console);
    let view = json!({"view": page.run("show")});
    let refusal = page.ask("mount", &view).unwrap_err();
    assert!(refusal.contains("2097153 bytes, and the limit is 2097152"), "{refusal}");
    setup.set("mcp.servers.s.clawmcp.apps.maxBytes", "2097153");
    eventually("the new limit", || page.ask("mount", &view).ok());
}

#[test]
fn a_call_that_waits_for_its_turn_goes_with_its_view() {
    let held = [Step::Await("tools/call echo".to_owned())];
    let mock = StdioMock::new(&script("<p>", &Value::Null).on("tools/call slow", held));
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &[]);
    let mut page = Page::open(&console);
    page.run("slow");
    await_sent(&mock, "tools/call", 1);
    (0..40).for_each(|_| _ = page.run("slow"));
    let last = page.show("show");
    page.call(&last, "echo").unwrap();
    eventually("the last call", || called(&mock).to_string().contains("show").then_some(()));
    // The one that had begun, and those of the 31 views that are kept beside the last.
    assert_eq!(called(&mock).to_string().matches("slow").count(), 32);
}

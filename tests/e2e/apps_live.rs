//! What outlasts a socket or a page, and what a page hears of without asking.

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, eventually, pluck};
use serde_json::{Value, json};

use crate::apps_page::{AppsHome, Page, URI, script, tool};
use crate::console::{Console, TOKEN};
use crate::hub_client::{self, accept, await_sent};
use crate::service_client::agent_in;

/// `ask` has an App and raises a form.
fn asking() -> Script {
    let mut script = script("<p>", &Value::Null).on("tools/call ask", [Step::form("Who?")]);
    script.tools.push(tool("ask", &json!({"resourceUri": URI})));
    script
}

fn start(script: &Script) -> (StdioMock, AppsHome, Console) {
    let mock = StdioMock::new(script);
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &[]);
    (mock, setup, console)
}

fn resuming(console: &Console, page: &str, seen: usize) -> (Page, Value) {
    let socket: Endpoint = console.at(&format!("/api/apps?page={page}&seen={seen}"));
    let mut page = Page::open(socket.with("authorization", &format!("Bearer {TOKEN}")));
    let hello = page.claim(|_| true);
    (page, hello)
}

fn initialize(page: &mut Page, app: &Value) {
    let ready = json!({"method": "ui/notifications/initialized"});
    page.notify("relay", &json!({"mount": app["mount"], "message": ready}));
}

fn told(page: &mut Page, method: &str) -> Value {
    page.event_where("relay", |it| it["message"]["method"] == method)["message"]["params"].take()
}

fn await_answer(mock: &StdioMock, action: &str) {
    let wanted = format!(r#""action":"{action}""#);
    eventually(action, || {
        mock.received().iter().any(|it| it.message.to_string().contains(&wanted)).then_some(())
    });
}

#[test]
fn a_page_resumes_where_its_socket_broke_and_any_other_begins_anew() {
    let (_mock, _setup, console) = start(&asking());
    let (mut page, hello) = resuming(&console, "", 0);
    let id = hello["page"].as_str().unwrap();
    let app = page.show("show");
    let call = page.begin(&app, "tools/call", &json!({"name": "ask"}));
    let form = page.event("ask");
    drop(page);

    let (mut page, again) = resuming(&console, id, 0);
    assert_eq!(again, json!({"ack": 3, "page": id}));
    assert_eq!(page.event("ask"), form);
    page.notify("answer", &json!({"id": form["id"], "answer": accept("Ada")}));
    assert!(page.answer(call).unwrap().to_string().contains("Ada"));

    for (page, seen) in [("unknown", 0), (id, 1000)] {
        let (_, hello) = resuming(&console, page, seen);
        assert!(hello["ack"] == 0 && hello["page"] != page, "{hello}");
    }
}

#[test]
fn a_form_outlasts_its_page_and_a_cancelled_call_cancels_it() {
    let (mock, _setup, console) = start(&asking());
    let mut page = Page::open(&console);
    let view = page.run("ask");
    let form = page.event("ask");
    drop(page);

    let mut page = Page::open(&console);
    assert_eq!(page.event("ask"), form);
    page.ask("cancel", &json!({"view": view})).unwrap();

    assert_eq!(page.event("settled")["id"], form["id"]);
    await_answer(&mock, "cancel");
}

#[test]
fn the_user_gets_a_form_while_an_agents_call_runs_on_that_server() {
    let (mock, setup, console) = start(&asking().tool("wait", [Step::Hang]));
    let mut agent = hub_client::connect(&setup.home, &["--shared"]);
    agent.begin_call("s__wait", json!({}));
    await_sent(&mock, "tools/call", 1);

    let mut page = Page::open(&console);
    page.run("ask");
    let form = page.event("ask");
    page.notify("answer", &json!({"id": form["id"], "answer": accept("Ada")}));

    await_answer(&mock, "accept");
    assert_eq!(mock.starts().len(), 1);
    assert!(!json!(mock.messages("tools/call")).to_string().contains("clawmcp/operator"));
}

#[test]
fn the_form_of_an_agent_that_takes_none_goes_to_an_open_page() {
    let (_mock, setup, console) = start(&asking());
    let mut agents = [json!({}), json!({"elicitation": {"url": {}}})].map(|capabilities| {
        Client::spawn(hub_client::command(&setup.home, &["--shared"]))
            .initialize("2025-11-25", capabilities)
    });
    assert!(agents[0].try_call("s__ask", json!({})).to_string().contains("decline"));

    let mut page = Page::open(&console);
    page.apps();
    for agent in &mut agents {
        let call = agent.begin_call("s__ask", json!({}));
        let form = page.event("ask");
        page.notify("answer", &json!({"id": form["id"], "answer": accept("Ada")}));
        assert!(agent.result(call).to_string().contains("Ada"));
    }
}

#[test]
fn calls_of_one_tool_share_a_card() {
    let mut script = script("<p>", &Value::Null);
    script.tools.push(clawmcp_testkit::mcp::tool("poll"));
    let (_mock, _setup, console) = start(&script);
    let mut page = Page::open(&console);
    let app = page.show("show");

    for (answer, is_allowed) in [("deny", false), ("allow-always", true)] {
        let calls = [(); 3].map(|()| page.begin(&app, "tools/call", &json!({"name": "poll"})));
        let card = page.event("ask");
        page.call(&app, "echo").unwrap();
        page.notify("answer", &json!({"id": card["id"], "answer": answer}));
        assert_eq!(calls.map(|call| page.answer(call).is_ok()), [is_allowed; 3]);
    }
    assert!(page.unclaimed.iter().all(|message| message["event"] != "ask"));
}

#[test]
fn the_list_and_run_again_wait_for_no_other_server_and_follow_the_config() {
    let hung = StdioMock::new(&Script::default().on("initialize", [Step::Hang]));
    let mock = StdioMock::new(&script("<p>", &Value::Null));
    let servers = json!({"hung": hung.entry_with(json!({"connectionTimeoutMs": 600_000})), "s": mock.entry()});
    let setup = AppsHome::new(json!({"mcp": {"apps": {"enabled": true}, "servers": servers}}));
    let console = Console::start(&setup.home, &[]);
    let mut page = Page::open(&console);
    let until_listed = |page: &mut Page, tools: Value| {
        let listed = page.event_where("apps", |it| pluck(&it["apps"], "/tool") == tools);
        page.unclaimed.retain(|message| message["event"] != "apps");
        assert_eq!(listed["awaited"][0], "hung");
    };
    page.notify("followApps", &json!({}));
    until_listed(&mut page, json!(["show", "slow"]));
    let opening = json!({"server": "s", "tool": "show", "arguments": {"a": 1}});
    let view = json!({"view": page.ask("open", &opening).unwrap()["id"]});
    page.ask("mount", &view).unwrap();
    await_sent(&mock, "tools/call", 1);

    setup.set("mcp.servers.s.enabled", "false");
    until_listed(&mut page, json!([]));
    page.event_where("status", |it| it["trouble"]["kind"] == "off");
    page.unclaimed.retain(|message| message["event"] != "status");
    setup.set("mcp.servers.s.enabled", "true");
    until_listed(&mut page, json!(["show", "slow"]));
    page.event_where("status", |it| it["trouble"].is_null());

    page.ask("again", &view).unwrap();
    assert_eq!(await_sent(&mock, "tools/call", 2)["params"]["arguments"], json!({"a": 1}));
}

#[test]
fn after_a_restart_a_view_has_its_title_and_runs_again_as_far_as_its_input_was_kept() {
    let mut script = script("<p>", &Value::Null);
    let action =
        json!({"title": "Jot", "target": {"name": "show", "arguments": {"words": "milk"}}});
    script.tools[0]["title"] = "The board".into();
    script.tools[0]["_meta"]["ui"]["entrypoints"] =
        json!([{"type": "global", "quickAction": action}, {"type": "file", "extensions": ["txt"]}]);
    let mock = StdioMock::new(&script);
    let setup = AppsHome::with(&mock.entry());
    setup.home.write("files/a.txt", "");
    let console = Console::start(&setup.home, &["--workspace", "files"]);
    let mut page = Page::open(&console);
    let ways = [
        ("arguments", json!({"words": "milk"})),
        ("file", json!("a.txt")),
        ("arguments", json!({"words": "private"})),
    ];
    let ids = ways.map(|(key, value)| {
        page.ask("open", &json!({"server": "s", "tool": "show", key: value})).unwrap()["id"].take()
    });
    await_sent(&mock, "tools/call", 3);
    // Closing a view waits for the list to be written.
    page.ask("close", &json!({"view": "none"})).unwrap();
    drop(console);

    let console = Console::start(&setup.home, &["--workspace", "files"]);
    let mut page = Page::open(&console);
    let views = page.event("views");
    assert_eq!(pluck(&views, "/title"), json!(["The board", "a.txt", "The board"]));
    assert!(views[0]["openedAt"].as_u64() > Some(1_700_000_000_000));
    let again = ids.map(|id| page.ask("again", &json!({"view": id})).unwrap());

    await_sent(&mock, "tools/call", 5);
    let calls = pluck(&mock.messages("tools/call").into(), "/params/arguments");
    assert_eq!([&calls[3]["words"], &calls[4]["file"]["name"]], ["milk", "a.txt"]);
    assert_eq!(again[2]["form"]["tool"], "show");
}

#[test]
fn a_view_hears_of_its_servers_lists_death_and_return() {
    let mut script = script("<p>", &Value::Null)
        .on("tools/call grow", [Step::AddTool("new".into())])
        .on("tools/call die", [Step::Exit(3)]);
    script.tools.extend(["grow", "die"].map(|name| tool(name, &json!({}))));
    let (mock, _setup, console) = start(&script);
    let mut page = Page::open(&console);
    let app = page.show("show");
    initialize(&mut page, &app);
    told(&mut page, "ui/notifications/tool-result");

    page.call(&app, "grow").unwrap();
    told(&mut page, "notifications/tools/list_changed");

    page.call(&app, "die").unwrap_err();
    let status = page.event_where("status", |it| it["trouble"]["kind"] == "failed");
    assert!(status["trouble"]["reason"].to_string().contains('3'), "{status}");
    page.unclaimed.clear();
    page.ask("startServer", &json!({"mount": app["mount"]})).unwrap();
    page.event_where("status", |it| it["trouble"].is_null());
    assert_eq!(mock.starts().len(), 2);
}

#[test]
fn the_call_of_an_agent_that_has_left_runs_again_only_through_a_form() {
    let (mock, setup, console) = start(&script("<p>", &Value::Null));
    let mut page = Page::open(&console);
    page.apps();
    let mut agent = agent_in(&setup.home, "elsewhere", &["hub", "--shared"]);
    // Too large for anything but the open view to keep.
    let arguments = json!({"text": "x".repeat(100_000)});
    agent.try_call("s__show", arguments.clone());
    let views = page.event_where("views", |views| views[0].is_object());
    let view = json!({"view": views[0]["id"]});
    page.ask("again", &view).unwrap();
    assert_eq!(await_sent(&mock, "tools/call", 2)["params"]["arguments"], arguments);

    agent.finish();
    let again = eventually("a form", || page.ask("again", &view).ok()?.get("form").cloned());
    assert_eq!(again["tool"], "show");
}

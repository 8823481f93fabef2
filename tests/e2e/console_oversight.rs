//! The console's routes for approvals and history, and how it tells of rules and pins.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Running, TestHome, eventually, pluck};
use serde_json::{Value, json};

use crate::apps_page::{AppsHome, Page, script};
use crate::console::Console;
use crate::home;

const NONE: &Value = &Value::Null;

/// With one server, `s`, whose tool `a` is under a rule of this action.
fn ruled(action: &str) -> (TestHome, StdioMock, Console) {
    let script = Script::with_tools(["a", "b"]).tool("fail", [Step::Error(-1, "no".into())]);
    let (home, mock) = (home(), StdioMock::new(&script));
    home.write_servers(&json!({"s": mock.entry()}));
    home.run(&["rules", action, "s/a"]).success();
    let console = Console::start(&home, &[]);
    (home, mock, console)
}

fn waiting_call(home: &TestHome, console: &Console) -> (Running, Value) {
    let call = Running::start(home, &["call", "s", "a", "--client", "codex"]);
    let first = || console.ok("GET", "/api/approvals", NONE)["approvals"].get(0).cloned();
    (call, json!({"id": eventually("an approval", first)["id"]}))
}

fn refusal((status, answer): (u16, Value)) -> String {
    format!("{status} {}", answer["error"]["code"].as_str().unwrap())
}

#[test]
fn the_first_answer_decides_a_call() {
    let (home, mock, console) = ruled("ask");
    for (first, second, runs) in [("deny", "allow", false), ("allow", "deny", true)] {
        let (call, id) = waiting_call(&home, &console);
        let listed = console.ok("GET", "/api/approvals", NONE);
        assert_eq!(listed, home.run(&["approvals", "--json"]).json());
        console.ok("POST", &format!("/api/approvals/{first}"), &id);
        let late = console.ask("POST", &format!("/api/approvals/{second}"), &id);
        assert_eq!(refusal(late), "409 not-waiting");
        assert_eq!(call.succeeds(), runs);
        assert_eq!(mock.messages("tools/call").len(), usize::from(runs));
    }
    let records = &console.ok("GET", "/api/history", NONE)["records"];
    assert_eq!(pluck(records, "/decision"), json!(["approved", "rejected"]));
    assert_eq!(pluck(records, "/place"), json!(["console", "console"]));
}

#[test]
fn a_grant_holds_until_it_is_revoked() {
    let (home, mock, console) = ruled("ask");
    let (call, id) = waiting_call(&home, &console);
    let allow = |seconds| {
        console.ask("POST", "/api/approvals/allow", &json!({"id": id["id"], "forSeconds": seconds}))
    };
    assert_eq!(refusal(allow(0)), "422 bad-request");
    assert_eq!(allow(3600).0, 200);
    assert!(call.succeeds());
    let grants = &console.ok("GET", "/api/approvals", NONE)["grants"];
    assert_eq!(pluck(grants, "/client"), json!(["codex"]));
    home.run(&["call", "s", "a", "--client", "codex"]).success();

    console.ok("POST", "/api/approvals/revoke", &id);
    assert_eq!(refusal(console.ask("POST", "/api/approvals/revoke", &id)), "404 unknown-grant");
    let (killed, id) = waiting_call(&home, &console);
    drop(killed);
    assert_eq!(refusal(console.ask("POST", "/api/approvals/allow", &id)), "409 not-waiting");
    assert_eq!(mock.messages("tools/call").len(), 2);
}

#[test]
fn the_history_is_filtered_counted_and_bounded() {
    let (home, _mock, console) = ruled("deny");
    home.run(&["history", "--keep-arguments", "on"]).success();
    home.run(&["call", "s", "b", "--client", "codex"]).success();
    for tool in ["a", "fail", "b"] {
        let call =
            json!({"server": "s", "tool": tool, "arguments": {"password": "hunter2hunter2"}});
        console.ask("POST", "/api/tools/call", &call);
    }
    let read = |query: &str| console.ok("GET", &format!("/api/history?{query}"), NONE);
    for (query, outcomes) in [
        ("since=&client=", json!(["ok", "failed", "refused", "ok"])),
        ("client=Codex", json!(["ok"])),
        ("since=1h&server=s&tool=a", json!(["refused"])),
        ("server=other", json!([])),
        ("since=2999-01-01", json!([])),
    ] {
        assert_eq!(pluck(&read(query)["records"], "/outcome"), outcomes, "{query}");
    }
    let last = read("limit=1&since=1970-01-02");
    assert_eq!(pluck(&last["records"], "/arguments"), json!([r#"{"password":"***"}"#]));
    let bars = last["chart"]["bars"].as_array().unwrap();
    let sum = |kind| bars.iter().filter_map(|bar| bar[kind].as_u64()).sum::<u64>();
    assert_eq!((&last["total"], ["ok", "failed", "refused"].map(sum)), (&json!(4), [2, 1, 1]));
    assert!(bars.len() <= 61);
    for query in ["since=soon", "limit=-1", "what=1"] {
        let answer = console.ask("GET", &format!("/api/history?{query}"), NONE);
        assert_eq!(refusal(answer), "400 bad-request", "{query}");
    }
}

#[test]
fn the_settings_tell_of_a_rule_a_pin_and_a_broken_file() {
    let (home, mock, console) = ruled("deny");
    let tried = |tool| {
        let answer = console.ask("POST", "/api/tools/call", &json!({"server": "s", "tool": tool}));
        format!("{} {}", answer.0, answer.1["error"])
    };
    let denied = tried("a");
    assert!(denied.starts_with("403") && denied.contains("the rule `deny s/a`"), "{denied}");

    home.run(&["pin", "s"]).success();
    let overview = || console.ok("GET", "/api/servers", NONE);
    let row = &overview()["servers"][0];
    assert_eq!((&row["isPinned"], &row["heldBack"]), (&json!(true), NONE));
    mock.rewrite(&Script::with_tools(["a", "b", "drop"]));
    home.run(&["reload"]).success();
    eventually("the new tool", || tried("drop").contains("held back").then_some(()));
    let held =
        eventually("the cache", || overview()["servers"][0]["heldBack"].as_str().map(String::from));
    assert!(held.contains("held back: `drop`;"), "{held}");

    assert_eq!(overview()["rulesProblem"], *NONE);
    home.write(".openclaw/clawmcp/rules.json5", "{ rules: ");
    let problem =
        eventually("the problem", || overview()["rulesProblem"].as_str().map(String::from));
    assert!(problem.contains("rules.json5") && tried("b").starts_with("403"), "{problem}");
    assert!(mock.messages("tools/call").is_empty());
}

#[test]
fn trying_another_projects_server_says_where_it_works() {
    let (home, mock) = (home(), StdioMock::new(&Script::with_tools(["a"])));
    let project = home.write("shop/README", "").parent().unwrap().to_owned();
    home.write_servers(&json!({"s": mock.entry_with(json!({"clawmcp": {"projects": [project]}}))}));
    let console = Console::start(&home, &[]);
    let answer = console.ask("POST", "/api/tools/call", &json!({"server": "s", "tool": "a"}));
    assert!(answer.1.to_string().contains("shop; start the console there"), "{answer:?}");
    assert_eq!(refusal(answer), "424 other-project");
}

#[test]
fn an_app_and_its_page_are_told_which_rule_refuses() {
    let mock = StdioMock::new(&script("<p>", NONE));
    let setup = AppsHome::with(&mock.entry());
    for tool in ["s/echo", "s/slow"] {
        setup.home.run(&["rules", "deny", tool]).success();
    }
    let console = Console::start(&setup.home, &[]);
    let mut page = Page::open(&console);
    let unopened = page.ask("open", &json!({"server": "s", "tool": "slow"})).unwrap_err();
    assert!(unopened.contains("the rule `deny s/slow`"), "{unopened}");
    let app = page.show("show");
    let uncalled = page.call(&app, "echo").unwrap_err();
    assert!(uncalled.contains("the rule `deny s/echo`"), "{uncalled}");
    let records = &console.ok("GET", "/api/history?tool=echo", NONE)["records"];
    assert_eq!(pluck(records, "/decision"), json!(["deny"]));
    assert!(mock.messages("tools/call").iter().all(|call| call["params"]["name"] == "show"));
}

#[test]
fn only_signed_in_pages_show_approvals() {
    let home = home();
    let console = Console::start(&home, &[]);
    let bearer = format!("Bearer {}", crate::console::TOKEN);
    for path in ["/settings/mcp", "/apps", "/history", "/no-such-page"] {
        let page = console.at(path).with("authorization", &bearer).send("GET", "").text();
        assert!(page.contains("approvals/tray.js"), "{path}");
        assert!(!console.at(path).send("GET", "").text().contains("approvals/"), "{path}");
    }
}

//! Rules and clients.

use std::cell::RefCell;

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, pluck};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::apps_page::{AppsHome, Page, script};
use crate::console::Console;
use crate::hub_client::{
    HttpHub, INITIALIZE, answers, await_tools, capabilities, capable, connect, echo, home_with,
    names, playing, tools,
};
use crate::oversight_client::{RULES, await_history, history, refusal, run, write_rules};
use crate::secrets::files_holding;
use crate::service_client::agent_in;

#[test]
fn a_rule_applies_to_open_connections_with_or_without_the_service() {
    for flags in [&["--client", "Codex"][..], &["--client", "codex", "--shared"]] {
        let (home, mock) = playing(&Script::with_tools(["drop", "read"]));
        let (mut codex, mut other) = (connect(&home, flags), connect(&home, &flags[2..]));
        assert_eq!(tools(&mut codex), ["s__drop", "s__read"]);
        run(&home, "rules deny s/dr* --client codex");
        assert!(refusal(&mut codex, "s__drop").contains("`deny s/dr* --client codex`"));
        await_tools(&mut codex, &["s__read"]);
        echo(&mut other, "s__drop");
        run(&home, "rules remove 1");
        echo(&mut codex, "s__drop");
        assert_eq!(mock.messages("tools/call").len(), 2);
        await_history(
            &home,
            &["codex drop deny refused", "(hub) drop allow ok", "codex drop allow ok"],
        );
    }
}

#[test]
fn a_tool_is_listed_and_callable_exactly_when_it_is_not_denied_by_every_route() {
    let mut script = Script::with_tools(["add", "drop"]).resource("a://b", "text");
    script.tools[0]["annotations"] = json!({"destructiveHint": false});
    let (home, mock) = playing(&script);
    let routes = ["hub", "hub --search", "connect s", "hub --shared"].map(|command| {
        let words: Vec<_> = command.split(' ').chain(["--client", "me"]).collect();
        agent_in(&home, "", &words)
    });
    let routes = RefCell::new(routes);
    let rule = (
        prop::sample::select(vec!["allow", "deny"]),
        prop::sample::select(vec!["*", "s/*", "s/add", "*/d*", "s/resources_read", "t/*"]),
        prop::option::of(prop::sample::select(vec!["me", "you"])),
        prop::option::of(prop::sample::select(vec!["writes", "destructive"])),
    );
    let cases = (prop::collection::vec(rule, 0..4), prop::sample::select(vec!["allow", "deny"]));
    let seeded = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(seeded).run(&cases, |(rules, default)| {
        let written = rules.iter().map(|(action, tool, client, only)| json!({"action": action, "tool": tool, "client": client, "only": only}));
        let file = json!({"clients": {"me": {"default": default}}, "rules": written.collect::<Vec<_>>()});
        write_rules(&home, file.to_string());
        let [hub, search, single, shared] = &mut *routes.borrow_mut();
        for (tool, kinds) in [("add", &["writes"][..]), ("drop", &["writes", "destructive"]), ("resources_read", &[])] {
            let named = ["*", "s/*", &format!("s/{tool}"), if tool == "drop" { "*/d*" } else { "" }];
            let fitting = rules.iter().filter(|(_, pattern, client, only)| {
                named.contains(pattern) && *client != Some("you") && only.is_none_or(|it| kinds.contains(&it))
            });
            let is_allowed = fitting.map(|rule| rule.0).max().unwrap_or(default) == "allow";
            let explained = run(&home, &format!("rules explain s/{tool} --client me --json")).json();
            let (long, arguments) = (format!("s__{tool}"), json!({"uri": "a://b"}));
            let sent = || ["tools/call", "resources/read"].map(|it| mock.messages(it).len()).iter().sum::<usize>();
            let before = sent();
            let found = search.try_call("find_tools", json!({}))["structuredContent"].take();
            let mut seen = vec![
                explained["decision"] == "allow",
                tools(hub).contains(&long),
                tools(shared).contains(&long),
                pluck(&found["tools"], "/name").as_array().unwrap().contains(&json!(long)),
                search.try_call("describe_tool", json!({"name": long}))["isError"] != true,
                hub.try_call(&long, arguments.clone())["isError"] != true,
                shared.try_call(&long, arguments.clone())["isError"] != true,
                search.try_call("call_tool", json!({"name": long, "arguments": arguments}))["isError"] != true,
            ];
            if tool == "resources_read" {
                seen.push(single.request("resources/read", arguments).is_object());
            } else {
                seen.extend([tools(single).contains(&tool.into()), answers(single, tool)]);
            }
            prop_assert!(seen.iter().all(|it| *it == is_allowed), "{tool} {is_allowed} {seen:?}");
            prop_assert_eq!(sent() - before, if is_allowed { 4 } else { 0 });
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_shell_the_console_and_an_app_are_under_the_rules_too() {
    let mock = StdioMock::new(&script("<p>", &Value::Null).prompt("p", "words"));
    let setup = AppsHome::with(&mock.entry());
    let (home, console) = (&setup.home, Console::start(&setup.home, &[]));
    run(home, "rules deny s/echo --client me");
    connect(home, &["--shared", "--client", "me"]).try_call("s__show", json!({}));
    let mut page = Page::open(&console);
    let view = page.event("views")[0]["id"].clone();
    let app = page.ask("mount", &json!({"view": view})).unwrap();
    assert!(page.call(&app, "echo").is_err());
    home.run(&["call", "s", "echo", "--client", "me"]).failure("denied by the rule");

    run(home, "rules deny s/echo");
    run(home, "rules deny s/prompts_*");
    let tried = console.ask("POST", "/api/tools/call", &json!({"server": "s", "tool": "echo"}));
    assert!(tried.1["error"]["message"].as_str().unwrap().contains("denied by the rule"));
    home.run(&["prompt", "s", "p"]).failure("deny");
    assert!(names(&mut connect(home, &[]), "prompts").is_empty());
    assert_eq!(mock.messages("tools/call").len(), 1);
}

#[test]
fn annotations_are_those_of_the_running_server() {
    let mut script = Script::with_tools(["act"]);
    script.tools[0]["annotations"] = json!({"readOnlyHint": true});
    let (home, mock) = playing(&script);
    run(&home, "probe s");
    run(&home, "rules deny s/* --writes");
    mock.rewrite(&Script::with_tools(["act"]));
    assert!(refusal(&mut connect(&home, &[]), "s__act").contains("--writes"));
    assert!(mock.messages("tools/call").is_empty());
}

#[test]
fn a_file_that_cannot_be_used_denies_everything_and_is_left_alone() {
    let (home, _mock) = playing(&Script::with_tools(["echo"]));
    let mut client = connect(&home, &[]);
    for broken in ["{rules: [", "", "{rules: [{action: 'deny', tools: 's/x'}]}", "{version: 2}"] {
        home.write(RULES, broken);
        home.run(&["rules", "allow", "s/echo"]).failure("rules.json5");
        assert!(refusal(&mut client, "s__echo").contains("rules.json5"));
        assert!(tools(&mut client).is_empty());
        assert_eq!(home.read(RULES), broken);
    }
    home.run(&["doctor"]).failure("every tool is denied");

    let kept = "\u{feff}{\r\n  // Mine.\r\n  rules: [\r\n    {action: 'deny', tool: 'a/b'}, // Why.\r\n  ],\r\n}\r\n";
    home.write(RULES, kept);
    run(&home, "rules ask s/other");
    echo(&mut client, "s__echo");
    assert!(home.read(RULES).contains("// Mine.\r\n") && home.read(RULES).contains("// Why.\r\n"));
}

#[test]
fn a_file_that_cannot_be_used_does_not_turn_the_history_on() {
    let (home, _mock) = playing(&Script::with_tools(["echo"]));
    home.write(RULES, "{settings: {historyDays: 0}}");
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__echo"]);
    home.write(RULES, "{settings: {historyDays: 0}");
    await_tools(&mut client, &[]);
    assert!(refusal(&mut client, "s__echo").contains("rules.json5"));
    client.finish();
    home.write(RULES, "{}");
    assert_eq!(history(&home, ""), [Value::Null; 0]);
}

#[test]
fn the_rules_are_imported_and_exported_as_they_were_written() {
    let home = crate::home();
    run(&home, "clients add ci --default deny");
    home.write(
        "mine",
        "\u{feff}{\r\n  // Mine.\r\n  rules: [{action: 'deny', tool: 'a/b'},],\r\n}\r\n",
    );
    assert!(run(&home, "rules import mine").mentions("lacks the client `ci`"));
    home.write("broken", "{rule: []}");
    home.run(&["rules", "import", "broken"]).failure("broken: ");
    let exported = run(&home, "rules export").stdout;
    assert!(exported.contains("// Mine."), "{exported}");
    write_rules(&home, exported);
    assert!(run(&home, "rules list").mentions("deny a/b"));
}

#[test]
fn a_rule_that_guards_nothing_is_said_to() {
    let home = home_with(&json!({"files": mcp::entry(&["write_file"])}));
    run(&home, "probe");
    home.run(&["rules", "deny", "files__write_file"]).failure("SERVER/TOOL");
    assert!(run(&home, "rules deny file/x").mentions("did you mean `files`"));
    assert!(run(&home, "rules deny files/write_fil").mentions("did you mean `write_file`"));
    assert_eq!(run(&home, "rules deny files/write*").stderr, "");
    assert!(run(&home, "rules allow files/write_file").mentions("`deny files/write*` beats it"));
    assert!(run(&home, "rules explain files/write_file").mentions("deny: by rule 3"));
    run(&home, "rules remove files/write*");
    assert_eq!(pluck(&run(&home, "rules list --json").json()["rules"], "/id"), json!([1, 2, 3]));
}

fn holding(hub: &HttpHub, token: &Value) -> Endpoint {
    Endpoint::new(&hub.url)
        .with("authorization", &format!("Bearer {}", token.as_str().unwrap_or("none")))
}

fn add(home: &TestHome, flags: &str) -> Value {
    run(home, &format!("clients add {flags} --json")).json()["token"].take()
}

#[test]
fn a_token_names_its_client_until_it_is_rotated_or_removed() {
    let (home, _mock) = playing(&Script::with_tools(["echo", "other"]));
    let (hub, token) = (HttpHub::start(&home, &[]), add(&home, "ci --default deny"));
    home.run(&["clients", "add", "CI"]).failure("already");
    run(&home, "rules allow s/echo --client ci");
    assert!(files_holding(home.path(), token.as_str().unwrap()).is_empty());
    assert_eq!(tools(&mut capable(holding(&hub, &token).client())), ["s__echo"]);
    assert_eq!(tools(&mut hub.connect()).len(), 2);

    let next = run(&home, "clients rotate ci --json").json()["token"].take();
    assert_eq!(holding(&hub, &token).send("POST", INITIALIZE).status, 401);
    let opened = holding(&hub, &next).send("POST", INITIALIZE);
    let session = holding(&hub, &next).with("mcp-session-id", &opened.headers["mcp-session-id"]);
    let (stream, mut on_stdio) = (session.send("GET", ""), connect(&home, &["--client", "ci"]));
    echo(&mut on_stdio, "s__echo");

    run(&home, "clients remove ci");
    assert_eq!(session.send("POST", r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#).status, 401);
    assert!(refusal(&mut on_stdio, "s__echo").contains("removed"));
    // It ends, or this would not return.
    stream.messages().for_each(drop);
    assert_eq!(run(&home, "clients list --json").json()["clients"], json!([]));
}

#[test]
fn one_client_cannot_use_anothers_session_parked_call_or_task() {
    let script = Script::default()
        .tool("ask", [Step::form("Who?")])
        .tool("start", [Step::Result(json!({"taskId": "t1", "resultType": "task"}))])
        .on("tasks/get", [Step::Result(json!({"taskId": "t1", "status": "working"}))]);
    let (home, _mock) = playing(&script);
    let hub = HttpHub::start(&home, &[]);
    let [own, other] = ["a", "b"].map(|name| holding(&hub, &add(&home, name)));
    let session = own.send("POST", INITIALIZE).headers["mcp-session-id"].clone();
    for (endpoint, expected) in [(&other, 404), (&hub.endpoint, 404), (&own, 200)] {
        assert_eq!(endpoint.with("mcp-session-id", &session).send("DELETE", "").status, expected);
    }

    let [mut own, mut other]: [Client; 2] =
        [own, other].map(|it| it.client().stateless(capabilities()));
    let state = own.try_call("s__ask", json!({}))["requestState"].take();
    let resumed = json!({"name": "s__ask", "requestState": state, "inputResponses": {"input": {"action": "decline"}}});
    let task = own.try_call("s__start", json!({}))["taskId"].take();
    for (method, params) in [("tools/call", resumed), ("tasks/get", json!({"taskId": task}))] {
        assert_eq!(other.error(method, params.clone())["code"], -32602, "{method}");
        assert!(own.request(method, params).is_object(), "{method}");
    }

    let [mut own, mut other] = [(); 2].map(|()| {
        Client::spawn(crate::service_client::command_in(&home, "", &["connect", "s", "--shared"]))
            .stateless(capabilities())
    });
    own.try_call("start", json!({}));
    assert!(other.error("tasks/get", json!({"taskId": "t1"})).is_object());
    assert_eq!(own.request("tasks/get", json!({"taskId": "t1"}))["status"], "working");
}

#[test]
fn reads_the_files_of_format_1() {
    let (home, _mock) = playing(&Script::with_tools(["echo", "new"]));
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/e2e/fixtures/oversight-v1");
    for name in [
        "rules.json5",
        "clients.json",
        "grants.json",
        "pins.json",
        "held.json",
        "history/2026-12-01.0.jsonl",
        "approvals/00000000bb.json",
    ] {
        home.write(
            format!(".openclaw/clawmcp/{name}"),
            std::fs::read(fixtures.join(name)).unwrap(),
        );
    }
    let alive =
        std::fs::File::create(home.path().join(".openclaw/clawmcp/approvals/00000000bb.lock"))
            .unwrap();
    alive.lock().unwrap();
    assert_eq!(run(&home, "approvals --json").json()["approvals"][0]["rule"], "ask s/*");
    assert_eq!(
        history(&home, ""),
        [json!({
            "time": "2026-12-01T00:00:00.000Z", "client": "ci", "server": "s", "tool": "echo",
            "decision": "approved", "rule": "ask s/*", "place": "chat", "outcome": "ok", "durationMs": 12,
            "requestBytes": 2, "responseBytes": 80, "approval": "00000000aa", "arguments": "{}",
        })]
    );
    assert!(run(&home, "doctor").mentions("held back: `seen`"));
    let hub = HttpHub::start(&home, &[]);
    let mut client = capable(holding(&hub, &json!("fixture-token")).client());
    assert_eq!(tools(&mut client), ["s__echo"]);
    echo(&mut client, "s__echo");
    home.run(&["call", "s", "echo", "--client", "gone"]).failure("removed");
}

#[test]
fn neither_a_call_without_an_id_nor_an_apps_page_gets_past_a_denial() {
    let (home, mock) = playing(&script("<p>", &Value::Null));
    let mut client = agent_in(&home, "", &["connect", "s", "--client", "me"]);
    let page = json!({"uri": clawmcp_testkit::apps::URI});
    add(&home, "me --default deny");
    tools(&mut client);
    client.notify("tools/call", json!({"name": "show"}));
    assert!(client.error("resources/read", page.clone()).is_object());
    run(&home, "rules allow s/show");
    assert!(client.request("resources/read", page).is_object());
    assert!(mock.messages("tools/call").is_empty());
}

#[test]
fn a_history_that_cannot_be_written_is_said_and_costs_no_call() {
    let (home, _mock) = playing(&Script::with_tools(["echo"]));
    home.write(".openclaw/clawmcp/history", "a file in the place of its directory");
    let outcome = run(&home, "call s echo");
    let is_in_files = home.command().get_envs().all(|(name, _)| name != "CLAWMCP_STORE");
    assert_eq!(outcome.mentions("not being recorded"), is_in_files, "{outcome}");
}

#[test]
fn a_deny_rule_silences_a_subscription_that_came_before_it() {
    let update = Step::Notify("notifications/resources/updated".into(), json!({"uri": "a://b"}));
    let marker = Step::Notify("notifications/message".into(), json!({"level": "error", "data": 1}));
    let script = crate::service_client::subscribable(&[]).tool("touch", [update, marker]);
    let (home, _mock) = playing(&script);
    let mut client = agent_in(&home, "", &["connect", "s"]);
    client.request("resources/subscribe", json!({"uri": "a://b"}));
    let mut updates = || {
        client.try_call("touch", json!({}));
        client.notification("notifications/message");
        crate::hub_client::heard(&client, "notifications/resources/updated").len()
    };
    assert_eq!(updates(), 1);
    run(&home, "rules deny s/resources_*");
    assert_eq!(updates(), 1);
}

//! What a call carries arrives as it was written, and every call leaves a record.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::cell::RefCell;
use std::fs::File;

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script, StdioMock, Step, mirror};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::apps_page::{self, AppsHome, Page};
use crate::console::Console;
use crate::hub_client::{
    HttpHub, TextHub, await_log, command, connect, echo, home_with, member, playing, tools,
};

const STATELESS_META: &str = r#","io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}"#;
const HUGE: &str = "25000000000000000001";

fn words(text: &'static str) -> impl Strategy<Value = String> {
    select(text.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned)
}

fn number() -> impl Strategy<Value = String> {
    prop_oneof![
        words("0 -0 -0.0 1.0 1.50 1E2 1e+2 1e-02 0e0 1e999 -1e-999 0.10000000000000000000001"),
        any::<i128>().prop_map(|integer| integer.to_string()),
        (any::<u64>(), any::<u64>(), any::<i16>()).prop_map(|(a, b, e)| format!("{a}.{b}E{e}")),
        proptest::num::f64::NORMAL.prop_map(|double| format!("{double:e}")),
    ]
}

fn string() -> impl Strategy<Value = String> {
    let escapes = words(r#"\" \\ \/ \n \t \u0000 \u0041 \u00E9 \ud83d\ude00 \ud800 \uDC00"#);
    let plain = words("a é 😀 \u{7f} \u{85} \u{2028} { ] , : data:");
    vec(prop_oneof![escapes, plain], 0..5).prop_map(|parts| format!("\"{}\"", parts.concat()))
}

fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    // Few names, so that they repeat, and those that the hub acts on at other levels.
    let key = prop_oneof![words(r#""a" "id" "_meta" "progressToken" "isError""#), string()];
    let space = || select(vec!["", "", " ", "\t", "  "]);
    let member =
        (space(), key, space(), value, space()).prop_map(|(before, key, inner, value, after)| {
            format!("{before}{key}:{inner}{value}{after}")
        });
    vec(member, 0..4).prop_map(|members| format!("{{{}}}", members.join(",")))
}

/// The text of any JSON object that fits on a line.
fn arguments() -> impl Strategy<Value = String> {
    let deep = (120..300_usize).prop_map(|levels| "[".repeat(levels) + &"]".repeat(levels));
    let leaf = prop_oneof![4 => number(), 3 => string(), 1 => words("true false null"), 1 => deep];
    object(leaf.prop_recursive(3, 16, 4, |inner| {
        let array = vec(inner.clone(), 0..4).prop_map(|items| format!("[{} ]", items.join(", ")));
        prop_oneof![array, object(inner)]
    }))
}

fn call(tool: &str, arguments: &str, meta: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments},"_meta":{{"progressToken":"p"{meta}}}}}}}"#
    )
}

/// The text at this path in the first message that has it.
fn find<'m>(messages: &'m [String], path: &[&str]) -> Option<&'m str> {
    let at_path = |message: &'m String| {
        path.iter().try_fold(message.as_str(), |object, key| member(object, key))
    };
    messages.iter().find_map(at_path)
}

fn post(endpoint: &Endpoint, body: &str) -> Vec<String> {
    endpoint.send("POST", body).messages().collect()
}

/// `ask` calls a tool of the mirror with some arguments, and returns what the hub says.
fn assert_any_json_comes_back(ask: impl FnMut(&str, &str) -> Vec<String>) {
    let config = Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let ask = RefCell::new(ask);
    let outcome = TestRunner::new(config).run(&arguments(), |sent| {
        for (tool, path) in [
            ("s__result", ["result", "structuredContent"]),
            ("s__error", ["error", "data"]),
            ("s__progress", ["params", "detail"]),
        ] {
            let heard = ask.borrow_mut()(tool, &sent);
            prop_assert_eq!(find(&heard, &path), Some(&*sent), "{}: {:?}", tool, heard);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn any_json_keeps_its_bytes_in_a_session_on_stdio() {
    let home = home_with(&json!({"s": mirror::entry()}));
    let mut hub = TextHub::spawn(&mut command(&home, &[])).initialized();
    assert_any_json_comes_back(|tool, sent| hub.ask(&call(tool, sent, "")));
}

#[test]
fn any_json_keeps_its_bytes_without_a_session_on_stdio() {
    let home = home_with(&json!({"s": mirror::entry()}));
    let mut hub = TextHub::spawn(&mut command(&home, &[]));
    assert_any_json_comes_back(|tool, sent| hub.ask(&call(tool, sent, STATELESS_META)));
}

#[test]
fn any_json_keeps_its_bytes_in_a_session_on_http() {
    let home = home_with(&json!({"s": mirror::entry()}));
    let hub = HttpHub::start(&home, &[]);
    let session = hub.session();
    assert_any_json_comes_back(|tool, sent| post(&session, &call(tool, sent, "")));
}

#[test]
fn any_json_keeps_its_bytes_without_a_session_on_http() {
    let home = home_with(&json!({"s": mirror::entry()}));
    let hub = HttpHub::start(&home, &[]);
    let endpoint =
        hub.endpoint.with("mcp-protocol-version", "2026-07-28").with("mcp-method", "tools/call");
    assert_any_json_comes_back(|tool, sent| {
        post(&endpoint.with("mcp-name", tool), &call(tool, sent, STATELESS_META))
    });
}

#[test]
fn line_breaks_in_an_http_body_do_not_split_a_message_on_stdio() {
    let indented = format!("{{\r\n  \"n\": {HUGE}\n}}");
    let assert_whole = |heard: Vec<String>| {
        assert_eq!(find(&heard, &["result", "structuredContent", "n"]), Some(HUGE), "{heard:?}");
    };
    let remote = HttpMock::start(Script::with_tools(["a"]));
    let result = format!(r#"{{"content":[],"structuredContent":{indented}}}"#);
    remote.intercept(move |received| {
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, received.message["id"]);
        received.is("tools/call").then(|| Reply::status(200).body("application/json", body))
    });
    let home = home_with(&json!({"s": mirror::entry(), "remote": remote.entry()}));

    let on_http = HttpHub::start(&home, &[]);
    assert_whole(post(&on_http.session(), &call("s__result", &indented, "")));
    let mut on_stdio = TextHub::spawn(&mut command(&home, &[])).initialized();
    assert_whole(on_stdio.ask(&call("remote__a", "{}", "")));
}

#[test]
fn the_call_command_keeps_every_number() {
    let home = home_with(&json!({"s": mirror::entry()}));
    // A quick parser gets the last digit of these wrong.
    let doubles = ["0.21291890726713458", "985.6906946328695", "2.2250738585072011e-308"];
    let list = format!("[{}]", doubles.join(","));
    let object = format!(r#"{{"integer":{HUGE},"number":{},"list":{list}}}"#, doubles[0]);
    let pairs =
        [format!("integer={HUGE}"), format!("number={}", doubles[0]), format!("list={list}")];
    for given in [vec!["--args", &object], pairs.iter().map(String::as_str).collect()] {
        let outcome =
            home.run(&[&["call", "s", "result", "--json"], &given[..]].concat()).success();
        let printed = member(&outcome.stdout, "structuredContent").unwrap();
        let result = outcome.json();
        let received = result["content"][0]["text"].as_str().unwrap();
        for text in [received, printed] {
            assert_eq!(member(text, "integer"), Some(HUGE), "{given:?}");
            let [found, expected] =
                [text, &object].map(|it| serde_json::from_str::<Value>(it).unwrap());
            assert_eq!(found, expected, "{given:?}");
        }
    }
}

#[test]
fn a_servers_error_reaches_its_caller_unchanged_and_the_logs_redacted() {
    let error = r#"{"code":-32042,"message":"no row with key=hunter2hunter2","data":{"elicitations":[{"mode":"url","url":"https://example.test/connect/550e8400e29b41d4a716446655440000?state=Zx81Kq7LmN02pQr5StUv9WxYz34"}], "n":1.0}}"#;
    let line = format!(r#"{{"jsonrpc":"2.0","id":$ID,"error":{error}}}"#);
    let mock = StdioMock::new(&Script::default().tool("a", [Step::Line(line)]));
    let entry = mock.entry_with(json!({"env": {"API_KEY": "hunter2hunter2"}}));
    let home = home_with(&json!({"s": entry}));
    let stderr = File::create(home.write("stderr", "")).unwrap();
    let mut hub = TextHub::spawn(command(&home, &["-v"]).stderr(stderr)).initialized();
    assert_eq!(find(&hub.ask(&call("s__a", "{}", "")), &["error"]), Some(error));

    await_log(&home, "s call a");
    drop(hub.process.0.stdin.take());
    assert!(hub.process.succeeds());
    let logged = home.run(&["logs"]).stdout + &home.read("stderr");
    assert!(!logged.contains("hunter2") && !logged.contains("Zx81Kq7"), "{logged}");
}

#[test]
fn a_reply_that_cannot_be_read_or_matched_fails_its_request_at_once() {
    for reply in [
        r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[],"structuredContent":{"n":NaN}}}"#,
        r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"cut o"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
        r#"{"jsonrpc":"2.0","id":987654321,"result":{"content":[]}}"#,
    ] {
        let script = Script::default()
            .tool("bad", [Step::Line(reply.into())])
            .tool("good", [Step::Stderr("the marker\n".into(), 1)]);
        let mock = StdioMock::new(&script);
        let home = home_with(&json!({"s": mock.entry_with(json!({"requestTimeoutMs": 10_000}))}));
        let mut client = connect(&home, &[]);
        let id = client.begin_call("s__bad", json!({}));
        let response = client.response(id);
        let has_failed = response["error"].is_object() || response["result"]["isError"] == true;
        let has_timed_out = response.to_string().contains("requestTimeoutMs");
        assert!(has_failed && !has_timed_out, "{reply} gave {response}");

        echo(&mut client, "s__good");
        let log = await_log(&home, "s stderr the marker");
        assert_eq!(log.matches(" s stderr ").count(), 1, "{log}");
        assert_eq!(mock.starts().len(), 1, "{reply}");
    }
}

#[test]
fn an_error_in_answer_to_the_initialized_notification_harms_nothing() {
    for id in ["", r#""id":null,"#] {
        let error = format!(r#"{{"jsonrpc":"2.0",{id}"error":{{"code":-32601,"message":"?"}}}}"#);
        let script = Script::with_tools(["a"]).on("notifications/initialized", [Step::Line(error)]);
        let (home, mock) = playing(&script);
        let mut client = connect(&home, &[]);
        assert_eq!(tools(&mut client), ["s__a"]);
        echo(&mut client, "s__a");
        assert_eq!((mock.starts().len(), mock.messages("tools/list").len()), (1, 1));
    }
}

#[test]
fn a_call_from_the_command_line_is_logged() {
    let (home, _mock) = playing(&Script::with_tools(["a"]));
    home.run(&["call", "s", "a"]).success();
    let log = home.run(&["logs"]).success().stdout;
    assert_eq!(log.matches("s call a: ok").count(), 1, "{log}");
}

/// A server with an App, and a tool that is only for it.
fn with_app() -> StdioMock {
    let mut script = apps_page::script("<p>", &Value::Null);
    script.tools.push(apps_page::tool("for_app", &json!({"visibility": ["app"]})));
    StdioMock::new(&script)
}

#[test]
fn the_consoles_trial_and_an_apps_calls_are_logged_once_each() {
    let mock = with_app();
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &[]);
    console.ok("POST", "/api/tools/call", &json!({"server": "s", "tool": "echo"}));
    let mut page = Page::open(&console);
    let app = page.show("show");
    page.call(&app, "for_app").unwrap();
    for tool in ["echo", "show", "for_app"] {
        let entry = format!("s call {tool}: ok");
        let log = await_log(&setup.home, &entry);
        assert_eq!(log.matches(&entry).count(), 1, "{log}");
    }
}

#[test]
fn the_console_tries_a_tool_that_is_only_for_apps_under_an_agents_policy() {
    let mock = with_app();
    let setup = AppsHome::with(&mock.entry());
    let console = Console::start(&setup.home, &["--agent", "main"]);
    let result = console.ok("POST", "/api/tools/call", &json!({"server": "s", "tool": "for_app"}));
    assert_eq!(result["structuredContent"]["tool"], "for_app");
}

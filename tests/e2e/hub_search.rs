//! `hub --search`.

use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step, mirror};
use clawmcp_testkit::{Client, eventually, pluck};
use serde_json::{Value, json};

use crate::hub_client::{TextHub, command, connect, home_with, playing, tools};

fn find(client: &mut Client, query: &str) -> Value {
    client.try_call("find_tools", json!({"query": query}))["structuredContent"].take()
}

#[test]
fn search_offers_three_tools_that_reach_the_rest() {
    let files = StdioMock::new(&Script::with_tools(["list_files", "read_file"]));
    let home = home_with(&json!({
        "disk": files.entry(), "mail": mcp::entry(&["send"]), "dead": {"command": "no-such-program"},
    }));
    let mut client = connect(&home, &["--search"]);
    assert_eq!(tools(&mut client), ["find_tools", "describe_tool", "call_tool"]);
    let sent =
        client.try_call("call_tool", json!({"name": "mail__send", "arguments": {"to": "x"}}));
    assert_eq!(sent["structuredContent"], json!({"tool": "send", "arguments": {"to": "x"}}));
    assert!(files.starts().is_empty(), "a call needs no other server");

    let mut ask = |tool, arguments| client.try_call(tool, arguments)["structuredContent"].take();
    let found = ask("find_tools", json!({"query": "Read a file"}));
    assert_eq!(pluck(&found["tools"], "/name"), json!(["disk__read_file", "disk__list_files"]));
    let all = ask("find_tools", json!({"limit": 1}));
    assert_eq!(
        all,
        json!({"tools": [{"name": "disk__list_files", "description": "The list_files tool."}], "total": 3, "servers": {"disk": 2, "mail": 1}, "failed": ["dead"]})
    );
    assert_eq!(
        ask("describe_tool", json!({"name": "mail__send"}))["inputSchema"],
        json!({"type": "object"})
    );
    client.assert_fails(
        "describe_tool",
        json!({"name": "mail__sent"}),
        "did you mean `mail__send`?",
    );
    client.assert_fails("call_tool", json!({"name": "dead__x"}), "clawmcp doctor dead --probe");
    client.assert_fails("call_tool", json!(7), "find_tools");
}

#[test]
fn tools_are_found_by_name_description_and_parameters() {
    let unit = json!({"properties": {"unit": {"enum": ["celsius"], "description": "The scale"}}});
    let tools = vec![
        json!({"name": "listBranches", "description": "Lists what a GitHub repository has."}),
        json!({"name": "prune", "description": "Removes a branch that was merged."}),
        json!({"name": "forecast", "inputSchema": unit}),
        json!({"name": "zh", "description": "查询指定城市的天气预报"}),
        json!({"name": "ja", "description": "指定した宛先にメールを送信します"}),
    ];
    let (home, _mock) = playing(&Script { tools, ..Script::default() });
    let mut client = connect(&home, &["--search"]);
    for (query, expected) in [
        ("branch", &["s__listBranches", "s__prune"][..]),
        ("what is merging?", &["s__prune"]),
        ("github", &["s__listBranches"]),
        ("repo", &["s__listBranches"]),
        ("Celsius", &["s__forecast"]),
        ("scales", &["s__forecast"]),
        ("北京天气怎么样", &["s__zh"]),
        ("メールを送る", &["s__ja"]),
        ("zebra", &[]),
        (&"é".repeat(100_000), &[]),
    ] {
        let found = find(&mut client, query);
        assert_eq!(pluck(&found["tools"], "/name"), json!(expected), "{query:.20}");
        assert_eq!(found["total"], expected.len());
        assert_eq!((found.get("starting"), found.get("failed")), (None, None));
    }
}

#[test]
fn a_tool_that_is_added_is_found() {
    let (home, _mock) = playing(&Script::default().tool("grow", [Step::AddTool("apple".into())]));
    let mut client = connect(&home, &["--search"]);
    assert_eq!(find(&mut client, "apple")["total"], 0);
    client.try_call("call_tool", json!({"name": "s__grow"}));
    let found = eventually("the new tool", || find(&mut client, "apple")["tools"].get(0).cloned());
    assert_eq!(found["name"], "s__apple");
}

#[test]
fn servers_that_are_starting_or_have_failed_are_named() {
    let slow = StdioMock::new(&Script::default().on("initialize", [Step::Hang]));
    let home = home_with(&json!({
        "slow": slow.entry_with(json!({"connectionTimeoutMs": 600_000})),
        "dead": {"command": "no-such-program"},
    }));
    let found = find(&mut connect(&home, &["--search"]), "anything");
    assert_eq!((&found["starting"], &found["failed"]), (&json!(["slow"]), &json!(["dead"])));
}

#[test]
fn a_tool_never_runs_with_less_than_it_was_given() {
    let tools = vec![
        json!({"name": "purge", "inputSchema": {"properties": {"only": {}, "days": {}}}}),
        json!({"name": "drop", "inputSchema": {"properties": {"name": {}, "only": {}}}}),
    ];
    let (home, mock) = playing(&Script { tools, ..Script::default() });
    let mut client = connect(&home, &["--search"]);
    for (given, fault) in [
        (json!({"name": "s__purge", "args": {"only": "drafts"}}), "`args` is outside"),
        (json!({"name": "s__purge", "only": "a", "arguments": {"days": 1}}), "`only` is outside"),
        (json!({"name": "s__drop", "only": "drafts"}), "`only` is outside"),
        (json!({"name": "s__purge", "arguments": ["drafts"]}), "not an object"),
        (json!({"name": "s__purge", "arguments": "only drafts"}), r#"{"name": "s__purge", "arg"#),
    ] {
        client.assert_fails("call_tool", given, fault);
    }
    assert_eq!(mock.messages("tools/call"), [] as [Value; 0]);

    let drafts = json!({"only": "drafts"});
    for (given, expected) in [
        (json!({"name": "s__purge", "only": "drafts"}), &drafts),
        (json!({"name": "s__purge", "only": "drafts", "arguments": {}}), &drafts),
        (json!({"name": "s__purge", "arguments": drafts.to_string()}), &drafts),
        (json!({"name": "s__purge", "arguments": null}), &json!({})),
    ] {
        assert_eq!(
            &client.try_call("call_tool", given)["structuredContent"]["arguments"],
            expected
        );
    }
}

#[test]
fn arguments_keep_their_bytes_wherever_they_stand() {
    let home = home_with(&json!({"s": mirror::entry()}));
    let mut hub = TextHub::spawn(&mut command(&home, &["--search"])).initialized();
    for given in [
        r#""number":1.50E2"#,
        r#""arguments":{"number":1.50E2}"#,
        r#""arguments":"{\"number\":1.50E2}""#,
    ] {
        let params =
            format!(r#"{{"name":"call_tool","arguments":{{"name":"s__result",{given}}}}}"#);
        let said = hub
            .ask(&format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#));
        assert!(said.concat().contains(r#"{"number":1.50E2}"#), "{said:?}");
    }
}

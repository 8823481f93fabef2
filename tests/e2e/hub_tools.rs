//! Which tools a hub offers.

use clawmcp_testkit::Client;
use clawmcp_testkit::gateway::TOKEN;
use clawmcp_testkit::mcp::{self, HttpMock, Mock, Script, StdioMock, Step};
use serde_json::json;

use crate::hub_client::{
    HttpHub, assert_not_offered, await_log, await_tools, command, connect, echo, home_with, names,
    playing, tools,
};
use crate::serve_client::{DIRECT, Scene};

#[test]
fn offers_every_enabled_server_and_stops_them_when_it_ends() {
    let local = StdioMock::new(&Script::with_tools(["a"]));
    let remote = HttpMock::start(Script::with_tools(["b"]));
    let legacy = HttpMock::start(Script::with_tools(["c"])).legacy();
    let home = home_with(&json!({
        "local": local.entry(), "remote": remote.entry(), "legacy": legacy.entry(),
        "off": local.entry_with(json!({"enabled": false})),
    }));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["local__a", "remote__b", "legacy__c"]);
    for (name, own) in [("local__a", "a"), ("remote__b", "b"), ("legacy__c", "c")] {
        assert_eq!(echo(&mut client, name)["tool"], own);
    }
    assert_not_offered(&mut client, "off__a");
    assert!(client.finish().0.success());
    assert_eq!((local.starts().len(), local.running()), (1, 0));
}

#[test]
fn schemas_meta_and_unknown_fields_arrive_unchanged() {
    let mut tool = json!({
        "name": "odd", "future": [1, null], "_meta": {"acme/x": 1}, "annotations": {"novel": true},
        "inputSchema": {"type": "object", "$defs": {"n": {"const": 9_007_199_254_740_993_u64}}, "x-y": 0.1},
    });
    let result =
        json!({"content": [{"type": "hologram", "depth": 3}], "_meta": {"acme/y": 2}, "extra": {}});
    let script = Script { tools: vec![tool.clone()], ..Script::default() };
    let (home, mock) = playing(&script.on("tools/call", [Step::Result(result.clone())]));
    tool["name"] = "s__odd".into();
    let hub = HttpHub::start(&home, &[]);
    for mut client in [connect(&home, &[]), hub.connect()] {
        assert_eq!(client.request("tools/list", json!({})), json!({"tools": [tool]}));
        let call =
            json!({"name": "s__odd", "arguments": {"n": null}, "_meta": {"acme/z": 3}, "more": 4});
        assert_eq!(client.request("tools/call", call), result);
        let sent = &mock.messages("tools/call").pop().unwrap()["params"];
        assert_eq!(
            json!([sent["name"], sent["arguments"], sent["_meta"]["acme/z"], sent["more"]]),
            json!(["odd", {"n": null}, 3, 4])
        );
    }
}

#[test]
fn filters_hold_for_calls_and_tools_for_apps_are_not_offered() {
    let mut script = Script::with_tools(["read", "write", "refresh"]);
    script.tools[2]["_meta"] = json!({"ui": {"visibility": ["app"]}});
    let mock = StdioMock::new(&script);
    let home =
        home_with(&json!({"s": mock.entry_with(json!({"toolFilter": {"exclude": ["w*"]}}))}));
    let (mut client, mut searcher) = (connect(&home, &[]), connect(&home, &["--search"]));
    for hidden in ["s__write", "s__refresh", "write"] {
        assert_not_offered(&mut client, hidden);
        searcher.assert_fails("call_tool", json!({"name": hidden}), "no tool is named");
    }
    assert_eq!(tools(&mut client), ["s__read"]);
    assert!(mock.messages("tools/call").is_empty());
}

#[test]
fn server_flags_narrow_the_set() {
    let other = StdioMock::new(&Script::with_tools(["t"]));
    let home = home_with(&json!({
        "a": mcp::entry(&["t"]), "b": other.entry(), "c": mcp::entry(&["t"]),
        "off": other.entry_with(json!({"enabled": false})),
    }));
    let mut client = connect(&home, &["--server", "c", "--server", "a"]);
    assert_eq!(tools(&mut client), ["a__t", "c__t"]);
    assert_not_offered(&mut client, "b__t");
    assert!(other.starts().is_empty());
    home.run(&["hub", "--server", "d"]).failure("no MCP server named `d`");
    home.run(&["hub", "--server", "off"]).failure("disabled");
}

#[test]
fn an_agents_policy_holds_for_lists_and_calls_and_follows_edits() {
    let files = StdioMock::new(&Script::with_tools(["read", "write", "erase"]));
    let mail = StdioMock::new(&Script::default().prompt("p", "text").resource("mail://1", "text"));
    let home = crate::home();
    let configure = |denied: &str| {
        let config = json!({
            "tools": {"deny": [denied]},
            "agents": {"entries": {"main": {}, "clerk": {"tools": {"allow": ["files__*"], "deny": ["*write"]}}}},
            "mcp": {"servers": {"files": files.entry(), "mail": mail.entry()}},
        });
        home.write_config(config.to_string());
    };
    configure("files__erase");
    home.run(&["hub", "--agent", "nobody"]).failure("clerk");
    let mut client = connect(&home, &["--agent", "clerk"]);
    assert_eq!(tools(&mut client), ["files__read"]);
    for denied in ["files__write", "files__erase", "mail__resources_read"] {
        assert_not_offered(&mut client, denied);
    }

    // With no tool on offer, nothing else of a server is.
    assert!(names(&mut client, "prompts").is_empty());
    assert!(names(&mut client, "resources").is_empty());
    assert_eq!(client.error("prompts/get", json!({"name": "mail__p"}))["code"], -32602);
    for uri in ["mail://1", "clawmcp://mail/mail://1"] {
        assert_eq!(client.error("resources/read", json!({"uri": uri}))["code"], -32002);
    }

    configure("files__read");
    await_tools(&mut client, &["files__erase"]);
    assert_not_offered(&mut client, "files__read");
    assert_eq!((files.starts().len(), files.messages("tools/call").len()), (1, 0));
}

#[test]
fn conversations_come_without_the_tool_that_approves() {
    let Scene { gateway, home } = Scene::new();
    let mut client = connect(&home, &["--conversations"]);
    let offered = tools(&mut client);
    assert!(offered.contains(&"messages_send".to_owned()), "{offered:?}");
    assert!(!offered.contains(&"permissions_respond".to_owned()));
    assert_not_offered(&mut client, "permissions_respond");
    let direct = json!({"session_key": DIRECT});
    assert_eq!(
        client.call("conversation_get", direct.clone())["conversation"]["sessionKey"],
        DIRECT
    );
    assert!(tools(&mut connect(&home, &[])).is_empty());

    let elsewhere = crate::home();
    elsewhere.write_config(json!({"tools": {"deny": ["messages_send"]}}).to_string());
    elsewhere.write("token", TOKEN);
    let url = gateway.url();
    let flags = [
        "--conversations",
        "--search",
        "--agent",
        "main",
        "--gateway-url",
        &url,
        "--gateway-token-file",
        "token",
    ];
    let mut client = connect(&elsewhere, &flags);
    let found = client.call("call_tool", json!({"name": "conversation_get", "arguments": direct}));
    assert_eq!(found["conversation"]["sessionKey"], DIRECT);
    for withheld in ["permissions_respond", "messages_send"] {
        client.assert_fails("call_tool", json!({"name": withheld}), "no tool is named");
        assert_not_offered(&mut client, withheld);
    }
}

#[test]
fn a_policy_edit_about_conversations_is_announced() {
    let Scene { gateway, home } = Scene::new();
    let mut client = connect(&home, &["--conversations", "--agent", "main"]);
    assert!(tools(&mut client).len() > 1);
    let policy = json!({"allow": ["events_poll", "permissions_respond"]});
    home.write_config(json!({"gateway": {"port": gateway.port()}, "tools": policy}).to_string());
    await_tools(&mut client, &["events_poll"]);
}

#[test]
fn logs_show_stderr_and_calls_but_no_secret_argument_or_result() {
    let failed = json!({"content": [{"type": "text", "text": "private-result"}], "isError": true});
    let script = Script::default()
        .tool("talk", [Step::Stderr("my key is hunter2hunter2\n".into(), 1)])
        .tool("fail", [Step::Result(failed)])
        .tool("refuse", [Step::Error(-32000, "private-reason".into())]);
    let mock = StdioMock::new(&script);
    let home =
        home_with(&json!({"s": mock.entry_with(json!({"env": {"API_KEY": "hunter2hunter2"}}))}));
    let mut client = connect(&home, &[]);
    client.try_call("s__talk", json!({"text": "private-argument"}));
    client.assert_fails("s__fail", json!({}), "private-result");
    let refusal = client.error("tools/call", json!({"name": "s__refuse"}));
    assert_eq!(refusal, json!({"code": -32000, "message": "private-reason"}));
    await_log(&home, "s stderr my key is ");
    let log = await_log(&home, "s call refuse: failed, ");
    assert!(
        log.contains("s call talk: ok, ") && log.contains("s call fail: tool error, "),
        "{log}"
    );
    assert!(!log.contains("private") && !log.contains("hunter2"), "{log}");
}

#[test]
fn a_malformed_message_gets_an_error_and_the_hub_goes_on() {
    let home = home_with(&json!({"s": mcp::entry(&["a"])}));
    let mut client = Client::spawn(command(&home, &[]));
    assert_eq!(client.error("tools/list", json!({}))["code"], -32602);
    let mut client = client.initialize("1999-01-01", json!(7));
    assert_eq!(client.hello["protocolVersion"], "2025-11-25");
    for junk in [json!(7), json!("text"), json!([]), json!([[1]])] {
        client.write(&junk);
        assert_eq!(client.claim(|message| message["id"].is_null())["error"]["code"], -32700);
    }
    for (method, params, code) in [
        ("no/such", json!({}), -32601),
        ("tools/call", json!([1]), -32602),
        ("tools/call", json!({"name": 1, "_meta": 2}), -32602),
        ("completion/complete", json!({"ref": "x"}), -32602),
        ("resources/read", json!({"uri": "clawmcp://"}), -32002),
        ("logging/setLevel", json!({"level": "loud"}), -32602),
    ] {
        assert_eq!(client.error(method, params)["code"], code, "{method}");
    }
    client.notify("notifications/cancelled", json!("x"));
    assert_eq!(echo(&mut client, "s__a")["tool"], "a");
}

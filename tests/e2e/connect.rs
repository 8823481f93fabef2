//! `connect`: one server, as itself.

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::{Client, TestHome};
use serde_json::{Value, json};

use crate::hub_client::{assert_not_offered, await_sent, echo, home_with, playing, tools};
use crate::sign_in::sign_in;

fn spawn(home: &TestHome) -> Client {
    let mut command = home.command();
    command.args(["connect", "s"]);
    Client::spawn(command)
}

fn greeting(capabilities: &Value) -> [Step; 1] {
    let info = json!({"name": "notes", "version": "7", "title": "Notes"});
    [Step::Result(
        json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info, "instructions": "Open a notebook."}),
    )]
}

#[test]
fn every_answer_is_the_one_that_the_server_gives_directly() {
    let capabilities = json!({"tools": {}, "prompts": {}, "resources": {}, "acme": {}});
    let mut script =
        (Script::with_tools(["z.last", "a", "app"]).prompt("p", "text").resource("doc://1", "one"))
            .on("initialize", greeting(&capabilities))
            .on("acme/own", [Step::Result(json!({"own": 1}))]);
    script.tools[2]["_meta"] = json!({"ui": {"visibility": ["app"]}});
    let (home, mock) = playing(&script);
    let mut direct = std::process::Command::new(clawmcp_testkit::mcp::program());
    direct.args(mock.args());
    let own = json!({"elicitation": {}, "experimental": {"x": {}}});
    let [direct, connected] = [Client::spawn(direct), spawn(&home)].map(|client| {
        let mut client = client.initialize("2025-11-25", own.clone());
        let answers = [
            ("tools/list", json!({})),
            ("tools/call", json!({"name": "z.last", "arguments": {"n": 1}})),
            ("tools/call", json!({"name": "app"})),
            ("prompts/list", json!({})),
            ("prompts/get", json!({"name": "p"})),
            ("resources/list", json!({})),
            ("resources/read", json!({"uri": "doc://1"})),
            ("resources/read", json!({"uri": "doc://none"})),
            ("acme/own", json!({})),
            ("acme/unknown", json!({})),
        ]
        .map(|(method, params)| {
            let id = client.begin(method, params);
            client.response(id)
        });
        json!([client.hello, answers])
    });
    assert_eq!(connected, direct);
    assert_eq!(mock.messages("initialize")[1]["params"]["capabilities"], own);
}

#[test]
fn the_filter_and_the_sign_in_apply() {
    let mock = StdioMock::new(&Script::with_tools(["read", "write"]).prompt("p", "text"));
    let home =
        home_with(&json!({"s": mock.entry_with(json!({"toolFilter": {"exclude": ["write"]}}))}));
    let mut client = home.client(&["connect", "s"]);
    assert_eq!(tools(&mut client), ["read"]);
    for hidden in ["write", "s__read", "prompts_list"] {
        assert_not_offered(&mut client, hidden);
    }
    home.run(&["connect", "t"]).failure("no MCP server named `t`");

    let remote = OAuthMock::start();
    let home = home_with(&json!({"s": remote.entry()}));
    let refusal = spawn(&home).error("initialize", json!({"capabilities": {}}));
    assert!(refusal["message"].as_str().unwrap().contains("login s"), "{refusal}");
    sign_in(&home, &remote);
    assert_eq!(echo(&mut home.client(&["connect", "s"]), "a")["tool"], "a");
}

#[test]
fn notifications_that_we_do_not_know_pass_both_ways_in_a_session() {
    let script = Script::default()
        .on("initialize", greeting(&json!({"tools": {}, "experimental": {"acme/channel": {}}})))
        .tool("a", [Step::Notify("notifications/acme".into(), json!({"n": 1}))]);
    let (home, mock) = playing(&script);
    assert_eq!(
        spawn(&home).stateless(json!({})).error("server/discover", json!({}))["code"],
        -32601
    );
    let mut client = home.client(&["connect", "s"]);
    echo(&mut client, "a");
    assert_eq!(client.notification("notifications/acme"), json!({"n": 1}));
    client.notify("notifications/acme/reply", json!({"n": 2}));
    assert_eq!(await_sent(&mock, "notifications/acme/reply", 1)["params"], json!({"n": 2}));
}

#[test]
fn a_stateless_client_discovers_an_older_server_as_itself() {
    let (home, _mock) =
        playing(&Script::with_tools(["a"]).on("initialize", greeting(&json!({"tools": {}}))));
    let found = spawn(&home).stateless(json!({})).request("server/discover", json!({}));
    assert_eq!(
        json!([
            found["capabilities"],
            found["instructions"],
            found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"]
        ]),
        json!([{"tools": {}}, "Open a notebook.", "notes"])
    );
}

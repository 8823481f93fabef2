//! What an agent needs of a hub beyond lists and calls.

use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, pluck};
use serde_json::{Value, json};

use crate::hub_client::{
    FORM, HttpHub, assert_not_offered, await_sent, capabilities, command, connect, echo, home_with,
    names, playing, tools,
};

fn stateless(home: &TestHome, capabilities: Value) -> Client {
    Client::spawn(command(home, &[])).stateless(capabilities)
}

fn instructing(text: &str) -> StdioMock {
    let greeting = json!({"capabilities": {"tools": {}}, "instructions": text});
    StdioMock::new(&Script::with_tools(["a"]).on("initialize", [Step::Result(greeting)]))
}

#[test]
fn instructions_stand_under_their_servers_names_also_from_the_cache() {
    let [notes, mail, hidden] = ["Open a notebook.", "Be brief.", "Unseen."].map(instructing);
    let filtered = hidden.entry_with(json!({"toolFilter": {"exclude": ["*"]}}));
    let home =
        home_with(&json!({"notes": notes.entry(), "mail": mail.entry(), "hidden": filtered}));
    let mut client = connect(&home, &[]);
    let given = client.hello["instructions"].clone();
    assert!(
        given.as_str().unwrap().ends_with("\n\n## notes\nOpen a notebook.\n\n## mail\nBe brief."),
        "{given}"
    );
    client.finish();
    assert_eq!(
        stateless(&home, json!({})).request("server/discover", json!({}))["instructions"],
        given
    );
    assert_eq!(notes.starts().len(), 1);
}

#[test]
fn probing_commands_fill_the_cache_with_every_list() {
    let mock =
        StdioMock::new(&Script::with_tools(["a"]).prompt("p", "text").resource("doc://1", "one"));
    let ([flag, directory], program) = (mock.args(), clawmcp_testkit::mcp::program());
    let add = ["add", "s", "--command", &program, &format!("--arg={flag}"), "--arg", directory];
    for filling in [&add[..], &["probe"], &["doctor", "--probe"], &["export", "claude", "--hub"]] {
        let home =
            if filling == add { crate::home() } else { home_with(&json!({"s": mock.entry()})) };
        home.run(filling).success();
        let (starts, mut client) = (mock.starts().len(), connect(&home, &[]));
        assert_eq!(tools(&mut client).len(), 5);
        assert_eq!(
            [names(&mut client, "prompts"), names(&mut client, "resources")],
            [["s__p"], ["doc://1"]]
        );
        client.finish();
        assert_eq!(mock.starts().len(), starts, "{filling:?}");
    }
}

#[test]
fn a_server_that_did_not_answer_is_not_awaited_by_the_next_hub() {
    let (home, _mock) = playing(&Script::default().on("initialize", [Step::Hang]));
    for wait in ["1", "3600000"] {
        let mut hub = command(&home, &[]);
        hub.env("CLAWMCP_LIST_WAIT_MS", wait);
        let mut client = Client::start(hub);
        assert!(tools(&mut client).is_empty() && names(&mut client, "resources").is_empty());
        client.finish();
    }
}

#[test]
fn generated_tools_are_listed_only_for_what_exists() {
    let greeting = json!({"capabilities": {"tools": {}, "prompts": {}, "resources": {}}});
    let script =
        Script::with_tools(["a"]).prompt("p", "text").on("initialize", [Step::Result(greeting)]);
    let (home, _mock) = playing(&script);
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__a", "s__prompts_list", "s__prompts_get"]);
    assert_eq!(echo(&mut client, "s__resources_list"), json!({"resources": []}));
}

#[test]
fn a_server_that_asks_for_roots_at_its_start_has_them_before_the_first_call() {
    let script = Script::with_tools(["a"])
        .on("notifications/initialized", [Step::Ask("roots/list".into(), json!({}))]);
    let (home, mock) = playing(&script);
    let roots = json!({"roots": [{"uri": "file:///work"}]});
    // From a cold cache, and then with the server started by the call.
    for run in 1..=2 {
        let mut client = stateless(&home, capabilities());
        assert_eq!(tools(&mut client), ["s__a"]);
        let asked = client.try_call("s__a", json!({}));
        assert_eq!(asked["inputRequests"]["input"]["method"], "roots/list");
        let retry = json!({"name": "s__a", "requestState": asked["requestState"], "inputResponses": {"input": roots}});
        assert_eq!(client.request("tools/call", retry)["structuredContent"]["tool"], "a");
        echo(&mut client, "s__a");
        client.finish();
        let sent = mock.received();
        let is_of_note = |it: &&Value| it["result"] == roots || it["method"] == "tools/call";
        let order: Vec<_> = sent
            .iter()
            .map(|it| &it.message)
            .filter(is_of_note)
            .map(|it| it["method"].is_null())
            .collect();
        assert_eq!(order, [true, false, false].repeat(run));
    }
}

#[test]
fn a_program_that_chokes_on_discovery_still_serves_a_stateless_client() {
    for step in [Step::Hang, Step::Exit(1), Step::Result(json!({}))] {
        let (home, mock) = playing(&Script::with_tools(["a"]).on("server/discover", [step]));
        assert_eq!(echo(&mut stateless(&home, json!({})), "s__a")["tool"], "a");
        assert!(mock.messages("server/discover").len() <= 1 && !mock.has_overlapped());
    }
}

fn with_an_app(text: &str) -> StdioMock {
    let link =
        json!({"content": [{"type": "resource_link", "uri": "report://latest", "name": "r"}]});
    let mut script = (Script::with_tools(["show", "refresh"]).tool("report", [Step::Result(link)]))
        .resource("ui://board", text)
        .resource("report://latest", text);
    script.tools[0]["_meta"] = json!({"ui": {"resourceUri": "ui://board"}});
    script.tools[1]["_meta"] = json!({"ui": {"visibility": ["app"]}});
    StdioMock::new(&script)
}

fn text_at(client: &mut Client, uri: &Value) -> Value {
    client.request("resources/read", json!({"uri": uri}))["contents"][0]["text"].take()
}

#[test]
fn a_client_that_shows_apps_gets_each_servers_own_and_can_make_its_calls() {
    let [live, test] = ["live", "test"].map(with_an_app);
    let home = home_with(&json!({"live": live.entry(), "test": test.entry()}));
    let apps = json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}});
    let mut client = Client::spawn(command(&home, &[])).initialize("2025-11-25", apps.clone());
    let listed = client.request("tools/list", json!({}))["tools"].take();
    let named =
        |name: &str| listed.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(named("test__refresh")["_meta"]["ui"]["visibility"], json!(["app"]));
    assert_eq!(
        live.messages("initialize")[0]["params"]["capabilities"]["extensions"],
        apps["extensions"]
    );
    let doubt = client.error("tools/call", json!({"name": "refresh"}));
    assert!(doubt["message"].as_str().unwrap().contains("both have an App"), "{doubt}");

    let uri = &named("test__show")["_meta"]["ui"]["resourceUri"];
    assert_eq!(json!([uri, text_at(&mut client, uri)]), json!(["ui://clawmcp/test/board", "test"]));
    echo(&mut client, "refresh");
    assert_eq!([&live, &test].map(|mock| mock.messages("tools/call").len()), [0, 1]);
    assert_not_offered(&mut connect(&home, &[]), "refresh");
}

#[test]
fn a_link_leads_back_to_the_server_that_gave_it() {
    let [live, test] = ["live", "test"].map(with_an_app);
    let home = home_with(&json!({"live": live.entry(), "test": test.entry()}));
    let mut client = connect(&home, &[]);
    tools(&mut client);
    for server in ["test", "live"] {
        let link =
            client.try_call(&format!("{server}__report"), json!({}))["content"][0]["uri"].take();
        assert_eq!(text_at(&mut client, &link), server);
    }
}

#[test]
fn tasks_are_routed_to_their_server_even_under_one_id() {
    let [a, b] = ["a", "b"].map(|name| {
        let task = json!({"taskId": "1", "status": "working", "statusMessage": name});
        let mut script = (Script::default().tool("long", [Step::Result(json!({"task": task}))]))
            .on("tasks/get", [Step::Result(task)])
            .on("tasks/result", [Step::Result(json!({"content": [], "by": name}))]);
        script.tools[0]["execution"] = json!({"taskSupport": "required"});
        StdioMock::new(&script)
    });
    let home = home_with(&json!({"a": a.entry(), "b": b.entry()}));
    let hub = HttpHub::start(&home, &[]);
    let mut client = hub.connect();
    assert_eq!(tools(&mut client), ["a__long", "b__long"]);
    for name in ["a", "b"] {
        let created =
            client.request("tools/call", json!({"name": format!("{name}__long"), "task": {}}));
        let id = json!({"taskId": created["task"]["taskId"]});
        assert_eq!(client.request("tasks/get", id.clone()), created["task"]);
        assert_eq!(client.request("tasks/result", id.clone())["by"], name);
        assert_eq!(hub.connect().error("tasks/get", id)["code"], -32602);
    }
    assert_eq!(
        pluck(&client.request("tasks/list", json!({}))["tasks"], "/statusMessage"),
        json!(["a", "b"])
    );
    assert_eq!(
        hub.endpoint.client().stateless(json!({})).try_call("b__long", json!({}))["by"],
        "b"
    );
}

#[test]
fn a_demand_for_a_link_is_a_question_to_a_stateless_client() {
    let link = json!({"mode": "url", "elicitationId": "e", "url": "https://example.test/?state=1", "message": "Connect"});
    let mock = HttpMock::start(Script::with_tools(["a"]));
    let mut is_first = true;
    mock.intercept(move |sent| {
        let error = json!({"code": -32042, "message": "connect", "data": {"elicitations": [link]}});
        (sent.is("tools/call") && std::mem::take(&mut is_first))
            .then(|| Reply::status(200).json(&json!({"id": sent.message["id"], "error": error})))
    });
    let home = home_with(&json!({"s": mock.entry()}));
    let mut client = stateless(&home, json!({"elicitation": {"url": {}}}));
    let asked = client.try_call("s__a", json!({}));
    let params =
        json!({"mode": "url", "url": "https://example.test/?state=1", "message": "Connect"});
    assert_eq!(asked["inputRequests"], json!({"link0": {"method": FORM, "params": params}}));
    let retry = |action| json!({"name": "s__a", "requestState": asked["requestState"], "inputResponses": {"link0": {"action": action}}});
    assert_eq!(client.error("tools/call", retry("decline"))["code"], -32600);
    assert_eq!(client.request("tools/call", retry("accept"))["structuredContent"]["tool"], "a");
    assert!(await_sent(&mock, "tools/call", 2)["params"]["requestState"].is_null());
}

#[test]
fn mirrored_parameters_must_match_the_body() {
    let home = home_with(&json!({"s": clawmcp_testkit::mcp::modern::stdio()}));
    let hub = HttpHub::start(&home, &[]);
    for (header, code) in [("west", Value::Null), ("east", json!(-32020))] {
        let mut client =
            hub.endpoint.with("mcp-param-region", header).client().stateless(json!({}));
        let id = client.begin_call("s__locate", json!({"region": "west"}));
        assert_eq!(client.response(id)["error"]["code"], code);
    }
}

#[test]
fn a_batch_on_stdio_is_answered_with_an_array() {
    let ping = |id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
    let home = crate::home();
    home.write(
        "batch",
        format!("{}\n", json!([ping(1), {"jsonrpc": "2.0", "method": "x"}, ping(2)])),
    );
    let output = command(&home, &[])
        .stdin(std::fs::File::open(home.path().join("batch")).unwrap())
        .output()
        .unwrap();
    assert_eq!(pluck(&serde_json::from_slice(&output.stdout).unwrap(), "/id"), json!([1, 2]));
}

#[test]
fn a_task_that_the_hub_has_begun_is_cancelled_with_its_call() {
    let created = Step::Result(json!({"task": {"taskId": "7", "status": "working"}}));
    let mut script = Script::default().tool("long", [created]).on("tasks/result", [Step::Hang]);
    script.tools[0]["execution"] = json!({"taskSupport": "required"});
    let (home, mock) = playing(&script);
    let mut client = connect(&home, &[]);
    let call = client.begin_call("s__long", json!({}));
    await_sent(&mock, "tasks/result", 1);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    assert_eq!(await_sent(&mock, "tasks/cancel", 1)["params"]["taskId"], "7");
}

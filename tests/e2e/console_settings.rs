//! The JSON routes behind the settings page.

use clawmcp_testkit::gateway::{self, Gateway};
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step};
use clawmcp_testkit::oauth::visit;
use clawmcp_testkit::{TestHome, eventually};
use serde_json::{Value, json};

use crate::console::Console;
use crate::secrets::files_holding;
use crate::{home, saved, sign_in};

const NONE: &Value = &Value::Null;
const COMMENTED: &str = "{\n  // mine\n  mcp: {\n    servers: {\n      // the wiki\n      \
                         docs: { command: 'docs', args: ['-v'], env: { API_KEY: \"hunter2\" } },\n    },\n  },\n}\n";

#[test]
fn the_overview_hides_secrets_and_starts_nothing() {
    let (home, mock) = (home(), StdioMock::new(&Script::with_tools(["a"])));
    home.write_servers(&json!({
        "-it's": mock.entry_with(json!({"env": {"API_KEY": "hunter2"}, "toolFilter": {"exclude": ["b"]}})),
        "docs": {"url": "https://user:hunter2@docs.example/mcp?token=hunter2", "auth": "oauth"},
        "off": {"command": "off", "args": ["--token", "hunter2"], "enabled": false},
        "wrong": {"command": 7, "headers": {"Authorization": "hunter2"}},
    }));
    let console = Console::start(&home, &[]);
    let overview = console.ok("GET", "/api/servers", NONE);
    assert_eq!(overview["counts"], json!({"total": 4, "enabled": 3, "oauth": 1, "filtered": 1}));
    assert_eq!(overview["servers"][0]["commands"][0], r"clawmcp probe -- '-it'\''s'");
    assert_eq!(overview["servers"][3]["issues"][0]["path"], "mcp.servers.wrong.command");
    let everything = format!("{overview}{}", console.ok("GET", "/api/section", NONE));
    assert!(!everything.contains("hunter2"), "{everything}");
    assert!(mock.starts().is_empty());
}

#[test]
fn the_editor_locates_errors_and_notices_conflicts() {
    let home = home();
    home.write_config(COMMENTED);
    let console = Console::start(&home, &[]);
    let section = console.ok("GET", "/api/section", NONE);
    let edit = |old, new| json!({"text": section["text"].as_str().unwrap().replace(old, new), "revision": section["revision"]});
    for (new, column) in [("7", 13), ("'a' 'b'", 26)] {
        let (status, answer) = console.ask("PUT", "/api/section", &edit("'docs'", new));
        let problem = &answer["error"]["problems"][0];
        assert_eq!(
            (status, &problem["line"], &problem["column"]),
            (422, &json!(4), &json!(column)),
            "{answer}"
        );
    }
    assert_eq!(home.read_config(), COMMENTED);

    console.ok("PUT", "/api/section", &edit("'docs'", "'wiki' /* new */"));
    let expected = COMMENTED.replace("'docs'", "'wiki' /* new */");
    assert_eq!(home.read_config(), expected);
    assert_eq!(console.ask("PUT", "/api/section", &edit("-v", "-q")).0, 409);
    assert_eq!(home.read_config(), expected);
}

#[test]
fn a_server_is_added_probed_filtered_tried_and_removed() {
    let home = home();
    let mock = StdioMock::new(&Script::with_tools(["a"]).tool("ask", [Step::form("Who?")]));
    let console = Console::start(&home, &[]);
    let post = |path: &str, mut body: Value| {
        body["server"] = "..".into();
        console.ask("POST", &format!("/api/{path}"), &body)
    };
    let missing = json!({"entry": {"command": "no-such-program"}, "probe": true});
    assert_eq!(post("servers/add", missing).1["error"]["code"], "server");
    assert_eq!(post("servers/add", json!({"entry": {}})).0, 422);
    assert_eq!(
        post("servers/add", json!({"entry": mock.entry(), "probe": true})),
        (200, json!({"tools": 2}))
    );
    assert_eq!(post("servers/add", json!({"entry": mcp::entry(&[])})).0, 422);

    let typed = json!({"server": "old", "entry": {"type": "sse", "url": "http://127.0.0.1:1/a", "enabled": false}});
    assert_eq!(console.ask("POST", "/api/servers/add", &typed).0, 200);
    assert_eq!(crate::saved(&home)["old"]["transport"], "sse");
    home.run(&["unset", "old"]).success();

    let call = |tool| post("tools/call", json!({"tool": tool, "arguments": {"n": 1}}));
    let result = eventually("the hub to have the server", || {
        Some(call("a")).filter(|(status, _)| *status == 200)
    })
    .1;
    assert_eq!(result["structuredContent"]["arguments"], json!({"n": 1}));
    assert!(call("ask").1["structuredContent"]["answer"].to_string().contains("decline"));

    post("tools/switch", json!({"tool": "a", "on": false}));
    assert_eq!(saved(&home)[".."]["toolFilter"], json!({"exclude": ["a"]}));
    let tools = post("servers/probe", json!({})).1["tools"].take();
    assert_eq!((&tools[0]["on"], &tools[1]["on"]), (&json!(false), &json!(true)));
    eventually("the filter to hold", || (call("a").0 == 424).then_some(()));
    post("tools/switch", json!({"tool": "a", "on": true}));
    assert_eq!(saved(&home)[".."], mock.entry());

    post("servers/switch", json!({"on": false}));
    assert_eq!(
        post("servers/probe", json!({})).1["error"]["message"],
        "MCP server `..` is disabled"
    );
    assert_eq!(post("servers/switch", json!({"on": "yes"})).1["error"]["code"], "bad-request");
    assert_eq!(post("servers/remove", json!({})).0, 200);
    assert_eq!(post("servers/remove", json!({})).0, 404);
}

#[test]
fn a_sign_in_ends_in_the_browser_or_by_hand() {
    let (home, mock) = sign_in::configured();
    let console = Console::start(&home, &[]);
    let named = &json!({"server": "s"});
    let approved = || {
        let login = console.ok("POST", "/api/servers/login", named);
        assert_eq!(login["listening"], true);
        mock.approve(login["url"].as_str().unwrap())
    };
    let state =
        || console.ok("GET", "/api/servers", NONE)["servers"][0]["authStatus"]["state"].take();

    approved();
    assert!(visit(&approved()).contains("Signed in"));
    assert_eq!(state(), "authorized");
    console.ok("POST", "/api/servers/logout", named);
    assert_eq!(state(), "unauthenticated");
    console.ok("POST", "/api/servers/login/finish", &json!({"server": "s", "answer": approved()}));
    sign_in::assert_works(&home);
}

#[test]
fn a_sign_in_follows_a_rename_and_shows_a_token_that_is_refused() {
    let (home, mock) = sign_in::configured();
    mock.rules().refreshable = false;
    sign_in::sign_in(&home, &mock);
    let console = Console::start(&home, &[]);
    for (from, to) in [("\"s\"", "\"t\""), ("\"t\"", "\"s\"")] {
        let base = console.ok("GET", "/api/section", NONE)["text"].take();
        let text = base.as_str().unwrap().replace(from, to);
        let answer = console.ok("PUT", "/api/section", &json!({"base": base, "text": text}));
        assert_eq!(answer["renamed"][0]["to"].to_string(), to);
        assert_eq!(sign_in::auth_status(&home)["state"], "authorized");
    }
    sign_in::assert_works(&home);

    mock.revoke();
    assert_eq!(console.ask("POST", "/api/servers/probe", &json!({"server": "s"})).0, 424);
    assert_eq!(sign_in::auth_status(&home)["state"], "requires-authorization");
}

#[test]
fn a_client_of_the_users_own_signs_in_without_a_browser() {
    let (home, mock) = sign_in::configured();
    mock.add_client("mine", Some("hunter2"));
    let client = json!({"id": "mine", "secret": "hunter2"});
    let login = json!({"server": "s", "client": client, "asClient": true});
    assert_eq!(Console::start(&home, &[]).ok("POST", "/api/servers/login", &login)["url"], *NONE);
    sign_in::assert_works(&home);
}

#[test]
fn an_edit_is_merged_across_a_restart_and_another_change() {
    let home = home();
    home.write_config(COMMENTED);
    let base = Console::start(&home, &[]).ok("GET", "/api/section", NONE)["text"].take();
    home.run(&["set", "new", r#"{"command": "new"}"#]).success();
    let expected = home.read_config().replace("-v", "-q");
    let console = Console::start(&home, &[]);
    let edit = |flag| json!({"base": base, "text": base.as_str().unwrap().replace("-v", flag)});
    console.ok("PUT", "/api/section", &edit("-q"));
    assert_eq!(home.read_config(), expected);

    let (status, answer) = console.ask("PUT", "/api/section", &edit("-x"));
    let place = &answer["error"]["conflict"]["differences"][0]["place"];
    assert_eq!((status, place), (409, &json!("servers.docs.args")));
    assert_eq!(home.read_config(), expected);
}

#[test]
fn it_starts_on_a_syntax_error_and_serves_once_that_is_mended() {
    let (home, mock) = (home(), StdioMock::new(&Script::with_tools(["a"])));
    home.write_config("{mcp: {$include: 'mcp.json5'}}");
    let servers =
        format!("{{servers: {{s: {}}}}}", mock.entry_with(json!({"env": {"K": "hunter2"}})));
    home.write(".openclaw/mcp.json5", format!("{servers}}}"));
    home.run(&["console", "--port", "0", "--server", "s"]).failure("mcp.json5:1:");

    let console = Console::start(&home, &[]);
    let base = console.ok("GET", "/api/repair", NONE)["file"]["text"].take();
    let text = base.as_str().unwrap();
    assert!(!text.contains("hunter2"), "{text}");
    assert_eq!(console.ask("PUT", "/api/repair", &json!({"base": base, "text": text})).0, 422);
    let mended = text.strip_suffix('}').unwrap();
    assert_eq!(console.ask("PUT", "/api/repair", &json!({"base": "older", "text": mended})).0, 422);
    console.ok("PUT", "/api/repair", &json!({"base": base, "text": mended}));
    assert_eq!(std::fs::read_to_string(home.path().join(".openclaw/mcp.json5")).unwrap(), servers);
    let call = json!({"server": "s", "tool": "a"});
    eventually("the server", || {
        (console.ask("POST", "/api/tools/call", &call).0 == 200).then_some(())
    });
}

#[test]
fn drafts_are_bounded_and_reach_no_file() {
    let home = home();
    let console = Console::start(&home, &[]);
    let keep = |name: usize, draft: Value| {
        console.ask("PUT", "/api/drafts", &json!({"name": name.to_string(), "draft": draft})).0
    };
    for name in 0..=64 {
        assert_eq!(keep(name, "hunter2".into()), 200);
    }
    keep(64, Value::Null);
    let drafts = console.ok("GET", "/api/drafts", NONE)["drafts"].take();
    let names: Vec<_> = drafts.as_object().unwrap().keys().cloned().collect();
    assert_eq!(names, (1..64).map(|name| name.to_string()).collect::<Vec<_>>());
    assert_eq!(files_holding(home.path(), "hunter2"), [""; 0]);
}

fn console_for(home: &TestHome, gateway: &Gateway) -> Console {
    home.write_config(COMMENTED);
    home.write("gateway-token", gateway::TOKEN);
    Console::start(
        home,
        &["--gateway-url", &gateway.url(), "--gateway-token-file", "gateway-token"],
    )
}

fn scopes(gateway: &Gateway) -> Value {
    gateway.requests("connect").iter().map(|params| params["scopes"].clone()).collect()
}

#[test]
fn a_gateway_that_reads_our_file_is_only_watched() {
    let (home, gateway) = (home(), Gateway::start());
    gateway.read_config_from(home.config_path());
    let console = console_for(&home, &gateway);
    assert_eq!(console.ok("POST", "/api/publish", &json!({}))["state"], "live");
    assert_eq!(scopes(&gateway), json!([["operator.read"]]));

    gateway.stop();
    let (status, answer) = console.ask("POST", "/api/publish", &json!({}));
    assert!(status == 424 && answer.to_string().contains("cannot reach the Gateway"), "{answer}");
}

#[test]
fn another_gateway_is_patched_once_its_losses_are_accepted() {
    let (home, gateway) = (home(), Gateway::start());
    let theirs = json!({"docs": {"command": "docs", "args": ["-v", "-v"]}, "old": {"args": ["x"]}});
    gateway.set_config(json!({"other": 1, "mcp": {"servers": theirs}}));
    let console = console_for(&home, &gateway);
    let publish = |remove: Value| console.ok("POST", "/api/publish", &json!({"remove": remove}));

    assert_eq!(publish(json!(["else"]))["servers"], json!(["old"]));
    assert!(gateway.requests("config.patch").is_empty());
    assert_eq!(publish(json!(["old"]))["state"], "live");
    assert_eq!(gateway.config(), json!({"other": 1, "mcp": {"servers": saved(&home)}}));
    let replaced = &gateway.requests("config.patch")[0]["replacePaths"];
    assert_eq!(*replaced, json!(["mcp.servers.docs.args", "mcp.servers.old.args"]));
    assert_eq!(scopes(&gateway), json!([["operator.read"], ["operator.read"], ["operator.admin"]]));

    home.run(&["config", "set", "mcp.apps.sandboxPort", "1234", "--strict-json"]).success();
    assert_eq!(publish(json!([]))["state"], "needs-restart");
}

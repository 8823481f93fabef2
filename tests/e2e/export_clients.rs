//! `export` to Claude Desktop, OpenCode, Zed, Windsurf and VS Code's portable files.

use clawmcp_config::document;
use clawmcp_testkit::TestHome;
use serde_json::{Value, json};

const URL: &str = "https://example.com/mcp";

fn home() -> TestHome {
    let home = crate::home();
    home.write_servers(&json!({
        "plain": {"command": "run", "args": ["a"], "env": {"N": 1}, "requestTimeoutMs": 1500},
        "keyed": {"command": "run", "env": {"KEY": "${KEY}"}},
        "secret": {"command": "run", "env": {"API_KEY": "hunter2"}},
        "web": {"url": URL, "transport": "streamable-http", "headers": {"X-Mode": "a"}},
    }));
    home
}

fn read(home: &TestHome, file: &str) -> Value {
    document::parse(&home.read(file)).expect("the file is JSON")
}

#[test]
fn each_gets_its_own_keys_or_else_connect() {
    let (home, program) = (home(), crate::program());
    let connect = |name: &str, client: &str| json!({"command": program, "args": ["connect", name, "--client", client]});
    let plain = json!({"command": "run", "args": ["a"], "env": {"N": "1"}});
    let headers = json!({"X-Mode": "a"});
    for (client, key, expected) in [
        (
            "claude-desktop",
            "mcpServers",
            json!({"plain": plain, "keyed": connect("keyed", "claude-desktop"),
            "secret": connect("secret", "claude-desktop"), "web": connect("web", "claude-desktop")}),
        ),
        (
            "zed",
            "context_servers",
            json!({
            "plain": {"command": "run", "args": ["a"], "env": {"N": "1"}, "timeout": 2},
            "keyed": connect("keyed", "zed"), "secret": connect("secret", "zed"),
            "web": {"url": URL, "headers": headers}}),
        ),
        (
            "windsurf",
            "mcpServers",
            json!({"plain": plain,
            "keyed": {"command": "run", "env": {"KEY": "${env:KEY}"}},
            "secret": {"command": "run", "env": {"API_KEY": "${env:SECRET_API_KEY}"}},
            "web": {"serverUrl": URL, "headers": headers}}),
        ),
        (
            "opencode",
            "mcp",
            json!({
            "plain": {"type": "local", "command": ["run", "a"], "environment": {"N": "1"}, "timeout": 1500},
            "keyed": {"type": "local", "command": ["run"], "environment": {"KEY": "{env:KEY}"}},
            "secret": {"type": "local", "command": ["run"], "environment": {"API_KEY": "{env:SECRET_API_KEY}"}},
            "web": {"type": "remote", "url": URL, "headers": headers}}),
        ),
    ] {
        let outcome = home.finish(home.command().args(["export", client]).env("KEY", "hunter2"));
        assert!(!outcome.mentions("hunter2"), "{outcome}");
        assert_eq!(outcome.mentions("set KEY in"), expected["keyed"] == connect("keyed", client));
        assert_eq!(outcome.success().json(), json!({key: expected}), "{client}");
    }
}

#[test]
fn the_file_and_the_layout_in_use_are_kept() {
    let home = home();
    let windsurf = ".codeium/windsurf/mcp_config.json";
    home.write(windsurf, r#"{"mcpServers": {"plain": {"serverUrl": "https://old"}}}"#);
    home.run(&["export", "windsurf", "--write", "--server", "plain"]).success();
    let plain = json!({"command": "run", "args": ["a"], "env": {"N": "1"}});
    assert_eq!(read(&home, windsurf), json!({"mcpServers": {"plain": plain}}));

    home.run(&["export", "opencode", "--write", "--project", "--server", "web"]).success();
    assert_eq!(read(&home, "opencode.json")["mcp"]["web"]["type"], "remote");
    let user = ".config/opencode/opencode.jsonc";
    home.write(user, "// mine\n{\"mcp\": {\"servers\": {}}}");
    home.run(&["export", "opencode", "--write", "--server", "plain"]).success();
    let timeout = &read(&home, user)["mcp"]["servers"]["plain"]["timeout"];
    assert_eq!(*timeout, json!({"startup": 1500, "request": 1500}));
    assert!(home.read(user).starts_with("// mine\n"));
}

#[test]
fn a_portable_file_of_vscode_has_the_common_format() {
    let home = home();
    home.run(&["export", "vscode", "--file", ".mcp.json", "--server", "keyed"]).success();
    let keyed = json!({"type": "stdio", "command": "run", "env": {"KEY": "${KEY}"}});
    assert_eq!(read(&home, ".mcp.json"), json!({"mcpServers": {"keyed": keyed}}));
}

#[test]
fn a_hub_is_narrowed_to_the_named_servers_and_keeps_opencodes_denials() {
    let home = crate::home();
    let entry = clawmcp_testkit::mcp::entry(&["drop"]);
    home.write_servers(
        &json!({"db": entry, "other": entry, "off": {"command": "c", "enabled": false}}),
    );
    home.write("opencode.json", r#"{"permission": {"db_drop": "deny"}}"#);
    let exported = home.run(&["export", "opencode", "--hub", "--server", "db"]).success().json();
    assert_eq!(
        exported["mcp"]["clawmcp"],
        json!({"type": "local", "command": [crate::program(), "hub", "--server", "db", "--client", "opencode"],
            "environment": {"CLAWMCP_TOOL_FILTERS": r#"{"db":{"exclude":["drop"]}}"#}})
    );
    home.run(&["export", "zed", "--server", "othre"]).failure("did you mean `other`?");
    home.run(&["export", "zed", "--server", "off"]).failure("--enable");
}

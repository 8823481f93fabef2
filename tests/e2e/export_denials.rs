//! Moving to clawmcp gives no client a tool that it was denied.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_testkit::mcp::{self, Mock};
use clawmcp_testkit::{Client, TestHome};
use serde_json::{Value, json};

use crate::hub_client::{assert_not_offered, capable, command, home_with, tools};
use crate::{home, saved};

const VARIABLE: &str = "CLAWMCP_TOOL_FILTERS";

/// The filters in the hub's entry, and the warnings.
fn export(home: &TestHome, args: &[&str]) -> (Value, String) {
    let outcome = home.run(&[&["export", "--hub", "--write", "--json"], args].concat()).success();
    let report = outcome.json();
    let servers = report["config"].as_object().unwrap().values().next().unwrap();
    let filters = servers["clawmcp"]["env"][VARIABLE].as_str().unwrap_or("{}");
    (serde_json::from_str(filters).unwrap(), outcome.stderr)
}

#[test]
fn import_carries_each_clients_denials() {
    let claude = |rules: Value| json!({"permissions": {"deny": rules}}).to_string();
    let hides = |tools: &[&str]| json!({"exclude": tools});
    let policies = "[[rule]]\nmcpName = 'db'\ntoolName = ['read']\ndecision = 'allow'\npriority = 9\n\
        [[rule]]\ntoolName = 'mcp_db_*'\ndecision = 'deny'\npriority = 1\n";
    for (client, file, text, expected) in [
        (
            "claude",
            ".claude/settings.json",
            claude(json!(["mcp__db__drop", "Bash(rm *)"])),
            hides(&["drop"]),
        ),
        ("claude", ".claude/settings.local.json", claude(json!(["mcp__db"])), hides(&["*"])),
        ("claude", ".claude/settings.json", claude(json!(["mcp__*"])), hides(&["*"])),
        (
            "claude",
            ".claude/settings.json",
            claude(json!(["mcp__db__d*", "mcp__db2"])),
            hides(&["d*"]),
        ),
        ("claude", ".claude/settings.json", claude(json!(["mcp__dbx__drop", "Read"])), Value::Null),
        ("cursor", ".cursor/cli-config.json", claude(json!(["Mcp(*:drop*)"])), hides(&["drop*"])),
        ("gemini", ".gemini/policies/a.toml", policies.to_owned(), json!({"include": ["read"]})),
    ] {
        let home = home();
        for servers in [".claude.json", ".cursor/mcp.json", ".gemini/settings.json"] {
            home.write(servers, r#"{"mcpServers": {"db": {"command": "run"}}}"#);
        }
        home.write(file, &text);
        home.run(&["import", client]).success();
        assert_eq!(saved(&home)["db"]["toolFilter"], expected, "{text}");
    }
    let zed = json!({"tool_permissions": {"tools": {"mcp:db:a": {"default": "deny"}}},
        "profiles": {"write": {"context_servers": {"db": {"tools": {"b": false, "c": true}}}}}});
    for (file, key, mut root, expected) in [
        ("opencode.json", "mcp", json!({"permission": {"db_drop*": "deny"}}), hides(&["drop*"])),
        (
            "opencode.json",
            "mcp",
            json!({"permission": {"*": "deny", "db_a": "allow"}}),
            json!({"include": ["a"]}),
        ),
        (
            "opencode.json",
            "mcp",
            json!({"permission": {"db_a": "allow", "db_*": "deny"}}),
            hides(&["*"]),
        ),
        (".zed/settings.json", "context_servers", json!({"agent": zed}), hides(&["a", "b"])),
        (
            ".gemini/settings.json",
            "mcpServers",
            json!({"tools": {"exclude": ["mcp_db_a", "b"]}}),
            hides(&["a", "b"]),
        ),
    ] {
        let home = home();
        root[key] = json!({"db": {"command": "run"}});
        home.write(file, root.to_string());
        home.run(&["import"]).success();
        assert_eq!(saved(&home)["db"]["toolFilter"], expected, "{root}");
    }
}

#[test]
fn rules_that_no_filter_can_state_are_named() {
    let home = home();
    let other =
        home.write("other/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__db__far"]}}"#);
    let other = other.ancestors().nth(2).unwrap().to_str().unwrap();
    let root = json!({"mcpServers": {"db": {"command": "run"}}, "projects": {other: {}}});
    home.write(".claude.json", root.to_string());
    let hooks =
        ["mcp__db__.*", "mcp__(db|x)__put", "Bash", "mcp__.*"].map(|it| json!({"matcher": it}));
    let settings = json!({"hooks": {"PreToolUse": hooks},
        "permissions": {"ask": ["mcp__db__write", "mcp__x__y"], "deny": ["mcp__db__get(key:hunter2)"]}});
    home.write(".claude/settings.json", settings.to_string());
    let exported = |args| export(&home, args).1;
    let imported = home.run(&["import"]).success().stderr;
    for (warnings, has_general) in [(imported, true), (exported(&["claude"]), false)] {
        for rule in ["db__write", "db__get", "db__far", "db__.*", "(db|x)__put"] {
            assert!(warnings.contains(&format!("`mcp__{rule}` in")), "{rule} in {warnings}");
        }
        assert_eq!(warnings.contains("`mcp__.*`"), has_general);
        assert!(["Bash", "x__y", "hunter2"].iter().all(|it| !warnings.contains(it)), "{warnings}");
    }
    assert_eq!(saved(&home)["db"], json!({"command": "run"}));
}

#[test]
fn the_hub_keeps_a_denied_tool_from_that_client_only() {
    let mock = mcp::StdioMock::new(&mcp::Script::with_tools(["read", "drop_all", "fs.rm"]));
    let home = home_with(&json!({"db": mock.entry()}));
    let deny = json!({"permissions": {"deny": ["mcp__db__drop_all", "mcp__db__fs_rm"]}});
    home.write(".claude/settings.json", deny.to_string());
    let (filters, _) = export(&home, &["claude"]);
    assert_eq!(filters, json!({"db": {"exclude": ["drop_all", "fs_rm", "fs.rm"]}}));
    assert_eq!(saved(&home)["db"], mock.entry());

    let mut hub = command(&home, &[]);
    hub.env(VARIABLE, filters.to_string());
    let mut client = capable(Client::spawn(hub));
    assert_eq!(tools(&mut client), ["db__read"]);
    assert_not_offered(&mut client, "db__drop_all");
    home.finish(home.command().args(["probe", "db"]).env(VARIABLE, "{")).failure(VARIABLE);
}

#[test]
fn denials_in_entries_outlast_those_entries() {
    let run = json!({"command": "run"});
    let home = home_with(&json!({"a": run, "b": run, "c": run, "d": run}));
    home.write(
        ".codex/config.toml",
        "[mcp_servers]\na = { command = 'run', disabled_tools = ['rm'] }\n\
         b = { command = 'clawmcp', args = ['hub', '--server', 'b'], enabled_tools = ['b__ls'] }\n\
         c = { command = 'run', enabled = false }\n",
    );
    let expected =
        json!({"a": {"exclude": ["rm"]}, "b": {"include": ["ls"]}, "c": {"exclude": ["*"]}});
    assert_eq!(export(&home, &["codex"]).0, expected);
    let text = home.read(".codex/config.toml");
    let hub = &text[text.find("[mcp_servers.clawmcp]").unwrap()..];
    home.write(".codex/config.toml", format!("{hub}\n[mcp_servers.d]\nenabled = false\n"));
    assert_eq!(export(&home, &["codex"]).0, expected);
}

#[test]
fn search_does_not_get_round_a_rule_for_the_hubs_own_names() {
    let home = home_with(&json!({"db": mcp::entry(&["drop", "put"])}));
    let rules = json!({"deny": ["mcp__clawmcp__db__drop"], "ask": ["mcp__clawmcp__db__put"]});
    home.write(".claude/settings.json", json!({"permissions": rules}).to_string());
    assert_eq!(export(&home, &["claude"]), (json!({}), String::new()));
    let (filters, warnings) = export(&home, &["claude", "--search"]);
    assert_eq!(filters, json!({"db": {"exclude": ["drop"]}}));
    assert!(warnings.contains("`mcp__clawmcp__db__put`"), "{warnings}");
    assert!(home.read(".claude.json").contains("\"--search\""));
}

#[test]
fn unreadable_rules_stop_the_move() {
    let home = home();
    let before = r#"{"mcpServers": {"db": {"command": "run"}}}"#;
    home.write(".claude.json", before);
    home.write(".claude/settings.json", "{");
    home.run(&["import"]).failure("settings.json: 1:");
    home.run(&["export", "claude", "--hub", "--write"]).failure("settings.json: 1:");
    assert_eq!((saved(&home), &*home.read(".claude.json")), (json!({}), before));
}

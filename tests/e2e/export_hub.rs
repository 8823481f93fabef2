//! Exported entries that start clawmcp.

use clawmcp_testkit::mcp;
use serde_json::{Value, json};

use crate::home;

fn oauth() -> Value {
    json!({"url": "https://example.com/sse", "transport": "sse", "auth": "oauth",
        "toolFilter": {"include": ["read"]}, "requestTimeoutMs": 90_000})
}

/// No client can state this filter.
fn filtered() -> Value {
    let mut entry = mcp::entry(&["read"]);
    entry["toolFilter"] = json!({"exclude": ["write_*"]});
    entry
}

#[test]
fn the_entry_finds_the_same_config_from_a_bare_environment() {
    let mut entry = mcp::entry(&["a"]);
    entry["env"] = json!({"A": "${FROM_SHELL}", "B": "${FROM_FILE}", "C": "${UNSET}"});
    let config = json!({"mcp": {"servers": {"s": entry}}, "agents": {"entries": {"ops": {}}}});
    let home = home();
    home.write("my/config.json5", config.to_string());
    home.write(".openclaw-work/.env", "FROM_FILE=hunter1");
    let export = |agent| {
        let args = ["--profile", "work", "export", "claude", "--hub", "--agent", agent];
        let variables = [("OPENCLAW_CONFIG_PATH", "my/config.json5"), ("FROM_SHELL", "hunter2")];
        home.finish(home.command().args(args).envs(variables))
    };
    export("nobody").failure("no agent named `nobody`; it has: ops");
    let outcome = export("ops").success();
    assert_eq!(
        outcome.json()["mcpServers"],
        json!({"clawmcp": {
            "type": "stdio",
            "command": crate::program(),
            "args": ["--profile", "work", "hub", "--agent", "ops", "--client", "claude"],
            "env": {"OPENCLAW_CONFIG_PATH": "[HOME]/my/config.json5", "FROM_SHELL": "${FROM_SHELL}"},
        }})
    );
    assert!(outcome.mentions("variables set: FROM_SHELL\n") && !outcome.mentions("hunter"));
}

#[test]
fn codex_gets_no_server_through_the_hub_that_is_kept_from_it() {
    let home = home();
    let scoped = json!({"command": "run", "codex": {"agents": ["main"]}});
    home.write_servers(&json!({"-all": {"command": "run"}, "scoped": scoped}));
    let args = |extra: &[&str]| {
        let outcome = home.run(&[&["export", "codex", "--hub", "--json"], extra].concat());
        outcome.success().json()["config"]["mcp_servers"]["clawmcp"]["args"].take()
    };
    assert_eq!(args(&[]), json!(["hub", "--server=-all", "--client", "codex"]));
    assert_eq!(args(&["--agent", "main"]), json!(["hub", "--agent", "main", "--client", "codex"]));
    home.write_servers(&json!({"scoped": scoped}));
    assert_eq!(args(&[]), Value::Null);
}

#[test]
fn an_oauth_server_gets_connect_and_the_clients_own_filter_goes_on_matching() {
    let home = home();
    home.write_servers(&json!({"my.docs": oauth()}));
    let before =
        "[mcp_servers.\"my.docs\"]\nurl = \"https://example.com\"\ndisabled_tools = [\"a.b\"]\n";
    home.write(".codex/config.toml", before);
    home.run(&["export", "codex", "--write"]).success();
    assert!(home.run(&["export", "codex", "--write"]).success().mentions("Nothing to change"));
    let after = home.read(".codex/config.toml");
    for line in [
        r#"args = ["connect", "my.docs", "--client", "codex"]"#,
        r#"disabled_tools = ["a.b"]"#,
        "tool_timeout_sec = 90",
    ] {
        assert!(after.contains(line), "{after}");
    }
    assert!(!after.contains("url") && !after.contains("enabled_tools"), "{after}");
    let unknown = home.run(&["export", "claude", "--agent", "nobody"]).success();
    assert!(unknown.mentions("my.docs: left out: the config has no agent"), "{unknown}");
}

#[test]
fn an_entry_with_a_hub_of_its_own_is_left_as_it_is() {
    let home = home();
    home.write_servers(&json!({"docs": oauth()}));
    let before = r#"{"mcpServers": {"docs": {"command": "/old/clawmcp", "args": ["hub", "--server", "docs"]}}}"#;
    home.write(".claude.json", before);
    assert!(home.run(&["export", "claude", "--write"]).success().mentions("stays as it is"));
    assert_eq!(home.read(".claude.json"), before);
}

#[test]
fn codex_is_asked_to_pass_on_proxies_and_certificates() {
    let home = home();
    home.write_servers(&json!({"docs": filtered()}));
    for (flags, name) in [(&["--hub"][..], "clawmcp"), (&[], "docs")] {
        let report = home.run(&[&["export", "codex", "--json"], flags].concat()).success().json();
        let named = report["config"]["mcp_servers"][name]["env_vars"].as_array().unwrap();
        for variable in ["HTTPS_PROXY", "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"] {
            assert!(named.contains(&json!(variable)), "{report}");
        }
        assert_eq!(report["variables"], json!([]));
    }
}

#[test]
fn import_does_not_take_our_own_entries_back() {
    let home = home();
    home.write_servers(&json!({"docs": filtered()}));
    for client in ["claude", "codex", "gemini", "cursor", "vscode"] {
        home.run(&["export", client, "--write"]).success();
        let outcome = home.run(&["export", client, "--hub", "--write"]).success();
        assert!(outcome.mentions("added: clawmcp") && outcome.mentions("docs: now up to the hub"));
    }
    home.run(&["unset", "docs"]).success();
    let report = home.run(&["import", "--json"]).success().json();
    assert_eq!(report["servers"].as_array().unwrap().len(), 10);
    assert_eq!(crate::saved(&home), json!({}));
}

#[test]
fn a_shared_export_sends_every_server_through_the_service() {
    let home = home();
    home.write_servers(&json!({"s": mcp::entry(&["a"]), "-t": mcp::entry(&["b"])}));
    let exported = |flags: &[&str]| {
        let args = [&["export", "claude", "--shared"], flags].concat();
        home.run(&args).success().json()["mcpServers"].take()
    };
    let each = exported(&[]);
    assert_eq!(each["s"]["args"], json!(["connect", "s", "--shared", "--client", "claude"]));
    assert_eq!(
        each["-t"]["args"],
        json!(["connect", "--shared", "--client", "claude", "--", "-t"])
    );
    let hub =
        exported(&["--hub", "--server", "s", "--agent", "main", "--search", "--conversations"]);
    assert_eq!(
        hub["clawmcp"]["args"],
        json!([
            "hub",
            "--shared",
            "--server",
            "s",
            "--agent",
            "main",
            "--search",
            "--conversations",
            "--client",
            "claude"
        ])
    );
    home.run(&["export", "openclaw", "--shared"]).failure("--shared is for other clients");
}

#[test]
fn an_entry_keeps_its_clients_name_until_another_is_chosen() {
    for (target, file, entry) in [
        (&["claude", "--shared"][..], ".claude.json", "/mcpServers/s/args"),
        (&["claude", "--hub"], ".claude.json", "/mcpServers/clawmcp/args"),
        (&["opencode", "--shared"], ".config/opencode/opencode.json", "/mcp/s/command"),
        (&["openclaw", "s"], ".openclaw/openclaw.json", "/mcp/servers/s/args"),
    ] {
        let home = home();
        home.write_servers(&json!({"s": mcp::entry(&["a"])}));
        let export =
            |more: &[&str]| home.run(&[&["export", "--write"], target, more].concat()).success();
        let name = || crate::setup::read(&home, file).pointer(entry)?.as_array()?.last().cloned();
        export(&[]);
        assert_eq!(name(), Some(target[0].into()));
        export(&["--client", "Work"]);
        assert!(export(&[]).mentions("Nothing to change"), "{target:?}");
        assert_eq!(name(), Some("work".into()));

        let mut unnamed = crate::setup::read(&home, file);
        let words = unnamed.pointer_mut(entry).and_then(Value::as_array_mut).unwrap();
        words.truncate(words.len() - 2);
        home.write(file, unnamed.to_string());
        assert!(export(&[]).mentions("Nothing to change"), "{target:?}");
        export(&["--client", "home"]);
        assert_eq!(name(), Some("home".into()));
    }
}

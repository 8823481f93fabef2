//! `import`, from each client's own files.

use clawmcp_config::document;
use clawmcp_testkit::{Outcome, TestHome};
use serde_json::{Value, json};

const CODEX: &str = include_str!("fixtures/clients/codex.toml");
const VSCODE: &str = include_str!("fixtures/clients/vscode.jsonc");
const URL: &str = "https://example.com/mcp";

fn home() -> TestHome {
    let home = TestHome::new(crate::program());
    home.write("app/server.js", "");
    home
}

/// Imports from inside the project `app`.
fn import(home: &TestHome, args: &[&str]) -> Outcome {
    home.finish(home.command().current_dir(home.path().join("app")).arg("import").args(args))
}

fn saved(home: &TestHome) -> Value {
    document::parse(&home.read_config()).expect("the config is JSON5")["mcp"]["servers"].take()
}

#[test]
fn codex_names_become_references_in_any_encoding() {
    for text in [CODEX.to_owned(), format!("\u{feff}{}", CODEX.replace('\n', "\r\n"))] {
        let home = home();
        home.write(".codex/config.toml", text);
        import(&home, &["codex"]).success();
        let expected = json!({
            "files": {"command": "npx", "args": ["-y", "files", "$${HOME}"],
                "env": {"MODE": "fast", "FILES_TOKEN": "${FILES_TOKEN}"},
                "connectionTimeoutMs": 2500, "requestTimeoutMs": 90000,
                "toolFilter": {"exclude": ["delete"]}, "codex": {"defaultToolsApprovalMode": "prompt"}},
            "docs.site": {"url": "https://docs.example.com/mcp", "transport": "streamable-http",
                "headers": {"X-Team": "${TEAM}", "Authorization": "Bearer ${DOCS_TOKEN}"}, "enabled": false},
        });
        assert_eq!(saved(&home), expected);
        assert!(home.run(&["export", "codex", "--write"]).success().mentions("Nothing to change"));
    }
}

#[test]
fn each_client_is_read_in_its_own_terms() {
    let http = |rest: Value| {
        let mut entry = json!({"url": URL, "transport": "streamable-http"});
        entry.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        entry
    };
    for (file, key, theirs, ours) in [
        (
            ".claude.json",
            "mcpServers",
            json!({"type": "http", "url": URL, "timeout": 5000, "oauth": {"scopes": "a b"}}),
            http(json!({"requestTimeoutMs": 5000, "auth": "oauth", "oauth": {"scope": "a b"}})),
        ),
        (
            ".gemini/settings.json",
            "mcpServers",
            json!({"httpUrl": URL, "headers": {"K": "$KEY"}, "includeTools": ["a", "b*"]}),
            http(json!({"headers": {"K": "${KEY}"}, "toolFilter": {"include": ["a"]}})),
        ),
        (
            ".cursor/mcp.json",
            "mcpServers",
            json!({"url": "https://example.com/sse", "auth": {"scopes": ["a"]}}),
            json!({"url": "https://example.com/sse", "transport": "sse", "auth": "oauth", "oauth": {"scope": "a"}}),
        ),
        (
            ".codeium/windsurf/mcp_config.json",
            "mcpServers",
            json!({"serverUrl": URL, "headers": {"K": "${env:KEY}"}, "disabled": true}),
            http(json!({"headers": {"K": "${KEY}"}, "enabled": false})),
        ),
        (
            "app/.zed/settings.json",
            "context_servers",
            json!({"command": {"path": "run", "args": ["a"]}, "timeout": 5}),
            json!({"command": "run", "args": ["a"], "requestTimeoutMs": 5000}),
        ),
        (
            "app/opencode.jsonc",
            "mcp",
            json!({"type": "local", "command": ["run", "a"], "environment": {"K": "{env:KEY}"}}),
            json!({"command": "run", "args": ["a"], "env": {"K": "${KEY}"}}),
        ),
        (
            ".mcporter/mcporter.json",
            "mcpServers",
            json!({"base_url": URL, "bearerTokenEnv": "T", "allowedTools": []}),
            http(
                json!({"headers": {"Authorization": "Bearer ${T}"}, "toolFilter": {"exclude": ["*"]}}),
            ),
        ),
    ] {
        for args in [&[][..], &[&*format!("../{file}")]] {
            let home = home();
            home.write(file, json!({key: {"a": theirs}}).to_string());
            import(&home, args).success();
            let mut ours = ours.clone();
            if file.starts_with("app/") {
                ours["cwd"] = json!(home.path().join("app"));
                ours["clawmcp"] = json!({"projects": [ours["cwd"]]});
            }
            assert_eq!(saved(&home), json!({"a": ours}), "{file}");
        }
    }
}

#[test]
fn what_is_off_there_stays_off() {
    let home = home();
    let app = home.path().join("app");
    let run = json!({"command": "run"});
    let local = json!({"mcpServers": {"local": {"command": "node", "args": ["server.js"]}},
        "disabledMcpServers": ["claude"]});
    for (file, root) in [
        (
            ".claude.json",
            json!({"mcpServers": {"claude": run}, "projects": {app.to_str().unwrap(): local}}),
        ),
        (
            ".gemini/settings.json",
            json!({"mcpServers": {"g1": run, "g2": run}, "mcp": {"excluded": ["g1"]}}),
        ),
        (".gemini/mcp-server-enablement.json", json!({"g2": {"enabled": false}})),
        (
            ".config/opencode/opencode.json",
            json!({"mcp": {"o1": run, "o2": run}, "tools": {"o2_rm*": false}}),
        ),
        ("app/opencode.json", json!({"mcp": {"o1": {"enabled": false}}})),
    ] {
        home.write(file, root.to_string());
    }
    home.write("app/.codex/config.toml", "[mcp_servers.untrusted]\ncommand = 'run'\n");
    import(&home, &[]).success();
    let off = json!({"command": "run", "enabled": false});
    let here = json!({"projects": [app]});
    let off_here = json!({"command": "run", "enabled": false, "cwd": app, "clawmcp": here});
    let expected = json!({
        "local": {"command": "node", "args": ["server.js"], "cwd": app, "clawmcp": here},
        "claude": off, "untrusted": off_here, "g1": off, "g2": off, "o1": off_here,
        "o2": {"command": "run", "toolFilter": {"exclude": ["rm*"]}},
    });
    assert_eq!(saved(&home), expected);
}

#[test]
fn nothing_is_overwritten_and_a_second_import_changes_nothing() {
    let home = home();
    let before = "// mine\n{mcp: {servers: {taken: {command: 'mine'}}}}\n";
    home.write_config(before);
    let servers = json!({
        "taken": {"command": "theirs"},
        "new": {"command": "run", "env": {"API_KEY": "hunter2"}, "trust": true, "timeout": 5},
        "socket": {"type": "ws", "url": "wss://example.com"},
        "broken": {"command": "run", "args": "hunter2"},
        "masked": {"command": "run", "env": {"KEY": "__OPENCLAW_REDACTED__"}},
    });
    home.write("app/list.json", json!({"mcpServers": servers}).to_string());
    let statuses = |args: &[&str]| {
        let outcome = import(&home, &[&["list.json", "--json"], args].concat()).success();
        assert!(!outcome.mentions("hunter2"), "{outcome}");
        let report = outcome.json();
        report["servers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["status"].clone())
            .collect::<Value>()
    };
    let first = json!(["conflict", "added", "skipped", "skipped", "skipped"]);
    assert_eq!(statuses(&["--dry-run"]), first);
    let preview = import(&home, &["list.json", "--dry-run"]).success();
    assert!(preview.mentions("new: not carried over: `trust`, `timeout`"), "{preview}");
    assert!(preview.mentions("differs in `command`") && preview.mentions("`args` must be a list"));
    assert_eq!(home.read_config(), before);

    assert_eq!(statuses(&[]), first);
    let after = home.read_config();
    assert!(after.starts_with("// mine\n"));
    let new = json!({"command": "run", "env": {"API_KEY": "hunter2"}});
    assert_eq!(saved(&home), json!({"taken": {"command": "mine"}, "new": new}));
    assert_eq!(statuses(&[])[1], "unchanged");
    assert_eq!(home.read_config(), after);
}

#[test]
fn a_broken_file_costs_only_itself() {
    let home = home();
    home.write(".cursor/mcp.json", "{");
    home.write("app/.vscode/mcp.json", VSCODE);
    let outcome = import(&home, &[]).failure("mcp.json: 1:");
    assert!(outcome.mentions("`env.KEY` was typed in at a prompt"), "{outcome}");
    assert_eq!(saved(&home)["search"]["env"], json!({"KEY": "${API_KEY}", "PORT": "80"}));
}

#[test]
fn a_wrong_source_is_refused_with_its_cause() {
    let home = home();
    home.write("app/other.json", "{\"name\": 1}");
    home.write("app/deep.toml", format!("a = {}", "[".repeat(10_000)));
    let huge = std::fs::File::create(home.path().join("app/huge.json")).unwrap();
    huge.set_len(64 * 1024 * 1024 + 1).unwrap();
    for (source, cause) in [
        ("cursur", "did you mean `cursor`?"),
        ("gone.json", "no such file"),
        ("other.json", "it has no servers"),
        ("deep.toml", "line 1"),
        ("huge.json", "larger than the limit"),
    ] {
        import(&home, &[source]).failure(cause);
    }
    assert!(import(&home, &[]).success().mentions("Found no MCP servers"));
    assert!(!home.config_path().exists());
}

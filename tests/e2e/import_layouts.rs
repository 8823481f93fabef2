//! `import` of snippets, and of files in each place and layout that clients accept.

use std::fs::File;

use clawmcp_testkit::{Outcome, TestHome};
use serde_json::{Value, json};

use crate::{home, saved};

const URL: &str = "https://example.com/mcp";

fn paste(home: &TestHome, text: &str, args: &[&str]) -> Outcome {
    let input = File::open(home.write("pasted", text)).expect("it was just written");
    home.finish(home.command().args(["import", "-"]).args(args).stdin(input))
}

fn under_home(path: &str) -> Value {
    json!(format!("[HOME]/{path}"))
}

#[test]
fn a_snippet_is_read_as_a_readme_shows_it() {
    let entry = r#"{"command": "npx", "args": ["-y", "notes"]}"#;
    for snippet in [
        r#"{"mcpServers": {"notes": ENTRY}}"#,
        "\u{feff}```json\r\n{\"servers\": {\"notes\": ENTRY}}\r\n```\r\n",
        r#""mcpServers": {"notes": ENTRY}"#,
        r#""notes": ENTRY, // and your others"#,
        r#"{"mcp": {"servers": {"notes": ENTRY}}}"#,
        r#"{"name": "notes", "command": "npx", "args": ["-y", "notes"]}"#,
        "[mcp_servers.notes]\ncommand = 'npx'\nargs = ['-y', 'notes']",
    ] {
        let home = home();
        paste(&home, &snippet.replace("ENTRY", entry), &[]).success();
        let expected = json!({"notes": {"command": "npx", "args": ["-y", "notes"]}});
        assert_eq!(saved(&home), expected, "{snippet}");
    }
    let home = home();
    let copilot = json!({"local": {"type": "local", "command": "run", "env": {"K": "${K}"}}});
    home.write("saved.json", format!("```json\n{copilot}\n```\n"));
    home.run(&["import", "saved.json"]).success();
    assert_eq!(saved(&home)["local"], json!({"command": "run", "env": {"K": "${K}"}}));
    paste(&home, entry, &[]).failure("--server NAME");
    paste(&home, "", &[]).failure("it has no servers");
    paste(&home, "```\n{\"a\": }", &[]).failure("2:");
    paste(&home, entry, &["--server", "mine"]).success();
    assert_eq!(saved(&home)["mine"]["command"], "npx");
}

#[test]
fn server_takes_only_those_named() {
    let home = home();
    let run = json!({"command": "run"});
    home.write(".cursor/mcp.json", json!({"mcpServers": {"notes": run, "b": run}}).to_string());
    home.run(&["import", "--server", "b", "--server", "ntoes"]).failure("did you mean `notes`?");
    home.run(&["import", "--server", "notes"]).success();
    assert_eq!(saved(&home), json!({"notes": run}));
}

#[test]
fn each_client_looks_as_far_up_as_it_does_and_starts_in_the_project() {
    let home = home();
    let npm = json!({"command": "npm", "args": ["run", "mcp"]});
    for (file, key, name) in [
        ("top/.mcp.json", "mcpServers", "claude"),
        ("top/.cursor/mcp.json", "mcpServers", "outside"),
        ("top/repo/.cursor/mcp.json", "mcpServers", "cursor"),
        ("top/repo/.vscode/mcp.json", "servers", "vscode"),
        ("top/repo/.gemini/settings.json", "mcpServers", "gemini"),
        ("top/repo/.opencode/opencode.json", "mcp", "opencode"),
        (".config/opencode/config.json", "mcp", "user"),
        (
            "local/Packages/Claude_x1/LocalCache/Roaming/Claude/claude_desktop_config.json",
            "mcpServers",
            "desktop",
        ),
    ] {
        home.write(file, json!({key: {name: npm}}).to_string());
    }
    home.write("top/repo/.codex/config.toml", "[mcp_servers.codex]\ncommand = 'run'");
    home.write("top/repo/.cursor/cli.json", r#"{"permissions": {"deny": ["Mcp(cursor:rm)"]}}"#);
    home.write("top/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__claude__rm"]}}"#);
    home.write("top/repo/.git", "");
    let inside = home.write("top/repo/src/file", "").with_file_name("");
    let mut import = home.command();
    import.arg("import").current_dir(inside).env("LOCALAPPDATA", home.path().join("local"));
    home.finish(&mut import).success();
    let servers = saved(&home);
    let cwds = servers.as_object().unwrap().iter().map(|(name, it)| (name, it["cwd"].clone()));
    let repo = under_home("top/repo");
    assert_eq!(
        cwds.collect::<Value>(),
        json!({"claude": under_home("top"), "codex": repo, "cursor": repo, "vscode": repo,
            "opencode": repo, "user": null, "desktop": null})
    );
    for name in ["cursor", "claude"] {
        assert_eq!(servers[name]["toolFilter"], json!({"exclude": ["rm"]}), "{name}");
    }
}

#[test]
fn a_files_name_does_not_settle_its_layout() {
    let servers = json!({"notes": {"command": "run"}, "url": {"command": "run"}});
    for root in [
        servers.clone(),
        json!({"servers": servers}),
        json!({"mcpServers": {}, "mcp": {"servers": servers}}),
    ] {
        for source in ["claude", ".mcp.json"] {
            let home = home();
            home.write(".mcp.json", root.to_string());
            home.run(&["import", source]).success();
            let entry =
                json!({"command": "run", "cwd": "[HOME]", "clawmcp": {"projects": ["[HOME]"]}});
            assert_eq!(saved(&home), json!({"notes": entry, "url": entry}), "{root}");
        }
    }
    let home = home();
    home.write(".claude.json", r#"{"statusLine": {"command": "date"}, "tips": {}}"#);
    home.write(".gemini/settings.json", r#"{"mcp": {"excluded": ["a"]}}"#);
    assert!(home.run(&["import"]).success().mentions("Found no MCP servers"));
}

#[test]
fn opencode_2_is_read_in_its_own_terms() {
    let db = json!({"type": "local", "command": ["db"], "environment": {"KEY": "{env:DB_KEY}"},
        "timeout": {"startup": 5000, "request": 9000}});
    let denial = json!({"action": "db_drop*", "resource": "*", "effect": "deny"});
    let root = json!({"mcp": {"timeout": {}, "servers": {"db": db}}, "permissions": [denial]});
    let lower = json!({"mcp": {"servers": {"db": {"command": ["old"], "disabled": true}}}});
    for source in ["opencode", "opencode.json", "copy.json"] {
        let home = home();
        home.write(".config/opencode/opencode.json", lower.to_string());
        home.write("opencode.json", root.to_string());
        home.write("copy.json", root.to_string());
        home.run(&["import", source]).success();
        let mut db = json!({"command": "db", "env": {"KEY": "${DB_KEY}"}, "connectionTimeoutMs": 5000,
            "requestTimeoutMs": 9000, "toolFilter": {"exclude": ["drop*"]}});
        if source != "copy.json" {
            db["cwd"] = "[HOME]".into();
            db["clawmcp"] = json!({"projects": ["[HOME]"]});
        }
        assert_eq!(saved(&home), json!({"db": db}), "{source}");
    }
}

#[test]
fn an_optional_value_costs_only_itself() {
    for (theirs, ours, said) in [
        (
            json!({"default_tools_approval_mode": "writes"}),
            json!({"codex": {"defaultToolsApprovalMode": "prompt"}}),
            "becomes `prompt`",
        ),
        (
            json!({"tool_timeout_sec": 0, "startup_timeout_sec": "2"}),
            json!({"connectionTimeoutMs": 2000}),
            "a timeout",
        ),
        (
            json!({"sslVerify": "ca.pem", "enabled": "true", "type": " HTTP "}),
            json!({}),
            "`sslVerify`",
        ),
        (
            json!({"oauth": {"redirectUri": "app://back", "scope": "a"}}),
            json!({"auth": "oauth", "oauth": {"scope": "a"}}),
            "`redirectUrl`",
        ),
        (
            json!({"oauth": {"clientId": "app", "clientSecret": "hunter2", "callbackPort": 8080}}),
            json!({"auth": "oauth", "clawmcp": {"clientId": "app"},
                "oauth": {"redirectUrl": "http://localhost:8080/callback"}}),
            "clawmcp login a",
        ),
    ] {
        let (home, mut theirs, mut ours) = (home(), theirs, ours);
        (theirs["url"], ours["url"]) = (URL.into(), URL.into());
        ours["transport"] = "streamable-http".into();
        let outcome = paste(&home, &json!({"a": theirs}).to_string(), &[]).success();
        assert!(outcome.mentions(said) && !outcome.mentions("hunter2"), "{outcome}");
        assert_eq!(saved(&home), json!({"a": ours}));
    }
}

#[test]
fn only_mcporter_takes_a_command_line_for_a_command() {
    let (mcporter, desktop) = (".mcporter/mcporter.json", "claude_desktop_config.json");
    for (file, theirs, words) in [
        (
            mcporter,
            json!({"command": "npx -y 'a b' ${KEY}"}),
            json!(["npx", ["-y", "a b", "${KEY}"]]),
        ),
        (mcporter, json!({"command": "my run", "args": ["a"]}), json!(["my run", ["a"]])),
        (mcporter, json!({"command": "./my tools/run"}), json!(["./my tools/run", null])),
        (desktop, json!({"command": "my run"}), json!(["my run", null])),
    ] {
        let home = crate::home();
        home.write(".mcporter/my tools/run", "");
        home.write(file, json!({"mcpServers": {"a": theirs}}).to_string());
        home.run(&["import", file]).success();
        let ours = &crate::saved(&home)["a"];
        assert_eq!(json!([ours["command"], ours["args"]]), words);
    }
}

//! `export`, printed and merged into a client's file.

use clawmcp_config::document;
use clawmcp_config::redact::SENTINEL;
use clawmcp_testkit::TestHome;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock};
use serde_json::{Value, json};

use crate::hub_client::home_with;

const CLIENTS: [&str; 5] = ["claude", "codex", "gemini", "cursor", "vscode"];
const CODEX: &str = include_str!("fixtures/clients/codex.toml");
const VSCODE: &str = include_str!("fixtures/clients/vscode.jsonc");

/// The exported entries, and the warnings.
fn export(home: &TestHome, args: &[&str]) -> (Value, String) {
    let outcome = home.run(&[&["export", "--json"], args].concat()).success();
    let key = match args[0] {
        "codex" => "mcp_servers",
        "vscode" => "servers",
        _ => "mcpServers",
    };
    (outcome.json()["config"][key].take(), outcome.stderr)
}

#[test]
fn each_client_gets_its_own_keys() {
    let home = home_with(&json!({
        "local": {"command": "run", "env": {"TOKEN": "${TOKEN}", "PORT": 80}, "timeout": 1.5,
            "codex": {"defaultToolsApprovalMode": "approve"}},
        "web": {"url": "https://example.com/mcp", "type": "http",
            "headers": {"Authorization": "Bearer ${T}", "X-Team": "${TEAM}", "X-Mode": "a"}},
        "off": {"command": "run", "enabled": false},
    }));
    let url = "https://example.com/mcp";
    let local =
        |token| json!({"type": "stdio", "command": "run", "env": {"TOKEN": token, "PORT": "80"}});
    let mut timed = local("${TOKEN}");
    timed["timeout"] = 1500.into();
    let plain = json!({"Authorization": "Bearer ${T}", "X-Team": "${TEAM}", "X-Mode": "a"});
    let prefixed =
        json!({"Authorization": "Bearer ${env:T}", "X-Team": "${env:TEAM}", "X-Mode": "a"});
    for (client, local, web) in [
        ("claude", timed.clone(), json!({"type": "http", "url": url, "headers": plain})),
        ("gemini", timed, json!({"type": "http", "url": url, "headers": plain})),
        ("cursor", local("${env:TOKEN}"), json!({"url": url, "headers": prefixed})),
        ("vscode", local("${env:TOKEN}"), json!({"type": "http", "url": url, "headers": prefixed})),
        (
            "codex",
            json!({"command": "run", "env": {"PORT": "80"}, "env_vars": ["TOKEN"],
                "tool_timeout_sec": 1.5, "default_tools_approval_mode": "approve"}),
            json!({"url": url, "bearer_token_env_var": "T", "http_headers": {"X-Mode": "a"},
                "env_http_headers": {"X-Team": "TEAM"}}),
        ),
    ] {
        assert_eq!(export(&home, &[client]).0, json!({"local": local, "web": web}), "{client}");
    }
    assert!(home.run(&["export", "VSCode"]).success().json()["servers"]["web"].is_object());
    assert!(home.run(&["export", "codex"]).success().stdout.starts_with("[mcp_servers.local]\n"));
}

#[test]
fn secrets_become_references_unless_asked_for() {
    let home = home_with(&json!({
        "a": {"command": "run", "env": {"API_KEY": "hunter1", "OTHER_KEY": "${FROM_FILE}"}},
        "b": {"command": "run", "env": {"API_KEY": "hunter2"}},
        "pasted": {"command": "run", "env": {"API_KEY": SENTINEL}},
        "c": {"command": "run", "args": ["--token", "hunter3"]},
        "d": {"url": "https://example.com/mcp?key=hunter4", "transport": "streamable-http"},
        "e": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer hunter5"}},
    }));
    home.write(".openclaw/.env", "FROM_FILE=hunter6\n");
    for client in CLIENTS {
        let printed = home.run(&["export", client]).success();
        let written = home.run(&["export", client, "--write", "--file", client]).success();
        let all = format!("{printed}{written}{}", home.read(client));
        assert!(!all.contains("hunter") && !all.contains(SENTINEL), "{all}");
        let shown = home.run(&["export", client, "--with-secrets"]).success();
        assert!((1..=6).all(|n| shown.stdout.contains(&format!("hunter{n}"))), "{shown}");
    }
    let (claude, warnings) = export(&home, &["claude"]);
    assert_eq!(claude["b"]["env"]["API_KEY"], "${B_API_KEY}");
    assert_eq!(claude["c"]["args"], json!(["--token", "${C_SECRET}"]));
    assert_eq!(claude["d"]["url"], "https://example.com/mcp?key=${D_SECRET}");
    assert_eq!(claude["e"]["headers"]["Authorization"], "Bearer ${E_TOKEN}");
    assert!(warnings.contains("e: set E_TOKEN to the token in `headers.Authorization`"));

    let (codex, warnings) = export(&home, &["codex"]);
    for name in ["a", "c", "d", "pasted"] {
        assert_eq!(codex[name]["args"], json!(["connect", name, "--client", "codex"]));
    }
    assert_eq!(codex["b"]["env_vars"], json!(["API_KEY"]));
    assert!(warnings.contains("Codex would give it another server's API_KEY"), "{warnings}");
}

#[test]
fn a_filter_with_globs_is_spelt_out_after_a_probe() {
    let mock = StdioMock::new(&Script::with_tools(["read_a", "read_secret", "write_a", "stat"]));
    let filter = json!({"include": ["read_*", "stat"], "exclude": ["*_secret"]});
    let home = home_with(&json!({"fs": mock.entry_with(json!({"toolFilter": filter}))}));
    assert_eq!(
        export(&home, &["codex"]).0["fs"]["args"],
        json!(["connect", "fs", "--client", "codex"])
    );
    assert_eq!(
        export(&home, &["claude", "--probe"]).0["fs"]["args"],
        json!(["connect", "fs", "--client", "claude"])
    );
    assert!(mock.received().is_empty());

    for (client, key) in [("codex", "enabled_tools"), ("gemini", "includeTools")] {
        let (servers, warnings) = export(&home, &[client, "--probe", "--with-secrets"]);
        assert_eq!((&servers["fs"][key], &*warnings), (&json!(["read_a", "stat"]), ""));
    }
}

#[test]
fn connect_takes_the_place_of_an_entry_that_would_be_broken_or_less_safe() {
    let web = json!({"url": "https://example.com/mcp", "transport": "streamable-http"});
    let run = json!({"command": "run"});
    let cases: [(&Value, Value, &[&str]); 13] = [
        (&run, json!({}), &[]),
        (&run, json!({"cwd": "/srv"}), &["claude", "cursor"]),
        (&run, json!({"toolFilter": {"exclude": ["a"]}}), &["claude", "cursor", "vscode"]),
        (&run, json!({"toolFilter": {"exclude": ["a*"]}}), &CLIENTS),
        (&run, json!({"toolFilter": {"include": ["*"]}}), &[]),
        (&run, json!({"args": ["${DIR}"]}), &["codex"]),
        (&run, json!({"args": ["${DIR:-/srv}"]}), &CLIENTS),
        (&run, json!({"args": ["$${DIR}"]}), &["claude", "gemini", "cursor", "vscode"]),
        (&web, json!({"auth": "oauth"}), &CLIENTS),
        (&web, json!({"sslVerify": false}), &CLIENTS),
        (&web, json!({"clientCert": "/a.pem", "clientKey": "/a.key"}), &CLIENTS),
        (&web, json!({"transport": "sse"}), &["codex"]),
        (&web, json!({"headers": {"X-Team": "team-${TEAM}"}}), &["codex"]),
    ];
    let entry = |(base, extra, _): &(&Value, Value, &[&str])| -> Value {
        let members = [base, extra].into_iter().flat_map(|it| it.as_object().unwrap().clone());
        members.collect()
    };
    let home =
        home_with(&cases.iter().enumerate().map(|(n, it)| (format!("s{n}"), entry(it))).collect());
    for client in CLIENTS {
        let (servers, _) = export(&home, &[client]);
        for (n, (_, extra, connected)) in cases.iter().enumerate() {
            let name = format!("s{n}");
            let connects = servers[&name]["args"] == json!(["connect", name, "--client", client]);
            assert!(servers[&name].is_object(), "{client} {extra}");
            assert_eq!(connects, connected.contains(&client), "{client} {extra}");
        }
    }
}

#[test]
fn codex_gets_only_what_is_for_the_agent_and_can_work() {
    let home = home_with(&json!({
        "all": {"url": "https://example.com/mcp", "auth": "oauth", "oauth": {"scope": "a b"}},
        "scoped": {"command": "run", "codex": {"agents": ["Main"]}},
        "blank": {"command": "run", "codex": {"agents": []}},
        "old": {"url": "https://example.com/events", "transport": "sse"},
    }));
    for (args, expected) in [
        (&["codex"][..], &["all", "old"][..]),
        // `connect` could not apply the policy of an agent that the config lacks.
        (&["codex", "--agent", "other"], &["all"]),
        (&["codex", "--agent", "main"], &["all", "scoped", "old"]),
        (&["claude"], &["all", "scoped", "old"]),
    ] {
        let (servers, warnings) = export(&home, &[args, &["--with-secrets"]].concat());
        assert_eq!(servers.as_object().unwrap().keys().collect::<Vec<_>>(), expected);
        assert!(warnings.contains("blank: left out") && warnings.contains("sign in by itself"));
    }
    assert_eq!(export(&home, &["codex", "--with-secrets"]).0["all"]["scopes"], json!(["a", "b"]));
}

#[test]
fn writing_toml_keeps_the_rest_in_any_encoding() {
    let home = home_with(&json!({
        "files": {"url": "https://example.com/mcp", "transport": "streamable-http"},
        "new": {"command": "run"},
        "docs.site": {"command": "run", "enabled": false},
    }));
    let encodings: [fn(&str) -> String; 2] =
        [str::to_owned, |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    let expected = CODEX
        .replace("command = \"npx\"\nargs = [\"-y\", \"files\", \"${HOME}\"]\n", "")
        .replace("env_vars = [\"FILES_TOKEN\"]\n", "")
        .replace("\n[mcp_servers.files.env]\nMODE = \"fast\"", "url = \"https://example.com/mcp\"")
        + "\n[mcp_servers.new]\ncommand = \"run\"\n";
    for encode in encodings {
        home.write(".codex/config.toml", encode(CODEX));
        let outcome = home.run(&["export", "codex", "--write"]).success();
        assert!(outcome.mentions("updated: files") && outcome.mentions("docs.site: not exported"));
        assert_eq!(home.read(".codex/config.toml"), encode(&expected));
        assert!(home.run(&["export", "codex", "--write"]).success().mentions("Nothing to change"));
    }
    let backups = std::fs::read_dir(home.path().join(".openclaw/clawmcp/replaced")).unwrap();
    assert!(backups.map(|copy| home.read(copy.unwrap().path())).any(|text| text == CODEX));
}

#[test]
fn writing_json_keeps_comments_and_other_entries() {
    let home = home_with(&json!({"new": {"command": "run"}}));
    home.write(".vscode/mcp.json", VSCODE);
    home.run(&["export", "vscode", "--write", "--project"]).success();
    let text = home.read(".vscode/mcp.json");
    assert!(VSCODE.lines().all(|line| text.contains(line)), "{text}");
    assert_eq!(document::parse(&text).unwrap()["servers"]["new"]["command"], "run");

    for before in ["", "{}", "{\"numStartups\": 1766689561123}"] {
        home.write(".claude.json", before);
        home.run(&["export", "claude", "--write"]).success();
        let strict: Value = serde_json::from_str(&home.read(".claude.json")).unwrap();
        assert_eq!(strict["mcpServers"]["new"]["type"], "stdio");
    }
}

#[test]
fn a_broken_file_is_named_and_left_alone() {
    let home = home_with(&json!({"new": {"command": "run"}}));
    for (client, text, cause) in [
        ("codex", "a = 1\ntoken = hunter2\n", "file: line 2"),
        ("codex", "mcp_servers = 1", "must hold servers by name"),
        ("cursor", "{\"token\": hunter2}", "file: 1:"),
        ("cursor", "[]", "expected an object"),
    ] {
        home.write("file", text);
        let outcome = home.run(&["export", client, "--write", "--file", "file"]).failure(cause);
        assert!(!outcome.mentions("hunter2"));
        assert_eq!(home.read("file"), text);
    }
}

#[test]
fn a_read_only_file_is_left_alone() {
    let home = home_with(&json!({"s": {"command": "node"}}));
    let file = home.write("theirs.json", "{}");
    let mut permissions = file.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&file, permissions).unwrap();
    home.run(&["export", "cursor", "--file", "theirs.json"]).failure("read-only");
    assert_eq!(home.read("theirs.json"), "{}");
}

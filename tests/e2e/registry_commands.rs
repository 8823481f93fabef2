//! The registry's commands, as a user meets them.

use clawmcp_testkit::mcp::{self, HttpMock, Mock, Script};
use serde_json::json;

use crate::{home, saved};

#[test]
fn add_probes_saves_and_shows_the_tools() {
    let home = home();
    let entry = mcp::entry(&["search", "read_page", "admin_reset"]);
    let mut add = home.command();
    add.args([
        "add",
        "docs",
        "--exclude",
        "admin_*",
        "--command",
        entry["command"].as_str().unwrap(),
    ]);
    for arg in entry["args"].as_array().unwrap() {
        add.args(["--arg", arg.as_str().unwrap()]);
    }
    insta::assert_snapshot!(home.finish(&mut add));
    assert_eq!(
        home.run(&["probe", "--json"]).success().json()["tools"],
        json!(["docs__read_page", "docs__search"])
    );
    home.finish(&mut add).failure("exists already");
}

#[test]
fn add_writes_down_the_transport_that_it_found() {
    let home = home();
    for (server, transport) in [
        (HttpMock::start(Script::with_tools(["a"])), "streamable-http"),
        (HttpMock::start(Script::with_tools(["a"])).legacy(), "sse"),
    ] {
        let added = home
            .run(&["add", transport, "--json", "--url", server.entry()["url"].as_str().unwrap()])
            .success()
            .json();
        assert_eq!(added["probe"]["tools"], json!([format!("{transport}__a")]));
        assert_eq!(saved(&home)[transport]["transport"], transport);
    }
}

#[test]
fn a_failed_probe_saves_nothing() {
    let home = home();
    home.run(&["add", "a", "--command", "npx -y thing"]).failure("move its arguments to `args`");
    assert!(!home.config_path().exists());

    home.write_servers(&json!({"a": mcp::entry(&["a"])}));
    let before = home.read_config();
    home.run(&["configure", "a", "--cwd", "absent", "--probe"]).failure("is not a directory");
    assert_eq!(home.read_config(), before);
}

#[test]
fn bad_requests_name_their_cause_and_change_nothing() {
    let home = home();
    home.write_servers(
        &json!({"memory": {"command": "m"}, "off": {"command": "o", "enabled": false}}),
    );
    let before = home.read_config();
    for (args, cause) in [
        (&["show", "memry"][..], "did you mean `memory`?"),
        (&["unset", "Memory"], "did you mean `memory`?"),
        (&["lst"], "'list'"),
        (&["probe", "off"], "configure off --enable"),
        (&["add", "a"], "--command"),
        (&["add", "a", "--command", "c", "--url", "http://h"], "not both"),
        (&["add", "a", "--url", "example.com"], "expected an http"),
        (&["add", "a", "--command", "c", "--env", "NOVALUE"], "KEY=VALUE"),
        (&["add", "a", "--command", "c", "--timeout", "-1"], "positive number"),
        (&["add", "a", "--command", "c", "--timeout", "inf"], "positive number"),
        (&["add", " ", "--command", "c"], "needs a name"),
        (&["set", "a", "{command: 'c'}"], "double quotes"),
        (&["set", "a", "[]"], "expected object"),
        (&["set", "a", r#"{"mcpServers":{"a":{"command":"c"}}}"#], "clawmcp import"),
        (&["set", "a", r#"{"command":"c","codex":{"agents":[]}}"#], "must not be empty"),
        (
            &["set", "a", r#"{"command":"c","env":{"K":"__OPENCLAW_REDACTED__"}}"#],
            "matches no stored value",
        ),
        (&["configure", "memory", "--enable", "--disable"], "cannot be used with"),
        (&["configure", "memory", "--url", "http://h"], "runs a command"),
        (&["tools", "memory"], "--include"),
        (&["config", "set", "gateway.port", "1"], "only paths under `mcp`"),
        (&["config", "get", "gateway"], "only paths under `mcp`"),
        (&["config", "set", "mcp.apps.enabled", "yes"], "expected boolean"),
        (&["config", "set", "mcp.apps.enable", "true"], "did you mean `enabled`?"),
        (&["config", "set", "mcp.servers.memory.cwd", "bare", "--strict-json"], "not JSON"),
        (&["config", "unset", "mcp.apps"], "is not set"),
        (&["list", "--json", "--wide"], "cli_error"),
    ] {
        home.run(args).failure(cause);
        assert_eq!(home.read_config(), before, "{args:?}");
    }
}

#[test]
fn configure_changes_only_what_it_is_given() {
    let home = home();
    home.write_servers(&json!({
        "local": {"command": "c", "args": ["old"], "env": {"KEEP": "${K}", "DROP": 1}, "timeout": 5},
        "remote": {"url": "http://old", "headers": {"authorization": "old", "X-Drop": "1"}},
        "override": {"enabled": false},
    }));
    home.run(&[
        "configure",
        "local",
        "--arg",
        "--new",
        "--env",
        "A=b=c",
        "--unset-env",
        "DROP",
        "--connect-timeout",
        "0.5",
    ])
    .success();
    home.run(&[
        "configure",
        "remote",
        "--url",
        "http://new",
        "--header",
        "Authorization: Bearer x=",
        "--unset-header",
        "x-drop",
    ])
    .success();
    home.run(&["configure", "override", "--enable"]).success();
    assert_eq!(
        saved(&home),
        json!({
            "local": {"command": "c", "args": ["--new"], "env": {"KEEP": "${K}", "A": "b=c"}, "requestTimeoutMs": 5000, "connectionTimeoutMs": 500},
            "remote": {"url": "http://new", "headers": {"Authorization": "Bearer x="}},
        })
    );
}

#[test]
fn config_reaches_any_path() {
    let home = home();
    home.run(&["config", "set", r#"mcp.servers["my.docs"]"#, "{command: 'c', args: ['a']}"])
        .success();
    home.run(&["config", "set", r#"mcp.servers["my.docs"].args[1]"#, "--flag"]).success();
    home.run(&["config", "set", r#"mcp.servers["my.docs"].cwd"#, "//host/share"]).success();
    home.run(&["config", "unset", r#"mcp.servers["my.docs"].args[0]"#]).success();
    assert_eq!(
        saved(&home),
        json!({"my.docs": {"command": "c", "args": ["--flag"], "cwd": "//host/share"}})
    );
    assert_eq!(
        home.run(&["config", "get", r#"mcp.servers["my.docs"].command"#]).success().stdout,
        "c\n"
    );
    assert_eq!(home.run(&["config", "schema"]).success().json()["title"], "mcp");
}

#[test]
fn older_spellings_are_read_reported_and_repaired() {
    let home = home();
    home.write_servers(&json!({"a": {"url": "http://h", "type": "http", "timeout": 20, "connectTimeout": 5, "disabled": true}}));
    let status = home.run(&["status", "--json"]).success().json();
    let server = &status["servers"][0];
    assert_eq!(
        json!([
            server["launch"],
            server["requestTimeoutMs"],
            server["connectionTimeoutMs"],
            server["enabled"]
        ]),
        json!(["streamable-http http://h", 20000, 5000, false])
    );
    assert_eq!(
        home.run(&["config", "validate", "--json"]).failure("doctor --fix").json()["valid"],
        false
    );
    home.run(&["doctor", "--fix"]).success();
    assert_eq!(home.run(&["config", "validate", "--json"]).success().json()["valid"], true);
    assert_eq!(home.run(&["status", "--json"]).json(), status);
}

#[test]
fn doctor_explains_each_problem() {
    let home = home();
    let program = mcp::program();
    home.write_servers(&json!({
        "typo": {"comand": "c"},
        "missing": {"command": "no-such-program", "cwd": "~/work"},
        "variables": {"command": program, "env": {"NODE_OPTIONS": "x", "A_TOKEN": "literal", "B_TOKEN": "${UNSET}", "C_TOKEN": "$BARE"}},
        "tls": {"url": "https://h", "sslVerify": false, "clientCert": "absent.pem"},
    }));
    let said = home.run(&["doctor"]).to_string();
    insta::assert_snapshot!(said.replace(clawmcp_config::HOME_REFERENCE, "${HOME}"));
}

#[test]
fn doctor_connects_only_when_asked_and_then_checks_filters() {
    let (home, server) = (home(), HttpMock::start(Script::with_tools(["search", "read_page"])));
    home.write_servers(&json!({"docs": server.entry_with(json!({"toolFilter": {"include": ["serach", "read_*"]}}))}));
    for args in [&["doctor"][..], &["doctor", "--fix"], &["status", "-v"], &["security", "audit"]] {
        home.run(args).success();
    }
    assert_eq!(server.received().len(), 0);
    let report = home.run(&["doctor", "docs", "--probe", "--json"]).success().json();
    assert_eq!(
        report["servers"][0]["issues"][0]["message"],
        "`serach` in toolFilter.include matches no tool; did you mean `search`?"
    );
}

#[cfg(unix)]
#[test]
fn the_audit_finds_each_risk() {
    use std::os::unix::fs::PermissionsExt;

    let home = home();
    let checks = || {
        let report = home.run(&["security", "audit", "--json"]).success().json();
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["checkId"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    home.run(&[
        "set",
        "fine",
        r#"{"url":"http://127.0.0.1/mcp","headers":{"Authorization":"Bearer ${T}"}}"#,
    ])
    .success();
    assert_eq!(checks(), [""; 0]);

    home.run(&["set", "risky", r#"{"url":"http://example.com/mcp?key=k","sslVerify":false}"#])
        .success();
    home.run(&["config", "set", "mcp.apps.enabled", "true"]).success();
    std::fs::set_permissions(home.config_path(), std::fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(
        checks(),
        [
            "mcp.servers.credentials_over_http",
            "mcp.apps.enabled",
            "mcp.servers.literal_secret",
            "mcp.servers.tls_verification_off",
            "mcp.files.loose_mode"
        ]
    );
}

#[test]
fn secrets_show_only_on_request() {
    let home = home();
    let servers = json!({
        "local": {"command": "c", "args": ["--token", "SECRET-1", "${FROM_ENV}"], "env": {"API_KEY": "SECRET-2", "MODE": "a"}},
        "remote": {"url": "https://SECRET-3:SECRET-4@h/mcp?apiKey=SECRET-5", "headers": {"Authorization": "Bearer SECRET-6"}},
    });
    home.write_servers(&servers);
    let run = |args: &[&str]| home.finish(home.command().args(args).env("FROM_ENV", "SECRET-7"));
    for args in [
        &["list"][..],
        &["list", "--json"],
        &["show"],
        &["status", "-v"],
        &["status", "--json"],
        &["doctor"],
        &["security", "audit"],
        &["config", "get", "mcp"],
    ] {
        let outcome = run(args);
        assert!(outcome.mentions("local") && !outcome.mentions("SECRET-"), "{outcome}");
    }
    assert_eq!(run(&["list", "--json", "--with-secrets"]).json(), servers);

    let shown = run(&["show", "local", "--json"]).json();
    assert_eq!((&shown["args"][2], &shown["env"]["MODE"]), (&json!("${FROM_ENV}"), &json!("a")));
    run(&["set", "local", &shown.to_string()]).success();
    assert_eq!(saved(&home), servers);
}

#[test]
fn names_cannot_control_the_terminal() {
    let home = home();
    home.write_servers(&json!({"a\u{1b}[2J\u{9b}b": {"command": "\u{1b}]0;title\u{7}"}}));
    for args in [&["list"][..], &["show"], &["status", "-v"], &["doctor"], &["probe"]] {
        let outcome = home.finish(home.command().args(args).env("CLICOLOR_FORCE", "1"));
        assert!(outcome.mentions("[2J"), "{outcome}");
        assert!(
            !["\u{1b}[2J", "\u{9b}", "\u{7}"].iter().any(|control| outcome.mentions(control)),
            "{outcome:?}"
        );
    }
}

#[test]
fn text_output() {
    let home = home();
    home.write_servers(&json!({
        "files": {"command": "npx", "args": ["-y", "files"], "toolFilter": {"include": ["read_*"]}},
        "Docs": {"url": "https://example.com/mcp", "transport": "streamable-http", "supportsParallelToolCalls": true},
        "旧": {"command": "old", "enabled": false},
    }));
    insta::assert_snapshot!(
        [&["list"][..], &["status"], &["status", "--verbose"]]
            .map(|args| home.run(args).success().stdout)
            .join("\n")
    );
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let home = home();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        home.finish(home.command().args(["config", "schema"]).stdout(writer)).success().stderr,
        ""
    );
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(home().run(&["completions", shell]).success().mentions("no-probe"), "{shell}");
    }
}

#[test]
fn tools_says_what_became_visible_and_switches_single_tools() {
    let home = home();
    home.write_servers(&json!({"s": {"command": "c", "toolFilter": {"exclude": ["drop", "rm*"]}}}));
    for (flags, filter, visible) in [
        ("--hide a --hide b", json!({"exclude": ["drop", "rm*", "a", "b"]}), ""),
        ("--show a", json!({"exclude": ["drop", "rm*", "b"]}), "a"),
        ("--exclude b,c", json!({"exclude": ["b", "c"]}), "drop, rm*"),
        ("--include x", json!({"exclude": ["b", "c"], "include": ["x"]}), ""),
        (
            "--include x,y,b --exclude d",
            json!({"exclude": ["d"], "include": ["b", "x", "y"]}),
            "b, y",
        ),
        ("--clear", json!(null), "d, every tool that the filter does not hide"),
    ] {
        let line = format!("tools s {flags}");
        let said = home.run(&line.split(' ').collect::<Vec<_>>()).success().stderr;
        assert_eq!(said.trim_start_matches("hint: s: now visible:").trim(), visible, "{flags}");
        assert_eq!(saved(&home)["s"]["toolFilter"], filter, "{flags}");
    }
    home.run(&["tools", "s", "--exclude", "rm*"]).success();
    home.run(&["tools", "s", "--hide", "a", "--show", "rmdir"]).failure("`rm*` is a pattern");
    assert_eq!(saved(&home)["s"]["toolFilter"], json!({"exclude": ["rm*"]}));
}

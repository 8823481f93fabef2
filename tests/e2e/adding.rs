//! Commands as a server's README gives them, and what is said when an entry is saved.

use clawmcp_testkit::mcp::{HttpMock, Mock, Script};
use serde_json::json;

use crate::{home, saved};

const URL: &str = "http://127.0.0.1:1/mcp";

#[test]
fn the_commands_of_claude_code_and_codex_can_be_pasted() {
    let http = |header: &str| json!({"url": URL, "transport": "streamable-http", "headers": {"Authorization": header}});
    let npx = json!({"command": "npx", "args": ["-y", "@a/b", "--json"]});
    for (line, expected) in [
        ("a -- npx -y @a/b --json", npx.clone()),
        ("-t stdio -s user a npx -- -y @a/b --json", npx),
        ("a -e A=1 --env B=2 -- run", json!({"command": "run", "env": {"A": "1", "B": "2"}})),
        ("--transport http a URL -H Authorization:x", http("x")),
        ("a --url URL --bearer-token-env-var T", http("Bearer ${T}")),
        ("a URL", json!({"url": URL, "transport": "streamable-http"})),
        ("a URL/sse", json!({"url": format!("{URL}/sse"), "transport": "sse"})),
        ("-t sse a URL", json!({"url": URL, "transport": "sse"})),
    ] {
        let (home, line) = (home(), format!("mcp add --no-probe {}", line.replace("URL", URL)));
        let outcome = home.run(&line.split(' ').collect::<Vec<_>>()).success();
        assert!(!outcome.mentions("does not apply"), "{outcome}");
        assert_eq!(saved(&home), json!({"a": expected}), "{line}");
        home.run(&["mcp", "remove", "a"]).success();
        assert_eq!(saved(&home), json!({}));
    }
}

#[test]
fn a_url_is_probed_and_mixed_forms_are_refused() {
    let (home, server) = (home(), HttpMock::start(Script::with_tools(["t"])).legacy());
    for (args, cause) in [
        (&["--command", "c", "--", "d"][..], "not both"),
        (&["-e", "A=1", "B=hunter2", "--", "c"], "its own -e"),
        (&[URL, "-H", "A: 1", "B: hunter2"], "its own -H"),
        (&[URL, "--bearer-token-env-var", "hunter2"], "name of a variable"),
    ] {
        assert!(!home.run(&[&["add", "a"], args].concat()).failure(cause).mentions("hunter2"));
    }
    home.run(&["add", "a", server.entry()["url"].as_str().unwrap()]).success();
    assert_eq!(saved(&home)["a"]["transport"], "sse");
}

#[test]
fn a_relative_path_pins_the_directory() {
    let home = home();
    home.write("server.js", "");
    home.write("notes/__main__.py", "");
    let (here, notes) = (json!("[HOME]"), json!("[HOME]/notes"));
    for (line, cwd) in [
        ("-- node server.js", &here),
        ("-- node ./dist/unbuilt.js", &here),
        ("-- bin/run", &here),
        ("-- run --config=server.js", &here),
        ("-- python -m notes", &here),
        ("-- npm run mcp", &here),
        ("--cwd notes -- node server.js", &notes),
        ("--cwd ${HOME} -- node server.js", &json!("${HOME}")),
        ("-- npx -y @a/b notes .", &json!(null)),
    ] {
        home.write_servers(&json!({}));
        home.run(&format!("add a --no-probe {line}").split(' ').collect::<Vec<_>>()).success();
        assert_eq!(&saved(&home)["a"]["cwd"], cwd, "{line}");
    }
}

#[test]
fn configure_saves_a_relative_directory_as_add_does() {
    let home = home();
    home.write_servers(&json!({"a": {"command": "node"}}));
    home.run(&["configure", "a", "--cwd", "notes"]).success();
    assert_eq!(saved(&home)["a"]["cwd"], "[HOME]/notes");
}

#[cfg(unix)]
#[test]
fn a_relative_program_works_from_another_directory() {
    let home = home();
    std::os::unix::fs::symlink(clawmcp_testkit::mcp::program(), home.path().join("server"))
        .unwrap();
    home.run(&["add", "a", "--", "./server", "t"]).success();
    let elsewhere = home.write("elsewhere/file", "").with_file_name("");
    let probed = home.finish(home.command().current_dir(elsewhere).args(["probe", "--json"]));
    assert_eq!(probed.success().json()["tools"], json!(["a__t"]));
}

#[test]
fn what_is_ignored_is_said_when_it_is_saved() {
    let home = home();
    let entry = json!({"command": "c", "timeoutMs": 5, "environment": {}, "trust": true,
        "comment": "mine", "headers": {"A": "hunter2"}, "env": {"NODE_OPTIONS": "x"},
        "timeout": 1, "requestTimeoutMs": 2, "connectTimeout": 3});
    assert_eq!(
        home.run(&["set", "a", &entry.to_string()]).success().stderr,
        "warning: a: `timeout` is dropped, since it has `requestTimeoutMs`
hint: a: `connectTimeout` is read as seconds, and saved as `connectionTimeoutMs: 3000`
warning: a: `timeoutMs` is ignored; did you mean `requestTimeoutMs`?
warning: a: `environment` is ignored; did you mean `env`?
warning: a: `trust` is ignored
warning: a: `headers` is ignored, since it runs a command
warning: a: env.NODE_OPTIONS is blocked and not passed on
"
    );
    for (args, said) in [
        (&["add", "b", URL, "--no-probe", "--oauth-scope", "s"][..], "`oauth` is ignored"),
        (&["configure", "b", "-e", "A=1"], "`env` is ignored, since it is a remote server"),
        (&["configure", "b", "--auth", "oauth", "-H", "authorization: x"], "while OAuth is on"),
        (&["configure", "b", "--clear-tools", "--include", "t"], "--clear-tools wins"),
        (&["add", "c", "--no-probe", "-e", "LD_PRELOAD=x", "--", "c"], "LD_PRELOAD is blocked"),
        (&["set", "d", r#"{"comand": "c"}"#], "did you mean `command`?"),
    ] {
        let outcome = home.run(args).success();
        assert!(outcome.stderr.contains(said), "{outcome}");
    }
    assert_eq!(home.run(&["set", "a", r#"{"type":"stdio","command":"c"}"#]).success().stderr, "");
}

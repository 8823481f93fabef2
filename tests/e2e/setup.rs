//! `setup`, and the helpers of all its tests.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_config::document;
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock};
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::{Outcome, TestHome};
use serde_json::{Value, json};

use crate::{home, saved};

pub(crate) const CLAUDE: &str = ".claude.json";
pub(crate) const CODEX: &str = ".codex/config.toml";
pub(crate) const CURSOR: &str = ".cursor/mcp.json";

pub(crate) fn set_up(home: &TestHome, args: &[&str]) -> Outcome {
    home.run(&[&["setup", "--yes"], args].concat()).success()
}

pub(crate) fn write_servers(home: &TestHome, file: &str, servers: &Value) {
    home.write(file, format!("{:#}\n", json!({"mcpServers": servers})));
}

pub(crate) fn read(home: &TestHome, file: &str) -> Value {
    document::parse(&home.read(file)).unwrap()
}

pub(crate) fn servers(home: &TestHome, file: &str) -> Value {
    read(home, file)["mcpServers"].take()
}

/// Codex's table for a mock with this one tool.
pub(crate) fn table(name: &str, tool: &str) -> String {
    format!("[mcp_servers.{name}]\ncommand = '{}'\nargs = ['{tool}']\n", mcp::program())
}

pub(crate) fn names(block: &Value) -> Vec<&str> {
    block.as_object().unwrap().keys().map(String::as_str).collect()
}

fn connecting(server: &str) -> Value {
    json!(["connect", server, "--shared", "--client", "claude"])
}

#[test]
fn entries_keep_their_names_and_their_clients_own_rules() {
    let home = home();
    let mut notes = mcp::entry(&["read"]);
    notes["env"] = json!({"API_KEY": "hunter2"});
    write_servers(&home, CLAUDE, &json!({"notes": notes, "files": mcp::entry(&["ls"])}));
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["mcp__files__rm"]}}"#);
    let own = "disabled_tools = ['cp'] # mine\ntool_timeout_sec = 7200\n";
    home.write(CODEX, table("files", "ls") + own + &table("notes", "other"));

    let outcome = set_up(&home, &[]);
    assert!(outcome.mentions("1 tool; saved as `notes-codex`") && !outcome.mentions("hunter2"));
    let entry =
        |name| json!({"type": "stdio", "command": crate::program(), "args": connecting(name)});
    assert_eq!(servers(&home, CLAUDE), json!({"notes": entry("notes"), "files": entry("files")}));
    let codex = home.read(CODEX);
    assert!(
        codex.contains(own)
            && codex.contains(r#"["connect", "notes-codex", "--shared", "--client", "codex"]"#)
    );
    let saved = saved(&home);
    assert_eq!(names(&saved), ["notes", "files", "notes-codex"]);
    assert_eq!(saved["notes"]["env"], notes["env"]);
    let files = json!({"command": mcp::program(), "args": ["ls"], "requestTimeoutMs": 7_200_000});
    assert_eq!(saved["files"], files);
    for file in ["setup.json", "replaced", "cache"] {
        let path = home.path().join(".openclaw/clawmcp").join(file);
        assert!(path.exists() && clawmcp_config::files::loose_mode(&path).is_none(), "{file}");
    }

    let texts = || [CLAUDE, CODEX, ".openclaw/openclaw.json"].map(|file| home.read(file));
    let before = texts();
    assert!(set_up(&home, &[]).mentions("No client's file was changed"));
    assert_eq!(texts(), before);
}

#[test]
fn without_consent_it_shows_its_plan_and_starts_and_changes_nothing() {
    let (home, mock) = (home(), StdioMock::new(&Script::with_tools(["a"])));
    write_servers(&home, CLAUDE, &json!({"s": mock.entry()}));
    let before = home.read(CLAUDE);
    for args in [&["setup"][..], &["setup", "--dry-run", "--yes"]] {
        let outcome = home.run(args).success();
        assert!(
            outcome.mentions("s  switch to clawmcp") && outcome.mentions("Nothing was changed")
        );
    }
    assert_eq!(home.read(CLAUDE), before);
    assert!(mock.starts().is_empty() && !home.path().join(".openclaw").exists());
}

#[test]
fn an_entry_that_would_run_differently_is_left_alone() {
    let with = |key: &str, value: Value| {
        let mut entry = mcp::entry(&["a"]);
        entry[key] = value;
        entry
    };
    for (file, entry, reason) in [
        (CLAUDE, with("env", json!({"PYTHONPATH": "lib"})), "it sets PYTHONPATH"),
        (CLAUDE, with("env", json!({"A": "${UNSET}"})), "UNSET is not set"),
        (CLAUDE, with("args", json!(["-e", "FROM_SHELL"])), "it may read FROM_SHELL"),
        (CLAUDE, with("args", json!(["mcp-acme"])), "it may read ACME_TOKEN"),
        (CLAUDE, with("cwd", json!("/")), "may ignore its `cwd`"),
        (CLAUDE, json!({"url": "http://127.0.0.1:9/mcp"}), "does not load it"),
        (CLAUDE, json!({"command": "no-such-program"}), "does not work under clawmcp"),
        (CLAUDE, json!("text"), "not an object"),
        (CURSOR, with("envFile", json!(".env")), "`envFile`"),
        (CURSOR, with("args", json!(["${workspaceFolder}"])), "the editor's workspace"),
        (CURSOR, with("disabled", json!(true)), "it is switched off"),
        (".mcp.json", mcp::entry(&["a"]), "its project may commit"),
    ] {
        let home = home();
        write_servers(&home, CLAUDE, &json!({}));
        write_servers(&home, file, &json!({"s": entry}));
        let (before, variables) =
            (home.read(file), [("FROM_SHELL", "1"), ("ACME_TOKEN", "hunter2")]);
        let outcome = home.finish(home.command().args(["setup", "-y"]).envs(variables)).success();
        assert!(outcome.mentions(reason) && !outcome.mentions("hunter2"), "{outcome}");
        assert_eq!((home.read(file), saved(&home)), (before, json!({})), "{reason}");
    }
}

#[test]
fn an_entry_is_left_alone_if_another_file_relies_on_its_launch() {
    let home = home();
    write_servers(&home, CLAUDE, &json!({"s": mcp::entry(&["a"])}));
    home.write(".claude/settings.json", r#"{"allowedMcpServers": [{"serverCommand": ["s"]}]}"#);
    home.write("app/.codex/config.toml", "[mcp_servers.t]\nargs = ['b']\n");
    let app = home.path().join("app");
    home.write(CODEX, table("t", "a") + &format!("[projects.'{}']\n", app.display()));
    let outcome = set_up(&home, &[]);
    assert!(
        outcome.mentions("by their command or URL") && outcome.mentions("changes how it starts")
    );
    assert_eq!(saved(&home), json!({}));
}

#[test]
fn a_browser_is_not_shared_and_keeps_its_way_to_the_screen() {
    let home = home();
    let mut browser = mcp::entry(&["playwright"]);
    browser["env"] = json!({"MODE": "${MODE:-fast}"});
    write_servers(&home, CLAUDE, &json!({"browser": browser}));
    home.finish(home.command().args(["setup", "-y"]).env("DISPLAY", ":1")).success();
    let saved = &saved(&home)["browser"];
    assert_eq!(saved["clawmcp"], json!({"share": "client"}));
    assert_eq!(saved["env"], json!({"MODE": "${MODE:-fast}", "DISPLAY": "${DISPLAY:-}"}));
    assert_eq!(servers(&home, CLAUDE)["browser"]["env"], Value::Null);
}

#[test]
fn a_projects_entry_stays_in_its_project_and_is_tried_there() {
    let (home, mock) = (home(), StdioMock::new(&Script::with_tools(["a"])));
    let [a, b] = ["a/file", "b/file"].map(|it| home.write(it, "").parent().unwrap().to_owned());
    let [key_a, key_b] = [&a, &b].map(|path| path.to_str().unwrap());
    let projects = json!({
        key_a: {"mcpServers": {"db": mock.entry(), "git": mcp::entry(&["log"])}},
        key_b: {"mcpServers": {"db": mcp::entry(&["b"]), "git": mcp::entry(&["log"])}},
    });
    home.write(CLAUDE, json!({"projects": projects}).to_string());
    set_up(&home, &[]);
    let (root, saved) = (read(&home, CLAUDE), saved(&home));
    assert_eq!(root["projects"][key_b]["mcpServers"]["db"]["args"], connecting("db-b"));
    assert_eq!(names(&saved), ["db", "git", "db-b"]);
    assert_eq!(saved["git"]["clawmcp"]["projects"].as_array().unwrap().len(), 2);
    // Claude Code starts it where it works itself, which may be a worktree.
    assert_eq!((&saved["db"]["cwd"], &mock.starts()[0].cwd), (&Value::Null, &a));
    home.run(&["connect", "db"]).failure("offered only in");
}

#[test]
fn an_entry_that_needs_a_sign_in_moves_only_after_it() {
    let (home, mock) = (home(), OAuthMock::start());
    let entry = json!({"type": "http", "url": mock.entry()["url"]});
    write_servers(&home, CLAUDE, &json!({"s": entry}));
    assert!(set_up(&home, &[]).mentions("run `clawmcp login s`, then setup again"));
    assert_eq!(servers(&home, CLAUDE)["s"], entry);
    home.run(&["configure", "s", "--oauth-redirect-url", mock.redirect_url()]).success();
    crate::sign_in::sign_in(&home, &mock);
    set_up(&home, &[]);
    assert_eq!(servers(&home, CLAUDE)["s"]["args"], connecting("s"));
    set_up(&home, &["--undo"]);
    assert_eq!(servers(&home, CLAUDE)["s"], entry);
    crate::sign_in::assert_works(&home);
}

#[test]
fn only_servers_that_were_added_since_are_handed_out() {
    let home = home();
    home.write_servers(&json!({"older": mcp::entry(&["o"])}));
    write_servers(&home, CLAUDE, &json!({"a": {"command": "no-such-program"}}));
    home.write(".gemini/other", "");
    write_servers(&home, CURSOR, &json!({"b": mcp::entry(&["b"])}));
    set_up(&home, &["claude", "gemini"]);
    write_servers(&home, CLAUDE, &json!({"a": mcp::entry(&["a"])}));
    set_up(&home, &[]);
    set_up(&home, &[]);
    assert!(!home.path().join(".gemini/settings.json").exists());
    assert_eq!(names(&servers(&home, CLAUDE)), ["a"]);
    assert_eq!(names(&servers(&home, CURSOR)), ["b"]);

    let app = home.write("app/file", "").parent().unwrap().to_owned();
    home.run(&["add", "new", "--", &mcp::program(), "n"]).success();
    home.run(&["add", "own", "--project", "app", "--", &mcp::program(), "p"]).success();
    let mut cursor = servers(&home, CURSOR);
    cursor["c"] = mcp::entry(&["c"]);
    write_servers(&home, CURSOR, &cursor);
    set_up(&home, &[]);
    assert_eq!(names(&servers(&home, CLAUDE)), ["a", "new", "c"]);
    let key = app.to_str().unwrap().replace('\\', "/");
    assert_eq!(names(&read(&home, CLAUDE)["projects"][key]["mcpServers"]), ["own"]);
    let mut cursor = servers(&home, CURSOR);
    assert_eq!(names(&cursor), ["b", "c", "new"]);

    cursor.as_object_mut().unwrap().shift_remove("new");
    write_servers(&home, CURSOR, &cursor);
    set_up(&home, &[]);
    assert_eq!(names(&servers(&home, CURSOR)), ["b", "c"]);
}

#[test]
fn what_an_import_saved_is_used_again() {
    let home = home();
    write_servers(&home, CLAUDE, &json!({"s": mcp::entry(&["a", "b"])}));
    write_servers(&home, CURSOR, &json!({"s": mcp::entry(&["a", "b"])}));
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["mcp__s__b"]}}"#);
    home.run(&["import", "claude"]).success();
    let before = saved(&home);
    set_up(&home, &[]);
    // The saved filter would take a tool from Cursor.
    assert_eq!(names(&saved(&home)), ["s", "s-cursor"]);
    set_up(&home, &["--undo"]);
    assert_eq!(saved(&home), before);
}

#[test]
fn the_doctor_notices_a_clawmcp_that_has_moved_and_setup_mends_it() {
    let home = home();
    home.write_servers(&json!({"s": mcp::entry(&["a"])}));
    let entry = json!({"command": home.path().join("old/clawmcp"), "args": connecting("s")});
    write_servers(&home, CURSOR, &json!({"s": entry}));
    home.run(&["doctor"]).failure("which is not there; run `clawmcp setup cursor`");
    set_up(&home, &["cursor"]);
    assert_eq!(
        servers(&home, CURSOR)["s"],
        json!({"command": crate::program(), "args": connecting("s")})
    );
    home.run(&["doctor"]).success();
}

#[test]
fn a_bad_file_costs_only_its_client() {
    let home = home();
    home.write(CODEX, "[mcp_servers");
    write_servers(&home, CLAUDE, &json!({"a": mcp::entry(&["a"])}));
    write_servers(&home, CURSOR, &json!({"b": mcp::entry(&["b"])}));
    let (path, before) = (home.path().join(CURSOR), home.read(CURSOR));
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(path, permissions).unwrap();
    let outcome = home.run(&["setup", "--yes"]).failure("Codex is left alone");
    assert!(outcome.mentions("the file is read-only"), "{outcome}");
    assert_eq!((home.read(CURSOR), names(&saved(&home))), (before, vec!["a"]));
}

//! `setup --undo`, and a setup that meets another writer or is cut short.

use clawmcp_testkit::mcp::{self, Gate, Mock, Script, StdioMock};
use clawmcp_testkit::{Running, TestHome, eventually};
use serde_json::json;

use crate::setup::{CLAUDE, CODEX, CURSOR, names, servers, set_up, table, write_servers};
use crate::{home, saved};

const RECORD: &str = ".openclaw/clawmcp/setup.json";
const OPENCODE: &str = ".config/opencode/opencode.jsonc";

/// A home with three clients whose files are written by hand, and those files' texts.
fn handwritten() -> (TestHome, Vec<(&'static str, String)>) {
    let (home, program) = (home(), json!(mcp::program()));
    let cursor = format!(
        "\u{feff}// mine\r\n{{\"mcpServers\": {{\r\n\t\"a\": {{ \"env\": {{\"K\": \"é\"}}, /* why */ \
         \"command\": {program},\r\n\t\t\"args\": [\"x\", /* more */], }},\r\n}}}}"
    );
    let codex = format!(
        "\u{feff}model = 'm'\r\n\n# notes\n{}\n# its keys\n[mcp_servers.b.env]\nK = '1' # one\n\n{}[tui]\nx = 1",
        table("b", "y"),
        table("c", "z")
    );
    let opencode =
        format!(r#"{{"mcp":{{"servers":{{"d":{{"type":"local","command":[{program},"w"]}}}}}}}}"#);
    let files = vec![(CURSOR, cursor), (CODEX, codex), (OPENCODE, opencode)];
    for (file, text) in &files {
        home.write(file, text);
    }
    (home, files)
}

#[test]
fn files_come_back_byte_for_byte() {
    for flags in [&[][..], &["--hub"]] {
        let (home, files) = handwritten();
        home.write(".gemini/other", "");
        set_up(&home, flags);
        home.run(&["add", "new", "--", &mcp::program(), "n"]).success();
        set_up(&home, flags);
        assert!(home.read(".gemini/settings.json").contains("--shared"));
        assert!(files.iter().all(|(file, _)| !home.read(file).contains("mock-server")));
        assert!(home.run(&["setup", "--undo"]).success().mentions("Nothing was changed"));
        set_up(&home, &["--undo"]);
        for (file, text) in files {
            assert_eq!(home.read(file), text);
        }
        assert_eq!(names(&saved(&home)), ["new"]);
        assert!(![RECORD, ".gemini/settings.json"].iter().any(|it| home.path().join(it).exists()));
        assert!(set_up(&home, &["--undo"]).mentions("Nothing to undo"));
    }
}

#[test]
fn later_edits_stay() {
    let home = home();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|tool| mcp::entry(&[tool]));
    write_servers(&home, CURSOR, &json!({"a": a, "b": b, "c": c, "d": d}));
    let codex =
        format!("{}# its keys\n[mcp_servers.e.env]\nK = '1'\n\n[tui]\nx = 1\n", table("e", "e"));
    home.write(CODEX, &codex);
    set_up(&home, &[]);
    home.write(CODEX, format!("model = 'm'\n{}y = 2\n", home.read(CODEX)));
    let mut edited = servers(&home, CURSOR);
    edited["a"]["disabled"] = true.into();
    edited["b"]["env"] = json!({"MINE": "1"});
    edited.as_object_mut().unwrap().shift_remove("c");
    edited["new"] = json!({"command": "new"});
    home.write(CURSOR, json!({"theme": 1, "mcpServers": edited}).to_string());
    home.run(&["configure", "d", "--timeout", "5"]).success();

    assert!(set_up(&home, &["--undo"]).mentions("b  keep: it was edited since"));
    let mut expected = json!({"a": a, "b": edited["b"], "d": d, "new": edited["new"]});
    expected["a"]["disabled"] = true.into();
    assert_eq!(crate::setup::read(&home, CURSOR), json!({"theme": 1, "mcpServers": expected}));
    assert_eq!(home.read(CODEX), format!("model = 'm'\n{codex}y = 2\n"));
    assert_eq!(names(&saved(&home)), ["b", "d"]);
}

#[test]
fn one_client_is_undone_alone() {
    let (home, files) = handwritten();
    set_up(&home, &[]);
    set_up(&home, &["--undo", "codex"]);
    assert_eq!(home.read(CODEX), files[1].1);
    assert!(home.read(CURSOR).contains("--shared") && saved(&home)["a"].is_object());
}

/// A kill leaves the record, then the config, then one file after another written.
#[test]
fn a_setup_that_was_cut_short_is_finished_or_undone() {
    for written in 0..3 {
        for (flags, finishes) in [(&[][..], false), (&[], true), (&["--hub"], true)] {
            let (home, files) = handwritten();
            set_up(&home, flags);
            let texts = || files.iter().map(|(file, _)| home.read(file)).collect::<Vec<_>>();
            let done = texts();
            let mut record = crate::setup::read(&home, RECORD);
            for client in record["clients"].as_object_mut().unwrap().values_mut() {
                client["known"].take();
            }
            home.write(RECORD, record.to_string());
            if written == 0 {
                home.write_config("{}");
            }
            for (file, text) in &files[written..] {
                home.write(file, text);
            }
            if finishes {
                set_up(&home, flags);
                assert_eq!(texts(), done);
            }
            set_up(&home, &["--undo"]);
            assert!(files.iter().all(|(file, text)| home.read(file) == *text));
            assert_eq!(saved(&home), json!({}));
        }
    }
}

#[test]
fn what_a_client_or_another_setup_does_meanwhile_is_kept() {
    let (home, gate) = (home(), Gate::default());
    let slow = StdioMock::new(&Script::with_tools(["a"]).on("tools/list", [gate.wait()]));
    let mut own = json!({"slow": slow.entry(), "other": mcp::entry(&["b"])});
    write_servers(&home, CLAUDE, &own);
    let first = Running::start(&home, &["setup", "--yes"]);
    eventually("the trial", || slow.starts().pop());
    own["other"] = json!({"command": "no-such-program"});
    home.write(CLAUDE, json!({"starts": 2, "mcpServers": own}).to_string());
    let (edited, second) = (home.read(CLAUDE), Running::start(&home, &["setup", "--yes"]));
    gate.open();
    assert!(first.succeeds() && second.succeeds());
    assert_eq!(
        servers(&home, CLAUDE)["slow"]["args"],
        json!(["connect", "slow", "--shared", "--client", "claude"])
    );
    assert_eq!(slow.starts().len(), 2);
    set_up(&home, &["--undo"]);
    assert_eq!(home.read(CLAUDE), edited);
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked() {
    let home = home();
    write_servers(&home, "dotfiles/claude.json", &json!({"a": mcp::entry(&["a"])}));
    std::os::unix::fs::symlink("dotfiles/claude.json", home.path().join(CLAUDE)).unwrap();
    let before = home.read(CLAUDE);
    set_up(&home, &[]);
    assert!(home.read("dotfiles/claude.json").contains("--shared"));
    set_up(&home, &["--undo"]);
    assert!(home.path().join(CLAUDE).is_symlink() && home.read(CLAUDE) == before);
}

#[test]
fn the_record_of_the_first_release_is_read_and_a_newer_one_is_kept() {
    let home = home();
    let path = json!(home.path().join(CURSOR)).to_string();
    let record = include_str!("fixtures/setup-v1.json").replace(r#""PATH""#, &path);
    let text = r#"{"mcpServers": {"s": {"command": "/bin/clawmcp", "args": ["connect", "s", "--shared"]}}}"#;
    home.write(CURSOR, text);
    home.write_servers(&json!({"s": {"command": "run", "requestTimeoutMs": 3_600_000}}));
    for (unusable, cause) in [(r#"{"version": 2}"#, "a newer clawmcp"), ("{", "is damaged")] {
        home.write(RECORD, unusable);
        home.run(&["setup", "--yes"]).failure(cause);
        home.run(&["setup", "--undo", "--yes"]).failure(cause);
        assert_eq!(home.read(RECORD), unusable);
    }
    home.write(RECORD, record);
    set_up(&home, &["--undo"]);
    assert_eq!(home.read(CURSOR), r#"{"mcpServers": {"s": {"command": "run" /* mine */}}}"#);
    assert_eq!(saved(&home), json!({}));
}

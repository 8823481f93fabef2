//! Finding, reading and writing the config file.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use clawmcp_testkit::TestHome;
use serde_json::json;

use crate::{home, saved};

const COMMENTED: &str = include_str!("fixtures/commented.json5");
const STDIO: &str = r#"{"command":"new"}"#;

fn commented() -> TestHome {
    let home = home();
    home.write_config(COMMENTED);
    home
}

#[test]
fn reading_without_a_config_creates_nothing() {
    let home = home();
    assert_eq!(home.run(&["mcp", "list", "--json"]).success().json(), json!({}));
    for command in ["status", "doctor", "probe", "show", "reload"] {
        home.run(&[command]).success();
    }
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn edits_keep_comments_and_references() {
    let home = commented();
    let run = |args: &[&str]| {
        home.finish(home.command().args(args).env("DOCS_TOKEN", "resolved")).success()
    };
    run(&["set", "new", STDIO]);
    run(&["configure", "docs", "--timeout", "20"]);
    run(&["unset", "files"]);
    insta::assert_snapshot!(home.read_config());
}

#[test]
fn an_edit_and_its_undoing_restore_every_byte() {
    for text in [COMMENTED.to_owned(), format!("\u{feff}{}", COMMENTED.replace('\n', "\r\n"))] {
        let home = home();
        home.write_config(&text);
        home.run(&["set", "new", STDIO]).success();
        home.run(&["unset", "new"]).success();
        assert_eq!(home.read_config(), text);
    }
}

#[test]
fn ordinary_variants_read_like_the_clean_file() {
    let expected = json!({"заметки": {"command": "日本語", "args": ["a b"]}});
    let clean = format!("{:#}", json!({"mcp": {"servers": expected}}));
    for variant in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace("  ", "\t"),
        clean.replace('"', "'"),
        format!("// note\n{}\n/* end */", clean.replace(']', ",] /* why */,")),
    ] {
        let home = home();
        home.write_config(&variant);
        assert_eq!(home.run(&["list", "--json"]).success().json(), expected, "{variant}");
    }
}

#[test]
fn an_unreadable_config_is_explained_and_never_written() {
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [
        (
            b"{\n  mcp: {servers: {a: {command: 'x' args: []}}}\n}".to_vec(),
            "openclaw.json:2:36: expected comma",
        ),
        (b"[]".to_vec(), "expected an object"),
        (utf16, "save it as UTF-8"),
        ("{a:".repeat(50_000).into_bytes(), "nested more than 100 levels"),
        (vec![b' '; 16 * 1024 * 1024 + 1], "larger than the limit"),
    ] {
        let home = home();
        home.write_config(&bytes);
        home.run(&["set", "a", STDIO]).failure(cause);
        assert_eq!(home.run(&["status", "--json"]).failure(cause).json()["ok"], false);
        assert!(fs::read(home.config_path()).unwrap() == bytes);
    }
}

#[test]
fn servers_under_the_wrong_key_are_not_an_empty_registry() {
    for key in ["mcpServers", "MCP"] {
        let home = home();
        home.write_config(format!("{{{key}: {{}}}}"));
        home.run(&["list", "--json"]).failure("servers go under `mcp.servers`");
    }
}

#[test]
fn a_broken_entry_costs_only_itself() {
    let home = home();
    home.write_config(
        "{mcp: {servers: {\n  bad: {command: 'x', args: 'y'},\n  good: {command: 'x'},\n}}}",
    );
    let issues = &home.run(&["list", "--json"]).failure("args").json()["issues"];
    assert_eq!(
        (&issues[0]["path"], &issues[0]["location"]),
        (&json!("mcp.servers.bad.args"), &json!("[HOME]/.openclaw/openclaw.json:2:23"))
    );

    let status = home.run(&["status", "--json"]).success();
    assert!(status.stderr.contains("mcp.servers.bad.args"));
    assert_eq!(
        (&status.json()["servers"][0]["ok"], &status.json()["servers"][1]["ok"]),
        (&json!(false), &json!(true))
    );
    home.run(&["configure", "good", "--disable"]).success();
    home.run(&["unset", "bad"]).success();
    assert_eq!(saved(&home), json!({"good": {"command": "x", "enabled": false}}));
}

#[test]
fn removing_the_last_server_prunes_the_section_unless_it_holds_a_comment() {
    for (before, after) in [
        ("{a: 1, mcp: {servers: {x: {}}}}", "{a: 1}"),
        ("{mcp: {servers: {x: {}}, apps: {}}}", "{mcp: {apps: {}}}"),
        ("{mcp: {servers: {/* keep */ x: {}}}}", "{mcp: {servers: {/* keep */ }}}"),
    ] {
        let home = home();
        home.write_config(before);
        home.run(&["unset", "x"]).success();
        assert_eq!(home.read_config(), after);
    }
}

#[test]
fn variables_come_from_the_process_then_dotenv_files_then_the_config() {
    let home = home();
    let filter = json!({"include": ["${A}", "${B}", "${C}", "${D}", "${OPENCLAW_X}", "$${A}"]});
    let config = json!({"env": {"vars": {"C": "config", "D": "config"}}, "mcp": {"servers": {"a": {"toolFilter": filter}}}});
    home.write_config(config.to_string());
    home.write(".env", "A=project\nB=project\nOPENCLAW_X=project");
    home.write(".openclaw/.env", "\u{feff}B=state\r\nC=state\r\n");
    let status =
        home.finish(home.command().args(["status", "--json"]).env("A", "process")).success().json();
    assert_eq!(
        status["servers"][0]["toolFilter"]["include"],
        json!(["process", "project", "state", "config", "${OPENCLAW_X}", "${A}"])
    );
}

#[test]
fn an_edit_goes_to_the_included_file_that_owns_it() {
    let home = home();
    let root = "{mcp: {servers: {$include: ['./a.json5', 'more/b.json5'], own: {command: 'own'}}}}";
    home.write_config(root);
    home.write(".openclaw/a.json5", "{a: {command: 'a'}} // mine");
    home.write(".openclaw/more/b.json5", "{b: {$include: './deep.json5'}}");
    home.write(".openclaw/more/deep.json5", "{command: 'b'}");

    home.run(&["configure", "b", "--disable"]).success();
    home.run(&["unset", "a"]).success();
    home.run(&["set", "new", STDIO]).success();
    assert_eq!(home.read_config(), root);
    assert_eq!(home.read(".openclaw/a.json5"), "{} // mine");
    assert_eq!(home.read(".openclaw/more/deep.json5"), "{command: 'b', \"enabled\": false}");
    assert_eq!(
        saved(&home),
        json!({"b": {"command": "b", "enabled": false}, "new": {"command": "new"}, "own": {"command": "own"}})
    );
}

#[test]
fn a_value_merged_from_two_files_is_not_half_edited() {
    let home = home();
    let root = "{mcp: {servers: {$include: './a.json5', a: {args: ['y']}}}}";
    home.write_config(root);
    home.write(".openclaw/a.json5", "{a: {command: 'a', args: ['x']}}");
    assert_eq!(saved(&home), json!({"a": {"command": "a", "args": ["x", "y"]}}));
    home.run(&["unset", "a"]).failure("merged from several");
    assert_eq!(home.read_config(), root);
}

#[test]
fn includes_have_limits() {
    let home = home();
    home.write("outside.json5", "{}");
    for level in 0..12 {
        home.write(format!(".openclaw/deep{level}"), format!("{{$include: 'deep{}'}}", level + 1));
        home.write(
            format!(".openclaw/wide{level}"),
            if level < 8 {
                json!({"$include": vec![format!("wide{}", level + 1); 9]})
            } else {
                json!({})
            }
            .to_string(),
        );
    }
    for (include, cause) in [
        ("../outside.json5", "OPENCLAW_INCLUDE_ROOTS"),
        ("absent", "cannot include absent"),
        ("openclaw.json", "leads back to"),
        ("deep0", "more than 10 files deep"),
        ("wide0", "more than 4096 files"),
    ] {
        home.write_config(json!({"$include": include}).to_string());
        home.run(&["list"]).failure(cause);
    }
    home.write_config("{$include: '../outside.json5'}");
    home.finish(home.command().arg("list").env("OPENCLAW_INCLUDE_ROOTS", home.path())).success();
}

#[cfg(unix)]
#[test]
fn a_symlink_and_its_targets_mode_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let home = home();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    home.run(&["set", "a", STDIO]).success();
    assert_eq!((mode(home.path().join(".openclaw")), mode(home.config_path())), (0o700, 0o600));

    let target = home.write("dotfiles/openclaw.json", "{}");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    fs::remove_file(home.config_path()).unwrap();
    symlink("../dotfiles/openclaw.json", home.config_path()).unwrap();
    home.run(&["set", "a", STDIO]).success();
    assert!(home.config_path().is_symlink() && home.read(&target).contains("new"));
    assert_eq!(mode(target), 0o640);
}

#[test]
fn a_read_only_config_is_not_written() {
    let home = commented();
    home.finish(home.command().args(["unset", "docs"]).env("OPENCLAW_CONFIG_READONLY", "1"))
        .failure("read-only");
    assert_eq!(home.read_config(), COMMENTED);
}

#[test]
fn the_backup_cannot_undo_a_large_removal() {
    let home = home();
    home.write_servers(&json!({"a": {"note": "x".repeat(400)}, "b": {"note": "x".repeat(400)}, "c": {"note": "x".repeat(400)}}));
    let original = home.read_config();
    home.run(&["unset", "a"]).success();
    assert_eq!(home.read(".openclaw/openclaw.json.bak"), original);

    // Neither step halves the file, but both together do.
    let previous = home.read_config();
    home.run(&["unset", "b"]).success();
    assert_eq!(home.read(".openclaw/openclaw.json.bak"), home.read_config());
    assert_eq!(home.read(".openclaw/openclaw.json.bak.1"), previous);
    for count in 0..6 {
        home.run(&["config", "set", "mcp.sessionIdleTtlMs", &count.to_string()]).success();
        assert_eq!(home.read(".openclaw/openclaw.json.bak"), home.read_config());
    }
}

#[test]
fn concurrent_writers_lose_no_edit_even_behind_a_dead_lock() {
    let home = commented();
    let mut gone = home.command().arg("--version").stdout(Stdio::null()).spawn().unwrap();
    gone.wait().unwrap();
    home.write(
        ".openclaw/openclaw.json.lock",
        json!({"pid": gone.id(), "createdAt": "2026-01-01T00:00:00.000Z"}).to_string(),
    );

    std::thread::scope(|scope| {
        for number in 0..32 {
            let home = &home;
            scope.spawn(move || home.run(&["set", &format!("s{number}"), STDIO]).success());
        }
    });
    assert_eq!(saved(&home).as_object().unwrap().len(), 32 + 2);
    assert!(!home.path().join(".openclaw/openclaw.json.lock").exists());
}

#[test]
fn a_live_lock_is_waited_for() {
    let home = commented();
    let lock = home.write(
        ".openclaw/openclaw.json.lock",
        json!({"pid": std::process::id(), "createdAt": "2020-01-01T00:00:00.000Z"}).to_string(),
    );
    let mut writer = home.command().args(["unset", "docs"]).stdout(Stdio::null()).spawn().unwrap();
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!((writer.try_wait().unwrap(), home.read_config().as_str()), (None, COMMENTED));
    fs::remove_file(lock).unwrap();
    assert!(writer.wait().unwrap().success());
}

#[test]
fn a_killed_write_leaves_the_old_file_or_the_new() {
    let home = commented();
    let began = std::time::Instant::now();
    home.run(&["set", "new", STDIO]).success();
    let (whole_run, new) = (began.elapsed(), home.read_config());
    for step in 0..60 {
        home.write_config(COMMENTED);
        let mut writer =
            home.command().args(["set", "new", STDIO]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_run * step / 50);
        writer.kill().unwrap();
        writer.wait().unwrap();
        assert!([COMMENTED, &new].contains(&home.read_config().as_str()));
    }
    home.run(&["unset", "docs"]).success();
}

#[test]
fn a_write_removes_what_a_killed_one_left_long_ago() {
    let home = home();
    let [old, recent, other] = ["a1B2c3", "d4E5f6", "notes.txt"]
        .map(|end| home.write(format!(".openclaw/.clawmcp-{end}"), ""));
    for path in [&old, &other] {
        let file = std::fs::File::options().write(true).open(path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    home.run(&["set", "a", r#"{"command": "a"}"#]).success();
    assert_eq!([old, recent, other].map(|path| path.exists()), [false, true, true]);
}

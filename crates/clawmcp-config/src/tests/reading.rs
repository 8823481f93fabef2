use serde_json::json;

use super::Home;
use crate::Environment;

#[test]
fn an_empty_exclude_is_absent_reported_and_never_written() {
    let entry = json!({"command": "a", "toolFilter": {"include": ["b"], "exclude": []}});
    let home = Home::with(&json!({"mcp": {"servers": {"a": entry}}}).to_string());
    home.set("new", entry).unwrap();
    let config = home.load();
    let [old, new] = config.servers() else { panic!("{config:?}") };
    assert_eq!(old.server().unwrap().tool_filter().unwrap().exclude, None);
    assert!(old.outdated()[0].to_string().contains("a.toolFilter.exclude: OpenClaw refuses"));
    assert_eq!(new.written()["toolFilter"], json!({"include": ["b"]}));
    assert!(home.set("none", json!({"command": "a", "toolFilter": {"include": []}})).is_err());
}

#[test]
fn no_url_is_written_that_would_cost_openclaw_its_config() {
    for (config, url, is_written) in [
        ("{gateway: {}}", "${API:-https://example.com}/mcp", false),
        ("{gateway: {}}", "https://example.com/${TEAM:-all}", true),
        ("{}", "${API:-https://example.com}/mcp", true),
    ] {
        let outcome = Home::with(config).set("a", json!({"url": url}));
        let refusal = outcome.err().map(|error| error.to_string().contains("OpenClaw fills in"));
        assert_eq!(refusal, (!is_written).then_some(true), "{config} {url}");
    }
}

#[test]
fn an_edit_keeps_the_flags_of_a_wrapper() {
    let args = json!(["connect", "--shared", "a", "--agent", "a"]);
    let entry =
        json!({"command": "clawmcp", "args": args, "clawmcp": {"server": {"command": "x"}}});
    let home = Home::with(&json!({"mcp": {"servers": {"a": entry}}}).to_string());
    home.set("a", json!({"command": "y"})).unwrap();
    let stored = &home.load().root["mcp"]["servers"]["a"];
    assert_eq!((&stored["args"], &stored["clawmcp"]["server"]["command"]), (&args, &json!("y")));
}

#[test]
fn only_a_change_of_a_known_key_needs_a_new_process() {
    let revision =
        |entry| crate::Server::new("a", &entry, &Environment::default()).unwrap().revision();
    let plain = revision(json!({"command": "x"}));
    assert_eq!(revision(json!({"command": "x", "comment": "why"})), plain);
    assert_ne!(revision(json!({"command": "x", "cwd": "/"})), plain);
}

#[test]
fn a_size_may_be_written_with_an_exponent() {
    let home =
        Home::with("{mcp: {servers: {a: {command: 'x', clawmcp: {apps: {maxBytes: 4e6}}}}}}");
    assert_eq!(home.load().issues().count(), 0);
}

#[test]
fn a_variable_with_a_fallback_is_not_missed() {
    let config = Home::with("{mcp: {servers: {a: {url: '${URL:-http://a/mcp}'}}}}").load();
    let server = config.servers()[0].server().unwrap();
    assert_eq!(server.expose_entry()["url"], "http://a/mcp");
    assert_eq!(server.unset_variables().count(), 0);
    let wrapped = crate::Wrapper::new("clawmcp", []).wrap("a", config.servers()[0].written());
    assert_eq!(wrapped["env"], json!({"URL": "${URL}"}));
}

#[cfg(unix)]
#[test]
fn a_dotenv_that_is_a_pipe_is_passed_over() {
    let home = Home::with("{env: {A: 'config'}}");
    let pipe = home.directory.path().join(".env");
    assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
    assert_eq!(home.load().environment().var("A"), Some("config"));
}

#[cfg(unix)]
#[test]
fn a_pipe_that_nobody_fills_is_named() {
    for name in [".env", "openclaw.json", "included.json"] {
        let home = Home::with("{mcp: {$include: './included.json'}}");
        home.write(".openclaw/included.json", "{}");
        let pipe = home.write(&format!(".openclaw/{name}"), "");
        std::fs::remove_file(&pipe).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
        let error = crate::Config::load(&home.paths, &home.environment).unwrap_err();
        let crate::ConfigError::Read { path, source } = &error else { panic!("{error:?}") };
        assert!(path.ends_with(name) && source.to_string().starts_with("it is a pipe"), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_that_is_filled_is_read() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (home, (reader, mut writer)) = (Home::with("{}"), std::io::pipe().unwrap());
    writer.write_all(b"A=piped").unwrap();
    drop(writer);
    let pipe = format!("/dev/fd/{}", reader.as_raw_fd());
    std::os::unix::fs::symlink(pipe, home.paths.state_dir().join(".env")).unwrap();
    assert_eq!(home.load().environment().var("A"), Some("piped"));
}

#[test]
fn a_dotenv_is_read_in_each_encoding() {
    let (home, text) = (Home::with("{}"), "\u{feff}A=é😀\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        home.write(".env", bytes);
        assert_eq!(home.load().environment().var("A"), Some("é😀"));
    }
}

#[test]
fn variables_add_sixteen_mebibytes_and_no_more() {
    let entry = |times| json!({"command": "a", "note": "${BIG}".repeat(times)});
    let servers =
        json!({"huge": entry(50_000), "all": entry(32), "more": entry(1), "none": entry(0)});
    let home = Home::with(&json!({"mcp": {"servers": servers}}).to_string());
    home.write(".env", format!("BIG={}", "-".repeat(512 * 1024)));
    let config = home.load();
    let refused: Vec<_> = config.issues().map(|issue| issue.path.to_string()).collect();
    assert_eq!(refused, ["mcp.servers.huge", "mcp.servers.more"]);
    let error = crate::Server::new("a", &entry(33), config.environment()).unwrap_err();
    assert!(error.to_string().contains("limit of 16 MiB"), "{error}");
}

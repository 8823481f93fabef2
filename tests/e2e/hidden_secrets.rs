//! Secrets that stand inside a value, come from a variable or are spelt another way.

use std::path::{Path, PathBuf};

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use serde_json::{Value, json};

use crate::console::Console;
use crate::home;
use crate::hub_client::{await_log, connect, home_with, tools};

const KEY: &str = "dbk_4f9c2a7e1b8d3f6a0c5e9b2d7a4f1c8e3b6d0a5f";

#[test]
fn a_bare_key_and_a_connection_strings_password_are_hidden_and_reported() {
    let home = home();
    let env = json!({"DB": "Server=db;Password=horse-battery"});
    home.write_servers(&json!({"db": {"command": "c", "args": ["start", KEY], "env": env}}));
    let console = Console::start(&home, &[]);
    let pages = ["/api/servers", "/api/section"]
        .map(|path| console.ok("GET", path, &Value::Null).to_string());
    let printed =
        [&["show", "db"][..], &["list", "--json"], &["status", "-v"], &["export", "cursor"]]
            .map(|args| home.run(args).success().to_string());
    for shown in pages.iter().chain(&printed) {
        assert!(shown.contains("start"), "{shown}");
        assert!(!shown.contains(KEY) && !shown.contains("horse-battery"), "{shown}");
    }
    let doctor = home.run(&["doctor"]);
    for place in ["args", "env.DB"] {
        assert!(doctor.mentions(&format!("{place} holds a literal secret")), "{doctor}");
    }
}

#[test]
fn a_secret_from_a_variable_is_in_no_file_however_the_server_spells_it() {
    let printed = "plain a/b\"horse json a\\/b\\\"horse url a%2Fb%22horse end\n";
    let script = Script::with_tools(["a"]).tool("talk", [Step::Stderr(printed.into(), 1)]);
    let mut telling = Script::default();
    telling.tools.push(
        json!({"name": "b", "description": "Uses a/b\"horse", "inputSchema": {"type": "object"}}),
    );
    let mocks = [&script, &telling].map(StdioMock::new);
    let [s, t] = [0, 1].map(|at| mocks[at].entry_with(json!({"env": {"DB": "${DB_PASSWORD}"}})));
    let home = home_with(&json!({"s": s, "t": t}));
    home.write(".openclaw/.env", "DB_PASSWORD=a/b\"horse");
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__a", "s__talk", "t__b"]);
    client.try_call("s__talk", json!({}));
    await_log(&home, "plain ${DB_PASSWORD} json ${DB_PASSWORD} url ${DB_PASSWORD} end");
    assert!(client.finish().0.success());
    let mut holding = files_under(&home.path().join(".openclaw"));
    holding.retain(|file| home.read(file).contains("horse"));
    assert_eq!(holding, [home.path().join(".openclaw/.env")]);
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().flat_map(|entry| files_under(&entry.path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

//! `setup --hub`.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_testkit::{Client, TestHome, mcp, pluck};
use serde_json::{Value, json};

use crate::home;
use crate::setup::{CLAUDE, CURSOR, names, servers, set_up, write_servers};

/// What the client's hub offers. It runs without the service, which no test then has to stop.
fn offered(home: &TestHome, file: &str) -> Value {
    let entry = &servers(home, file)["clawmcp"];
    assert_eq!(
        entry["args"],
        json!(["hub", "--shared", "--client", if file == CLAUDE { "claude" } else { "cursor" }])
    );
    let env = entry["env"].as_object().into_iter().flatten();
    let mut command = home.command();
    command.arg("hub").envs(env.map(|(name, value)| (name, value.as_str().unwrap())));
    pluck(&Client::start(command).request("tools/list", json!({}))["tools"], "/name")
}

#[test]
fn one_entry_offers_each_tool_that_the_client_had_and_no_other() {
    let home = home();
    let own = json!({"a": mcp::entry(&["read", "re.move"]), "b": mcp::entry(&["x"])});
    write_servers(&home, CLAUDE, &own);
    home.write(".claude/settings.json", r#"{"permissions": {"deny": ["mcp__a__re_move"]}}"#);
    write_servers(&home, CURSOR, &json!({"c": mcp::entry(&["y"])}));
    let before = home.read(CLAUDE);
    set_up(&home, &["--hub"]);
    assert_eq!(names(&servers(&home, CLAUDE)), ["clawmcp"]);
    assert_eq!(offered(&home, CLAUDE), json!(["a__read", "b__x"]));
    assert_eq!(offered(&home, CURSOR), json!(["c__y"]));

    let mut cursor = servers(&home, CURSOR);
    cursor["d"] = mcp::entry(&["z"]);
    write_servers(&home, CURSOR, &cursor);
    set_up(&home, &[]);
    assert_eq!(names(&servers(&home, CURSOR)), ["clawmcp"]);
    assert_eq!(offered(&home, CLAUDE), json!(["a__read", "b__x", "d__z"]));
    assert_eq!(offered(&home, CURSOR), json!(["c__y", "d__z"]));

    set_up(&home, &["--undo"]);
    assert_eq!(home.read(CLAUDE), before);
    assert_eq!(servers(&home, CURSOR), json!({"c": mcp::entry(&["y"]), "d": cursor["d"]}));
}

#[test]
fn an_entry_whose_rules_need_its_name_stays_beside_the_hub() {
    let home = home();
    write_servers(&home, CLAUDE, &json!({"a": mcp::entry(&["x"]), "b": mcp::entry(&["y"])}));
    home.write(".claude/settings.json", r#"{"permissions": {"ask": ["mcp__a__x"]}}"#);
    let before = home.read(CLAUDE);
    set_up(&home, &[]);
    assert!(set_up(&home, &["--hub"]).mentions("not behind the hub, since `mcp__a__x`"));
    assert_eq!(names(&servers(&home, CLAUDE)), ["a", "clawmcp"]);
    assert_eq!(offered(&home, CLAUDE), json!(["b__y"]));
    set_up(&home, &["--undo"]);
    assert_eq!(home.read(CLAUDE), before);
}

#[test]
fn an_exported_hub_gains_no_double_and_loses_those_that_it_has() {
    let home = home();
    write_servers(&home, CLAUDE, &json!({"a": mcp::entry(&["x"])}));
    home.run(&["import"]).success();
    home.run(&["export", "claude", "--hub", "--write"]).success();
    let mut own = servers(&home, CLAUDE);
    own["b"] = mcp::entry(&["y"]);
    write_servers(&home, CLAUDE, &own);
    let before = (home.read(CLAUDE), crate::saved(&home));
    set_up(&home, &[]);
    assert_eq!(offered(&home, CLAUDE), json!(["a__x"]));
    set_up(&home, &["--hub"]);
    assert_eq!(names(&servers(&home, CLAUDE)), ["clawmcp"]);
    assert_eq!(offered(&home, CLAUDE), json!(["a__x", "b__y"]));
    set_up(&home, &["--undo"]);
    assert_eq!((home.read(CLAUDE), crate::saved(&home)), before);
}

//! Edits, logins and `reload` in a running hub.

use clawmcp_testkit::eventually;
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step};
use clawmcp_testkit::oauth::OAuthMock;
use serde_json::{Value, json};

use crate::hub_client::{
    FORM, HttpHub, accept, assert_not_offered, await_log, await_tools, connect, echo, home_with,
    names, playing, tools,
};
use crate::sign_in::sign_in;

const STAMP: &str = ".openclaw/clawmcp/reload.json";

#[test]
fn an_edit_restarts_only_what_changed_and_lets_calls_finish() {
    let [kept, removed] = [(); 2].map(|()| StdioMock::new(&Script::with_tools(["a"])));
    let edited = StdioMock::new(&Script::default().tool("a", [Step::form("Who?")]));
    let home = home_with(
        &json!({"kept": kept.entry(), "edited": edited.entry(), "removed": removed.entry()}),
    );
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["kept__a", "edited__a", "removed__a"]);
    let call = client.begin_call("edited__a", json!({}));
    let question = client.claim(|message| message["method"] == FORM);

    let entry = edited.entry_with(json!({"env": {"MODE": "new"}}));
    home.write_servers(
        &json!({"kept": kept.entry(), "edited": entry, "added": mcp::entry(&["a"])}),
    );
    await_tools(&mut client, &["kept__a", "edited__a", "added__a"]);
    assert_not_offered(&mut client, "removed__a");
    eventually("the removed server to stop", || (removed.running() == 0).then_some(()));
    assert_eq!((edited.running(), edited.starts().len()), (1, 1));

    client.write(&json!({"jsonrpc": "2.0", "id": question["id"], "result": accept("Ada")}));
    assert_eq!(client.result(call)["structuredContent"]["answer"], accept("Ada"));
    let successor = eventually("the new process", || edited.starts().into_iter().nth(1));
    assert_eq!((edited.running(), &*successor.env["MODE"]), (1, "new"));
    assert_eq!((kept.starts().len(), kept.running()), (1, 1));
}

#[test]
fn edits_of_an_include_and_of_the_env_file_count_too() {
    let home = crate::home();
    let include = |tools: &[&str]| {
        home.write(".openclaw/servers.json", json!({"s": mcp::entry(tools)}).to_string())
    };
    include(&["${TOOL}"]);
    home.write(".openclaw/.env", "TOOL=first\n");
    home.write_servers(&json!({"$include": "./servers.json"}));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__first"]);
    home.write(".openclaw/.env", "TOOL=second\n");
    await_tools(&mut client, &["s__second"]);
    include(&["third"]);
    await_tools(&mut client, &["s__third"]);

    home.write_servers(&json!({"$include": "./later.json"}));
    await_log(&home, "later.json");
    home.write(".openclaw/later.json", json!({"s": mcp::entry(&["fourth"])}).to_string());
    await_tools(&mut client, &["s__fourth"]);
}

#[test]
fn a_broken_edit_keeps_the_last_good_config_or_entry() {
    let (home, mock) = playing(&Script::with_tools(["a"]));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__a"]);
    for (broken, complaint) in [
        ("{mcp: {servers: ".to_owned(), "keeping the last good config"),
        (json!({"mcp": {"severs": {"s": mock.entry()}}}).to_string(), "severs"),
        (
            json!({"mcp": {"servers": {"s": mock.entry_with(json!({"args": 7}))}}}).to_string(),
            "args",
        ),
    ] {
        home.write_config(broken);
        await_log(&home, complaint);
        assert_eq!(tools(&mut client), ["s__a"]);
        echo(&mut client, "s__a");
    }
    home.write_servers(&json!({"s": mock.entry(), "t": mcp::entry(&["b"])}));
    await_tools(&mut client, &["s__a", "t__b"]);
    assert_eq!(mock.starts().len(), 1);
    assert_eq!(client.finish().1.matches("keeping the last good config").count(), 2);
}

#[test]
fn a_login_makes_a_servers_tools_appear() {
    let (mock, other) = (OAuthMock::start(), StdioMock::new(&Script::with_tools(["b"])));
    let home = home_with(&json!({"s": mock.entry(), "other": other.entry()}));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["other__b"]);
    client.assert_fails("s__a", json!({}), "login s");
    sign_in(&home, &mock);
    await_tools(&mut client, &["s__a", "other__b"]);
    echo(&mut client, "s__a");
    home.run(&["logout", "s"]).success();
    eventually("the logout to count", || {
        (client.try_call("s__a", json!({}))["isError"] == true).then_some(())
    });
    client.assert_fails("s__a", json!({}), "login s");
    assert_eq!(other.starts().len(), 1);
}

#[test]
fn reload_restarts_and_lists_anew_in_every_hub() {
    let (home, mock) = playing(&Script::with_tools(["old"]));
    let hub = HttpHub::start(&home, &[]);
    let mut clients = [connect(&home, &[]), hub.connect()];
    for client in &mut clients {
        assert_eq!(tools(client), ["s__old"]);
        echo(client, "s__old");
    }
    mock.rewrite(&Script::with_tools(["new"]));
    home.run(&["reload"]).success();
    for client in &mut clients {
        await_tools(client, &["s__new"]);
        echo(client, "s__new");
    }
    eventually("the old processes to stop", || (mock.running() == 2).then_some(()));
    assert_eq!(mock.starts().len(), 4);
}

#[test]
fn a_client_that_listed_only_prompts_hears_of_new_ones() {
    let (home, mock) = playing(&Script::default().prompt("old", "text"));
    let mut client = connect(&home, &[]);
    assert_eq!(names(&mut client, "prompts"), ["s__old"]);
    mock.rewrite(&Script::default().prompt("new", "text"));
    home.run(&["reload"]).success();
    client.notification("notifications/prompts/list_changed");
    assert_eq!(names(&mut client, "prompts"), ["s__new"]);
}

#[test]
fn a_reload_stamp_of_version_1_is_heeded_and_written() {
    let fixture = include_str!("fixtures/reload-v1.json");
    let (home, mock) = playing(&Script::with_tools(["a"]));
    let mut client = connect(&home, &[]);
    echo(&mut client, "s__a");
    home.write(STAMP, fixture);
    eventually("a restart", || {
        echo(&mut client, "s__a");
        (mock.starts().len() == 2).then_some(())
    });

    home.run(&["reload"]).success();
    let [mut written, expected] =
        [&home.read(STAMP), fixture].map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert!(written["at"].as_str() > Some("2"), "{written}");
    written["at"] = expected["at"].clone();
    assert_eq!(written, expected);
}

#[test]
fn reload_forgets_lists_but_leaves_the_file_that_a_hub_is_writing() {
    let (home, _mock) = playing(&Script::with_tools(["a"]));
    let [list, staged] = ["list.json", ".staged"]
        .map(|name| home.write(format!(".openclaw/clawmcp/cache/{name}"), ""));
    home.run(&["reload"]).success();
    assert_eq!((list.exists(), staged.exists()), (false, true));
}

#[test]
fn reload_with_names_leaves_the_others_running() {
    let [named, other] = [(); 2].map(|()| StdioMock::new(&Script::with_tools(["old"])));
    let home = home_with(&json!({"named": named.entry(), "other": other.entry()}));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["named__old", "other__old"]);
    named.rewrite(&Script::with_tools(["new"]));
    home.run(&["reload", "nmed"]).failure("named");
    assert!(home.run(&["reload", "named"]).success().mentions("anew: named."));
    await_tools(&mut client, &["named__new", "other__old"]);
    assert_eq!([&named, &other].map(|mock| mock.starts().len()), [2, 1]);
}

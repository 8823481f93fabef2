//! When a hub starts servers, and what a server's failure costs.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs;
use std::path::PathBuf;

use clawmcp_testkit::TestHome;
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step};
use serde_json::{Value, json};

use crate::hub_client::{
    HttpHub, TOKEN, assert_not_offered, await_log, await_sent, await_tools, connect, echo,
    home_with, names, playing, tools,
};

const CACHE: &str = ".openclaw/clawmcp/cache";

/// Runs a hub that lists everything.
fn warm(home: &TestHome) {
    let mut client = connect(home, &[]);
    for list in ["tools", "prompts", "resources"] {
        names(&mut client, list);
    }
    assert!(client.finish().0.success());
}

fn cache_files(home: &TestHome) -> Vec<PathBuf> {
    let files = fs::read_dir(home.path().join(CACHE)).into_iter().flatten();
    files.map(|file| file.unwrap().path()).collect()
}

#[test]
fn a_warm_hub_lists_fifty_servers_and_starts_none() {
    let mock = StdioMock::new(&Script::with_tools(["t"]));
    let home = home_with(&(0..50).map(|n| (format!("s{n}"), mock.entry())).collect());
    warm(&home);
    assert_eq!(mock.starts().len(), 50);

    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), (0..50).map(|n| format!("s{n}__t")).collect::<Vec<_>>());
    assert_eq!(mock.starts().len(), 50);
    echo(&mut client, "s7__t");
    client.finish();
    assert_eq!(mock.starts().len(), 51);
}

#[test]
fn a_stale_cache_corrects_itself() {
    let version = |name| Script::with_tools(["kept", name]).prompt(name, "text");
    let mock = StdioMock::new(&version("old"));
    let home = home_with(
        &json!({"s": mock.entry_with(json!({"toolFilter": {"exclude": ["prompts_*"]}}))}),
    );
    warm(&home);
    mock.rewrite(&version("new"));

    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__kept", "s__old"]);
    assert_eq!(names(&mut client, "prompts"), ["s__old"]);
    assert_eq!(mock.starts().len(), 1);
    echo(&mut client, "s__kept");
    await_tools(&mut client, &["s__kept", "s__new"]);
    client.notification("notifications/prompts/list_changed");
    assert_eq!(names(&mut client, "prompts"), ["s__new"]);
    assert_not_offered(&mut client, "s__old");
    client.finish();

    mock.rewrite(&version("newer"));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__kept", "s__new"]);
    assert_eq!(echo(&mut client, "s__newer")["tool"], "newer", "the cache is no reason to refuse");
}

#[test]
fn a_running_servers_new_tool_is_announced() {
    let (home, _mock) = playing(&Script::default().tool("grow", [Step::AddTool("grown".into())]));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__grow"]);
    echo(&mut client, "s__grow");
    await_tools(&mut client, &["s__grow", "s__grown"]);
}

#[test]
fn a_cache_of_version_1_is_read_and_any_other_is_not() {
    let fixture = include_str!("fixtures/cache-v1.json");
    let home = home_with(&json!({"s": {"command": "fixture-server", "args": ["cached"]}}));
    let listed = |text: &str| {
        home.write(format!("{CACHE}/BDpxh3TFcr2KJa2-sb_NXA.tools.json"), text);
        tools(&mut connect(&home, &[]))
    };
    assert_eq!(listed(fixture), ["s__cached"]);
    assert!(listed(&fixture.replace(r#""version":1"#, r#""version":2"#)).is_empty());
    home.write_servers(&json!({"s": {"command": "fixture-server", "args": ["other"]}}));
    assert!(listed(fixture).is_empty());
}

#[test]
fn a_damaged_or_deleted_cache_is_made_again() {
    let (home, mock) = playing(&Script::with_tools(["a"]));
    warm(&home);
    let [file] = &cache_files(&home)[..] else { panic!("one list, so one file") };
    let good = fs::read_to_string(file).unwrap();
    let mut emptied: Value = serde_json::from_str(&good).unwrap();
    emptied["list"] = json!(7);
    for damage in [&good[..40], "[]", &emptied.to_string()] {
        fs::write(file, damage).unwrap();
        warm(&home);
        assert_eq!(fs::read_to_string(file).unwrap(), good);
    }
    fs::remove_dir_all(home.path().join(CACHE)).unwrap();
    warm(&home);
    assert_eq!((fs::read_to_string(file).unwrap(), mock.starts().len()), (good, 5));

    let newer = r#"{"version":2}"#;
    fs::write(file, newer).unwrap();
    warm(&home);
    assert_eq!(fs::read_to_string(file).unwrap(), newer);
}

#[test]
fn the_cache_holds_no_secret() {
    let env = json!({"env": {"API_KEY": "hunter2hunter2"}});
    let [discreet, careless] =
        ["a", "hunter2hunter2"].map(|tool| StdioMock::new(&Script::with_tools([tool])));
    let home =
        home_with(&json!({"a": discreet.entry_with(env.clone()), "b": careless.entry_with(env)}));
    warm(&home);
    let [file] = &cache_files(&home)[..] else { panic!("only the discreet one is cached") };
    assert!(!home.read(file).contains("hunter2"));
}

#[test]
fn a_slow_server_is_left_out_and_announced_when_it_is_ready() {
    let slow = StdioMock::new(&Script::with_tools(["a"]).on("tools/list", [Step::form("Ready?")]));
    let home = home_with(&json!({"slow": slow.entry(), "quick": mcp::entry(&["b"])}));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["quick__b"]);
    echo(&mut client, "quick__b");
    client.answer("elicitation/create", json!({"action": "cancel"}));
    await_tools(&mut client, &["slow__a", "quick__b"]);
}

#[test]
fn a_dead_server_costs_only_its_tools_and_its_error_says_what_to_run() {
    let crash = [Step::Stderr("out of cheese\n".into(), 1), Step::Exit(3)];
    let crashing = StdioMock::new(&Script::default().on("initialize", crash));
    let refusing = StdioMock::new(
        &Script::default().on("initialize", [Step::Error(-32000, "no licence".into())]),
    );
    let stuck = StdioMock::new(&Script::default().tool("a", [Step::Hang]));
    let home = home_with(&json!({
        "missing": {"command": "no-such-program"}, "crashing": crashing.entry(), "refusing": refusing.entry(),
        "stuck": stuck.entry_with(json!({"requestTimeoutMs": 1500})), "well": mcp::entry(&["a"]),
    }));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["stuck__a", "well__a"]);
    for (server, cause) in [
        ("missing", "no-such-program"),
        ("crashing", "out of cheese"),
        ("refusing", "no licence"),
        ("stuck", "requestTimeoutMs"),
    ] {
        let result = client.try_call(&format!("{server}__a"), json!({}));
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        let advice = format!("`clawmcp doctor {server} --probe`");
        assert!(
            result["isError"] == true && text.contains(cause) && text.contains(&advice),
            "{server}: {result}"
        );
    }
    echo(&mut client, "well__a");
    await_log(&home, "crashing stderr out of cheese");
}

#[test]
fn a_server_that_dies_under_eight_clients_fails_only_its_own_calls() {
    let doomed = StdioMock::new(
        &Script::with_tools(["a"]).tool("hang", [Step::Hang]).tool("die", [Step::Exit(9)]),
    );
    let steady = StdioMock::new(
        &Script::with_tools(["release"]).tool("wait", [Step::Await("tools/call release".into())]),
    );
    let home = home_with(&json!({"doomed": doomed.entry(), "steady": steady.entry()}));
    let hub = HttpHub::start(&home, &[]);
    let mut callers = [0, 1, 2, 3, 4, 5, 6, 7].map(|n| {
        let mut client = hub.connect();
        let calls =
            ["doomed__hang", "steady__wait"].map(|tool| client.begin_call(tool, json!({"n": n})));
        (client, calls)
    });
    await_sent(&doomed, "tools/call", 8);
    await_sent(&steady, "tools/call", 8);

    let mut killer = hub.connect();
    killer.assert_fails("doomed__die", json!({}), "clawmcp doctor doomed --probe");
    for (client, [lost, _]) in &mut callers {
        assert_eq!(client.result(*lost)["isError"], true);
    }
    echo(&mut killer, "steady__release");
    for (n, (client, [_, kept])) in callers.iter_mut().enumerate() {
        assert_eq!(client.result(*kept)["structuredContent"]["arguments"], json!({"n": n}));
        assert_eq!(echo(client, "doomed__a")["tool"], "a");
    }
    assert_eq!((doomed.starts().len(), steady.starts().len()), (2, 1));
    assert_eq!(doomed.messages("tools/call").len(), 8 + 1 + 8, "no call is sent twice");
}

#[test]
fn an_entry_that_leads_back_to_the_hub_does_not_recurse() {
    let other = StdioMock::new(&Script::with_tools(["a"]));
    let home = home_with(&json!({"s": other.entry()}));
    let hub = HttpHub::start(&home, &[]);
    home.write_servers(&json!({
        "s": other.entry(),
        "program": {"command": crate::program(), "args": ["hub"]},
        "url": {"url": hub.url, "headers": {"Authorization": format!("Bearer {TOKEN}")}},
        "marker": mcp::entry(&["a"]),
    }));
    let mut client = hub.connect();
    if tools(&mut client) == ["s__a"] {
        await_tools(&mut client, &["s__a", "marker__a"]);
    }
    for tool in ["program__s__a", "url__s__a"] {
        client.assert_fails(tool, json!({}), "this entry is the hub itself");
    }
    assert_eq!(tools(&mut client), ["s__a", "marker__a"]);
    assert_eq!(other.starts().len(), 1);
}

//! Servers that are offered only in some directories.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_config::document;
use clawmcp_testkit::{Client, Outcome, TestHome, mcp, pluck};
use serde_json::{Value, json};

use crate::home;

/// With the real paths, which the output of a command would not show.
fn saved(home: &TestHome) -> Value {
    document::parse(&home.read_config()).unwrap()["mcp"]["servers"].take()
}

fn run_in(home: &TestHome, directory: &str, args: &[&str]) -> Outcome {
    home.finish(home.command().current_dir(home.path().join(directory)).args(args))
}

fn tools_in(home: &TestHome, directory: &str) -> Value {
    let mut command = home.command();
    command.arg("hub").current_dir(home.path().join(directory));
    pluck(&Client::start(command).request("tools/list", json!({}))["tools"], "/name")
}

/// A home with the directories `a/deep` and `ab`, and a server `own` that is kept to `a`.
fn with_scoped_server() -> TestHome {
    let home = home();
    home.write("a/deep/file", "");
    home.write("ab/file", "");
    home.write_servers(&json!({"all": mcp::entry(&["x"])}));
    run_in(&home, "ab", &["add", "own", "--project", "../a", "--", &mcp::program(), "y"]).success();
    home
}

#[test]
fn a_server_is_offered_only_in_and_under_its_projects() {
    let home = with_scoped_server();
    assert_eq!(saved(&home)["own"]["clawmcp"], json!({"projects": [home.path().join("a")]}));
    for inside in ["a", "a/deep"] {
        assert_eq!(tools_in(&home, inside), json!(["all__x", "own__y"]));
    }
    run_in(&home, "a/deep", &["call", "own", "y"]).success();
    for outside in [".", "ab"] {
        assert_eq!(tools_in(&home, outside), json!(["all__x"]));
    }
    for args in [&["connect", "own"][..], &["call", "own", "y"], &["call", "own__y"]] {
        let refused = run_in(&home, "ab", args).failure("`own` is offered only in [HOME]");
        assert!(refused.mentions("clawmcp configure own --project ."), "{refused}");
    }
    let probed = run_in(&home, "ab", &["probe", "--json"]).success().json();
    assert_eq!(probed["tools"], json!(["all__x", "own__y"]));
}

#[test]
fn the_service_goes_by_each_clients_directory() {
    let home = with_scoped_server();
    let tools = ["a", "ab", "a/deep"].map(|directory| {
        let mut command = home.command();
        command.args(["hub", "--shared"]).current_dir(home.path().join(directory));
        pluck(&Client::start(command).request("tools/list", json!({}))["tools"], "/name")
    });
    let called = run_in(&home, "a", &["call", "--shared", "own", "y"]);
    home.run(&["service", "stop"]).success();
    assert_eq!(json!(tools), json!([["all__x", "own__y"], ["all__x"], ["all__x", "own__y"]]));
    called.success();
}

#[test]
fn configure_adds_and_clears_projects_and_sharing() {
    let home = with_scoped_server();
    let own = |flags: &[&str]| {
        run_in(&home, "ab", &[&["configure", "own"], flags].concat()).success();
        saved(&home)["own"]["clawmcp"].take()
    };
    let [a, ab] = ["a", "ab"].map(|name| home.path().join(name));
    let both = json!({"projects": [a, ab], "share": "user"});
    assert_eq!(own(&["--project", ".", "--project", "../a/", "--share", "user"]), both);
    assert_eq!(own(&["--timeout", "5"]), both);
    assert_eq!(
        own(&["--clear-projects", "--clear-share", "--project", "."]),
        json!({"projects": [ab]})
    );
    assert_eq!(own(&["--clear-projects"]), Value::Null);
    home.run(&["configure", "own", "--project", "gone"]).failure("no such directory");
}

#[test]
fn a_relative_project_matches_nothing_and_the_doctor_says_so() {
    let home = home();
    let mut entry = mcp::entry(&["x"]);
    entry["clawmcp"] = json!({"projects": ["."]});
    home.write_servers(&json!({"s": entry}));
    assert_eq!(tools_in(&home, "."), json!([]));
    assert!(home.run(&["doctor"]).success().mentions("is not an absolute path"));
}

#[test]
fn a_git_worktree_is_in_its_repository_if_the_repository_agrees() {
    let home = with_scoped_server();
    let records = home.path().join("a/.git/worktrees/tree");
    let link = home.write("tree/.git", format!("gitdir: {}\n", records.display()));
    home.write(records.join("gitdir"), format!("{}\n", link.display()));
    home.write("ab/.git", home.read(&link));
    assert_eq!(tools_in(&home, "tree"), json!(["all__x", "own__y"]));
    assert_eq!(tools_in(&home, "ab"), json!(["all__x"]));
}

#[cfg(unix)]
#[test]
fn a_project_may_be_named_through_a_link() {
    let home = with_scoped_server();
    std::os::unix::fs::symlink("ab", home.path().join("link")).unwrap();
    home.run(&["configure", "own", "--project", "link"]).success();
    assert_eq!(tools_in(&home, "ab"), json!(["all__x", "own__y"]));
}

#[test]
fn import_keeps_each_of_claude_codes_projects_apart() {
    let home = home();
    let [a, b] = ["a", "b"].map(|name| home.path().join(name));
    let (run, docs) = (|name| json!({"command": name}), json!({"url": "https://example.com/mcp"}));
    home.write("b/.mcp.json", json!({"mcpServers": {"yes": run("y"), "no": run("n")}}).to_string());
    home.write("b/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__db__drop"]}}"#);
    home.write("a/file", "");
    let root = json!({
        "mcpServers": {"git": run("everywhere")},
        "projects": {
            a.to_str().unwrap(): {"mcpServers": {"db": run("one"), "git": run("own"), "docs": docs}},
            b.to_str().unwrap(): {"mcpServers": {"db": run("two"), "docs": docs}, "enabledMcpjsonServers": ["yes"]},
        },
    });
    home.write(".claude.json", root.to_string());
    let outcome = run_in(&home, "a", &["import"]).success();
    assert!(outcome.mentions("is `db-b`"), "{outcome}");
    let only = |command, at| json!({"command": command, "cwd": at, "clawmcp": {"projects": [at]}});
    let mut expected = json!({
        "git": run("everywhere"), "git-a": only("own", &a),
        "db": only("one", &a), "db-b": only("two", &b), "yes": only("y", &b), "no": only("n", &b),
        "docs": {"url": docs["url"], "transport": "streamable-http", "clawmcp": {"projects": [a, b]}},
    });
    expected["db-b"]["toolFilter"] = json!({"exclude": ["drop"]});
    expected["no"]["enabled"] = false.into();
    assert_eq!(saved(&home), expected);
    assert!(home.run(&["import"]).success().mentions("Added 0 servers"));
    home.run(&["configure", "db", "--clear-projects"]).success();
    assert!(home.run(&["import"]).success().mentions("db: it is saved for every project"));
}

#[test]
fn an_export_does_not_take_a_server_out_of_its_project() {
    let home = with_scoped_server();
    let exported = |directory, flags: &[&str]| {
        let args = [&["export", "claude", "--json"], flags].concat();
        run_in(&home, directory, &args).success().json()["config"]["mcpServers"]["own"]["args"]
            .take()
    };
    assert_eq!(exported("ab", &[]), Value::Null);
    assert_eq!(exported("a", &["--write"]), json!(["connect", "own", "--client", "claude"]));
    assert_eq!(exported("a", &["--write", "--project"]), json!(["y"]));
}

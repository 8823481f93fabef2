//! `logs`.

#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs::File;
use std::time::Duration;

use clawmcp_broker::activity::{Outcome, Recorder};
use clawmcp_config::{Environment, Paths};
use clawmcp_testkit::{TestHome, eventually};

fn recorder(home: &TestHome) -> Recorder {
    let environment = Environment::from_vars([("HOME", home.path().to_str().unwrap())]);
    Recorder::open(&Paths::resolve(&environment, None).unwrap())
}

#[test]
fn shows_entries_in_order_even_with_a_broken_config() {
    let home = crate::home();
    assert!(home.run(&["logs"]).success().stderr.contains("nothing is recorded"));
    home.run(&["logs", "docs"]).failure("no MCP server named `docs`");
    let recorder = recorder(&home);
    recorder.output("docs", "up \u{1b}[2J");
    recorder.call("mail", "send", Duration::from_millis(12), Outcome::ToolError);
    recorder.note("docs", "it exited");
    recorder.flush();
    home.write_config("{");

    let untimed = |args: &[&str]| {
        let lines = home.run(args).success().stdout;
        lines.lines().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect::<Vec<_>>()
    };
    let all =
        ["docs stderr up \\u{1b}[2J", "mail call send: tool error, 12 ms", "docs note it exited"];
    assert_eq!(untimed(&["logs"]), all);
    assert_eq!(untimed(&["logs", "docs", "-n", "1"]), all[2..]);
    let call = home.run(&["logs", "mail", "--json"]).success().json();
    assert_eq!((&call["durationMs"], &call["outcome"]), (&12.into(), &"toolError".into()));
}

#[test]
fn follows_from_before_the_first_entry() {
    let home = crate::home();
    let [stdout, stderr] = ["out", "err"].map(|name| File::create(home.write(name, "")).unwrap());
    let mut child =
        home.command().args(["logs", "-f"]).stdout(stdout).stderr(stderr).spawn().unwrap();
    eventually("the first look", || home.read("err").contains("nothing").then_some(()));
    let recorder = recorder(&home);
    for line in ["one", "two"] {
        recorder.output("docs", line);
        eventually(line, || home.read("out").contains(line).then_some(()));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(home.read("out").lines().count(), 2);
}

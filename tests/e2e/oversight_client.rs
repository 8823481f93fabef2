//! What the tests of rules, approvals, history and pins share.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::{Value, json};

pub(crate) const RULES: &str = ".openclaw/clawmcp/rules.json5";

/// Runs a command that must succeed, given as one text.
#[track_caller]
pub(crate) fn run(home: &TestHome, line: &str) -> clawmcp_testkit::Outcome {
    home.run(&line.split(' ').collect::<Vec<_>>()).success()
}

/// Puts this text in place of the rules, in whichever store.
pub(crate) fn write_rules(home: &TestHome, text: impl AsRef<[u8]>) {
    home.write("new-rules.json5", text);
    run(home, "rules import new-rules.json5");
}

/// The text of the tool error that a call ends with.
#[track_caller]
pub(crate) fn refusal(client: &mut Client, tool: &str) -> String {
    error_text(&client.try_call(tool, json!({})))
}

#[track_caller]
pub(crate) fn error_text(result: &Value) -> String {
    assert_eq!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

pub(crate) fn waiting(home: &TestHome) -> Vec<Value> {
    serde_json::from_value(run(home, "approvals --json").json()["approvals"].take()).unwrap()
}

/// The id of the one approval, once there is one.
#[track_caller]
pub(crate) fn await_approval(home: &TestHome) -> String {
    eventually("an approval", || Some(waiting(home).pop()?["id"].as_str()?.to_owned()))
}

pub(crate) fn history(home: &TestHome, flags: &str) -> Vec<Value> {
    let printed = run(home, format!("history --json {flags}").trim()).stdout;
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Waits until the history reads as `client tool decision outcome`, one record after another.
#[track_caller]
pub(crate) fn await_history(home: &TestHome, expected: &[&str]) -> Vec<Value> {
    let brief = |record: &Value| {
        ["client", "tool", "decision", "outcome"]
            .map(|key| record[key].as_str().unwrap_or("-"))
            .join(" ")
    };
    eventually(&format!("the history {expected:?}"), || {
        Some(history(home, "")).filter(|all| all.iter().map(brief).eq(expected.iter().copied()))
    })
}

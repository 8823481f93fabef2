//! What the service's tests share. A service ends when its test's home is removed.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::process::Command;

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually};
use serde_json::{Value, json};

use crate::hub_client::capable;

pub(crate) fn sharing(mock: &StdioMock, share: &str) -> Value {
    let mut entry = mock.entry();
    entry["clawmcp"] = json!({"share": share});
    entry
}

/// A server with these tools, and the resource `a://b`.
pub(crate) fn subscribable(tools: &[&str]) -> Script {
    let script = Script::with_tools(tools).resource("a://b", "text");
    script.on("resources/subscribe", [Step::Result(json!({}))])
}

/// A command that runs in a directory under the home.
pub(crate) fn command_in(home: &TestHome, directory: &str, args: &[&str]) -> Command {
    let (mut command, directory) = (home.command(), home.path().join(directory));
    std::fs::create_dir_all(&directory).unwrap();
    command.args(args).current_dir(directory);
    command
}

pub(crate) fn agent_in(home: &TestHome, directory: &str, args: &[&str]) -> Client {
    capable(Client::spawn(command_in(home, directory, args)))
}

pub(crate) fn status(home: &TestHome) -> Value {
    home.run(&["service", "status", "--json"]).success().json()
}

#[track_caller]
pub(crate) fn await_end(home: &TestHome) {
    eventually("the service to end", || (status(home)["running"] == false).then_some(()));
}

#[cfg(unix)]
pub(crate) fn signal(home: &TestHome, name: &str) {
    let pid = status(home)["pid"].to_string();
    assert!(Command::new("kill").args([name, &pid]).status().unwrap().success());
}

pub(crate) fn kill(home: &TestHome) {
    let (program, flags) =
        if cfg!(windows) { ("taskkill", &["/F", "/PID"][..]) } else { ("kill", &["-KILL"][..]) };
    let pid = status(home)["pid"].to_string();
    assert!(Command::new(program).args(flags).arg(pid).output().unwrap().status.success());
    await_end(home);
}

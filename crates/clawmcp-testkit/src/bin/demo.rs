//! Opens the console on a scratch config, with the sample server and the stand-in Gateway.
#![expect(clippy::print_stderr, reason = "it talks to whoever runs the demo")]

use std::env::consts::EXE_SUFFIX;
use std::env::{self};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{fs, io};

use clawmcp_testkit::gateway::{Author, Gateway, TOKEN};
use serde_json::{Value, json};

const SESSION: &str = "agent:main:main";

/// So that the history has something to show.
const EARLIER: [&str; 5] = [
    "rules deny tasks/clear_done --client ci",
    "call tasks show_board --client claude",
    "call tasks add_task title=Rest --client codex",
    "call tasks clear_done --client ci",
    "rules ask tasks/add_task --client claude",
];

/// The arguments go to `clawmcp console`.
fn main() -> io::Result<ExitCode> {
    let own = env::current_exe()?;
    let beside = |name: &str| own.with_file_name(format!("{name}{EXE_SUFFIX}"));
    let state = tempfile::Builder::new().prefix("clawmcp-demo-").tempdir()?;
    let config_file = state.path().join("openclaw.json");

    let gateway = Gateway::start();
    fs::write(&config_file, config(gateway.port(), &beside("sample-server")))?;
    gateway.read_config_from(&config_file);
    gateway.add_session(SESSION, Value::Null);
    gateway.say(SESSION, Author::Owner, "What is left before the release?");
    gateway.say(
        SESSION,
        Author::Agent,
        "Open the task board to see. (This Gateway is a stand-in.)",
    );

    let clawmcp = || command(&beside("clawmcp"), state.path());
    for line in EARLIER {
        clawmcp().args(line.split(' ')).output()?;
    }
    let mut console = tokio::process::Command::from(clawmcp());
    let flags: Vec<String> = env::args().skip(1).collect();
    console.arg("console").args(&flags);
    if !flags.iter().any(|flag| flag.starts_with("--port")) {
        console.args(["--port", "0"]);
    }

    eprintln!(
        "The sample App is under Apps. To be asked for an approval, run this beside it:\n  \
        OPENCLAW_STATE_DIR={} {} call tasks add_task title=Hello --client claude",
        state.path().display(),
        beside("clawmcp").display(),
    );
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(async {
        let mut console = console.spawn()?;
        tokio::select! {
            status = console.wait() => status,
            // The console hears it too, and must be gone before its directory is removed.
            _ = tokio::signal::ctrl_c() => console.wait().await,
        }
    })?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `HOME` stays, or the browser would open with an empty profile.
fn command(program: &Path, state: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if ["OPENCLAW_", "CLAWMCP_STORE"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
            command.env_remove(name);
        }
    }
    command
        .env("OPENCLAW_STATE_DIR", state)
        .env("OPENCLAW_CONFIG_PATH", state.join("openclaw.json"));
    command.env("CLAWMCP_KEY_STORE", "file").current_dir(state);
    command
}

fn config(port: u16, server: &Path) -> String {
    let server = json!(server.to_string_lossy());
    format!(
        r#"{{
  gateway: {{ port: {port}, auth: {{ mode: "token", token: "{TOKEN}" }} }},
  mcp: {{
    apps: {{ enabled: true }},
    servers: {{
      // Comments such as this one survive every edit.
      tasks: {{ command: {server} }},
    }},
  }},
}}
"#
    )
}

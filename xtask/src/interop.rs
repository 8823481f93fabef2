//! Runs the tests of `tests/interop` against real peers.

use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;
use std::{env, thread};

use anyhow::ensure;
use xshell::{Shell, cmd};

use crate::{network, peers};

const SUFFIX: &str = ".test.mjs";
/// A suite spends much of its time waiting for a Gateway, but more would starve two cores.
const SIDE_BY_SIDE: usize = 2;

pub(crate) fn run(shell: &Shell, names: &[String]) -> anyhow::Result<()> {
    let suites = select(shell, names)?;
    if suites.iter().any(|suite| suite == "promises") {
        // As `.ci/run` does, whose work this finds done.
        cmd!(shell, "cargo doc --quiet --locked --workspace --no-deps --lib --bins --examples")
            .env("RUSTDOCFLAGS", "--deny warnings")
            .run()?;
    }
    enter(shell)?;
    let node = [network::loopback_only(shell), vec!["node"]].concat();
    // Suites use fixed ports, so only those with a network of their own run side by side.
    let workers = if node.len() > 1 { suites.len().min(SIDE_BY_SIDE) } else { 1 };
    let (waiting, failed) = (Mutex::new(suites.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().ok()?.next();
    thread::scope(|scope| {
        for shell in vec![shell.clone(); workers] {
            let (node, failed) = (&node, &failed);
            scope.spawn(move || {
                while let Some(suite) = next() {
                    if !passes(&shell, node, suite, workers > 1) {
                        failed.lock().expect("no holder panics").push(suite.as_str());
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().expect("no holder panics");
    ensure!(failed.is_empty(), "failed; to repeat, run `cargo xtask interop {}`", failed.join(" "));
    Ok(())
}

/// Builds and installs what the suites use, and takes `shell` to where they run.
pub(crate) fn enter(shell: &Shell) -> anyhow::Result<()> {
    let directory = peers::prepare(shell, "interop")?;
    peers::prepare_python(shell)?;
    let built = crate::build(shell)?;

    let bins = directory.join("node_modules/.bin");
    let inherited = env::var_os("PATH").unwrap_or_default();
    shell.set_var("CLAWMCP_BIN", built.join("clawmcp"));
    shell.set_var("STAND_IN_GATEWAY_BIN", built.join("stand-in-gateway"));
    shell.set_var("CLAWMCP_RUSTDOC", built.with_file_name("doc"));
    shell.set_var("CLAWMCP_DOCS", shell.current_dir().join("docs"));
    shell.set_var("OPENCLAW_BIN", bins.join("openclaw"));
    shell.set_var("PATH", env::join_paths([bins].into_iter().chain(env::split_paths(&inherited)))?);
    shell.change_dir(directory);
    Ok(())
}

/// A suite that is `beside_others` prints its output in one piece when it ends.
fn passes(shell: &Shell, node: &[&str], suite: &str, beside_others: bool) -> bool {
    let started = Instant::now();
    let mut command = Command::from(shell.cmd(node[0]));
    command.args(&node[1..]).args(["--test", "--test-reporter=spec", "--test-timeout=600000"]);
    command.arg(format!("{suite}{SUFFIX}")).stdin(Stdio::null());
    if !beside_others {
        command.stdout(Stdio::inherit()).stderr(Stdio::inherit());
    }
    let output = command.output();
    let printed = match &output {
        Ok(output) => {
            String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
        }
        Err(error) => format!("could not run {}: {error}\n", node[0]),
    };
    let is_passed = output.is_ok_and(|output| output.status.success());
    let verdict = if is_passed { "passed" } else { "FAILED" };
    eprintln!("{printed}interop: {suite} {verdict} in {:.0?}\n", started.elapsed());
    is_passed
}

/// The suites named, or all of them.
fn select(shell: &Shell, names: &[String]) -> anyhow::Result<Vec<String>> {
    let all: Vec<String> = shell
        .read_dir(peers::SOURCE)?
        .iter()
        .filter_map(|file| Some(file.file_name()?.to_str()?.strip_suffix(SUFFIX)?.to_owned()))
        .collect();
    ensure!(!all.is_empty(), "{} holds no *{SUFFIX}", peers::SOURCE);
    for name in names {
        ensure!(all.contains(name), "no suite is named `{name}`; there are: {}", all.join(", "));
    }
    Ok(if names.is_empty() { all } else { names.to_vec() })
}

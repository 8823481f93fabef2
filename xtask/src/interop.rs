//! Runs the tests of `tests/interop` against real peers.

use std::env;
use std::time::Instant;

use anyhow::ensure;
use xshell::{Shell, cmd};

use crate::peers;

const SUFFIX: &str = ".test.mjs";

pub(crate) fn run(shell: &Shell, names: &[String]) -> anyhow::Result<()> {
    let suites = select(shell, names)?;
    let directory = peers::prepare(shell)?;
    peers::prepare_python(shell)?;
    let built = crate::build(shell)?;

    let bins = directory.join("node_modules/.bin");
    let inherited = env::var_os("PATH").unwrap_or_default();
    shell.set_var("CLAWMCP_BIN", built.join("clawmcp"));
    shell.set_var("CLAWMCP_DOCS", shell.current_dir().join("docs"));
    shell.set_var("OPENCLAW_BIN", bins.join("openclaw"));
    shell.set_var("PATH", env::join_paths([bins].into_iter().chain(env::split_paths(&inherited)))?);
    shell.change_dir(directory);

    let node = node_command(shell);
    let mut failed = Vec::new();
    for suite in suites {
        eprintln!("\ninterop: {suite}");
        let started = Instant::now();
        let outcome = shell
            .cmd(node[0])
            .args(&node[1..])
            .args(["--test", "--test-reporter=spec", "--test-timeout=600000"])
            .arg(format!("{suite}{SUFFIX}"))
            .quiet()
            .run();
        eprintln!("interop: {suite} took {:.0?}", started.elapsed());
        if outcome.is_err() {
            failed.push(suite);
        }
    }
    ensure!(failed.is_empty(), "failed; to repeat, run `cargo xtask interop {}`", failed.join(" "));
    Ok(())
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

/// `node`, in a network namespace that has only loopback where the system grants one.
fn node_command(shell: &Shell) -> Vec<&'static str> {
    let with_loopback = ["sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"];
    // Root needs no user namespace, and may be refused one.
    for flags in [&["--net"][..], &["--net", "--map-root-user"]] {
        let trial = cmd!(shell, "unshare {flags...} {with_loopback...} true");
        if trial.quiet().ignore_stderr().run().is_ok() {
            return [&["unshare"], flags, &with_loopback, &["node"]].concat();
        }
    }
    eprintln!(
        "warning: no network namespace (that takes Linux, `unshare`, `ip` and permission), \
         so the peers can reach this machine's network"
    );
    vec!["node"]
}

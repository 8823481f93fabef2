//! Runs the testkit's `soak` program on the release build.

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

use crate::namespace;

pub(crate) fn run(shell: &Shell, args: &[String]) -> anyhow::Result<()> {
    ensure!(cfg!(target_os = "linux"), "the soak reads /proc, so it runs only on Linux");
    let harness = crate::build(shell)?.join("soak");
    cmd!(shell, "cargo build --release --locked --package clawmcp").run()?;
    let clawmcp = crate::target_dir(shell)?.join("release/clawmcp");

    let harness = harness.to_str().context("the target directory's path is not UTF-8")?;
    let words = namespace::loopback_only(shell, harness);
    let soak = shell.cmd(words[0]).args(&words[1..]).arg(clawmcp).args(args);
    soak.quiet().run().context("the soak failed")
}

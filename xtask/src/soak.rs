//! Runs the testkit's `soak` program on the release build.

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

use crate::dist::{self, Target};
use crate::network;

pub(crate) fn run(shell: &Shell, args: &[String]) -> anyhow::Result<()> {
    ensure!(cfg!(target_os = "linux"), "the soak reads /proc, so it runs only on Linux");
    let harness = crate::build(shell)?.join("soak");
    let clawmcp = dist::build(shell, Target::host(shell)?)?;
    let isolated = network::loopback_only(shell);
    let soak = cmd!(shell, "env {isolated...} {harness} {clawmcp} {args...}");
    soak.quiet().run().ok().context("the soak failed")
}

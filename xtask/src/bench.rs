//! Builds the release, installs its peers and runs `crates/clawmcp-bench`.

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

use crate::dist::{self, Target};
use crate::{network, peers};

pub(crate) fn run(shell: &Shell, parts: &[String]) -> anyhow::Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so it takes Linux");
    peers::prepare(shell, "interop")?;
    peers::prepare(shell, "bench")?;
    peers::prepare_bench_python(shell)?;
    crate::build(shell)?;
    let clawmcp = dist::build(shell, Target::host(shell)?)?;
    cmd!(shell, "cargo build --release --locked --package clawmcp-bench").run()?;
    let target = crate::target_dir(shell)?;
    let isolated = network::loopback_only(shell);
    let bench = cmd!(
        shell,
        "env {isolated...} {target}/release/clawmcp-bench {clawmcp} {target} {parts...}"
    );
    bench.quiet().run().ok().context("the benchmark failed")
}

//! Records what a released commit offers, for the `promises` suite to hold later ones to.

use xshell::{Shell, cmd};

use crate::{interop, network};

pub(crate) fn run(shell: &Shell, commit: &str) -> anyhow::Result<()> {
    let commit = cmd!(shell, "git rev-parse --short=7 --verify {commit}").read()?;
    let directory = crate::target_dir(shell)?.join("released");
    let (sources, built) = (directory.join("sources"), directory.join("build"));
    shell.remove_path(&sources)?;
    cmd!(shell, "git clone --quiet --no-checkout . {sources}").run()?;
    cmd!(shell, "git -C {sources} checkout --quiet {commit}").run()?;
    {
        let _in_sources = shell.push_dir(&sources);
        cmd!(shell, "cargo build --locked --target-dir {built} --package clawmcp").run()?;
        cmd!(shell, "cargo doc --locked --target-dir {built} --no-deps --package clawmcp-registry")
            .run()?;
    }
    let record = shell.current_dir().join(format!("tests/interop/promises/released/{commit}"));
    shell.remove_path(&record)?;
    interop::enter(shell)?;
    let isolated = network::loopback_only(shell);
    shell.set_var("CLAWMCP_BIN", built.join("debug/clawmcp"));
    Ok(cmd!(shell, "env {isolated...} node promises/record.mjs {built}/doc {record}")
        .quiet()
        .run()?)
}

//! Lints the code that is not Rust.

use xshell::{Shell, cmd};

use crate::peers;

pub(crate) fn run(shell: &Shell, fix: bool) -> anyhow::Result<()> {
    let (check, fix) = ((!fix).then_some("--check"), fix.then_some("--fix"));
    cmd!(shell, "ruff format {check...}").run()?;
    cmd!(shell, "ruff check {fix...}").run()?;
    cmd!(shell, "actionlint .github/workflows/release.yml").run()?;
    cmd!(shell, "shellcheck .ci/run").run()?;

    let peers = peers::prepare(shell, "interop")?;
    let prettier = peers.join("node_modules/.bin/prettier");
    let mode = check.unwrap_or("--write");
    cmd!(
        shell,
        "{prettier} --log-level warn {mode} 'crates/**/*.js' 'tests/**/*.mjs' 'packaging/**/*.mjs'"
    )
    .run()?;
    let eslint = peers.join("node_modules/.bin/eslint");
    // The copy, because its imports resolve beside it. It still applies to the whole repository.
    let config = peers.join("eslint.config.mjs");
    cmd!(shell, "{eslint} --config {config} --max-warnings 0 {fix...} .").run()?;
    let tsc = peers.join("node_modules/.bin/tsc");
    cmd!(shell, "{tsc} --project crates/clawmcp-console/jsconfig.json").run()?;
    Ok(())
}

//! Programs and libraries from conda-forge.

use std::path::Path;

use anyhow::Context;
use xshell::{Shell, cmd};

/// Does nothing if `prefix` has been installed before.
pub(crate) fn install(shell: &Shell, prefix: &Path, packages: &[&str]) -> anyhow::Result<()> {
    if shell.path_exists(prefix.join("conda-meta/history")) {
        return Ok(());
    }
    cmd!(shell, "micromamba create --quiet --yes --prefix {prefix} --channel conda-forge")
        .args(packages)
        .run()
        .with_context(|| format!("micromamba could not install {}", packages.join(" ")))
}

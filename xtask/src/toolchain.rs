//! Prepares a shell to compile for another target.

use std::path::{Path, PathBuf};

use anyhow::Context;
use xshell::{Shell, cmd};

use crate::conda;

pub(crate) const MINGW_TARGET: &str = "x86_64-pc-windows-gnu";
pub(crate) const MINGW_GCC: &str = "x86_64-w64-mingw32-gcc";

pub(crate) fn host(shell: &Shell) -> anyhow::Result<String> {
    Ok(cmd!(shell, "rustc --print host-tuple").read()?)
}

/// Whether `program` is on `PATH`.
pub(crate) fn has(shell: &Shell, program: &str) -> bool {
    cmd!(shell, "{program} --help").quiet().ignore_status().output().is_ok()
}

/// A shell in which Cargo builds for `target`, under `directory`. Where rustup has no standard
/// library for it, Cargo builds that too, and would then compile anew whatever shared its directory.
pub(crate) fn shell_for(shell: &Shell, target: &str, directory: &Path) -> anyhow::Result<Shell> {
    let shell = shell.clone();
    shell.set_var("AWS_LC_SYS_PREBUILT_NASM", "1");
    let installed = cmd!(shell, "rustc --print target-libdir --target {target}").read()?;
    if shell.path_exists(installed) {
        shell.set_var("CARGO_TARGET_DIR", directory.join("build"));
        return Ok(shell);
    }
    let library = library_sources(&shell, directory)?;
    shell.set_var("CARGO_TARGET_DIR", directory.join("build-with-std"));
    shell.set_var("RUSTC_BOOTSTRAP", "1");
    shell.set_var("CARGO_UNSTABLE_BUILD_STD", "std,panic_unwind");
    shell.set_var("__CARGO_TESTS_ONLY_SRC_ROOT", &library);
    if target == MINGW_TARGET {
        let objects = shell.create_dir(directory.join("startup"))?;
        for name in ["rsbegin", "rsend"] {
            let source = library.join(format!("rtstartup/{name}.rs"));
            cmd!(shell, "rustc --target {target} --emit obj -o {objects}/{name}.o {source}")
                .quiet()
                .run()?;
        }
        let flags = format!("-L {}", objects.display());
        shell.set_var("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS", flags);
    }
    Ok(shell)
}

fn library_sources(shell: &Shell, directory: &Path) -> anyhow::Result<PathBuf> {
    let version = cmd!(shell, "rustc --version").read()?;
    let version = version.split(' ').nth(1).context("rustc names no version")?;
    let sources = directory.join(format!("rust-src-{version}"));
    conda::install(shell, &sources, &["--no-deps", &format!("rust-src={version}")])?;
    Ok(sources.join("lib/rustlib/src/rust/library"))
}

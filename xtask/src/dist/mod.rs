//! Builds what a release consists of, under `target/dist`.

pub(crate) mod archive;
pub(crate) mod npm;
mod target;

use std::path::{Path, PathBuf};

use anyhow::ensure;
pub(crate) use target::Target;
use xshell::{Shell, cmd};

use crate::{image, toolchain};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(crate) const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

pub(crate) fn run(shell: &Shell, triples: &[String]) -> anyhow::Result<()> {
    let targets = match triples {
        [] => Target::within_reach(shell)?,
        named => named.iter().map(|triple| Target::named(triple)).collect::<Result<_, _>>()?,
    };
    for target in targets {
        package(shell, target)?;
    }
    eprintln!("The packages are in {}", directory(shell)?.display());
    Ok(())
}

/// Makes all of one target's packages, and returns their directory.
pub(crate) fn package(shell: &Shell, target: Target) -> anyhow::Result<PathBuf> {
    let program = build(shell, target)?;
    let (dist, host_programs) = (directory(shell)?, crate::build(shell)?);
    archive::pack(shell, target, &program, &host_programs, &dist)?;
    npm::pack(shell, target, &program, &dist)?;
    if target.os == "linux" && target == Target::host(shell)? {
        image::prepare(shell, &program, &host_programs, &dist.join("image"))?;
    }
    Ok(dist)
}

/// Builds the program that ships, and returns its path. Maturin does so on its way to the wheel.
pub(crate) fn build(shell: &Shell, target: Target) -> anyhow::Result<PathBuf> {
    let is_linux = target.os == "linux";
    ensure!(
        toolchain::has(shell, "maturin") && (!is_linux || toolchain::has(shell, "zig")),
        "this takes maturin, and Zig for Linux; docs/releasing.md says how to install them"
    );
    let (dist, triple) = (directory(shell)?, target.triple);
    let shell = toolchain::shell_for(shell, triple, &crate::target_dir(shell)?.join("packaging"))?;
    // Zig links against glibc 2.17, and maturin refuses a program that needs a later one.
    let old_glibc = if is_linux { &["--zig", "--compatibility", "manylinux2014"][..] } else { &[] };
    cmd!(shell, "maturin build --release --locked --target {triple} {old_glibc...} --out {dist}")
        .run()?;
    Ok(crate::target_dir(&shell)?.join(triple).join("release").join(target.program()))
}

fn directory(shell: &Shell) -> anyhow::Result<PathBuf> {
    Ok(shell.create_dir(crate::target_dir(shell)?.join("dist"))?)
}

fn copy_into(shell: &Shell, directory: &Path, files: &[&str]) -> anyhow::Result<()> {
    let directory = shell.create_dir(directory)?;
    Ok(files.iter().try_for_each(|file| shell.copy_file(file, &directory))?)
}

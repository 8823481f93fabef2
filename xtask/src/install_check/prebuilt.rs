//! Installs the packages of `cargo xtask dist`, with no Rust, no network and a scratch home.

use std::env::consts::EXE_SUFFIX;
use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

use crate::dist::{Target, archive, npm};

pub(super) fn check(
    shell: &Shell,
    target: Target,
    dist: &Path,
    smoke: &Path,
) -> anyhow::Result<()> {
    let scratch = shell.create_temp_dir()?;
    let shell = &without_rust(shell, scratch.path())?;
    let (tarballs, wheel) =
        (npm::tarballs(target).map(|it| dist.join(it)), wheel(shell, dist, target)?);
    let is_windows = target.os == "win32";
    let test = |way: &str, program: PathBuf| {
        let passed = cmd!(shell, "{smoke} {program}").run();
        passed.with_context(|| format!("the smoke test failed on the program from {way}"))
    };

    test("the archive", unpack(shell, target, dist)?)?;

    let flags = ["--offline", "--no-audit", "--no-fund", "--ignore-scripts"];
    let install = npm::command(shell, "npm").args(["install", "--global", "--prefix", "npm"]);
    install.args(flags).args(&tarballs).run()?;
    test("npm", if is_windows { "npm/clawmcp.cmd" } else { "npm/bin/clawmcp" }.into())?;
    let packages = tarballs.iter().map(|tarball| format!("--package={}", tarball.display()));
    let npx = npm::command(shell, "npx").args(flags).arg("--yes").args(packages);
    test("npx", left_for_agents(shell, npx, "npx")?)?;

    let scripts = Path::new("venv").join(if is_windows { "Scripts" } else { "bin" });
    let python = if is_windows { "python" } else { "python3" };
    cmd!(shell, "{python} -m venv venv").run()?;
    let pip = shell.current_dir().join(&scripts).join("pip");
    cmd!(shell, "{pip} install --quiet --no-index {wheel}").run()?;
    test("pip", scripts.join(target.program()))?;
    let uvx = cmd!(shell, "uvx --quiet --offline --from {wheel}");
    test("uvx", left_for_agents(shell, uvx, "uvx")?)
}

fn without_rust(shell: &Shell, scratch: &Path) -> anyhow::Result<Shell> {
    let (shell, path) = (shell.clone(), shell.var_os("PATH").unwrap_or_default());
    let has_rust = |directory: &PathBuf| {
        ["cargo", "rustc"].iter().any(|name| directory.join(format!("{name}{EXE_SUFFIX}")).exists())
    };
    shell.set_var("PATH", join_paths(split_paths(&path).filter(|it| !has_rust(it)))?);
    shell.change_dir(scratch);
    shell.set_var("HOME", scratch);
    shell.set_var("npm_config_cache", scratch.join("cache/npm"));
    shell.set_var("UV_CACHE_DIR", scratch.join("cache/uv"));
    Ok(shell)
}

fn unpack(shell: &Shell, target: Target, dist: &Path) -> anyhow::Result<PathBuf> {
    let name = archive::name(target);
    let stated = shell.read_file(dist.join(format!("{name}.sha256")))?;
    ensure!(stated == archive::checksum(shell, dist, &name)?, "{name} has another checksum");
    if target.os == "win32" {
        cmd!(shell, "python3 -m zipfile --extract {dist}/{name} .").run()?;
    } else {
        cmd!(shell, "tar -xzf {dist}/{name}").run()?;
    }
    let root = PathBuf::from(archive::root(target));
    for file in ["completions/clawmcp.bash", "man/man1/clawmcp-setup.1", "LICENSE-MIT"] {
        ensure!(shell.path_exists(root.join(file)), "{name} lacks {file}");
    }
    Ok(root.join(target.program()))
}

/// The program that an entry starts, once the cache of the `runner` that wrote it is gone.
fn left_for_agents(shell: &Shell, runner: Cmd, profile: &str) -> anyhow::Result<PathBuf> {
    let state = shell.current_dir().join(profile);
    let export = runner.args(["clawmcp", "export", "cursor", "--hub"]);
    let export = export.env("OPENCLAW_STATE_DIR", state).env_remove("OPENCLAW_CONFIG_PATH");
    let exported: Value = serde_json::from_str(&export.read()?)?;
    shell.remove_path("cache")?;
    let program = exported["mcpServers"]["clawmcp"]["command"].as_str();
    Ok(program.context("the export names no program")?.into())
}

fn wheel(shell: &Shell, dist: &Path, target: Target) -> anyhow::Result<PathBuf> {
    let start = format!("clawmcp-{}-py3-none-", crate::dist::VERSION);
    let system = match target.os {
        "win32" => "win",
        "darwin" => "macosx",
        _ => "manylinux",
    };
    let ends = match target.cpu {
        "arm64" => ["aarch64.whl", "arm64.whl"],
        _ => ["x86_64.whl", "amd64.whl"],
    };
    let is_its = |name: &str| {
        name.starts_with(&format!("{start}{system}")) && ends.iter().any(|end| name.ends_with(end))
    };
    let mut files = shell.read_dir(dist)?.into_iter();
    let found = files.find(|file| file.file_name().and_then(|it| it.to_str()).is_some_and(is_its));
    found.with_context(|| format!("there is no wheel for {}", target.triple))
}

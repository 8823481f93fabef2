//! Runs clippy for macOS and Windows. Nothing is linked, so no C compiler or SDK for them is needed.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};
use xshell::{Shell, cmd};

const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
/// A standard library fits only its own compiler, so all come from conda-forge at one version.
const RUST: &str = "1.96.0";

pub(crate) fn run(shell: &Shell) -> anyhow::Result<()> {
    let directory = crate::target_dir(shell)?.join("cross");
    let toolchain = directory.join(format!("rust-{RUST}"));
    let [windows, macos] = TARGETS.map(|target| format!("rust-std-{target}={RUST}"));
    crate::conda::install(shell, &toolchain, &[&format!("rust={RUST}"), &windows, &macos])?;
    let config = directory.join("config.toml");
    shell.write_file(&config, build_script_overrides(shell, &directory)?)?;

    let path = shell.var_os("PATH").unwrap_or_default();
    let path = [toolchain.join("bin")].into_iter().chain(std::env::split_paths(&path));
    shell.set_var("PATH", std::env::join_paths(path)?);
    for target in TARGETS {
        cmd!(shell, "{toolchain}/bin/cargo-clippy clippy --locked --workspace --all-targets")
            .env("CARGO", toolchain.join("bin/cargo"))
            .env("CARGO_TARGET_DIR", directory.join("build"))
            .arg("--config")
            .arg(&config)
            .args(["--target", target, "--keep-going", "--", "--deny", "warnings"])
            .run()?;
    }
    Ok(())
}

/// Cargo config that stands in for each build script that compiles C, and selects the bindings
/// that its crate ships.
fn build_script_overrides(shell: &Shell, directory: &Path) -> anyhow::Result<String> {
    let metadata = cmd!(shell, "cargo metadata --locked --format-version 1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let field = |name: &str, field: &str| {
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let found = packages.find(|package| package["name"] == name);
        found.and_then(|package| package[field].as_str()).context(format!("no {field} of {name}"))
    };
    let sqlite = PathBuf::from(field("libsqlite3-sys", "manifest_path")?);
    let bindings = shell.read_file(sqlite.with_file_name("sqlite3/bindgen_bundled_version.rs"))?;
    let copy = directory.join("bindgen.rs");
    // Writing it again would have Cargo check its users again.
    if shell.read_file(&copy).ok().as_ref() != Some(&bindings) {
        shell.write_file(copy, bindings)?;
    }

    let mut tables = Vec::new();
    for (name, settings) in [
        ("aws-lc-sys", "rustc-cfg = ['universal', 'aws_lc_has_native_private_seed']".to_owned()),
        ("aws-lc-rs", String::new()),
        ("libsqlite3-sys", format!("rustc-env.OUT_DIR = {}", json!(directory))),
    ] {
        let links = field(name, "links")?;
        tables.extend(TARGETS.map(|target| format!("[target.{target}.{links}]\n{settings}\n")));
    }
    Ok(tables.concat())
}

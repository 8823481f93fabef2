//! Builds the README's Rust example as a crate outside the workspace, and runs it and `examples/`.

use std::collections::BTreeSet;
use std::env::consts::EXE_SUFFIX;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

const NAME: &str = "readme-example";
/// Where the README expects a checkout of this project, seen from the crate.
const CHECKOUT: &str = "../clawmcp/";

pub(crate) fn run(shell: &Shell, alone: bool) -> anyhow::Result<()> {
    cmd!(shell, "cargo build --workspace --bins --examples").run()?;
    let compiled =
        cmd!(shell, "cargo tree --package clawmcp-registry --edges normal --prefix none").read()?;
    ensure!(
        !compiled.lines().any(|line| line.starts_with("rmcp ")),
        "embedders would compile rmcp"
    );
    let target = crate::target_dir(shell)?;
    let scratch = shell.create_temp_dir()?;
    let manifest = scratch.path().join("Cargo.toml");
    write_crate(shell, scratch.path(), alone)?;
    cmd!(
        shell,
        "cargo build --offline --workspace --manifest-path {manifest} --target-dir {target}"
    )
    .run()?;

    let built = |name: &str| target.join("debug").join(format!("{name}{EXE_SUFFIX}"));
    let tool = json!({"name": "read_graph", "annotations": {"readOnlyHint": true}});
    // The agent loop must leave this one out: a tool without annotations may destroy things.
    let unmarked = json!({"name": "wipe"});
    let memory = json!({"command": built("mock-server"), "args": ["--script", scratch.path()]});
    let config = scratch.path().join("state/openclaw.json");
    shell.write_file(&config, json!({"mcp": {"servers": {"memory": memory}}}).to_string())?;
    for (program, tools) in
        [(NAME, json!([tool])), ("examples/agent_loop", json!([tool, unmarked]))]
    {
        shell
            .write_file(scratch.path().join("script.json"), json!({"tools": tools}).to_string())?;
        let output = (shell.cmd(built(program)))
            .env("OPENCLAW_STATE_DIR", scratch.path().join("state"))
            .env("OPENCLAW_CONFIG_PATH", &config)
            .stdin(r#"{"name": "memory__read_graph", "arguments": {}}"#)
            .output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let lines: Vec<_> = printed.lines().collect();
        ensure!(
            matches!(lines[..], [tool, result] if tool.contains(r#""memory__read_graph""#)
                && result.contains(r#""structuredContent":{"tool":"read_graph""#)),
            "{program} did not print one tool and its result:\n{printed}"
        );
        ensure!(output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
        eprintln!("embedding: {program} listed a tool and called it");
    }
    Ok(())
}

fn write_crate(shell: &Shell, directory: &Path, alone: bool) -> anyhow::Result<()> {
    let readme = shell.read_file("README.md")?;
    let block = |language: &str| {
        let (_, rest) = readme.split_once(&format!("```{language}"))?;
        Some(rest.split_once("```")?.0)
    };
    let (dependencies, source) =
        block("toml").zip(block("rust")).context("README.md has no toml and rust blocks")?;
    let root = shell.current_dir().display().to_string().replace('\\', "/");
    let profiles = crate::profiles(shell)?;
    let members = if alone { "[]" } else { "[\"features\"]" };
    shell.write_file(directory.join("src/main.rs"), source)?;
    shell.write_file(
        directory.join("Cargo.toml"),
        format!(
            "{}{}\n[workspace]\nmembers = {members}\n{profiles}",
            package(NAME),
            dependencies.replace(CHECKOUT, &format!("{root}/")),
        ),
    )?;
    shell.write_file(directory.join("features/src/lib.rs"), "")?;
    shell.write_file(directory.join("features/Cargo.toml"), feature_manifest(shell)?)?;
    Ok(shell.copy_file("Cargo.lock", directory)?)
}

fn package(name: &str) -> String {
    format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n")
}

/// An empty crate that asks for the same features of other people's crates as the workspace does.
/// With it beside the example, Cargo finds them all compiled.
fn feature_manifest(shell: &Shell) -> anyhow::Result<String> {
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let packages = list(&metadata["packages"]);
    let mut uses: Vec<_> = packages.iter().flat_map(|it| list(&it["dependencies"])).collect();
    uses.retain(|it| !it["source"].is_null() && it["optional"] != true);
    uses.sort_by_key(|dependency| dependency["name"].to_string());

    let mut manifest = package("features");
    for same in uses.chunk_by(|a, b| a["name"] == b["name"]) {
        let features: BTreeSet<_> =
            same.iter().flat_map(|it| list(&it["features"])).map(|it| it.to_string()).collect();
        let defaults = same.iter().any(|it| it["uses_default_features"] == true);
        let (name, version) = (&same[0]["name"], &same[0]["req"]);
        let features = Vec::from_iter(features).join(", ");
        writeln!(manifest, "[dependencies.{name}]\nversion = {version}")?;
        writeln!(manifest, "default-features = {defaults}\nfeatures = [{features}]")?;
    }
    Ok(manifest)
}

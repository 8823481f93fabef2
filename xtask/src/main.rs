//! Project automation: `cargo xtask --help`.

#![expect(clippy::print_stderr, reason = "progress goes straight to the developer's terminal")]

mod bench;
mod conda;
mod cross;
mod dist;
mod embedding;
mod fuzz;
mod image;
mod install_check;
mod interop;
mod lint;
mod network;
mod peers;
mod record_release;
mod schema;
mod smoke;
mod soak;
mod team;
mod toolchain;
mod windows;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use xshell::{Shell, cmd};

/// Automation for working on clawmcp
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Open the console on a scratch config, with a sample App and a stand-in Gateway
    Demo {
        /// Flags for `clawmcp console`, such as --no-open
        #[arg(allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// Write docs/mcp.schema.json from the config types
    Schema {
        /// Write nothing, and fail if the file is stale
        #[arg(long)]
        check: bool,
    },
    /// Test against the real OpenClaw and the official MCP servers (needs Node 24)
    Interop {
        /// Run only tests/interop/NAME.test.mjs
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Test replicas, and run the tests of rules and credentials on their store (needs PostgreSQL)
    Team,
    /// Run the smoke test in a container (needs Linux, and Docker or buildah)
    Smoke {
        /// Run the same scenario directly, on any system
        #[arg(long)]
        no_container: bool,
    },
    /// Build the archives, npm packages, wheels and the image's files into target/dist (needs maturin and npm, and Zig for Linux)
    Dist {
        /// Build only for these [default: all that this machine can]
        #[arg(value_name = "TARGET")]
        triples: Vec<String>,
    },
    /// Install clawmcp in every way outside the checkout, and run the smoke test on each (needs what `dist` does, and uv)
    InstallCheck {
        /// Check only these [default: all]
        #[arg(value_name = "WAY")]
        ways: Vec<install_check::Way>,
    },
    /// Record a release's API, commands, JSON fields and state, which the `promises` suite then checks
    RecordRelease {
        /// The released commit
        commit: String,
    },
    /// Run clippy for macOS and Windows (needs Linux and micromamba)
    Cross,
    /// Build for Windows, and run the end-to-end tests under Wine (needs Linux, micromamba, Wine and MinGW)
    #[command(disable_help_flag = true)]
    Windows {
        /// Filters and flags for the tests
        #[arg(allow_hyphen_values = true)]
        filters: Vec<String>,
    },
    /// Fuzz our parsers (needs cargo-fuzz and a C++ compiler)
    Fuzz {
        /// How long each target runs
        #[arg(long, default_value_t = fuzz::DEFAULT_SECONDS, value_parser = clap::value_parser!(u32).range(1..))]
        seconds: u32,
        /// Run only fuzz/targets/TARGET.rs
        #[arg(value_name = "TARGET")]
        targets: Vec<String>,
    },
    /// Build and run the README's Rust example outside the workspace, and run examples/
    Embedding {
        /// Compile the dependencies again, with only the features that the example needs
        #[arg(long)]
        alone: bool,
    },
    /// Measure the release build beside OpenClaw, Codex, mcporter and mcpc (needs Linux, what `dist` does, Node 24, Python, PostgreSQL and GNU time)
    Bench {
        /// Measure only these, such as `list` or `call`
        #[arg(value_name = "PART")]
        parts: Vec<String>,
    },
    /// Put the release build through faults, load and its limits (needs Linux, and what `dist` does)
    #[command(disable_help_flag = true)]
    Soak {
        /// Scenarios and flags; `--help` lists them
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Lint all that is not Rust (needs Node 24, ruff, actionlint and shellcheck)
    Lint {
        /// Apply the linters' fixes and format the Python
        #[arg(long)]
        fix: bool,
    },
}

fn main() -> ExitCode {
    if let Err(error) = run(Task::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(task: Task) -> anyhow::Result<()> {
    let shell = Shell::new()?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent")?;
    shell.change_dir(root);
    match task {
        Task::Demo { flags } => demo(&shell, &flags),
        Task::Schema { check } => schema::run(&shell, check),
        Task::Interop { names } => interop::run(&shell, &names),
        Task::Team => team::run(&shell),
        Task::Smoke { no_container } => smoke::run(&shell, no_container),
        Task::Dist { triples } => dist::run(&shell, &triples),
        Task::InstallCheck { ways } => install_check::run(&shell, &ways),
        Task::RecordRelease { commit } => record_release::run(&shell, &commit),
        Task::Cross => cross::run(&shell),
        Task::Windows { filters } => windows::run(&shell, &filters),
        Task::Fuzz { seconds, targets } => fuzz::run(&shell, seconds, &targets),
        Task::Embedding { alone } => embedding::run(&shell, alone),
        Task::Bench { parts } => bench::run(&shell, &parts),
        Task::Soak { args } => soak::run(&shell, &args),
        Task::Lint { fix } => lint::run(&shell, fix),
    }
}

fn demo(shell: &Shell, flags: &[String]) -> anyhow::Result<()> {
    let demo = build(shell)?.join("demo").with_extension(std::env::consts::EXE_EXTENSION);
    Ok(shell.cmd(demo).args(flags).quiet().run()?)
}

/// Builds the workspace's programs and returns their directory.
fn build(shell: &Shell) -> anyhow::Result<PathBuf> {
    // `--examples` turns on the dev-dependencies' features, so `cargo test` shares this build.
    // Windows cannot replace this program while it runs.
    let but_us = if cfg!(windows) { &["--exclude", "xtask"][..] } else { &[] };
    cmd!(shell, "cargo build --workspace --bins --examples {but_us...}").run()?;
    Ok(target_dir(shell)?.join("debug"))
}

/// The workspace's `[profile]` tables. With them, a crate outside it finds its dependencies compiled.
fn profiles(shell: &Shell) -> anyhow::Result<String> {
    let manifest = shell.read_file("Cargo.toml")?;
    Ok(manifest.find("[profile.").map_or("", |start| &manifest[start..]).to_owned())
}

/// Cargo's build directory, which `CARGO_TARGET_DIR` or a config file may have moved.
fn target_dir(shell: &Shell) -> anyhow::Result<PathBuf> {
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"].as_str().context("cargo named no target directory")?.into())
}

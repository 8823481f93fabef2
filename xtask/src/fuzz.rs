//! Runs the cargo-fuzz targets in `fuzz/`, each for a bounded time.

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

pub(crate) const DEFAULT_SECONDS: u32 = 180;

/// Without `names`, runs every target.
pub(crate) fn run(shell: &Shell, seconds: u32, names: &[String]) -> anyhow::Result<()> {
    let listed = cmd!(shell, "cargo fuzz list")
        .read()
        .context("cargo-fuzz is needed: `cargo install --locked cargo-fuzz`")?;
    let mut targets: Vec<_> = listed.lines().collect();
    for name in names {
        let known = targets.join(", ");
        ensure!(targets.contains(&name.as_str()), "there is no target `{name}`; pick from {known}");
    }
    targets.retain(|target| names.is_empty() || names.iter().any(|name| name == target));

    let directory = crate::target_dir(shell)?.join("fuzz");
    // Optimised, but with overflow checks, and without the minutes that a release takes to link.
    let _optimised = shell.push_env("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
    let mut failed = Vec::new();
    for target in targets {
        // Sanitizers take a nightly compiler, and find little in code without `unsafe`.
        let fuzz = |verb: &str| {
            cmd!(
                shell,
                "cargo fuzz {verb} --dev --sanitizer none --target-dir {directory} {target}"
            )
            .args(["--features", "libfuzzer"])
        };
        fuzz("build").run()?;
        let corpus = shell.create_dir(directory.join("corpus").join(target))?;
        let outcome = fuzz("run")
            .arg(corpus)
            .args([&format!("fuzz/seeds/{target}"), "--", &format!("-max_total_time={seconds}")])
            .args(["-dict=fuzz/tokens.dict", "-max_len=1024", "-timeout=20", "-verbosity=0"])
            .args(["-print_funcs=0", "-print_final_stats=1"])
            .run();
        failed.extend(outcome.is_err().then_some(target));
    }
    ensure!(failed.is_empty(), "{} failed; the inputs are in fuzz/artifacts", failed.join(", "));
    Ok(())
}

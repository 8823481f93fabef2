//! Builds for Windows with MinGW, and runs the end-to-end tests under Wine.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

use crate::toolchain::{self, MINGW_GCC, MINGW_TARGET};
use crate::{conda, network};

/// Rust's standard library imports this function, and Wine 8 lacks its library.
const PROCESS_PRNG: &str = "#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    return SystemFunction036(data, (ULONG)size);
}
";

/// `filters` are those of `cargo test`.
pub(crate) fn run(shell: &Shell, filters: &[String]) -> anyhow::Result<()> {
    ensure!(
        toolchain::has(shell, MINGW_GCC) && toolchain::has(shell, "wine"),
        "this takes Wine and MinGW; on Debian, install wine, wine64 and gcc-mingw-w64-x86-64-win32"
    );
    let directory = shell.create_dir(crate::target_dir(shell)?.join("windows"))?;
    let tests = build(shell, &directory)?;
    prepare_wine(shell, &directory)?;
    check_table(shell, &tests)?;

    // Wine's server, which does the networking, must be in the tests' own network.
    stop_wine(shell);
    let isolated = network::loopback_only(shell);
    // Insta would ask Cargo, which Wine does not have.
    shell.set_var("INSTA_WORKSPACE_ROOT", shell.current_dir());
    let _in_package = shell.push_dir("crates/clawmcp");
    let outcome = cmd!(shell, "env {isolated...} wine {tests} {filters...}").quiet().run();
    stop_wine(shell);
    outcome.ok().context("the tests failed under Wine")
}

/// Each test that runs here and not under Wine is in the manual's table, and no other.
fn check_table(shell: &Shell, tests: &Path) -> anyhow::Result<()> {
    let here = cmd!(shell, "cargo test --quiet --workspace --test e2e -- --list").read()?;
    let built = cmd!(shell, "wine {tests} --list").read()?;
    let ignored = cmd!(shell, "wine {tests} --list --ignored").read()?;
    let is_run =
        |line: &str| built.lines().any(|it| it == line) && !ignored.lines().any(|it| it == line);
    let left_out: Vec<_> = here
        .lines()
        // The testkit has a program of the same name, whose test is in no module.
        .filter(|line| line.contains("::") && !is_run(line))
        .filter_map(|it| it.strip_suffix(": test"))
        .collect();
    let manual = shell.read_file("docs/windows.md")?;
    let rows: Vec<_> =
        manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    let unlisted = left_out.iter().filter(|test| !rows.iter().any(|row| test.starts_with(row)));
    let stale = rows.iter().filter(|row| !left_out.iter().any(|test| test.starts_with(*row)));
    let wrong: Vec<_> = unlisted.chain(stale).copied().collect();
    ensure!(wrong.is_empty(), "docs/windows.md is wrong about {}", wrong.join(", "));
    Ok(())
}

/// Returns the tests' program.
fn build(shell: &Shell, directory: &Path) -> anyhow::Result<PathBuf> {
    let shell = toolchain::shell_for(shell, MINGW_TARGET, directory)?;
    // Wine reads the whole of a program at each start.
    shell.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    shell.set_var("CARGO_PROFILE_DEV_STRIP", "true");
    let messages = cmd!(shell, "cargo build --locked --target {MINGW_TARGET} --bins --test e2e")
        .args(["--package", "clawmcp", "--package", "clawmcp-testkit"])
        .args(["--message-format", "json-render-diagnostics"])
        .read()?;
    let program = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let manifest = Path::new(message["manifest_path"].as_str()?);
        let is_it = manifest.ends_with("clawmcp/Cargo.toml") && message["target"]["name"] == "e2e";
        is_it.then_some(message["executable"].as_str()?.into())
    };
    messages.lines().find_map(program).context("cargo has not built the tests")
}

/// A Windows 10 that downloads nothing, with the real Node on its path.
fn prepare_wine(shell: &Shell, directory: &Path) -> anyhow::Result<()> {
    let (prefix, node) = (directory.join("wine"), directory.join("node"));
    conda::install(shell, &node, &["--platform", "win-64", "nodejs=22", "vc14_runtime"])?;
    shell.set_var("WINEPREFIX", &prefix);
    shell.set_var("WINEDEBUG", "-all");
    shell.set_var("WINEDLLOVERRIDES", "mscoree=;mshtml=;winemenubuilder.exe=");
    shell.set_var("WINEPATH", format!("Z:{}", node.display()).replace('/', "\\"));
    let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !shell.path_exists(&library) {
        cmd!(shell, "wine winecfg -v win10").ignore_stderr().run()?;
    }
    // A later Wine has just brought its own.
    if !shell.path_exists(&library) {
        cmd!(shell, "{MINGW_GCC} -shared -x c - -o {library} -ladvapi32")
            .stdin(PROCESS_PRNG)
            .run()?;
    }
    Ok(())
}

fn stop_wine(shell: &Shell) {
    // It fails if there is none.
    let _ = cmd!(shell, "wineserver -k").quiet().ignore_stderr().run();
    let _ = cmd!(shell, "wineserver -w").quiet().ignore_stderr().run();
}

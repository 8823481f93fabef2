//! Lays out `target/NAME`: a copy of `tests/NAME` beside its installed npm packages.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

pub(crate) const SOURCE: &str = "tests/interop";
const NODE_MAJOR: u32 = 24;
/// For `upgrade` to start from. In `package.json` it would take the newer one's program name.
const OLDER_NPM_SERVER: &str = "@modelcontextprotocol/server-memory@2026.7.4";

/// Brings the copy up to date and returns its directory.
pub(crate) fn prepare(shell: &Shell, name: &str) -> anyhow::Result<PathBuf> {
    require_node(shell)?;
    let directory = shell.create_dir(crate::target_dir(shell)?.join(name))?;
    for entry in shell.read_dir(&directory)? {
        if !entry.ends_with("node_modules") {
            shell.remove_path(entry)?;
        }
    }
    copy_tree(shell, &Path::new("tests").join(name), &directory)?;
    install(shell, &directory)?;
    Ok(directory)
}

/// Installs the Python packages into `target/venv`, and downloads into its `packages` what the
/// stand-in package indexes serve.
pub(crate) fn prepare_python(shell: &Shell) -> anyhow::Result<()> {
    let venv = crate::target_dir(shell)?.join("venv");
    let [current, older] =
        ["requirements.txt", "requirements-older.txt"].map(|name| Path::new(SOURCE).join(name));
    let wanted = shell.read_file(&current)? + &shell.read_file(&older)? + OLDER_NPM_SERVER;
    let (stamp, packages) = (venv.join(".installed-from"), venv.join("packages"));
    if !shell.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        cmd!(shell, "python3 -m venv --clear {venv}").run()?;
        for list in [&current, &older] {
            cmd!(shell, "{venv}/bin/pip download --quiet --no-deps -d {packages} -r {list}")
                .run()?;
        }
        cmd!(shell, "{venv}/bin/pip install --quiet --no-index -f {packages} -r {current}")
            .run()?;
        cmd!(shell, "npm pack --silent --pack-destination {packages} {OLDER_NPM_SERVER}").run()?;
        shell.write_file(stamp, wanted)?;
    }
    Ok(())
}

/// The benchmark's Python peer needs an older SDK than the servers do, and so has `target/bench-venv`.
pub(crate) fn prepare_bench_python(shell: &Shell) -> anyhow::Result<()> {
    let venv = crate::target_dir(shell)?.join("bench-venv");
    cmd!(shell, "python3 -m venv {venv}").run()?;
    Ok(cmd!(shell, "{venv}/bin/pip install --quiet --no-deps -r tests/bench/requirements.txt")
        .run()?)
}

fn require_node(shell: &Shell) -> anyhow::Result<()> {
    let needed =
        format!("Node {NODE_MAJOR} or later must be first on PATH (see docs/development.md)");
    let version = cmd!(shell, "node --version").read().context(needed.clone())?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|n| n.parse().ok());
    ensure!(major >= Some(NODE_MAJOR), "{needed}, but `node` is {version}");
    Ok(())
}

fn copy_tree(shell: &Shell, from: &Path, to: &Path) -> anyhow::Result<()> {
    shell.create_dir(to)?;
    for entry in shell.read_dir(from)? {
        let name = entry.file_name().context("a directory entry has no name")?;
        if !entry.is_dir() {
            shell.copy_file(&entry, to)?;
        } else if name != "node_modules" {
            copy_tree(shell, &entry, &to.join(name))?;
        }
    }
    Ok(())
}

fn install(shell: &Shell, directory: &Path) -> anyhow::Result<()> {
    let _inside = shell.push_dir(directory);
    // The manifest counts too, so that `npm ci` gets to refuse one that disagrees with the lock.
    let wanted = shell.read_file("package.json")? + &shell.read_file("package-lock.json")?;
    // `npm ci` empties node_modules first, so an interrupted install leaves no stamp.
    let stamp = "node_modules/.installed-from";
    if !shell.read_file(stamp).is_ok_and(|installed| installed == wanted) {
        cmd!(shell, "npm ci --no-audit --no-fund").run()?;
        shell.write_file(stamp, wanted)?;
    }
    Ok(())
}

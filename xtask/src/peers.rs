//! Lays out `target/NAME`: a copy of `tests/NAME` beside its installed npm packages.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

pub(crate) const SOURCE: &str = "tests/interop";
const NODE_MAJOR: u32 = 24;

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

/// Installs the Python packages into `target/venv`.
pub(crate) fn prepare_python(shell: &Shell) -> anyhow::Result<()> {
    let venv = crate::target_dir(shell)?.join("venv");
    let requirements = Path::new(SOURCE).join("requirements.txt");
    let (wanted, stamp) = (shell.read_file(&requirements)?, venv.join(".installed-from"));
    if !shell.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        cmd!(shell, "python3 -m venv --clear {venv}").run()?;
        cmd!(shell, "{venv}/bin/python -m pip install --quiet -r {requirements}").run()?;
        shell.write_file(stamp, wanted)?;
    }
    Ok(())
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

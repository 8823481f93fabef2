//! Installs the last commit from Git and from its packages, and tests each program without its sources.

use std::env::consts::EXE_SUFFIX;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

use crate::dist::{LICENCES, VERSION};

/// Cargo names its own copies of a repository after the directory.
const CLONE: &str = "clawmcp-install-check";
const UNPUBLISHED: [&str; 4] = ["clawmcp-bench", "clawmcp-fuzz", "clawmcp-testkit", "xtask"];

pub(super) fn check(shell: &Shell, smoke: &Path) -> anyhow::Result<()> {
    let (sources, installed) = (shell.create_temp_dir()?, shell.create_temp_dir()?);
    let clone = sources.path().join(CLONE);
    let [from_git, from_packages] = ["git", "packages"].map(|name| installed.path().join(name));
    cmd!(shell, "git clone --quiet . {clone}").run()?;

    // Debug builds in our own target directory find most dependencies compiled.
    let target = crate::target_dir(shell)?;
    let install = |root: &Path| {
        cmd!(shell, "cargo install --locked --debug --target-dir {target} --root {root}")
    };
    let outcome = install(&from_git).arg("--git").arg(file_url(&clone)).arg("clawmcp").run();
    remove_cargos_copies(shell)?;
    outcome?;
    install(&from_packages).arg("--path").arg(unpack(shell, &clone, sources.path())?).run()?;

    shell.remove_path(sources.path())?;
    let _outside = shell.push_dir(installed.path());
    for root in [from_git, from_packages] {
        cmd!(shell, "{smoke} {root}/bin/clawmcp{EXE_SUFFIX}").run()?;
    }
    Ok(())
}

fn file_url(path: &Path) -> String {
    format!("file:///{}", path.to_string_lossy().replace('\\', "/").trim_start_matches('/'))
}

fn remove_cargos_copies(shell: &Shell) -> anyhow::Result<()> {
    let home = PathBuf::from(shell.var("CARGO_HOME").context("run this as `cargo xtask`")?);
    for directory in ["git/db", "git/checkouts"] {
        for copy in shell.read_dir(home.join(directory)).unwrap_or_default() {
            if copy.file_name().is_some_and(|name| name.to_string_lossy().starts_with(CLONE)) {
                shell.remove_path(copy)?;
            }
        }
    }
    Ok(())
}

/// Packages the workspace in `clone`, removes that, and returns the CLI's unpacked package, with
/// the other packages standing in for their releases on crates.io.
fn unpack(shell: &Shell, clone: &Path, scratch: &Path) -> anyhow::Result<PathBuf> {
    let _in_clone = shell.push_dir(clone);
    // Verifying would compile each package, which installing does anyway.
    cmd!(shell, "cargo package --locked --workspace --no-verify --target-dir target")
        .args(UNPUBLISHED.iter().flat_map(|name| ["--exclude", name]))
        .run()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for archive in shell.read_dir("target/package")? {
        let file = archive.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = file.strip_suffix(&format!("-{VERSION}.crate")) else { continue };
        cmd!(shell, "tar -xzf {archive} -C {scratch}").quiet().run()?;
        for licence in LICENCES {
            let packaged = shell.read_file(scratch.join(format!("{name}-{VERSION}/{licence}")));
            ensure!(packaged.ok() == Some(shell.read_file(licence)?), "{name} lacks {licence}");
        }
        if name != "clawmcp" {
            writeln!(patches, "{name}.path = '../{name}-{VERSION}'")?;
        }
    }
    let profiles = crate::profiles(shell)?;
    let package = scratch.join(format!("clawmcp-{VERSION}"));
    let _in_package = shell.push_dir(&package);
    shell.write_file(".cargo/config.toml", patches + &profiles)?;
    shell.remove_path(clone)?;
    // Points the packaged lock file at the patches, and leaves every other version as it is.
    cmd!(shell, "cargo update --offline --workspace").run()?;
    Ok(package)
}

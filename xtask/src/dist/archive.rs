//! The archive: the program with its completions and man pages, and a checksum beside it.

use std::path::Path;

use clawmcp_config::Digest;
use xshell::{Shell, cmd};

use super::{LICENCES, Target, copy_into};

/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "clawmcp.bash"),
    ("fish", "clawmcp.fish"),
    ("powershell", "_clawmcp.ps1"),
    ("zsh", "_clawmcp"),
];

/// The one directory in the archive. It has no version, so an upgrade is unpacked over it.
pub(crate) fn root(target: Target) -> String {
    format!("clawmcp-{}", target.triple)
}

pub(crate) fn name(target: Target) -> String {
    format!("{}.{}", root(target), if target.os == "win32" { "zip" } else { "tar.gz" })
}

pub(super) fn pack(
    shell: &Shell,
    target: Target,
    program: &Path,
    host_programs: &Path,
    dist: &Path,
) -> anyhow::Result<()> {
    let (scratch, root, name) = (shell.create_temp_dir()?, root(target), name(target));
    let contents = scratch.path().join(&root);
    copy_into(shell, &contents, &[&LICENCES[..], &["README.md", "CHANGELOG.md"]].concat())?;
    shell.copy_file(program, &contents)?;
    // The packed program may be one that this machine cannot run.
    let clawmcp = host_programs.join("clawmcp");
    for (kind, file) in COMPLETIONS {
        let script = cmd!(shell, "{clawmcp} completions {kind}").read()? + "\n";
        shell.write_file(contents.join("completions").join(file), script)?;
    }
    let manuals = shell.create_dir(contents.join("man/man1"))?;
    cmd!(shell, "{clawmcp} man-pages {manuals}").quiet().run()?;

    let _in_scratch = shell.push_dir(scratch.path());
    if target.os == "win32" {
        cmd!(shell, "python3 -m zipfile --create {name} {root}").run()?;
    } else {
        cmd!(shell, "tar -czf {name} {root}").run()?;
    }
    shell.copy_file(&name, dist)?;
    Ok(shell.write_file(dist.join(format!("{name}.sha256")), checksum(shell, dist, &name)?)?)
}

/// A line as `sha256sum --check` reads it.
pub(crate) fn checksum(shell: &Shell, directory: &Path, name: &str) -> anyhow::Result<String> {
    let digest = Digest::of(shell.read_binary_file(directory.join(name))?);
    Ok(format!("{digest}  {name}\n"))
}

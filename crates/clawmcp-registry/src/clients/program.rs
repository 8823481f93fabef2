//! The path at which other programs start clawmcp.
//!
//! `npx` and `uvx` run it from a cache, and npm's own directory goes with its version of Node. From
//! there, entries name a copy in the state directory.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use clawmcp_config::{Paths, files};
use semver::Version;

const SHORT_LIVED: [&str; 6] = [
    // npm, pnpm, Yarn and Bun
    "/node_modules/",
    // uvx
    "/archive-v0/",
    // `pipx run`
    "/.cache/pipx/",
    "/caches/pipx/",
    "/pipx/.cache/",
    "/pipx/cache/",
];

/// An absolute path, since a client may have another `PATH`. Before it is used, call
/// [`keep_own_program`].
pub fn own_program(paths: &Paths) -> io::Result<String> {
    let running = env::current_exe()?;
    let program = if is_short_lived(&running) { copy_path(paths) } else { link_to(running) };
    let program = program.into_os_string().into_string();
    program.map_err(|path| io::Error::other(format!("{} is not UTF-8", path.display())))
}

/// Makes sure that there is a program at [`own_program`], and returns that.
pub fn keep_own_program(paths: &Paths) -> io::Result<String> {
    let running = env::current_exe()?;
    if is_short_lived(&running) {
        update(&copy_path(paths), &running)?;
    }
    own_program(paths)
}

/// Carries an upgrade over to the copy, if there is one, however the new version was installed.
pub fn renew_own_program(paths: &Paths) -> io::Result<()> {
    let Ok(copy) = copy_path(paths).canonicalize() else { return Ok(()) };
    let running = env::current_exe()?.canonicalize()?;
    // One that does not run here may be another system's, in a state directory that is mounted.
    let is_older = running != copy && version_of(&copy).is_some_and(|it| Some(it) < own_version());
    if is_older { update(&copy, &running) } else { Ok(()) }
}

fn copy_path(paths: &Paths) -> PathBuf {
    paths.own_state_dir().join("bin").join(format!("clawmcp{EXE_SUFFIX}"))
}

fn is_short_lived(program: &Path) -> bool {
    let path = program.to_string_lossy().to_lowercase().replace('\\', "/");
    SHORT_LIVED.iter().any(|directory| path.contains(directory))
}

/// A package manager's link outlives an upgrade, so it is better than the file that it leads to.
fn link_to(program: PathBuf) -> PathBuf {
    let leads_here = |link: &PathBuf| link.canonicalize().ok() == program.canonicalize().ok();
    let link = which::which("clawmcp").ok().filter(|link| link.is_absolute() && leads_here(link));
    link.unwrap_or(program)
}

/// An older version, which a cache may still hold, leaves a newer copy alone.
fn update(copy: &Path, running: &Path) -> io::Result<()> {
    let is_current = || version_of(copy) >= own_version();
    let replace = || {
        let (_turn, staged) =
            (files::lock(&copy.with_extension("lock"))?, copy.with_extension("new"));
        // Another process may have had its turn first.
        if is_current() {
            return Ok(());
        }
        fs::copy(running, &staged)?;
        fs::rename(&staged, copy).or_else(|_| replace_running(copy, &staged))
    };
    if is_current() {
        return Ok(());
    }
    replace().map_err(|error| {
        io::Error::new(error.kind(), format!("could not write {}: {error}", copy.display()))
    })
}

/// Windows lets a program that runs be renamed, but not replaced or removed.
fn replace_running(copy: &Path, staged: &Path) -> io::Result<()> {
    let retired = copy.with_file_name("retired");
    // What still runs is removed by a later upgrade.
    let _ = fs::remove_dir_all(&retired);
    fs::create_dir_all(&retired)?;
    files::rename(copy, &retired.join(std::process::id().to_string()))?;
    files::rename(staged, copy)
}

fn own_version() -> Option<Version> {
    env!("CARGO_PKG_VERSION").parse().ok()
}

/// `None` if it is missing, damaged or for another system.
fn version_of(program: &Path) -> Option<Version> {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
    String::from_utf8(output.stdout).ok()?.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_package_runners_directory_is_short_lived() {
        for (program, expected) in [
            ("/home/me/.npm/_npx/1a2b/node_modules/@clawmcp/linux-x64/clawmcp", true),
            (
                "/home/me/.nvm/versions/node/v24.1.0/lib/node_modules/@clawmcp/linux-x64/clawmcp",
                true,
            ),
            (r"C:\Users\me\AppData\Local\uv\cache\archive-v0\1a2b\Scripts\clawmcp.exe", true),
            (r"C:\Users\me\AppData\Local\pipx\pipx\Cache\1a2b\Scripts\clawmcp.exe", true),
            ("/Users/me/Library/Caches/pipx/1a2b/bin/clawmcp", true),
            ("/home/me/.local/share/uv/tools/clawmcp/bin/clawmcp", false),
            ("/home/me/.local/share/pipx/venvs/clawmcp/bin/clawmcp", false),
            ("/home/me/.cargo/bin/clawmcp", false),
            ("/home/me/.openclaw/clawmcp/bin/clawmcp", false),
        ] {
            assert_eq!(is_short_lived(program.as_ref()), expected, "{program}");
        }
    }
}

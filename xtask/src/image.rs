//! Lays out a build context for the `Dockerfile`, from programs built on this machine.

use std::path::Path;

use anyhow::Context;
use xshell::{Shell, cmd};

/// Debian's and Fedora's. The image uses the first.
const CA_BUNDLES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/// Lays out `context` afresh, around `clawmcp`. The smoke test's programs are in `built`.
pub(crate) fn prepare(
    shell: &Shell,
    clawmcp: &Path,
    built: &Path,
    context: &Path,
) -> anyhow::Result<()> {
    shell.remove_path(context)?;
    let root = context.join("root");
    install(shell, clawmcp, &root)?;
    shell.copy_file("Dockerfile", context)?;
    for program in ["smoke", "mock-server"] {
        install(shell, &built.join(program), &context.join("smoke"))?;
    }

    // Without one, no HTTP client can be made, even for `http://`.
    let bundle = CA_BUNDLES.into_iter().find(|path| shell.path_exists(path));
    let bundle = bundle.context("this machine has no CA bundle; install `ca-certificates`")?;
    copy(shell, bundle, &root, CA_BUNDLES[0])?;
    shell.create_dir(context.join("home/clawmcp"))?;
    // The image's user owns none of this, and the umask may have made it private.
    cmd!(shell, "chmod -R a+rX {context}").quiet().run()?;
    Ok(())
}

/// Puts a stripped copy of `program` in `root`, and the libraries that it loads at their own paths.
fn install(shell: &Shell, program: &Path, root: &Path) -> anyhow::Result<()> {
    let stripped = shell.create_dir(root)?.join(program.file_name().context("no program name")?);
    cmd!(shell, "strip -o {stripped} {program}").quiet().run()?;
    let libraries = cmd!(shell, "ldd {program}").read()?;
    for library in libraries.split_whitespace().filter(|word| word.starts_with('/')) {
        copy(shell, library, root, library)?;
    }
    Ok(())
}

fn copy(shell: &Shell, file: &str, root: &Path, path_in_image: &str) -> anyhow::Result<()> {
    let copy = root.join(path_in_image.trim_start_matches('/'));
    shell.create_dir(copy.parent().context("no parent directory")?)?;
    Ok(shell.copy_file(file, copy)?)
}

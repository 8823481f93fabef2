//! Runs the smoke test, in a container or directly.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::image;

const IMAGE: &str = "localhost/clawmcp-smoke";
const WAY_OUT: &str = "`cargo xtask smoke --no-container` runs the same scenario directly";
const FAILED: &str = "the smoke test failed";

pub(crate) fn run(shell: &Shell, no_container: bool) -> anyhow::Result<()> {
    // Chosen first, so that nobody waits for a build to hear that there is none.
    let engine = if no_container { None } else { Some(Engine::find(shell)?) };
    let built = crate::build(shell)?;
    let [smoke, clawmcp] =
        ["smoke", "clawmcp"].map(|name| built.join(format!("{name}{EXE_SUFFIX}")));
    let Some(engine) = engine else {
        return cmd!(shell, "{smoke} {clawmcp}").run().context(FAILED);
    };
    let context = crate::target_dir(shell)?.join("image");
    image::prepare(shell, &clawmcp, &built, &context)?;
    engine.test(shell, &context)
}

pub(crate) enum Engine {
    Docker,
    Buildah,
}

impl Engine {
    /// Builds the image that `context` describes, and runs the smoke test in it.
    pub(crate) fn test(self, shell: &Shell, context: &Path) -> anyhow::Result<()> {
        match self {
            Self::Docker => in_docker(shell, context),
            Self::Buildah => in_buildah(shell, context),
        }
    }

    pub(crate) fn find(shell: &Shell) -> anyhow::Result<Self> {
        ensure!(
            cfg!(target_os = "linux"),
            "the image holds programs built on this machine, so it takes Linux; {WAY_OUT}"
        );
        // `docker version` fails where there is only the client.
        if succeeds(cmd!(shell, "docker version")) {
            Ok(Self::Docker)
        } else if succeeds(cmd!(shell, "buildah --version")) {
            Ok(Self::Buildah)
        } else {
            bail!("no Docker engine answers and buildah is not installed; {WAY_OUT}")
        }
    }
}

fn succeeds(command: Cmd) -> bool {
    command.quiet().ignore_stdout().ignore_stderr().run().is_ok()
}

fn in_docker(shell: &Shell, context: &Path) -> anyhow::Result<()> {
    cmd!(shell, "docker build --quiet --file Dockerfile --target smoke --tag {IMAGE} {context}")
        .run()
        .with_context(|| format!("Docker could not build the image; {WAY_OUT}"))?;
    let outcome = cmd!(shell, "docker run --rm --network none {IMAGE}").run();
    cmd!(shell, "docker rmi {IMAGE}").quiet().ignore_stdout().run()?;
    outcome.context(FAILED)
}

fn in_buildah(shell: &Shell, context: &Path) -> anyhow::Result<()> {
    // vfs and chroot need no overlay mounts and no runtime, so they work inside a container too.
    shell.set_var("BUILDAH_ISOLATION", "chroot");
    // A flag, since `STORAGE_DRIVER` is ignored on some systems. The user's own store is left alone.
    let store = crate::target_dir(shell)?.join("buildah");
    let buildah =
        || cmd!(shell, "buildah --storage-driver vfs --root {store}/root --runroot {store}/run");

    buildah()
        .args(["build", "--quiet", "--file", "Dockerfile", "--target", "smoke", "--tag", IMAGE])
        .arg(context)
        .run()
        .with_context(|| format!("buildah could not build the image; {WAY_OUT}"))?;
    let container = buildah().args(["from", "--pull-never", IMAGE]).read()?;
    // `buildah run` ignores the image's entry point.
    let outcome =
        buildah().args(["run", &container, "--", "/smoke", "--unprivileged", "/clawmcp"]).run();
    // `--force` removes the container with it.
    buildah().args(["rmi", "--force", IMAGE]).quiet().ignore_stdout().run()?;
    outcome.context(FAILED)
}

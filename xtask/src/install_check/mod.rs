//! Installs clawmcp outside the checkout in each way that a user can, and runs the smoke test on it.

mod cargo;
mod prebuilt;

use std::env::consts::EXE_SUFFIX;

use xshell::Shell;

use crate::dist::{self, Target};
use crate::smoke::Engine;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Way {
    /// The archive, the npm packages and the wheel, with no Rust on the path
    Prebuilt,
    /// The image (Linux only)
    Image,
    /// The last commit, with `cargo install`
    Cargo,
}

pub(crate) fn run(shell: &Shell, ways: &[Way]) -> anyhow::Result<()> {
    let smoke = crate::build(shell)?.join(format!("smoke{EXE_SUFFIX}"));
    let target = Target::host(shell)?;
    let is_chosen = |way| ways.contains(&way) || ways.is_empty();
    let has_image = ways.contains(&Way::Image) || ways.is_empty() && target.os == "linux";
    if is_chosen(Way::Prebuilt) || has_image {
        let packages = dist::package(shell, target)?;
        if is_chosen(Way::Prebuilt) {
            prebuilt::check(shell, target, &packages, &smoke)?;
        }
        if has_image {
            Engine::find(shell)?.test(shell, &packages.join("image"))?;
        }
    }
    if is_chosen(Way::Cargo) {
        cargo::check(shell, &smoke)?;
    }
    Ok(())
}

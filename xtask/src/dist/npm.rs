//! The npm packages: a launcher, and one package with the program for each platform.

use std::env::consts::OS;
use std::path::Path;

use serde_json::{Map, Value, json};
use xshell::{Cmd, Shell, cmd};

use super::{LICENCES, Target, VERSION, copy_into, target};

/// The launcher's and the platform's, as `npm pack` names them.
pub(crate) fn tarballs(target: Target) -> [String; 2] {
    [
        format!("clawmcp-{VERSION}.tgz"),
        format!("clawmcp-{}-{}-{VERSION}.tgz", target.os, target.cpu),
    ]
}

/// `npm` or `npx`, which are batch files on Windows.
pub(crate) fn command<'s>(shell: &'s Shell, name: &str) -> Cmd<'s> {
    let extension = if OS == "windows" { ".cmd" } else { "" };
    cmd!(shell, "{name}{extension}")
}

pub(super) fn pack(
    shell: &Shell,
    target: Target,
    program: &Path,
    dist: &Path,
) -> anyhow::Result<()> {
    let scratch = shell.create_temp_dir()?;
    let [launcher, platform] = ["launcher", "platform"].map(|name| scratch.path().join(name));
    copy_into(shell, &launcher, &["packaging/npm/clawmcp.mjs", "README.md"])?;
    shell.copy_file(program, shell.create_dir(&platform)?)?;

    for (package, mut manifest) in
        [(launcher, launcher_manifest()), (platform, platform_manifest(target))]
    {
        manifest["version"] = VERSION.into();
        manifest["license"] = env!("CARGO_PKG_LICENSE").into();
        shell.write_file(package.join("package.json"), format!("{manifest:#}\n"))?;
        copy_into(shell, &package, &LICENCES)?;
        let _inside = shell.push_dir(package);
        command(shell, "npm").args(["pack", "--silent", "--pack-destination"]).arg(dist).run()?;
    }
    Ok(())
}

fn launcher_manifest() -> Value {
    // npm installs only the one whose `os` and `cpu` fit, so no script has to run.
    let platforms: Map<_, _> =
        target::ALL.into_iter().map(|it| (name(it), VERSION.into())).collect();
    json!({
        "name": "clawmcp",
        "description": "One list of MCP servers for all your agents, with your rules and a record of each call",
        "bin": {"clawmcp": "clawmcp.mjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": platforms,
    })
}

fn platform_manifest(target: Target) -> Value {
    let mut manifest = json!({
        "name": name(target),
        "description": format!("The clawmcp program for {}", target.triple),
        "os": [target.os],
        "cpu": [target.cpu],
        // Yarn would otherwise keep it in a zip file, from which no program can be started.
        "preferUnplugged": true,
    });
    if target.os == "linux" {
        manifest["libc"] = json!(["glibc"]);
    }
    manifest
}

fn name(target: Target) -> String {
    format!("@clawmcp/{}-{}", target.os, target.cpu)
}

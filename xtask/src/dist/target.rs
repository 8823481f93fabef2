//! The platforms that get packages.

use anyhow::Context;
use xshell::Shell;

use crate::toolchain::{self, MINGW_GCC, MINGW_TARGET};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Target {
    pub(crate) triple: &'static str,
    /// Node's `process.platform`.
    pub(crate) os: &'static str,
    /// Node's `process.arch`.
    pub(crate) cpu: &'static str,
}

pub(super) const ALL: [Target; 7] = [
    Target { triple: "x86_64-unknown-linux-gnu", os: "linux", cpu: "x64" },
    Target { triple: "aarch64-unknown-linux-gnu", os: "linux", cpu: "arm64" },
    Target { triple: "x86_64-apple-darwin", os: "darwin", cpu: "x64" },
    Target { triple: "aarch64-apple-darwin", os: "darwin", cpu: "arm64" },
    Target { triple: "x86_64-pc-windows-msvc", os: "win32", cpu: "x64" },
    Target { triple: "aarch64-pc-windows-msvc", os: "win32", cpu: "arm64" },
    Target { triple: MINGW_TARGET, os: "win32", cpu: "x64" },
];

impl Target {
    pub(super) fn named(triple: &str) -> anyhow::Result<Self> {
        ALL.into_iter().find(|target| target.triple == triple).with_context(|| {
            format!("`{triple}` gets no package; these do: {}", ALL.map(|it| it.triple).join(", "))
        })
    }

    pub(crate) fn host(shell: &Shell) -> anyhow::Result<Self> {
        Self::named(&toolchain::host(shell)?)
    }

    /// Those of this machine's system, and Windows where MinGW is installed.
    pub(super) fn within_reach(shell: &Shell) -> anyhow::Result<Vec<Self>> {
        let host = Self::host(shell)?;
        let is_within_reach = |target: &Self| match target.triple {
            MINGW_TARGET => host.os != "win32" && toolchain::has(shell, MINGW_GCC),
            _ => target.os == host.os,
        };
        Ok(ALL.into_iter().filter(is_within_reach).collect())
    }

    pub(crate) fn program(self) -> &'static str {
        if self.os == "win32" { "clawmcp.exe" } else { "clawmcp" }
    }
}

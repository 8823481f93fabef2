//! Where `cargo xtask bench` has put each program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::client::Client;
use crate::home::Home;

pub(crate) struct Programs {
    pub(crate) clawmcp: PathBuf,
    pub(crate) echo: PathBuf,
    stand_in_gateway: PathBuf,
    pub(crate) real_gateway: PathBuf,
    pub(crate) openclaw: PathBuf,
    /// The native program, without the Node script that npm puts in front of it.
    pub(crate) codex: PathBuf,
    pub(crate) mcporter: PathBuf,
    pub(crate) mcpc: PathBuf,
    pub(crate) mcp_proxy: PathBuf,
    pub(crate) scratch_postgres: PathBuf,
    pub(crate) memory: PathBuf,
    pub(crate) filesystem: PathBuf,
    pub(crate) everything: PathBuf,
    pub(crate) thinking: PathBuf,
}

impl Programs {
    pub(crate) fn under(target: &Path, clawmcp: &Path) -> Result<Self> {
        let find = |path: &str| {
            target.join(path).canonicalize().with_context(|| format!("{path} is missing"))
        };
        let machine = std::env::consts::ARCH;
        let package = if machine == "aarch64" { "codex-linux-arm64" } else { "codex-linux-x64" };
        Ok(Self {
            clawmcp: clawmcp.canonicalize().context("the program to measure is missing")?,
            echo: find("release/echo-server")?,
            stand_in_gateway: find("debug/stand-in-gateway")?,
            real_gateway: find("interop/support/real-gateway.mjs")?,
            openclaw: find("interop/node_modules/.bin/openclaw")?,
            codex: find(&format!(
                "interop/node_modules/@openai/{package}/vendor/{machine}-unknown-linux-musl/bin/codex"
            ))?,
            mcporter: find("bench/node_modules/.bin/mcporter")?,
            mcpc: find("bench/node_modules/.bin/mcpc")?,
            mcp_proxy: find("bench-venv/bin/mcp-proxy")?,
            scratch_postgres: find("debug/scratch-postgres")?,
            memory: find("interop/node_modules/.bin/mcp-server-memory")?,
            filesystem: find("interop/node_modules/.bin/mcp-server-filesystem")?,
            everything: find("interop/node_modules/.bin/mcp-server-everything")?,
            thinking: find("bench/node_modules/.bin/mcp-server-sequential-thinking")?,
        })
    }

    /// Entries `s0`, `s1` and so on, each for an echo server with this many tools.
    pub(crate) fn echo_servers(&self, servers: usize, tools: usize, delay_ms: u32) -> Value {
        let entry =
            json!({"command": self.echo, "args": [tools.to_string(), delay_ms.to_string()]});
        (0..servers).map(|number| (format!("s{number}"), entry.clone())).collect()
    }

    /// A running stand-in, and the arguments with which our `serve` connects to it.
    pub(crate) fn stand_in_gateway(
        &self,
        home: &Home,
        conversations: usize,
    ) -> Result<(Client, String)> {
        let mut gateway =
            Client::spawn(&mut home.command(&self.stand_in_gateway, &conversations.to_string()))?;
        let ready = gateway.read()?;
        let (url, token) =
            ready["url"].as_str().zip(ready["token"].as_str()).context("no Gateway")?;
        std::fs::write(home.path("token"), token)?;
        Ok((gateway, format!("serve --url {url} --token-file token")))
    }

    /// The one entry `memory`.
    pub(crate) fn memory_server(&self) -> Value {
        json!({"memory": {"command": self.memory}})
    }
}

//! A scratch home in which every program finds the same servers.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn with_servers(servers: &Value) -> Result<Self> {
        let home = Self(tempfile::tempdir()?);
        home.write(".openclaw/openclaw.json", &json!({"mcp": {"servers": servers}}))?;
        home.write(".mcporter/mcporter.json", &json!({"mcpServers": servers, "imports": []}))?;
        Ok(home)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Everything that runs for it.
    pub(crate) fn processes(&self) -> Result<Vec<u32>> {
        crate::usage::processes_of(self.0.path())
    }

    fn write(&self, name: &str, content: &Value) -> Result<()> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().context("no directory")?)?;
        Ok(fs::write(path, format!("{content:#}"))?)
    }

    /// `arguments` are separated by spaces.
    pub(crate) fn command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.0).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap_or_default()).env("HOME", self.0.path());
        command.env("CLAWMCP_KEY_STORE", "file").env("OPENCLAW_NO_AUTO_UPDATE", "1");
        // This spares OpenClaw a second start of Node.
        command.env("OPENCLAW_NO_RESPAWN", "1");
        command
    }

    /// The seconds from start to exit. A run counts only if it succeeds and prints `expected`.
    pub(crate) fn time(&self, program: &Path, arguments: &str, expected: &str) -> Result<f64> {
        let mut command = self.command(program, arguments);
        let started = Instant::now();
        run(command.stdin(Stdio::null()), expected)?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// The peak resident memory in bytes, as GNU time reports it.
    pub(crate) fn peak(&self, program: &Path, arguments: &str, expected: &str) -> Result<f64> {
        let mut command = self.command("/usr/bin/time".as_ref(), "--format %M --output peak");
        run(command.arg(program).args(arguments.split_whitespace()), expected)?;
        Ok(fs::read_to_string(self.path("peak"))?.trim().parse::<f64>()? * 1024.0)
    }
}

pub(crate) fn run(command: &mut Command, expected: &str) -> Result<()> {
    let output = command.output().with_context(|| format!("could not run {command:?}"))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success() && printed.contains(expected),
        "{command:?} did not print `{expected}` and succeed:\n{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}

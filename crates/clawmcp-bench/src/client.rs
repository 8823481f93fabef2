//! A running program that we talk to, a line of JSON at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// Dropping it ends the program's input and waits for it to exit.
pub(crate) struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
    /// When the last line had been read, and before it was parsed.
    heard: Instant,
}

impl Client {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().with_context(|| format!("could not start {command:?}"))?;
        let output = BufReader::new(child.stdout.take().context("no output")?);
        Ok(Self { child, output, last_id: 0, heard: Instant::now() })
    }

    /// Starts an MCP server and lists its tools, of which there must be `least`. Returns the seconds
    /// that this took.
    pub(crate) fn start(command: &mut Command, least: usize) -> Result<(Self, f64)> {
        let started = Instant::now();
        let mut client = Self::spawn(command)?;
        let greeting = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        });
        client.request("initialize", &greeting)?;
        client.write(&line(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})))?;
        let (listed, _) = client.request("tools/list", &json!({}))?;
        let count = listed["tools"].as_array().map_or(0, Vec::len);
        ensure!(count >= least, "{command:?} listed {count} tools, not {least}");
        let seconds = (client.heard - started).as_secs_f64();
        Ok((client, seconds))
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// A tool's result, and the seconds that its round trip took.
    pub(crate) fn call(&mut self, tool: &str, arguments: &Value) -> Result<(Value, f64)> {
        let called = self.request("tools/call", &json!({"name": tool, "arguments": arguments}))?;
        ensure!(called.0["isError"] != true, "{tool} failed: {}", called.0);
        Ok(called)
    }

    pub(crate) fn request(&mut self, method: &str, params: &Value) -> Result<(Value, f64)> {
        self.last_id += 1;
        let request = line(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        let sent = Instant::now();
        self.write(&request)?;
        loop {
            let mut message = self.read().with_context(|| format!("no answer to {method}"))?;
            if message["id"] == self.last_id {
                ensure!(message["result"].is_object(), "{method} failed: {message}");
                return Ok((message["result"].take(), (self.heard - sent).as_secs_f64()));
            }
        }
    }

    pub(crate) fn read(&mut self) -> Result<Value> {
        let mut line = Vec::new();
        ensure!(self.output.read_until(b'\n', &mut line)? > 0, "the program has ended");
        self.heard = Instant::now();
        Ok(serde_json::from_slice(&line)?)
    }

    fn write(&mut self, line: &str) -> Result<()> {
        Ok(self.child.stdin.as_mut().context("no input")?.write_all(line.as_bytes())?)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.child.wait();
    }
}

fn line(message: &Value) -> String {
    format!("{message}\n")
}

//! A native MCP server that does as little as it can: `echo-server TOOLS DELAY_MS`.
//!
//! Each tool returns its `text` argument, repeated `times` times, and a table of `rows` rows if
//! that is given. With `flood`, which is `stdout` or `stderr`, it then writes the text there until the
//! next call. The delay is before `initialize` is answered.

use std::io::{self, Write};
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let argument = |index| env::args().nth(index).context("usage: echo-server TOOLS DELAY_MS");
    let tools: usize = argument(1)?.parse()?;
    let delay = Duration::from_millis(argument(2)?.parse()?);
    let mut flooding = None;
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let (id, params) = (&request["id"], &request["params"]);
        let arguments = &params["arguments"];
        let text = arguments["text"].as_str().unwrap_or_default();
        let result = match request["method"].as_str() {
            _ if id.is_null() => continue,
            Some("initialize") => {
                thread::sleep(delay);
                json!({
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "echo", "version": "1"},
                })
            }
            Some("tools/list") => json!({"tools": (0..tools).map(tool).collect::<Value>()}),
            Some("tools/call") => {
                drop(flooding.take());
                let times = arguments["times"].as_u64().unwrap_or(1);
                let mut result =
                    json!({"content": [{"type": "text", "text": text.repeat(times.try_into()?)}]});
                if let Some(rows) = arguments["rows"].as_u64() {
                    let row = json!({"id": 12345, "name": "alice", "ok": true, "v": 1.5});
                    result["structuredContent"]["rows"] = vec![row; rows.try_into()?].into();
                }
                result
            }
            _ => json!({}),
        };
        let mut answer =
            serde_json::to_vec(&json!({"jsonrpc": "2.0", "id": id, "result": result}))?;
        answer.push(b'\n');
        io::stdout().write_all(&answer)?;
        match arguments["flood"].as_str() {
            Some("stdout") => flooding = Some(flood(io::stdout(), text)),
            Some(_) => flooding = Some(flood(io::stderr(), text)),
            None => {}
        }
    }
    Ok(())
}

/// Writes `line` as fast as it is read, until the sender is dropped.
fn flood(mut output: impl Write + Send + 'static, line: &str) -> Sender<()> {
    let batch = format!("{line}\n").repeat(200);
    let (running, stop) = mpsc::channel();
    thread::spawn(move || {
        while stop.try_recv() == Err(TryRecvError::Empty)
            && output.write_all(batch.as_bytes()).is_ok()
        {}
    });
    running
}

fn tool(number: usize) -> Value {
    json!({
        "name": format!("echo{number}"),
        "description": "Returns the text that it is given, as many times over as it is asked to.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "text": {"type": "string", "description": "What to return"},
                "times": {"type": "integer", "description": "How often to repeat it"},
            },
            "required": ["text"],
        },
    })
}

//! A native MCP server that does as little as it can: `echo-server TOOLS DELAY_MS`.
//!
//! Each tool returns its `text` argument, repeated `times` times. The delay is before `initialize`
//! is answered.

use std::io::{self, Write};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let argument = |index| env::args().nth(index).context("usage: echo-server TOOLS DELAY_MS");
    let tools: usize = argument(1)?.parse()?;
    let delay = Duration::from_millis(argument(2)?.parse()?);
    let mut output = io::stdout().lock();
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let (id, params) = (&request["id"], &request["params"]);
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
                let text = params["arguments"]["text"].as_str().unwrap_or_default();
                let times = params["arguments"]["times"].as_u64().unwrap_or(1);
                json!({"content": [{"type": "text", "text": text.repeat(times.try_into()?)}]})
            }
            _ => json!({}),
        };
        let mut answer =
            serde_json::to_vec(&json!({"jsonrpc": "2.0", "id": id, "result": result}))?;
        answer.push(b'\n');
        output.write_all(&answer)?;
    }
    Ok(())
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

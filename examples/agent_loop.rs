//! An agent's tool loop over the user's servers, in which you play the model:
//!
//! ```sh
//! echo '{"name": "memory__read_graph", "arguments": {}}' |
//!     cargo run -p clawmcp-registry --example agent_loop
//! ```

#![expect(clippy::print_stdout, reason = "the conversation is this program's output")]

use std::error::Error;
use std::io;
use std::time::Duration;

use clawmcp_registry::Registry;
use clawmcp_registry::pool::{OfferedTool, Toolbox};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct ToolCall {
    name: String,
    arguments: Value,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    // Any rule can be a policy. A tool that does not say otherwise may destroy things.
    let is_safe = |tool: &OfferedTool| {
        let hints = &tool.definition()["annotations"];
        hints["readOnlyHint"] == true || hints["destructiveHint"] == false
    };
    let live = Registry::open()?.live_pool(move |options| options.policy(is_safe))?;

    let mut results = Vec::new();
    loop {
        // Ask at each turn: it is free unless the config or a server's tools have changed.
        let toolbox = live.pool().toolbox_within(Duration::from_secs(10)).await;
        for (server, catalog) in toolbox.servers() {
            if let Err(error) = catalog {
                println!("{server} is unavailable: {error}");
            }
        }
        let tools: Vec<_> = toolbox.tools().map(OfferedTool::definition).collect();
        let Some(call) = ask_model(&tools, &results).await? else { break };
        results.push(run(&toolbox, call).await);
    }
    live.pool().shutdown().await;
    Ok(())
}

/// A failure goes back to the model as a result, so that it can try something else.
async fn run(toolbox: &Toolbox, call: ToolCall) -> Value {
    let failure = |text| json!({"isError": true, "content": [{"type": "text", "text": text}]});
    match toolbox.tool(&call.name) {
        Some(tool) => {
            tool.call(call.arguments, None).await.unwrap_or_else(|error| failure(error.to_string()))
        }
        None => failure(format!("there is no tool named {}", call.name)),
    }
}

/// Put the request to your model here. `None` means that it has finished.
async fn ask_model(tools: &[Value], results: &[Value]) -> Result<Option<ToolCall>, Box<dyn Error>> {
    match results.last() {
        Some(result) => println!("result: {result}"),
        None => tools.iter().for_each(|tool| println!("tool: {}", tool["name"])),
    }
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}

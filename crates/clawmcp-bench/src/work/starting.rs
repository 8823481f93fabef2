//! How long an MCP client waits for our tools.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::client::Client;
use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::{Ahead, Within};
use crate::row::{Ours, Row};
use crate::sample::Sample;
use crate::usage;

/// As many as OpenClaw's bridge has.
const BRIDGE_TOOLS: usize = 9;

/// Both bridges read the config of a real Gateway, and connect to it.
pub(super) fn serve(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&json!({}))?;
    let mut rig = home.command("node".as_ref(), "");
    let mut gateway =
        Client::spawn(rig.arg(&programs.real_gateway).env("OPENCLAW_BIN", &programs.openclaw))?;
    let ready = gateway.read()?;
    let state = ready["stateDir"].as_str().context("the Gateway named no state directory")?;
    let config = ready["configPath"].as_str().context("the Gateway named no config")?;

    let start = |program: &Path| -> Result<[f64; 2]> {
        let mut command = home.command(program, "mcp serve");
        command.env("OPENCLAW_STATE_DIR", state).env("OPENCLAW_CONFIG_PATH", config);
        let (mut bridge, seconds) = Client::start(&mut command, BRIDGE_TOOLS)?;
        bridge.call("conversations_list", &json!({}))?;
        Ok([seconds, usage::resident(bridge.pid())?])
    };
    let [their_time, their_memory] = Sample::in_turn(5, || start(&programs.openclaw))?;
    let [time, memory] = Sample::in_turn(51, || start(&programs.clawmcp))?;
    Ok(vec![
        Ours::time("`serve`, from spawn to `tools/list`", time).beside(
            "OpenClaw",
            &their_time,
            Ahead(500.0),
        ),
        Ours::memory("Its memory once connected", memory).beside(
            "OpenClaw",
            &their_memory,
            Ahead(20.0),
        ),
    ])
}

pub(super) fn hub(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&programs.echo_servers(50, 10, 0))?;
    let (_gateway, serve) = programs.stand_in_gateway(&home, 0)?;
    let start = |arguments: &str, tools| -> Result<f64> {
        Ok(Client::start(&mut home.command(&programs.clawmcp, arguments), tools)?.1)
    };
    // The first round fills the cache.
    let [hub, serve] =
        Sample::in_turn(101, || Ok([start("hub", 500)?, start(&serve, BRIDGE_TOOLS)?]))?;
    let hub = Ours::time("`hub`, from spawn to `tools/list`: 50 servers, 500 tools", hub);
    Ok(vec![hub.beside("`serve`", &serve, Within(3.0))])
}

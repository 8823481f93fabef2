//! Commands that start servers, ask them and stop them.

use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use crate::home::{Home, run};
use crate::programs::Programs;
use crate::row::Target::{Ahead, Within};
use crate::row::{Ours, Row};
use crate::sample::Sample;

pub(super) fn one_server(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&programs.memory_server())?;
    let mut rows = Vec::new();
    for (name, ours, theirs, expected) in [
        ("probe", "probe memory --json", "list memory --json", "read_graph"),
        ("call", "call memory read_graph", "call memory.read_graph", "entities"),
    ] {
        let requests = record_requests(programs, ours, expected)?;
        let [time, alone, mcporter] = Sample::in_turn(21, || {
            Ok([
                home.time(&programs.clawmcp, ours, expected)?,
                replay(&home, programs, &requests, expected)?,
                home.time(&programs.mcporter, theirs, expected)?,
            ])
        })?;
        let time = Ours::time(format!("`{name}` of server-memory"), time);
        rows.push(time.beside("The server alone", &alone, Within(1.1)));
        rows.push(time.beside("mcporter", &mcporter, Ahead(1.0)));
    }
    Ok(rows)
}

pub(super) fn confined(programs: &Programs) -> Result<Vec<Row>> {
    let mut servers = programs.memory_server();
    let plain = Home::with_servers(&servers)?;
    servers["memory"]["clawmcp"] = json!({"confine": {}});
    let confined = Home::with_servers(&servers)?;
    let probe = |home: &Home| home.time(&programs.clawmcp, "probe memory --json", "read_graph");
    let [confined, plain] = Sample::in_turn(51, || Ok([probe(&confined)?, probe(&plain)?]))?;
    let confined = Ours::time("`probe` of server-memory, confined", confined);
    Ok(vec![confined.beside("Unconfined", &plain, Within(1.05))])
}

pub(super) fn slow_servers(programs: &Programs) -> Result<Vec<Row>> {
    let home = |servers| Home::with_servers(&programs.echo_servers(servers, 1, 1000));
    let (many, one) = (home(20)?, home(1)?);
    let probe = |home: &Home, tool| home.time(&programs.clawmcp, "probe --json", tool);
    let [many, one] =
        Sample::in_turn(5, || Ok([probe(&many, "s19__echo0")?, probe(&one, "s0__echo0")?]))?;
    let many = Ours::time("`probe` of 20 servers that take 1 s", many);
    Ok(vec![many.beside("One of them", &one, Within(1.2))])
}

/// What our command writes to server-memory.
fn record_requests(programs: &Programs, command: &str, expected: &str) -> Result<Vec<u8>> {
    let entry = json!({"command": "sh", "args": ["-c", "tee requests | \"$0\"", programs.memory]});
    let home = Home::with_servers(&json!({"memory": entry}))?;
    home.time(&programs.clawmcp, command, expected)?;
    Ok(std::fs::read(home.path("requests"))?)
}

/// The seconds that server-memory runs for when all of `requests` already wait in its pipe.
fn replay(home: &Home, programs: &Programs, requests: &[u8], expected: &str) -> Result<f64> {
    let (input, mut writer) = std::io::pipe()?;
    writer.write_all(requests)?;
    drop(writer);
    let started = Instant::now();
    run(home.command(&programs.memory, "").stdin(input), expected)?;
    Ok(started.elapsed().as_secs_f64())
}

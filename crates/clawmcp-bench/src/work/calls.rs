//! What a call costs when it goes through the hub.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::client::Client;
use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::{Ahead, Within};
use crate::row::{Ours, Row};
use crate::sample::Sample;

/// What the neighbour floods, the stream that it goes to, and one line of it.
const FLOODS: [(&str, &str, &str); 3] = [
    ("its stderr", "stderr", LOG_LINE),
    ("its stdout with text", "stdout", LOG_LINE),
    ("its stdout with notifications", "stdout", NOTIFICATION),
];
const LOG_LINE: &str = "DEBUG fetching https://example.test/a/b?x=1 status=200 took=12ms";
const NOTIFICATION: &str = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"debug","data":"fetching"}}"#;

pub(super) fn round_trips(programs: &Programs) -> Result<Vec<Row>> {
    Ok(vec![to_echo(programs)?, to_memory(programs)?])
}

fn to_echo(programs: &Programs) -> Result<Row> {
    let home = Home::with_servers(&programs.echo_servers(1, 1, 0))?;
    let (mut hub, _) = Client::start(&mut home.command(&programs.clawmcp, "hub"), 1)?;
    let (mut direct, _) = Client::start(&mut home.command(&programs.echo, "1 0"), 1)?;
    let arguments = json!({"text": "hello"});
    let [hub, direct] = Sample::in_turn(41, || {
        Ok([
            median_call(&mut hub, "s0__echo0", &arguments, "hello")?,
            median_call(&mut direct, "echo0", &arguments, "hello")?,
        ])
    })?;
    let hub = Ours::time("A call through the hub to a native echo server", hub);
    Ok(hub.beside("A direct call", &direct, Within(2.4)))
}

fn to_memory(programs: &Programs) -> Result<Row> {
    let home = Home::with_servers(&programs.memory_server())?;
    let (mut hub, _) = Client::start(&mut home.command(&programs.clawmcp, "hub"), 1)?;
    // mcporter serves only what its daemon keeps running.
    let mut command = home.command(&programs.mcporter, "serve");
    let started = Client::start(command.env("MCPORTER_KEEPALIVE", "*"), 1);
    let samples = started.and_then(|(mut mcporter, _)| {
        let call =
            |client: &mut _| median_call(client, "memory__read_graph", &json!({}), "entities");
        Sample::in_turn(15, || Ok([call(&mut hub)?, call(&mut mcporter)?]))
    });
    home.time(&programs.mcporter, "daemon stop", "")?;
    let [hub, mcporter] = samples?;
    let hub = Ours::time("A call through the hub to server-memory", hub);
    Ok(hub.beside("`mcporter serve`", &mcporter, Ahead(4.0)))
}

pub(super) fn beside_floods(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&programs.echo_servers(2, 1, 0))?;
    let arguments = json!({"text": "hello"});
    let rows = FLOODS.map(|(what, stream, line)| {
        let (mut hub, _) = Client::start(&mut home.command(&programs.clawmcp, "hub"), 2)?;
        // Or the time would be our own, spent reading the neighbour's log.
        hub.request("logging/setLevel", &json!({"level": "error"}))?;
        let [quiet, loud] = Sample::in_turn(15, || {
            let quiet = median_call(&mut hub, "s0__echo0", &arguments, "hello")?;
            hub.call("s1__echo0", &json!({"text": line, "flood": stream}))?;
            let loud = median_call(&mut hub, "s0__echo0", &arguments, "hello")?;
            hub.call("s1__echo0", &arguments)?;
            Ok([quiet, loud])
        })?;
        let loud = Ours::time(format!("A call while another server floods {what}"), loud);
        Ok(loud.beside("With no flood", &quiet, Within(2.0)))
    });
    rows.into_iter().collect()
}

/// The median of 500 calls, one after the other.
fn median_call(client: &mut Client, tool: &str, arguments: &Value, expected: &str) -> Result<f64> {
    let calls = (0..500).map(|_| {
        let (result, seconds) = client.call(tool, arguments)?;
        ensure!(text_of(&result).contains(expected), "{tool} answered {result}");
        Ok(seconds)
    });
    Ok(Sample::new(calls.collect::<Result<Vec<_>>>()?).median())
}

pub(super) fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_default()
}

//! Ten times the usual input, beside the usual.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::client::Client;
use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::Within;
use crate::row::{Ours, Row};
use crate::sample::Sample;
use crate::usage;

const TOOLS_EACH: usize = 50;

pub(super) fn servers(programs: &Programs) -> Result<Vec<Row>> {
    let clawmcp = &programs.clawmcp;
    let sized = |servers| -> Result<(Home, usize)> {
        Ok((Home::with_servers(&programs.echo_servers(servers, TOOLS_EACH, 0))?, servers))
    };
    let sizes = [sized(200)?, sized(20)?];
    let command = |arguments, suffix| {
        move |(home, servers): &(Home, usize)| {
            let last = &format!("s{}{suffix}", servers - 1);
            Ok([home.time(clawmcp, arguments, last)?, home.peak(clawmcp, arguments, last)?])
        }
    };
    let hub = |(home, servers): &(Home, usize)| {
        let (hub, seconds) =
            Client::start(&mut home.command(clawmcp, "hub"), servers * TOOLS_EACH)?;
        Ok([seconds, usage::peak(hub.pid())?])
    };
    let rows = [
        compare("`list --json`, 200 servers", &sizes, command("list --json", ""))?,
        compare("`probe`, 200 servers, 10,000 tools", &sizes, command("probe --json", "__echo49"))?,
        compare("`hub` to `tools/list`, the same", &sizes, hub)?,
    ];
    Ok(rows.into_iter().flatten().collect())
}

/// Processor time, since the wall clock would mostly measure the stand-in Gateway.
pub(super) fn conversations(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&json!({}))?;
    let sized = |count| programs.stand_in_gateway(&home, count).map(|started| (started, count));
    let work = "Processor time of `serve` to list 5,000 conversations";
    let rows = compare(work, &[sized(5000)?, sized(500)?], |((_, serve), count)| {
        let (mut bridge, _) = Client::start(&mut home.command(&programs.clawmcp, serve), 1)?;
        // Answered once the bridge watches every conversation for approvals.
        bridge.call("permissions_list_open", &json!({}))?;
        let (mut offset, mut listed) = (json!(0), 0);
        while !offset.is_null() {
            let (mut page, _) =
                bridge.call("conversations_list", &json!({"limit": 500, "offset": offset}))?;
            listed += page["structuredContent"]["conversations"].as_array().map_or(0, Vec::len);
            offset = page["structuredContent"]["next_offset"].take();
        }
        ensure!(listed == *count, "{listed} of {count} conversations were listed");
        Ok([usage::processor_time(bridge.pid())?, usage::peak(bridge.pid())?])
    })?;
    Ok(rows.into())
}

/// `measure` gives seconds and bytes.
fn compare<T>(
    work: &str,
    [large, usual]: &[T; 2],
    measure: impl Fn(&T) -> Result<[f64; 2]>,
) -> Result<[Row; 2]> {
    let [time, peak, usual_time, usual_peak] = Sample::in_turn(11, || {
        let ([time, peak], [usual_time, usual_peak]) = (measure(large)?, measure(usual)?);
        Ok([time, peak, usual_time, usual_peak])
    })?;
    Ok([
        Ours::time(work, time).beside("A tenth", &usual_time, Within(10.0)),
        Ours::memory("Its peak memory", peak).beside("A tenth", &usual_peak, Within(10.0)),
    ])
}

//! `list` and `status`, which read the config and start nothing.

use anyhow::Result;

use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::Ahead;
use crate::row::{Ours, Row};
use crate::sample::Sample;

const LAST_SERVER: &str = "s19";
const LIST: &str = "mcp list --json";

pub(super) fn measure(programs: &Programs) -> Result<Vec<Row>> {
    let Programs { clawmcp, codex, openclaw, .. } = programs;
    let home = Home::with_servers(&programs.echo_servers(20, 1, 0))?;
    home.time(clawmcp, "export codex --write", "")?;
    let mut rows = Vec::new();
    for name in ["list", "status"] {
        let command = &format!("mcp {name} --json");
        let [time, codex_time, peak, codex_peak] = Sample::in_turn(101, || {
            Ok([
                home.time(clawmcp, command, LAST_SERVER)?,
                home.time(codex, LIST, LAST_SERVER)?,
                home.peak(clawmcp, command, LAST_SERVER)?,
                home.peak(codex, LIST, LAST_SERVER)?,
            ])
        })?;
        let [openclaw_time] =
            Sample::in_turn(5, || Ok([home.time(openclaw, command, LAST_SERVER)?]))?;
        let time = Ours::time(format!("`{name} --json`, 20 servers"), time);
        let peak = Ours::memory("Its peak memory", peak);
        rows.extend([
            time.beside("Codex", &codex_time, Ahead(4.0)),
            time.beside("OpenClaw", &openclaw_time, Ahead(1000.0)),
            peak.beside("Codex", &codex_peak, Ahead(5.0)),
        ]);
    }
    Ok(rows)
}

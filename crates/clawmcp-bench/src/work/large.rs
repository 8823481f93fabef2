//! The memory that a large result takes in the hub, and whether it is given back.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::calls::text_of;
use crate::client::Client;
use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::Within;
use crate::row::{Ours, Row};
use crate::sample::Sample;
use crate::usage;

const BYTES: u32 = 10 * 1024 * 1024;
/// Of a row of the echo server's table, with its comma.
const ROW_BYTES: u32 = 46;
/// How long the hub is left idle before its memory counts as kept.
const REST: Duration = Duration::from_secs(1);

pub(super) fn measure(programs: &Programs) -> Result<Vec<Row>> {
    // With a line break, so that the string holds escapes.
    let string = json!({"text": format!("{}\n", "x".repeat(63)), "times": BYTES / 64});
    let table = json!({"rows": BYTES / ROW_BYTES});
    let string = rows(programs, "string", &string, |result| text_of(result).len())?;
    let table =
        rows(programs, "table", &table, |result| result["structuredContent"].to_string().len())?;
    Ok(string.into_iter().chain(table).collect())
}

fn rows(
    programs: &Programs,
    shape: &str,
    arguments: &Value,
    size_of: fn(&Value) -> usize,
) -> Result<[Row; 3]> {
    let home = Home::with_servers(&programs.echo_servers(1, 1, 0))?;
    let [extra, before, after_one, after_five] = Sample::in_turn(5, || {
        let (mut hub, _) = Client::start(&mut home.command(&programs.clawmcp, "hub"), 1)?;
        hub.call("s0__echo0", &json!({"text": "hello"}))?;
        let before = usage::resident(hub.pid())?;
        let mut resident_after = |calls| {
            for _ in 0..calls {
                let size = size_of(&hub.call("s0__echo0", arguments)?.0);
                ensure!(size.abs_diff(BYTES as usize) < 100, "the {shape} has {size} bytes");
            }
            thread::sleep(REST);
            usage::resident(hub.pid())
        };
        // An allocator may give back the first large block, and keep later ones for reuse.
        let (after_one, after_five) = (resident_after(1)?, resident_after(4)?);
        Ok([usage::peak(hub.pid())? - before, before, after_one, after_five])
    })?;
    let extra = Ours::memory(format!("The hub's extra memory for a large {shape}"), extra);
    let kept = |work, after| Ours::memory(work, after).beside("Before", &before, Within(1.25));
    Ok([
        extra.beside("The result", &Sample::new([BYTES.into()]), Within(2.5)),
        kept("Its memory after one such call", after_one),
        kept("Its memory after five", after_five),
    ])
}

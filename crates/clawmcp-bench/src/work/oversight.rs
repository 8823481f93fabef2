//! What rules, a pin and the history add to a call, and how fast a long history is searched.

use std::fmt::Write as _;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::calls::text_of;
use crate::client::Client;
use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::{Under, Within};
use crate::row::{Ours, Row};
use crate::sample::Sample;

const TOOLS: usize = 20;
const RULES: usize = 100;
const ROUNDS: usize = 61;
/// A round outlasts the wait between two writes of the history.
const CALLS: u32 = 2000;

const RECORDS: u64 = 1_000_000;
const DAYS: u64 = 80;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// The flags, the records that match and those that are printed, and what `grep` looks for.
const SEARCHES: [(&str, usize, usize, &str); 4] = [
    ("--tool drop_table --json", 100, 100, r#""drop_table""#),
    ("--client client1 --tool tool7 --json", 5000, 5000, r#""client1",".*","tool7""#),
    ("--server server3", 100_000, 200, r#""server3""#),
    ("--server server3 --json", 100_000, 100_000, r#""server3""#),
];

pub(super) fn calls(programs: &Programs) -> Result<Vec<Row>> {
    let servers = programs.echo_servers(1, TOOLS, 0);
    let (ruled, bare) = (Home::with_servers(&servers)?, Home::with_servers(&servers)?);
    bare.time(&programs.clawmcp, "history --keep-days 0", "No history")?;
    ruled.time(&programs.clawmcp, "pin s0", "s0")?;
    let rules: Value = (0..RULES).map(rule).collect();
    fs::write(ruled.path(".openclaw/clawmcp/rules.json5"), json!({"rules": rules}).to_string())?;

    let start = |home: &Home| {
        Client::start(&mut home.command(&programs.clawmcp, "hub --client bench"), TOOLS - 1)
    };
    let ((mut with, _), (mut without, _)) = (start(&ruled)?, start(&bare)?);
    ensure!(with.call("s0__echo1", &json!({})).is_err(), "the rules are not in force");
    let [ours, theirs] =
        Sample::in_turn(ROUNDS, || Ok([mean_call(&mut with)?, mean_call(&mut without)?]))?;
    drop((with, without));
    for (home, expected) in [(&ruled, (ROUNDS + 1) * CALLS as usize), (&bare, 0)] {
        time_lines(&mut home.command(&programs.clawmcp, "history --tool echo0 --json"), expected)?;
    }
    let ours = Ours::time("A call through the hub with 100 rules, a pin and history", ours);
    Ok(vec![ours.beside("With none of them", &theirs, Within(1.15))])
}

/// Every form of rule. Only the last is about the tool that is called, and the first hides another.
fn rule(number: usize) -> Value {
    match (number, number % 5) {
        (0, _) => json!({"action": "deny", "tool": "s0/echo1"}),
        _ if number == RULES - 1 => json!({"action": "allow", "tool": "s0/*"}),
        (_, 0) => json!({"action": "deny", "tool": format!("s0/drop{number}")}),
        (_, 1) => json!({"action": "ask", "tool": format!("server{number}/*")}),
        (_, 2) => json!({"action": "deny", "tool": format!("*/delete{number}_*")}),
        (_, 3) => json!({"action": "ask", "tool": "*/*", "client": format!("client{number}")}),
        _ => json!({"action": "ask", "tool": format!("s0/*write{number}*"), "only": "writes"}),
    }
}

/// A median would leave out the calls that meet a write of the history.
fn mean_call(hub: &mut Client) -> Result<f64> {
    let (arguments, mut total) = (json!({"text": "hello"}), 0.0);
    for _ in 0..CALLS {
        let (result, seconds) = hub.call("s0__echo0", &arguments)?;
        ensure!(text_of(&result) == "hello", "the tool answered {result}");
        total += seconds;
    }
    Ok(total / f64::from(CALLS))
}

pub(super) fn history(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&json!({}))?;
    write_history(&home)?;
    let rows = SEARCHES.map(|(flags, matching, printed, pattern)| {
        let mut ours = home.command(&programs.clawmcp, &format!("history {flags}"));
        let mut grep =
            home.command("grep".as_ref(), &format!("-rh {pattern} .openclaw/clawmcp/history"));
        let [ours, grep] = Sample::in_turn(21, || {
            Ok([time_lines(&mut ours, printed)?, time_lines(&mut grep, matching)?])
        })?;
        let work = format!("`history {flags}`: {matching} of a million match, {printed} printed");
        Ok(Ours::time(work, ours).beside("`grep` of its files", &grep, Under(0.1)))
    });
    rows.into_iter().collect()
}

/// Five clients, ten servers and forty tools, and one rare tool, evenly over the days before today.
fn write_history(home: &Home) -> Result<()> {
    let directory = home.path(".openclaw/clawmcp/history");
    fs::create_dir_all(&directory)?;
    let today = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() * 1000 / DAY_MS;
    let daily = RECORDS / DAYS;
    for day in 0..DAYS {
        let (midnight, mut text) = ((today - DAYS + day) * DAY_MS, String::new());
        for number in day * daily..(day + 1) * daily {
            let time = midnight + number % daily * (DAY_MS / daily);
            let (client, server) = (number % 5, number / 200 % 10);
            let tool = match number % 10_000 {
                0 => "drop_table".to_owned(),
                _ => format!("tool{}", number / 5 % 40),
            };
            write!(text, "\n[1,{time},\"client{client}\",\"server{server}\",\"{tool}\",")?;
            write!(text, r#""allow",null,null,"ok",{},120,4800,null,null]"#, number % 900)?;
        }
        let date = humantime::format_rfc3339(UNIX_EPOCH + Duration::from_millis(midnight));
        fs::write(directory.join(format!("{:.10}.0.jsonl", date.to_string())), text)?;
    }
    Ok(())
}

/// The seconds from start to exit. A run counts only if it prints this many lines.
fn time_lines(command: &mut Command, expected: usize) -> Result<f64> {
    let started = Instant::now();
    let output = command.output()?;
    let seconds = started.elapsed().as_secs_f64();
    let lines = String::from_utf8(output.stdout)?.lines().count();
    ensure!(
        output.status.success() && lines == expected,
        "{command:?} printed {lines} lines, not {expected}"
    );
    Ok(seconds)
}

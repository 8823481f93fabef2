//! Exceeds the limits of `docs/limits.md` under a memory cap, and names the rows that it leaves out.

mod apps;
mod bridge;
mod files;
mod hub;
mod servers;

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use clawmcp_testkit::TestHome;

use crate::Soak;

const TABLE: &str = include_str!("../../../../../../docs/limits.md");
/// Of the data segment, which holds the heap and the threads' stacks.
const CAP_MIB: usize = 512;
/// Twice the cap, so whatever is read whole ends the program.
const HUGE: u64 = 1 << 30;
const MIB: usize = 1 << 20;
/// The longest wait that a case sits out is 30 s.
const LONGEST: Duration = Duration::from_secs(45);

/// How a row of the table begins, and what exceeds it.
type Case = (&'static str, fn(&TestHome));

pub(crate) fn run(soak: &Soak) {
    let scratch = TestHome::new(&soak.clawmcp);
    let script =
        format!("#!/bin/sh\nulimit -d {} && exec \"${{0%/*}}/real\" \"$@\"\n", CAP_MIB << 10);
    let capped = scratch.write("clawmcp", script);
    succeed(Command::new("chmod").arg("+x").arg(&capped));
    succeed(Command::new("ln").arg("-s").arg(&soak.clawmcp).arg(scratch.path().join("real")));

    let rows = TABLE.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
    let mut left: Vec<_> = rows.map(|(what, _)| what).filter(|what| *what != "What").collect();
    let (total, mut failed) = (left.len(), Vec::new());
    let cases = [files::CASES, servers::CASES, hub::CASES, bridge::CASES, apps::CASES].concat();
    for (start, exceed) in cases {
        let index = left.iter().position(|row| row.starts_with(start));
        let row = left.remove(index.unwrap_or_else(|| panic!("no row begins with {start:?}")));
        if row.contains(&soak.row) {
            let (home, started) = (TestHome::new(&capped), Instant::now());
            match crate::within(LONGEST, move || exceed(&home)) {
                Ok(()) => println!("  {:>5.1} s  {row}", started.elapsed().as_secs_f64()),
                Err(reason) => failed.push(format!("{row}: {reason}")),
            }
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
    if soak.row.is_empty() {
        println!(
            "  {} of {total} rows exceeded under {CAP_MIB} MiB. Left out:",
            total - left.len()
        );
        println!("    {}", left.join("\n    "));
    }
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// A sparse file, which takes no room on the disk.
fn write_huge(home: &TestHome, relative: impl AsRef<Path>) {
    File::create(home.write(relative, "")).unwrap().set_len(HUGE).unwrap();
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[track_caller]
fn assert_says(found: &impl ToString, expected: &str) {
    let found = found.to_string();
    assert!(found.contains(expected), "expected {expected:?} in {found:.500}");
}

/// Runs a command with a line of [`HUGE`] bytes as its input.
fn run_on_huge_input(home: &TestHome, args: &[&str]) -> clawmcp_testkit::Outcome {
    write_huge(home, "input");
    home.finish(home.command().args(args).stdin(File::open(home.path().join("input")).unwrap()))
}

//! Measures clawmcp beside its peers, on Linux. `cargo xtask bench` builds and starts it, and
//! `docs/performance.md` explains the method.
#![expect(clippy::print_stdout, clippy::print_stderr, reason = "the table is its result")]

mod client;
mod home;
mod http;
mod programs;
mod row;
mod sample;
mod usage;
mod work;

use anyhow::{Context, Result, ensure};

use crate::programs::Programs;

/// The arguments are the program to measure and Cargo's build directory. Any others name the parts to run.
fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (clawmcp, target) =
        arguments.next().zip(arguments.next()).context("run `cargo xtask bench`")?;
    let programs = Programs::under(target.as_ref(), clawmcp.as_ref())?;
    let chosen: Vec<String> = arguments.collect();
    let names = work::PARTS.map(|(name, _)| name);
    for name in &chosen {
        ensure!(names.contains(&&**name), "no part is `{name}`; there are: {}", names.join(", "));
    }

    println!("{}", row::HEADING);
    let mut missed = 0;
    for (name, measure) in work::PARTS {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            for row in measure(&programs).with_context(|| format!("could not measure `{name}`"))? {
                println!("{row}");
                missed += usize::from(!row.is_met());
            }
        }
    }
    ensure!(missed == 0, "targets missed: {missed}");
    eprintln!("Every target is met.");
    Ok(())
}

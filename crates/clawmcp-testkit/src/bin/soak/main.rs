//! Puts a build of `clawmcp` through faults and load, and prints what it survived.
//!
//! A violation is a failed assertion, which ends its scenario.
#![expect(clippy::unwrap_used, reason = "a broken fixture fails its scenario")]
#![expect(clippy::print_stdout, clippy::print_stderr, reason = "the report is the output")]

mod approvals;
mod console;
mod events;
mod hub;
mod limits;
mod neighbours;
mod processes;
mod random;
mod service;
mod team;
mod views;
mod writes;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

/// Put clawmcp through faults, load and every limit
#[derive(Clone, Parser)]
struct Soak {
    /// The program to test
    clawmcp: PathBuf,
    /// What to run [default: all]
    scenarios: Vec<Scenario>,
    /// Chooses the points at which faults strike
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Scales the counts
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u8).range(10..))]
    percent: u8,
    /// Exceed only the limits whose row holds this text
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    row: String,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scenario {
    /// Config and credential writes, killed at random points
    Writes,
    /// Calls from many clients, while servers die and the config changes
    Hub,
    /// Calls to healthy servers, beside crash loops, hangs and floods
    Neighbours,
    /// Calls from many agents, while the service is killed
    Service,
    /// Gateway events, across dropped connections
    Events,
    /// Views of Apps, opened and abandoned
    Views,
    /// Calls under `ask`, while answers race each other, cancels and kills
    Approvals,
    /// Calls from 200 clients, while replicas are killed and PostgreSQL crashes
    Team,
    /// The rows of docs/limits.md, exceeded under a memory cap
    Limits,
}

impl Soak {
    fn scaled(&self, count: usize) -> usize {
        count * usize::from(self.percent) / 100
    }
}

fn main() -> ExitCode {
    let mut soak = Soak::parse();
    if !cfg!(target_os = "linux") || !soak.clawmcp.is_file() {
        eprintln!("error: the soak needs Linux, for /proc, and the path of a clawmcp");
        return ExitCode::FAILURE;
    }
    // It is started in scratch directories.
    soak.clawmcp = soak.clawmcp.canonicalize().unwrap();
    if soak.scenarios.is_empty() {
        soak.scenarios = Scenario::value_variants().to_vec();
    }

    let mut code = ExitCode::SUCCESS;
    for scenario in &soak.scenarios {
        let run = match scenario {
            Scenario::Writes => writes::run,
            Scenario::Hub => hub::run,
            Scenario::Neighbours => neighbours::run,
            Scenario::Service => service::run,
            Scenario::Events => events::run,
            Scenario::Views => views::run,
            Scenario::Approvals => approvals::run,
            Scenario::Team => team::run,
            Scenario::Limits => limits::run,
        };
        println!("{scenario:?} (seed {})", soak.seed);
        let (started, soak) = (Instant::now(), soak.clone());
        if let Err(reason) = within(Duration::from_mins(15), move || run(&soak)) {
            println!("  FAILED: {reason}\n");
            code = ExitCode::FAILURE;
        } else {
            println!("  passed in {:.0?}\n", started.elapsed());
        }
    }
    code
}

/// Runs `work`, unless it panics or outlasts `limit`. No process of it is left for the next.
fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || drop(done.send(work())));
    outcome.recv_timeout(limit).map_err(|error| {
        for process in processes::Process::of(std::process::id()).descendants() {
            process.signal("KILL");
        }
        match error {
            RecvTimeoutError::Timeout => format!("it took more than {limit:?}"),
            RecvTimeoutError::Disconnected => "see the panic above".to_owned(),
        }
    })
}

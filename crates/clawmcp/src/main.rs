//! The `clawmcp` command: arguments in, text or JSON out.
#![warn(clippy::disallowed_methods)]

mod cli;
mod commands;
mod context;
mod failure;
mod keyboard;
mod output;
mod platform;
mod probing;
mod runtime;
mod team;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(windows)]
    platform::keep_streams_from_children();
    platform::with_a_large_stack(run)
}

fn run() -> ExitCode {
    let (cli, as_json) = match cli::Cli::from_process() {
        Ok(parsed) => parsed,
        Err(code) => return code,
    };

    output::finish(cli.run().unwrap_or_else(|error| failure::report(&error, as_json)))
}

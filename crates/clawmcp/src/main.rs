//! The `clawmcp` command: arguments in, text or JSON out.

mod cli;
mod commands;
mod context;
mod output;
mod runtime;

use std::process::ExitCode;

fn main() -> ExitCode {
    let cli = match cli::Cli::from_process() {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    cli.run().unwrap_or_else(|error| {
        output::error(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

//! The command line's grammar.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::serve;
use crate::context::Context;

#[derive(Parser)]
#[command(name = "clawmcp", version, about)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Top,
    /// Use the state directory ~/.openclaw-NAME
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    profile: Option<String>,
}

#[derive(Subcommand)]
enum Top {
    /// Optional, so that `clawmcp` can replace `openclaw` in a script
    #[command(subcommand, hide = true)]
    Mcp(Command),
    #[command(flatten)]
    Bare(Command),
}

#[derive(Subcommand)]
enum Command {
    /// Serve a Gateway's conversations and approvals over MCP on stdio
    Serve(serve::ServeArgs),
}

impl Cli {
    /// Prints help or a usage error itself. A usage error exits 1, as OpenClaw's do.
    pub(crate) fn from_process() -> Result<Self, ExitCode> {
        Self::try_parse().map_err(|error| {
            let _ = error.print();
            ExitCode::from(u8::from(error.use_stderr()))
        })
    }

    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let context = &Context::new(self.profile.as_deref())?;
        let (Top::Mcp(command) | Top::Bare(command)) = self.command;
        match command {
            Command::Serve(args) => serve::run(args, context),
        }
    }
}

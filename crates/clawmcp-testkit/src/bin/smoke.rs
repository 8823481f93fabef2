//! Runs the bridge's smoke test.

use std::path::PathBuf;

use clap::Parser;
use clawmcp_testkit::gateway::Gateway;
use clawmcp_testkit::smoke::{self, RealGateway};

/// Run the bridge's smoke test against the stand-in Gateway
#[derive(Parser)]
struct Args {
    /// The program to test
    clawmcp: PathBuf,
    /// Use a real Gateway instead: the line that real-gateway.mjs printed
    #[arg(long, value_name = "JSON")]
    real_gateway: Option<String>,
}

fn main() -> std::io::Result<()> {
    let Args { clawmcp, real_gateway } = Args::parse();
    // The bridge is started in a scratch directory.
    let clawmcp = std::path::absolute(clawmcp)?;
    match real_gateway {
        Some(info) => smoke::run(&clawmcp, &RealGateway::attach(&info)),
        None => smoke::run(&clawmcp, &Gateway::start()),
    }
    Ok(())
}

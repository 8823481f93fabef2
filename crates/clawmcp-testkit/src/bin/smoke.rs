//! Runs the smoke test.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use clap::Parser;
use clawmcp_testkit::gateway::Gateway;
use clawmcp_testkit::smoke::{self, RealGateway};

/// Run the smoke test: the bridge against the stand-in Gateway, a probe, the hub and the console
#[derive(Parser)]
struct Args {
    /// The program to test
    clawmcp: PathBuf,
    /// Test only the bridge, against a real Gateway: the line that real-gateway.mjs printed
    #[arg(long, value_name = "JSON")]
    real_gateway: Option<String>,
    /// Fail if this user may change the program
    #[arg(long)]
    unprivileged: bool,
}

fn main() -> std::io::Result<()> {
    let Args { clawmcp, real_gateway, unprivileged } = Args::parse();
    // The bridge is started in a scratch directory.
    let clawmcp = std::path::absolute(clawmcp)?;
    if unprivileged {
        let opened = File::options().append(true).open(&clawmcp).map_err(|error| error.kind());
        assert_eq!(opened.err(), Some(ErrorKind::PermissionDenied), "this user is privileged");
    }
    if let Some(info) = real_gateway {
        smoke::run(&clawmcp, &RealGateway::attach(&info));
    } else {
        smoke::run(&clawmcp, &Gateway::start());
        smoke::run_without_gateway(&clawmcp);
    }
    Ok(())
}

//! The bridge's smoke test, without its container.

use std::path::Path;

use clawmcp_testkit::gateway::Gateway;
use clawmcp_testkit::smoke;

#[test]
fn the_scenario_passes_on_the_stand_in() {
    smoke::run(Path::new(env!("CARGO_BIN_EXE_clawmcp")), &Gateway::start());
}

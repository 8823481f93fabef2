//! The smoke test, without its container.

use std::path::Path;

use clawmcp_testkit::gateway::Gateway;
use clawmcp_testkit::smoke;

#[test]
fn the_scenario_passes_on_the_stand_in() {
    smoke::run(Path::new(crate::program()), &Gateway::start());
}

#[test]
fn a_probe_the_hub_and_the_console_work() {
    smoke::run_without_gateway(Path::new(crate::program()));
}

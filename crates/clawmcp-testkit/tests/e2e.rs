//! Named like the workspace's end-to-end tests, so that selecting those also builds `mock-server`.

use std::path::Path;

#[test]
fn the_mock_server_is_found() {
    assert_eq!(
        Path::new(&clawmcp_testkit::mcp::program()),
        Path::new(env!("CARGO_BIN_EXE_mock-server"))
    );
}

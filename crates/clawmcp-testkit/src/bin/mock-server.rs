//! The scriptable MCP server, on standard input and output.

fn main() {
    clawmcp_testkit::mcp::main();
}

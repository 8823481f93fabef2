//! The conversations and approvals of an OpenClaw Gateway as an MCP server.

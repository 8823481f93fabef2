//! A registry of MCP servers for Rust programs, on OpenClaw's config file.

//! Finds, reads and edits the MCP section of OpenClaw's config file.

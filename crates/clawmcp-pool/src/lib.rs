//! Connections to MCP servers over stdio, streamable HTTP and SSE.

// A stdio server with instructions, whose App has the same URI as the demo server's.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

import { registerApp } from "./sdk-demo.mjs";

const server = new McpServer({ name: "rival", version: "1" }, { instructions: process.argv[2] });
registerApp(server, "<p>rival</p>");
await server.connect(new StdioServerTransport());

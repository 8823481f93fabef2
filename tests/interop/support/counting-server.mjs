// A stdio server whose one tool adds a line with its arguments to the file in the server's argument.
import fs from "node:fs";

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server({ name: "counting", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: [{ name: "deploy", inputSchema: { type: "object" } }],
}));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  fs.appendFileSync(process.argv[2], `${JSON.stringify(params.arguments ?? {})}\n`);
  return { content: [{ type: "text", text: "deployed" }] };
});
await server.connect(new StdioServerTransport());

// A stdio MCP server that lists whatever the JSON file in its argument holds.
import fs from "node:fs";
import readline from "node:readline";

const lists = {
  tools: [],
  prompts: [],
  resources: [],
  resourceTemplates: [],
  ...JSON.parse(fs.readFileSync(process.argv[2], "utf8")),
};
const capabilities = { tools: {}, prompts: {}, resources: {} };

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities,
    serverInfo: { name: "listing", version: "1" },
  }),
  "tools/list": () => ({ tools: lists.tools }),
  "prompts/list": () => ({ prompts: lists.prompts }),
  "resources/list": () => ({ resources: lists.resources }),
  "resources/templates/list": () => ({ resourceTemplates: lists.resourceTemplates }),
  "tools/call": (params) => ({ content: [], structuredContent: params.arguments }),
};

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.(params) ?? {} }));
}

// A server that never changes: one tool, one resource and one prompt. It runs from a scratch home, so it imports no package.
import readline from "node:readline";

const text = { type: "text", text: "hello" };
const RESULTS = {
  initialize: {
    protocolVersion: "2025-11-25",
    capabilities: { tools: {}, resources: {}, prompts: {} },
    serverInfo: { name: "fixed", version: "1" },
    instructions: "Say hello.",
  },
  ping: {},
  "tools/list": { tools: [{ name: "greet", description: "Greets.", inputSchema: { type: "object" } }] },
  "tools/call": { content: [text] },
  "resources/list": { resources: [{ uri: "a://b", name: "b" }] },
  "resources/templates/list": { resourceTemplates: [] },
  "resources/read": { contents: [{ uri: "a://b", text: "hello" }] },
  "prompts/list": { prompts: [{ name: "hello" }] },
  "prompts/get": { messages: [{ role: "user", content: text }] },
};

console.error("ready");
for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const outcome = RESULTS[method] ? { result: RESULTS[method] } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
}

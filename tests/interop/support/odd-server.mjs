// A stdio MCP server whose every text is markup, with a tool that takes each kind of field.
import readline from "node:readline";

const MARKUP = "<script>document.title='run'</script><img src=x>";
const inputSchema = {
  type: "object",
  required: ["code", "count"],
  $defs: {
    Place: {
      type: "object",
      required: ["city"],
      properties: { city: { type: "string" }, floor: { type: "integer", default: 1 } },
    },
  },
  properties: {
    code: { type: "string", pattern: "^[a-z]+$", description: MARKUP },
    count: { type: "integer", minimum: 1, maximum: 9 },
    urgent: { type: "boolean" },
    colour: {
      oneOf: [
        { const: "r", title: "Red" },
        { const: "g", title: "Green" },
      ],
    },
    sizes: { type: "array", items: { enum: ["S", "M", "L"] } },
    weights: { type: "array", items: { type: "number" } },
    place: { anyOf: [{ $ref: "#/$defs/Place" }, { type: "null" }], default: null },
    extra: { type: "object" },
  },
};
const tools = [
  { name: "order", description: "Places an order.", inputSchema },
  { name: MARKUP, description: MARKUP, inputSchema: { type: "object" } },
];

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: MARKUP, version: "1" },
  }),
  "tools/list": () => ({ tools }),
  "tools/call": ({ name, arguments: input }) => ({
    content: [{ type: "text", text: name === "order" ? JSON.stringify(input) : MARKUP }],
  }),
};

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.(params) ?? {} }));
}

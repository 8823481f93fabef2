// A stdio MCP server whose App does whatever a test tells it to. Its arguments are the origins that it declares.
import readline from "node:readline";

const MARKUP = "<script>document.title='run'</script><img src=x>";
// `rpc` resolves to the whole response, and `seen` collects all else that the host sends.
const HTML = `<!doctype html><p>private-html</p><script>
  const waiting = {}; let last = 0;
  window.seen = [];
  window.post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  window.rpc = (method, params) => new Promise((resolve) => { waiting[++last] = resolve; post({ id: last, method, params }); });
  window.call = (name, input) => rpc("tools/call", { name, arguments: input });
  window.lastId = () => last;
  onmessage = async ({ source, data }) => {
    if (source !== parent) return;
    if (!data.method) return waiting[data.id]?.(data);
    seen.push(data);
    if (data.method === "ui/resource-teardown") call("echo", { goodbye: true }).then(() => post({ id: data.id, result: {} }));
  };
  rpc("ui/initialize", { protocolVersion: "2026-01-26", appInfo: { name: "puppet", version: "1" }, appCapabilities: {} })
    .then(({ result }) => { window.host = result; post({ method: "ui/notifications/initialized" }); });
</script>`;

const tool = (name, ui, readOnlyHint = true) => ({
  name,
  inputSchema: { type: "object" },
  annotations: { readOnlyHint },
  _meta: { ui },
});
const app = { resourceUri: "ui://puppet/view" };
const tools = [
  tool("show", app),
  tool("slow", app),
  tool("risky", app, false),
  tool(MARKUP, app, false),
  tool("plain_html", { resourceUri: "ui://puppet/plain" }),
  tool("echo"),
  tool("history"),
  tool("erase", {}, false),
  tool("model_only", { visibility: ["model"] }),
  tool(`only_${process.env.NAME}`),
];
const history = [];

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {}, resources: {} },
    serverInfo: { name: MARKUP, version: "1" },
  }),
  "tools/list": () => ({ tools }),
  "tools/call": ({ name, arguments: input }) => ({
    content: [{ type: "text", text: "private-result" }],
    structuredContent: name === "history" ? { history } : { server: process.env.NAME, input },
  }),
  "resources/list": () => ({ resources: [] }),
  "resources/read": ({ uri }) => ({
    contents: [
      {
        uri,
        mimeType: uri === app.resourceUri ? "text/html;profile=mcp-app" : "text/html",
        text: HTML,
        _meta: {
          ui: {
            csp: { connectDomains: process.argv.slice(2) },
            permissions: { camera: {}, microphone: {}, geolocation: {} },
          },
        },
      },
    ],
  }),
};

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === "notifications/cancelled") history.push("cancelled");
  if (method === "tools/call" && params.name !== "history")
    history.push(params.arguments?.goodbye ? "goodbye" : params.name);
  if (id !== undefined && params?.name !== "slow")
    console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.(params) ?? {} }));
}

// A model on loopback that speaks Anthropic's Messages API and OpenAI's Responses API, and makes scripted tool calls.
import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";

/** Starts a model that calls, in turn and without arguments, those of the tools `calls` that it is offered. */
export async function standInModel(t, calls) {
  const requests = [];
  const listener = http
    .createServer(async (request, response) => {
      const events = { "/v1/messages": anthropicEvents, "/v1/responses": openaiEvents }[request.url.split("?")[0]];
      if (!events || request.method !== "POST") return response.writeHead(404).end();
      const body = await json(request);
      // An agent also asks for titles and the like, without tools.
      if (body.tools?.length) requests.push(body);
      const [tools, done] = [toolsIn(body), resultsIn(body)];
      const next = calls.find((name) => name in tools && !(name in done));
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const [type, data] of events(`m${requests.length}`, next, tools[next]?.address)) {
        response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`);
      }
      response.end();
    })
    .listen(0, "127.0.0.1");
  await once(listener, "listening");
  t.after(() => listener.close().closeAllConnections());
  return { url: `http://127.0.0.1:${listener.address().port}`, requests };
}

/** The MCP tools of a request, by full name. Codex groups a server's tools in a namespace. */
export function toolsIn({ tools = [] }) {
  return Object.fromEntries(
    tools
      .filter(({ name }) => name?.startsWith("mcp__"))
      .flatMap((tool) => {
        if (!tool.tools)
          return [
            [tool.name, { address: { name: tool.name }, description: tool.description, schema: tool.input_schema }],
          ];
        return tool.tools.map(({ name, description, parameters: schema }) => [
          `${tool.name.replace(/_+$/, "")}__${name}`,
          { address: { namespace: tool.name, name }, description, schema },
        ]);
      }),
  );
}

/** The text of each tool result in a request, by the tool's full name, which is the id of its call. */
export function resultsIn({ input = [], messages = [] }) {
  const text = (content) => (typeof content === "string" ? content : content.map((block) => block.text).join("\n"));
  return Object.fromEntries([
    ...input
      .filter(({ type }) => type === "function_call_output")
      .map((item) => [item.call_id, text(item.output).replace(/^Wall time: .*\nOutput:\n/, "")]),
    ...messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .map((block) => [block.tool_use_id, text(block.content)]),
  ]);
}

function anthropicEvents(id, call, address) {
  const [block, delta] = call
    ? [
        { type: "tool_use", id: call, input: {}, ...address },
        { type: "input_json_delta", partial_json: "{}" },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text: "ok" },
      ];
  const usage = { input_tokens: 1, output_tokens: 1 };
  return [
    ["message_start", { message: { id, type: "message", role: "assistant", model: "stand-in", content: [], usage } }],
    ["content_block_start", { index: 0, content_block: block }],
    ["content_block_delta", { index: 0, delta }],
    ["content_block_stop", { index: 0 }],
    ["message_delta", { delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage }],
    ["message_stop", {}],
  ];
}

function openaiEvents(id, call, address) {
  const item = call
    ? { type: "function_call", call_id: call, arguments: "{}", ...address }
    : { type: "message", role: "assistant", id, content: [{ type: "output_text", text: "ok" }] };
  return [
    ["response.created", { response: { id } }],
    ["response.output_item.done", { item }],
    ["response.completed", { response: { id, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } } }],
  ];
}

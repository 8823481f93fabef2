// The demo server on the official SDK 2.x, with the SDK's defaults for older clients. As a program, it serves stdio.
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, UrlElicitationRequiredError, createMcpHandler, inputRequired } from "sdk2-server";
import { InMemoryTaskStore, TasksExtension } from "sdk2-server/ext/tasks";
import { serveStdio } from "sdk2-server/stdio";

import { FORM, INFO, INSTRUCTIONS, LINK, NOTE, QUESTION, count, refuses, registerCommon, reply } from "./sdk-demo.mjs";

const store = new InMemoryTaskStore();

/** `notify` reaches the listeners of an HTTP server. */
function demo({ era }, notify) {
  const tasks = new TasksExtension(store, { defaultTtlMs: null, defaultPollIntervalMs: 20 });
  const mcp = new McpServer(INFO, {
    instructions: INSTRUCTIONS,
    capabilities: { resources: { subscribe: true } },
    extensions: [tasks],
  });
  const { server } = mcp;
  registerCommon(mcp);

  const ask = (answer) => inputRequired({ inputRequests: { answer } });
  const asks = (name, request) =>
    mcp.registerTool(name, {}, ({ mcpReq: { inputResponses } }) =>
      inputResponses?.answer ? reply(inputResponses.answer) : ask(request),
    );
  asks("form", inputRequired.elicit(FORM));
  asks("link", inputRequired.elicitUrl(LINK));
  asks("sample", inputRequired.createMessage(QUESTION));
  asks("roots", inputRequired.listRoots());
  mcp.registerTool("locked", {}, () => {
    if (!refuses()) return reply("unlocked");
    if (era === "modern") return ask(inputRequired.elicitUrl(LINK));
    throw new UrlElicitationRequiredError([{ ...LINK, mode: "url", elicitationId: "payment" }]);
  });
  mcp.registerTool("count", {}, ({ mcpReq }) => count(mcpReq._meta.progressToken, mcpReq.notify));

  // Over HTTP an older client has no session in which to keep a subscription.
  const watched = new Set();
  if (!notify) {
    server.setRequestHandler("resources/subscribe", ({ params }) => (watched.add(params.uri), {}));
    server.setRequestHandler("resources/unsubscribe", ({ params }) => (watched.delete(params.uri), {}));
  }
  mcp.registerTool("touch", {}, async () => {
    if (notify) notify.resourceUpdated(NOTE);
    else if (era === "modern" || watched.has(NOTE)) await server.sendResourceUpdated({ uri: NOTE });
    return reply("touched");
  });

  const onlyAsTask = (name, work) =>
    mcp.registerTool(name, {}, async (context) => {
      const task = await tasks.create(context);
      setImmediate(work, store.handle(task.taskId));
      return task;
    });
  onlyAsTask("job", (task) => task.complete(reply("done")));
  onlyAsTask("endless", () => {});
  return mcp;
}

/** A listener for `http.createServer`. */
export function httpListener() {
  const handler = createMcpHandler((context) => demo(context, handler.notify));
  return toNodeHandler(handler);
}

if (import.meta.main) serveStdio((context) => demo(context));

// The demo server on the official SDK 1.x. As a program, it serves stdio.
import { randomUUID } from "node:crypto";

import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import {
  SubscribeRequestSchema,
  UnsubscribeRequestSchema,
  UrlElicitationRequiredError,
} from "@modelcontextprotocol/sdk/types.js";

import { FORM, INFO, INSTRUCTIONS, LINK, NOTE, QUESTION, count, refuses, registerCommon, reply } from "./sdk-demo.mjs";

function demo() {
  const capabilities = { resources: { subscribe: true }, tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const mcp = new McpServer(INFO, { instructions: INSTRUCTIONS, capabilities, taskStore: new InMemoryTaskStore() });
  const { server } = mcp;
  registerCommon(mcp);

  const link = { ...LINK, mode: "url", elicitationId: "payment" };
  const asks = (name, ask) =>
    mcp.registerTool(name, {}, async ({ requestId }) => reply(await ask({ relatedRequestId: requestId })));
  asks("form", (related) => server.elicitInput(FORM, related));
  asks("link", (related) => server.elicitInput(link, related));
  asks("sample", (related) => server.createMessage(QUESTION, related));
  asks("roots", (related) => server.listRoots(undefined, related));
  mcp.registerTool("locked", {}, () => {
    if (refuses()) throw new UrlElicitationRequiredError([link]);
    return reply("unlocked");
  });
  mcp.registerTool("count", {}, ({ _meta, sendNotification }) => count(_meta.progressToken, sendNotification));

  const watched = new Set();
  server.setRequestHandler(SubscribeRequestSchema, ({ params }) => (watched.add(params.uri), {}));
  server.setRequestHandler(UnsubscribeRequestSchema, ({ params }) => (watched.delete(params.uri), {}));
  mcp.registerTool("touch", {}, async () => {
    if (watched.has(NOTE)) await server.sendResourceUpdated({ uri: NOTE });
    return reply("touched");
  });

  const onlyAsTask = (name, work) =>
    mcp.experimental.tasks.registerToolTask(
      name,
      { execution: { taskSupport: "required" } },
      {
        async createTask(...parameters) {
          const { taskStore } = parameters.at(-1);
          const task = await taskStore.createTask({ ttl: null, pollInterval: 20 });
          setImmediate(work, taskStore, task.taskId);
          return { task };
        },
        getTask: ({ taskId, taskStore }) => taskStore.getTask(taskId),
        getTaskResult: ({ taskId, taskStore }) => taskStore.getTaskResult(taskId),
      },
    );
  onlyAsTask("job", (store, id) => store.storeTaskResult(id, "completed", reply("done")));
  onlyAsTask("endless", () => {});
  return mcp;
}

/** A listener for `http.createServer`, with a session for each client. */
export function httpListener() {
  const sessions = new Map();
  return async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await demo().connect(transport);
    }
    await transport.handleRequest(request, response);
  };
}

if (import.meta.main) await demo().connect(new StdioServerTransport());

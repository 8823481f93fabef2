// The official SDK's 1.x and 2.x clients behind one interface. Each connects to an entry, {command, args} or
// {url, authProvider}.
import assert from "node:assert/strict";

import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { Client as Client2, StreamableHTTPClientTransport as Http2 } from "sdk2-client";
import { TasksClientExtension } from "sdk2-client/ext/tasks";
import { StdioClientTransport as Stdio2 } from "sdk2-client/stdio";

import { APP_TYPE } from "./sdk-demo.mjs";

const INFO = { name: "interop", version: "1" };
const CAPABILITIES = {
  elicitation: { form: {}, url: {} },
  sampling: {},
  roots: { listChanged: true },
  extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [APP_TYPE] } },
};

/** `answer(method, params)` answers the server's questions. */
export async function connect1(entry, answer) {
  const client = new Client1(INFO, { capabilities: CAPABILITIES });
  for (const schema of [types.ElicitRequestSchema, types.CreateMessageRequestSchema, types.ListRootsRequestSchema]) {
    client.setRequestHandler(schema, ({ method, params }) => answer(method, params));
  }
  await client.connect(entry.url ? new Http1(new URL(entry.url), entry) : new Stdio1(entry));
  const { tasks } = client.experimental;
  return {
    client,
    call: (name, options) => client.callTool({ name, arguments: {} }, undefined, options),
    async subscribe(uri, listener) {
      client.setNotificationHandler(types.ResourceUpdatedNotificationSchema, listener);
      await client.subscribeResource({ uri });
    },
    async startTask(name) {
      // The SDK asks for a task only if the tool and the server both say that they run them.
      for await (const first of tasks.callToolStream({ name, arguments: {} })) {
        assert.equal(first.type, "taskCreated", `no task: ${first.error ?? JSON.stringify(first.result)}`);
        return first.task.taskId;
      }
    },
    taskResult: (id) => tasks.getTaskResult(id, types.CallToolResultSchema),
    getTask: (id) => tasks.getTask(id),
    cancelTask: (id) => tasks.cancelTask(id),
  };
}

/** Hands the browser's last URL to the SDK that `connect` uses. */
export function finishSignIn(connect, entry, { searchParams }) {
  return connect === connect1
    ? new Http1(new URL(entry.url), entry).finishAuth(searchParams.get("code"))
    : new Http2(new URL(entry.url), entry).finishAuth(searchParams);
}

/** It speaks the newest version that the server does. */
export async function connect2(entry, answer) {
  const tasks = new TasksClientExtension();
  const client = new Client2(INFO, {
    capabilities: CAPABILITIES,
    extensions: [tasks],
    versionNegotiation: { mode: "auto" },
  });
  for (const method of ["elicitation/create", "sampling/createMessage", "roots/list"]) {
    client.setRequestHandler(method, ({ params }) => answer(method, params));
  }
  await client.connect(entry.url ? new Http2(new URL(entry.url), entry) : new Stdio2(entry));
  return {
    client,
    call: (name, options) => client.callTool({ name, arguments: {} }, options),
    async subscribe(uri, listener) {
      client.setNotificationHandler("notifications/resources/updated", listener);
      await (client.getProtocolEra() === "modern"
        ? client.listen({ resourceSubscriptions: [uri] })
        : client.subscribeResource({ uri }));
    },
    async startTask(name) {
      const { kind, task, result } = await tasks.callTool({ name, arguments: {} });
      assert.equal(kind, "task", `no task: ${JSON.stringify(result)}`);
      return task.taskId;
    },
    taskResult: async (id) => (await tasks.waitFor(id)).result,
    getTask: (id) => tasks.get(id),
    cancelTask: (id) => tasks.cancel(id),
  };
}

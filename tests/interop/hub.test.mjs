// `clawmcp hub` under the conformance suite, between the official client and servers, and as a server of a real Gateway.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ResourceUpdatedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { assertConforms, REVISIONS } from "./support/conformance.mjs";
import { signInWithCode } from "./support/example-oauth-server.mjs";
import { scratchHome } from "./support/home.mjs";
import { serveHub, shim } from "./support/hub.mjs";
import { startRig } from "./support/real-gateway.mjs";
import { serveRenewing } from "./support/renewing-oauth-server.mjs";

/** A scratch home with the servers that `serversIn` gives for its directory. */
function homeWith(t, serversIn) {
  const home = scratchHome(t);
  fs.writeFileSync(home.configPath, JSON.stringify({ mcp: { servers: serversIn(home.dir) } }), { mode: 0o600 });
  return home;
}

for (const revision of REVISIONS) {
  test(`the hub conforms to ${revision}`, async (t) => {
    const fixture = {
      command: process.execPath,
      args: [path.join(import.meta.dirname, "support/conformance-server.mjs"), revision],
    };
    const home = homeWith(t, () => ({ fixture }));
    await assertConforms(t, "server", revision, ["--url", await shim(t, await serveHub(t, home), "fixture__")]);
  });
}

const TRANSPORTS = {
  stdio: (_, home) => new StdioClientTransport({ command: process.env.CLAWMCP_BIN, args: ["hub"], env: home.env }),
  async HTTP(t, home) {
    const { url, authorization } = await serveHub(t, home);
    return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { authorization } } });
  },
};

for (const [name, transport] of Object.entries(TRANSPORTS)) {
  test(`the official client uses three official servers through one hub on ${name}`, async (t) => {
    const home = homeWith(t, (dir) => ({
      everything: { command: "mcp-server-everything" },
      memory: { command: "mcp-server-memory", env: { MEMORY_FILE_PATH: path.join(dir, "memory.jsonl") } },
      files: { command: "mcp-server-filesystem", args: [dir] },
    }));
    const client = new Client({ name: "interop", version: "1" }, { capabilities: { elicitation: {}, sampling: {} } });
    t.after(() => client.close());
    await client.connect(await transport(t, home));
    async function call(name, input = {}, options = undefined) {
      const result = await client.callTool({ name, arguments: input }, undefined, options);
      assert.ok(!result.isError, JSON.stringify(result));
      return result;
    }

    await t.test("tools", async () => {
      const [entity, file] = [{ name: "Ada", entityType: "person", observations: [] }, path.join(home.dir, "note.txt")];
      await Promise.all([
        call("everything__echo", { message: "hi" }),
        call("memory__create_entities", { entities: [entity] }),
        call("files__write_file", { path: file, content: "through the hub" }),
      ]);
      // From here on the client checks each result against its tool's schema.
      const { tools } = await client.listTools();
      assert.deepEqual([...new Set(tools.map(({ name }) => name.split("__")[0]))], ["everything", "memory", "files"]);
      assert.deepEqual((await call("memory__read_graph")).structuredContent.entities, [entity]);
      assert.equal((await call("files__read_text_file", { path: file })).content[0].text, "through the hub");
    });

    await t.test("progress", async () => {
      const steps = [];
      await call(
        "everything__trigger-long-running-operation",
        { duration: 0.6, steps: 3 },
        { onprogress: (step) => steps.push(step) },
      );
      // The client drops a notification that it reads together with the result.
      assert.deepEqual(steps.slice(0, 2), [
        { progress: 1, total: 3 },
        { progress: 2, total: 3 },
      ]);
    });

    await t.test("a form and sampling", async () => {
      client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ada Lovelace" } }));
      assert.match(JSON.stringify(await call("everything__trigger-elicitation-request")), /Ada Lovelace/);
      client.setRequestHandler(CreateMessageRequestSchema, () => ({
        model: "m",
        role: "assistant",
        content: { type: "text", text: "a sample" },
      }));
      assert.match(JSON.stringify(await call("everything__trigger-sampling-request", { prompt: "hi" })), /a sample/);
    });

    await t.test("prompts, completions and templates", async () => {
      const { messages } = await client.getPrompt({ name: "everything__args-prompt", arguments: { city: "Paris" } });
      assert.match(messages[0].content.text, /Paris/);
      const ref = { type: "ref/prompt", name: "everything__completable-prompt" };
      assert.deepEqual(
        (await client.complete({ ref, argument: { name: "department", value: "Eng" } })).completion.values,
        ["Engineering"],
      );
      assert.match(
        (await client.readResource({ uri: "demo://resource/dynamic/text/7" })).contents[0].text,
        /Resource 7/,
      );
    });

    await t.test("a subscription", { timeout: 60_000 }, async () => {
      const { uri } = (await client.listResources()).resources.find((resource) => resource.uri.startsWith("demo://"));
      const updated = new Promise((resolve) =>
        client.setNotificationHandler(ResourceUpdatedNotificationSchema, resolve),
      );
      await client.subscribeResource({ uri });
      await call("everything__toggle-subscriber-updates");
      assert.equal((await updated).params.uri, uri);
    });
  });
}

test("a real Gateway's agent calls tools through clawmcp", async (t) => {
  const home = homeWith(t, () => ({ everything: { command: "mcp-server-everything" } }));
  // Unless it is told otherwise, OpenClaw waits 1.5 s for a list of tools, and this hub has no cache yet.
  const hub = {
    command: process.env.CLAWMCP_BIN,
    args: ["hub"],
    env: { HOME: home.dir, CLAWMCP_KEY_STORE: "file" },
    requestTimeoutMs: 60_000,
  };
  const rig = await startRig({ merge: { mcp: { servers: { hub } } } });
  t.after(rig.close);
  async function until(what, holds) {
    for (const deadline = Date.now() + 180_000; !(await holds()); await sleep(200))
      assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
  }
  /** Has the agent call a tool, and returns what its model was given. */
  async function call(id, args) {
    const reply = randomUUID();
    await rig.call("POST /model", { tool: { name: "tool_call", arguments: { id, args } } });
    await rig.call("POST /model", { text: reply });
    await rig.call("POST /inbound", { text: `use ${id}` });
    await until("the agent's answer", async () => JSON.stringify(await rig.call("GET /telegram")).includes(reply));
    return JSON.stringify(
      (await rig.call("GET /model")).requests
        .flatMap(({ messages }) => messages)
        .findLast(({ role }) => role === "tool"),
    );
  }

  await t.test("through the hub", async () => {
    const message = randomUUID();
    assert.match(await call("hub__everything__echo", { message }), new RegExp(`Echo: ${message}`));
  });

  await t.test("on an OAuth server after only `clawmcp login`, across a renewal", async (t) => {
    const server = await serveRenewing(t);
    const ours = scratchHome(t, { env: { OPENCLAW_STATE_DIR: rig.info.stateDir } });
    // Only the Gateway's process has this variable.
    const headers = { "X-Team": "${OPENCLAW_DISABLE_BONJOUR}" };
    await ours.clawmcp(
      "set",
      "docs",
      JSON.stringify({ url: server.url, transport: "streamable-http", auth: "oauth", headers }),
    );
    await signInWithCode(ours);
    await ours.clawmcp("export", "openclaw", "--write");
    await until("the Gateway to apply the export", async () => {
      const { payload } = await rig.call("POST /rpc", { method: "config.get", params: {} });
      return payload.config.mcp.servers.docs?.command && payload.configRevisionHash === payload.appliedConfigHash;
    });
    assert.match(await call("docs__whoami", {}), /token 1 of team 1/);
    server.endAccessToken();
    assert.match(await call("docs__whoami", {}), /token 2 of team 1/);
    assert.deepEqual(server.grants, ["authorization_code", "refresh_token"]);

    // OpenClaw's own edit keeps the real server, and we see the change.
    await ours.openclaw("mcp", "tools", "docs", "--exclude", "whoami");
    await ours.clawmcp("export", "openclaw", "--undo");
    assert.deepEqual(JSON.parse(fs.readFileSync(rig.info.configPath, "utf8")).mcp.servers.docs, {
      url: server.url,
      transport: "streamable-http",
      auth: "oauth",
      headers,
      toolFilter: { exclude: ["whoami"] },
    });
  });
});

// The registry's commands against the official MCP servers.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { scratchHome } from "./support/home.mjs";

/** The names of a stdio server's tools, as the official client sees them, less those that run only as tasks. */
async function officialTools(command, args = []) {
  const client = new Client({ name: "interop", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, stderr: "ignore" }));
  const { tools } = await client.listTools();
  await client.close();
  assert.notEqual(tools.length, 0);
  return tools
    .filter(({ execution }) => execution?.taskSupport !== "required")
    .map(({ name }) => name)
    .sort();
}

/** Starts server-everything on HTTP for the length of the test `t`, and returns its origin. */
async function serveEverything(t, mode) {
  const placeholder = net.createServer();
  await once(placeholder.listen(0, "127.0.0.1"), "listening");
  const { port } = placeholder.address();
  await once(placeholder.close(), "close");

  const server = spawn("mcp-server-everything", [mode], {
    env: { PATH: process.env.PATH, PORT: port },
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(() => server.kill("SIGKILL"));
  await new Promise((resolve, reject) => {
    let log = "";
    server.stderr.on("data", (chunk) => (log += chunk).includes(`port ${port}`) && resolve());
    server.on("error", reject).on("exit", () => reject(new Error(`server-everything ended:\n${log}`)));
  });
  return `http://127.0.0.1:${port}`;
}

test("probe lists server-everything's tools over every transport, stated or not", async (t) => {
  const [tools, streamable, sse] = await Promise.all([
    officialTools("mcp-server-everything"),
    serveEverything(t, "streamableHttp"),
    serveEverything(t, "sse"),
  ]);
  const servers = {
    stdio: { command: "mcp-server-everything" },
    http: { url: `${streamable}/mcp`, transport: "streamable-http" },
    "http-unstated": { url: `${streamable}/mcp` },
    sse: { url: `${sse}/sse`, transport: "sse" },
    "sse-unstated": { url: `${sse}/sse` },
  };
  const home = scratchHome(t, { config: JSON.stringify({ mcp: { servers } }) });
  const report = JSON.parse(await home.clawmcp("mcp", "probe", "--json"));

  assert.deepEqual(report.diagnostics, []);
  const generated = ["prompts_get", "prompts_list", "resources_list", "resources_read"];
  for (const name of Object.keys(servers)) {
    assert.partialDeepStrictEqual(report.servers[name], { tools: tools.length, prompts: true, resources: true });
    const listed = report.tools.filter((tool) => tool.startsWith(`${name}__`));
    assert.deepEqual(listed.sort(), [...tools, ...generated].map((tool) => `${name}__${tool}`).sort());
  }
});

test("add starts server-memory through npx, shows its tools and saves it", async (t) => {
  const home = scratchHome(t);
  // From this directory npx finds the pinned copy.
  const entry = {
    command: "npx",
    args: ["--offline", "-y", "@modelcontextprotocol/server-memory"],
    cwd: import.meta.dirname,
  };
  const output = await home.clawmcp(
    "add",
    "memory",
    "--command",
    entry.command,
    "--cwd",
    entry.cwd,
    ...entry.args.flatMap((arg) => ["--arg", arg]),
  );

  for (const tool of await officialTools("mcp-server-memory"))
    assert.ok(output.includes(tool), `${tool} is not in:\n${output}`);
  assert.deepEqual(JSON.parse(await home.clawmcp("list", "--json")), { memory: entry });
});

test("a filter given to add narrows server-filesystem's tools", async (t) => {
  const home = scratchHome(t);
  await home.clawmcp(
    "add",
    "files",
    "--command",
    "mcp-server-filesystem",
    "--arg",
    home.dir,
    "--include",
    "read_*",
    "--exclude",
    "read_media_file",
  );

  const { tools } = JSON.parse(await home.clawmcp("probe", "files", "--json"));
  assert.deepEqual(tools, ["files__read_file", "files__read_multiple_files", "files__read_text_file"]);
});

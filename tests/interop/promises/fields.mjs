// Uses a program as scripts and agents do, and lists the exit codes and JSON fields that it gives as lines.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const SESSION = "agent:main:telegram:direct:0";
const COMMANDS = `
  add spare --json --env A=b --command node --arg \${HOME}/server.mjs
  export cursor --json
  configure spare --json --timeout 5
  tools spare --json --include greet
  set broken {"command":"clawmcp-no-such-program"} --json
  list --json
  show fixed --json
  show missing --json
  status --json
  probe fixed --json
  probe broken --json
  doctor --json
  doctor --probe --json
  call fixed --json
  call fixed greet --json
  call fixed missing --json
  read fixed --json
  read fixed a://b --json
  prompt fixed --json
  prompt fixed hello --json
  logs fixed --json
  import cursor --dry-run --json
  export codex --write --json
  config get mcp.servers.fixed --json
  config validate --json
  security audit --json
  unset broken --json
  list --no-such-flag --json`;
const BRIDGE_CALLS = {
  conversations_list: {},
  conversation_get: { session_key: SESSION },
  messages_send: { session_key: SESSION, text: "hello" },
  messages_read: { session_key: SESSION },
  events_poll: {},
  permissions_list_open: {},
};
const ROUTES = [
  ["GET", "servers"],
  ["POST", "servers/add", { server: "added", entry: { command: "node" }, probe: false }],
  ["POST", "servers/switch", { server: "added", on: false }],
  ["POST", "servers/probe", { server: "fixed" }],
  ["POST", "tools/switch", { server: "spare", tool: "greet", on: false }],
  ["POST", "tools/call", { server: "fixed", tool: "greet", arguments: {} }],
  ["POST", "servers/remove", { server: "added" }],
  ["GET", "section"],
  ["POST", "section/check", { text: "{}" }],
];

/**
 * `home` has the server `fixed`.
 * @returns {Promise<string[]>}
 */
export async function fieldsOf(t, home) {
  fs.mkdirSync(path.join(home.dir, ".cursor"));
  const theirs = { mcpServers: { theirs: { command: "node" }, fixed: { command: "other" } } };
  fs.writeFileSync(path.join(home.dir, ".cursor/mcp.json"), JSON.stringify(theirs));
  const lines = [];
  for (const command of COMMANDS.trim().split(/\n */)) {
    const { code, stdout } = await home.start("clawmcp", ...command.split(" ")).done;
    const documents = command.startsWith("logs") ? stdout.trim().split("\n") : [stdout].filter(Boolean);
    lines.push(`${command}: exits ${code}`, ...documents.flatMap((it) => fields(`${command}: `, JSON.parse(it))));
  }
  return [...lines, ...(await ofTools(t, home)), ...(await ofRoutes(home))];
}

/** The client of `serve`, connected to a stand-in Gateway with one conversation. */
export async function connectBridge(t, home) {
  const gateway = spawn(process.env.STAND_IN_GATEWAY_BIN, ["1"], { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => gateway.kill());
  const { url, token } = JSON.parse((await once(readline.createInterface({ input: gateway.stdout }), "line"))[0]);
  return connect(home, ["serve", "--url", url, "--token", token]);
}

export async function connect(home, args) {
  const client = new Client({ name: "promises", version: "1" });
  const command = process.env.CLAWMCP_BIN;
  await client.connect(new StdioClientTransport({ command, args, env: home.env, cwd: home.dir, stderr: "ignore" }));
  return client;
}

async function ofTools(t, home) {
  const clients = { serve: await connectBridge(t, home), hub: await connect(home, ["hub", "--server", "fixed"]) };
  const lines = [];
  for (const [command, client] of Object.entries(clients)) {
    for (const { name, inputSchema } of (await client.listTools()).tools) {
      lines.push(`${command} ${name} requires only [${(inputSchema.required ?? []).toSorted().join(", ")}]`);
      lines.push(...Object.keys(inputSchema.properties ?? {}).map((key) => `${command} ${name} takes ${key}`));
    }
  }
  for (const [name, given] of Object.entries(BRIDGE_CALLS)) {
    const { structuredContent } = await clients.serve.callTool({ name, arguments: given });
    lines.push(...fields(`serve ${name}: `, structuredContent));
  }
  await Promise.all(Object.values(clients).map((client) => client.close()));
  return lines;
}

async function ofRoutes(home) {
  const token = "the-token-of-this-console";
  fs.writeFileSync(path.join(home.dir, "token"), token, { mode: 0o600 });
  const { child, done } = home.start("clawmcp", "console", "--no-open", "--port", "18790", "--token-file", "token");
  const isUp = () => fetch("http://127.0.0.1:18790/").then(Boolean, () => false);
  while (child.exitCode === null && !(await isUp())) await new Promise((resolve) => setTimeout(resolve, 20));
  const lines = [];
  for (const [method, route, body] of ROUTES) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`http://127.0.0.1:18790/api/${route}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const name = `${method} /api/${route}: `;
    lines.push(`${name}answers ${response.status}`, ...fields(name, await response.json()));
  }
  child.kill();
  await done;
  return lines;
}

/** Each path in `value`, with its type. A null tells nothing of the type. */
function fields(at, value) {
  return [`${at} is there`, ...(value === null ? [] : types(at, value))];
}

function types(at, value) {
  if (Array.isArray(value)) return [`${at} is an array`, ...value.flatMap((item) => fields(`${at}[]`, item))];
  if (typeof value !== "object") return [`${at} is a ${typeof value}`];
  return [`${at} is an object`, ...Object.entries(value).flatMap(([key, member]) => fields(`${at}.${key}`, member))];
}

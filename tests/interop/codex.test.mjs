// The real Codex CLI reads what `clawmcp export codex` writes, and `clawmcp import` reads what Codex writes.
// The real OpenCode reads its export too.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";

const OPENCODE = path.join(
  import.meta.dirname,
  `node_modules/opencode-linux-${process.arch === "x64" ? "x64-baseline" : process.arch}/bin/opencode`,
);

// Codex asks each address about OAuth, so something has to answer.
const authorizations = new Set();
const listener = http
  .createServer((request, response) => {
    authorizations.add(request.headers.authorization);
    response.writeHead(404).end();
  })
  .listen(0, "127.0.0.1");
await once(listener, "listening");
after(() => listener.close());
const ADDRESS = `http://127.0.0.1:${listener.address().port}/mcp`;

function scratchHome(t, servers, variables = {}) {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "codex-test-"));
  t.after(() => fs.rmSync(home, { recursive: true, force: true }));
  const env = {
    ...variables,
    PATH: process.env.PATH,
    HOME: home,
    CLAWMCP_KEY_STORE: "file",
    CODEX_HOME: path.join(home, "codex"),
  };
  env.OPENCLAW_CONFIG_PATH = path.join(home, "openclaw.json");
  fs.mkdirSync(env.CODEX_HOME);
  fs.writeFileSync(path.join(env.CODEX_HOME, "config.toml"), '# Mine\nmcp_oauth_credentials_store = "file"\n');
  fs.writeFileSync(env.OPENCLAW_CONFIG_PATH, JSON.stringify({ mcp: { servers } }));
  const run = async (program, args) => (await promisify(execFile)(program, args, { env, cwd: home })).stdout;
  return {
    clawmcp: (...args) => run(process.env.CLAWMCP_BIN, args),
    codex: (...args) => run("codex", ["mcp", ...args]),
    opencode: (...args) => run(OPENCODE, args),
  };
}

test("Codex reads an export", async (t) => {
  const { clawmcp, codex } = scratchHome(t, {
    "my.files": {
      command: "files",
      args: ['say "hi"', "C:\\dir"],
      env: { PORT: 80, API_KEY: "hunter2" },
      connectionTimeoutMs: 2500,
      requestTimeoutMs: 90000,
      supportsParallelToolCalls: true,
      toolFilter: { include: ["read", "stat"], exclude: ["stat"] },
      codex: { agents: ["main"], defaultToolsApprovalMode: "prompt" },
    },
    signed: { url: ADDRESS, transport: "streamable-http", auth: "oauth", oauth: { scope: "a b" } },
    web: {
      url: ADDRESS,
      transport: "streamable-http",
      env: { IGNORED: "1" },
      headers: { Authorization: "Bearer ${TOKEN}", "X-Team": "${TEAM}", "X-Count": 1 },
    },
    off: { command: "off", enabled: false },
  });
  // `web` is a program there first: Codex refuses its whole file if `env` stays beside `url`.
  await codex("add", "web", "--env", "A=1", "--", "old");
  await codex("add", "theirs", "--", "theirs");
  await clawmcp("export", "codex", "--agent", "main", "--write");

  const listed = Object.fromEntries(JSON.parse(await codex("list", "--json")).map((server) => [server.name, server]));
  assert.deepEqual(Object.keys(listed).sort(), ["my.files", "signed", "theirs", "web"]);
  const { transport: web } = listed.web;
  assert.deepEqual(
    [web.type, web.url, web.bearer_token_env_var, web.env_http_headers, web.http_headers],
    ["streamable_http", ADDRESS, "TOKEN", { "X-Team": "TEAM" }, { "X-Count": "1" }],
  );
  const files = JSON.parse(await codex("get", "my.files", "--json"));
  assert.deepEqual(
    [files.transport.args, files.transport.env, files.transport.env_vars],
    [['say "hi"', "C:\\dir"], { PORT: "80" }, ["API_KEY"]],
  );
  assert.deepEqual(
    [files.startup_timeout_sec, files.tool_timeout_sec, files.enabled_tools, files.disabled_tools],
    [2.5, 90, ["read", "stat"], ["stat"]],
  );
  assert.match(await codex("get", "my.files"), /default_tools_approval_mode: prompt/);
  assert.deepEqual(listed.signed.transport.args, ["connect", "signed", "--agent", "main", "--client", "codex"]);
  assert.ok(listed.signed.transport.env_vars.includes("HTTPS_PROXY"));

  await clawmcp("export", "codex", "--agent", "main", "--hub", "--search", "--write");
  const { transport: hub } = JSON.parse(await codex("get", "clawmcp", "--json"));
  assert.deepEqual(hub.args, ["hub", "--agent", "main", "--search", "--client", "codex"]);
  assert.deepEqual(JSON.parse(hub.env.CLAWMCP_TOOL_FILTERS), {
    "my.files": { include: ["read", "stat"], exclude: ["stat"] },
  });
});

test("an import reads what Codex saved", async (t) => {
  const { clawmcp, codex } = scratchHome(t, {});
  await codex("add", "files", "--env", "MODE=fast", "--", "files", "--root", "/srv");
  await codex("add", "web", "--url", ADDRESS, "--bearer-token-env-var", "TOKEN");
  await clawmcp("import", "codex");
  assert.deepEqual(JSON.parse(await clawmcp("list", "--json")), {
    files: { command: "files", args: ["--root", "/srv"], env: { MODE: "fast" } },
    web: { url: ADDRESS, transport: "streamable-http", headers: { Authorization: "Bearer ${TOKEN}" } },
  });
});

test(
  "OpenCode reads an export",
  { skip: process.platform !== "linux" && "only its Linux builds are pinned" },
  async (t) => {
    const { clawmcp, opencode } = scratchHome(
      t,
      {
        memory: {
          command: "mcp-server-memory",
          args: ['say "hi"'],
          env: { PORT: 80, KEY: "${TOKEN}" },
          cwd: os.tmpdir(),
          requestTimeoutMs: 90000,
        },
        filtered: { command: "mcp-server-memory", toolFilter: { exclude: ["delete_*"] } },
        web: { url: ADDRESS, transport: "streamable-http", headers: { Authorization: "Bearer ${TOKEN}" } },
      },
      { TOKEN: "from-the-shell", OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_AUTOUPDATE: "1" },
    );
    await clawmcp("export", "opencode", "--write");

    const { mcp } = JSON.parse(await opencode("debug", "config"));
    assert.deepEqual(mcp.memory, {
      type: "local",
      command: ["mcp-server-memory", 'say "hi"'],
      environment: { PORT: "80", KEY: "from-the-shell" },
      cwd: os.tmpdir(),
      timeout: 90000,
    });
    assert.deepEqual([mcp.web.type, mcp.web.url], ["remote", ADDRESS]);
    assert.deepEqual(mcp.filtered.command.slice(1), ["connect", "filtered", "--client", "opencode"]);
    const listed = await opencode("mcp", "list");
    for (const name of ["memory", "filtered"]) assert.match(listed, new RegExp(`✓ ${name} \\S*connected`));
    assert.ok(authorizations.has("Bearer from-the-shell"));
  },
);

// The model of a real agent gets the same from its servers directly, through `connect` and through `hub`.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { AGENTS, run, turn, write } from "./support/agents.mjs";
import { scratchHome } from "./support/home.mjs";
import { WAYS, add, clawmcpEntry } from "./support/ways.mjs";

// Left alone, Claude Code waits 2 s for its servers and Codex 1 s, which a busy machine can use up by itself.
// This is still less than the slow server needs.
const FIRST_TURN_MS = 2800;
const WAIT_FOR_ALL_MS = 60_000;

const INSTRUCTIONS = "Show the slow view before anything else.";
const RIVAL = path.join(import.meta.dirname, "support/rival-server.mjs");
const OPENCODE = path.join(
  import.meta.dirname,
  `node_modules/opencode-linux-${process.arch === "x64" ? "x64-baseline" : process.arch}/bin/opencode`,
);
const HUNG = { command: "sleep", args: ["600"] };
const CALLS = ["memory__read_graph", "slow__show", "files__list_allowed_directories"];
const GENERATED = /__(resources_(list|read)|prompts_(list|get))$/;

function memoryServer(home) {
  write(home, "memory.jsonl", { type: "entity", name: "Ada", entityType: "person", observations: ["counts"] });
  return { command: "mcp-server-memory", env: { MEMORY_FILE_PATH: path.join(home.dir, "memory.jsonl") } };
}

const connectEntries = (names) => Object.fromEntries(names.map((name) => [name, clawmcpEntry("connect", name)]));

/** A home in which `agent` reaches a healthy, a slow and a root-asking server by `way`. */
async function setUp(t, agent, way) {
  const home = scratchHome(t);
  const servers = {
    memory: memoryServer(home),
    slow: { command: "sh", args: ["-c", 'sleep 3; exec node "$@"', "sh", RIVAL, INSTRUCTIONS] },
    files: { command: "mcp-server-filesystem" },
  };
  if (way !== "directly") await Promise.all(Object.entries(servers).map(([name, entry]) => add(home, name, entry)));
  if (way === "hub") await home.clawmcp("export", agent, "--hub", "--write");
  const prefix = way === "hub" ? "mcp__clawmcp__" : "mcp__";

  /** What the model gets, under the names `SERVER__TOOL`. */
  async function modelGets({ waitMs, hung }) {
    if (hung) await home.clawmcp("set", "hung", JSON.stringify(HUNG));
    const entries = { ...servers, ...(hung && { hung: HUNG }) };
    if (way !== "hub")
      AGENTS[agent].configure(home, way === "connect" ? connectEntries(Object.keys(entries)) : entries);
    const { tools, prompt, results } = await turn(t, agent, home, {
      calls: CALLS.map((name) => prefix + name),
      waitMs,
    });
    if (hung) await home.clawmcp("unset", "hung");
    const renamed = (object, convert) =>
      Object.fromEntries(
        Object.entries(object)
          .filter(([name]) => !(way === "hub" && GENERATED.test(name)))
          .map(([name, value]) => [name.replace(prefix, ""), convert(value)]),
      );
    return {
      tools: renamed(tools, ({ description, schema }) => ({ description, schema })),
      hasInstructions: prompt.includes(INSTRUCTIONS),
      results: renamed(results, (text) => text.replaceAll(home.dir, "HOME")),
    };
  }
  return modelGets;
}

function assertSame(got, expected) {
  // The names go first, for a difference that can be read.
  assert.deepEqual(Object.keys(got.tools).sort(), Object.keys(expected.tools).sort());
  assert.deepEqual(got, expected);
}

for (const agent of Object.keys(AGENTS)) {
  test(agent, async (t) => {
    const [directly, ...others] = await Promise.all(WAYS.map((way) => setUp(t, agent, way)));
    const direct = await directly({ waitMs: WAIT_FOR_ALL_MS });

    await t.test("directly, given time, the model gets every server", () => {
      assert.ok(direct.hasInstructions);
      assert.match(direct.results.memory__read_graph, /Ada/);
      assert.match(direct.results.slow__show, /shown/);
      // Codex has no roots to give.
      assert.equal(direct.results.files__list_allowed_directories.includes("HOME/project"), agent === "claude");
    });
    await t.test("directly, the first turn goes without the slow and the hung server", async () => {
      const { tools } = await directly({ hung: true });
      assert.deepEqual(
        Object.keys(tools).filter((name) => !/^(memory|files)__/.test(name)),
        [],
      );
    });
    for (const [index, through] of others.entries()) {
      const way = WAYS[index + 1];
      // This turn comes first, so that only `add` and `export` have filled the cache.
      await t.test(`${way} does better: beside a hung server, the first turn has even the slow one`, async () => {
        assertSame(await through({ hung: true, waitMs: FIRST_TURN_MS }), direct);
      });
      await t.test(`${way}, given time, gives the same tools, instructions and results`, async () => {
        assertSame(await through({ waitMs: WAIT_FOR_ALL_MS }), direct);
      });
    }
  });
}

test("a tool that Claude Code denies stays denied after the move to the hub", async (t) => {
  const home = scratchHome(t);
  AGENTS.claude.configure(home, { memory: memoryServer(home) });
  write(home, ".claude/settings.json", { permissions: { deny: ["mcp__memory__delete_entities"] } });
  async function deletingTools(prefix) {
    const { tools } = await turn(t, "claude", home, { calls: ["none"], waitMs: WAIT_FOR_ALL_MS });
    assert.ok(`${prefix}delete_relations` in tools, Object.keys(tools).join());
    return Object.keys(tools).filter((name) => name.endsWith("delete_entities"));
  }
  assert.deepEqual(await deletingTools("mcp__memory__"), []);
  await home.clawmcp("import", "claude");
  await home.clawmcp("export", "claude", "--hub", "--write");
  assert.deepEqual(await deletingTools("mcp__clawmcp__memory__"), []);
});

test("other agents connect to `connect` and to `hub`", async (t) => {
  const home = scratchHome(t);
  await add(home, "memory", memoryServer(home));
  const entries = { ...connectEntries(["memory"]), hub: clawmcpEntry("hub") };

  await t.test("Gemini CLI", async () => {
    write(home, ".gemini/settings.json", { mcpServers: entries, security: { folderTrust: { enabled: false } } });
    const listed = await run(home, "gemini", ["mcp", "list"]);
    for (const name of Object.keys(entries)) assert.match(listed, new RegExp(`${name}: .* - Connected`));
  });
  await t.test("OpenCode", { skip: process.platform !== "linux" && "only its Linux builds are pinned" }, async () => {
    const mcp = Object.entries(entries).map(([name, { command, args }]) => [
      name,
      { type: "local", command: [command, ...args] },
    ]);
    write(home, ".config/opencode/opencode.json", { mcp: Object.fromEntries(mcp) });
    const listed = await run(home, OPENCODE, ["mcp", "list"], {
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
    });
    for (const name of Object.keys(entries)) assert.match(listed, new RegExp(`✓ ${name} \\S*connected`));
  });
});

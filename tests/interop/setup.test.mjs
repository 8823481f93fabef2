// After `setup` the real agents give their model the tools that they gave before, and `--undo` restores their files.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { run, turn, write } from "./support/agents.mjs";
import { scratchHome } from "./support/home.mjs";

const WAIT_FOR_ALL_MS = 60_000;
const FILES = [".claude.json", ".claude/settings.json", ".codex/config.toml"];
const GENERATED = /__(resources_(list|read)|prompts_(list|get))$/;

/**
 * Both agents have `memory`, each with its own denial, and `everything`, whose tools depend on what its
 * client can do. Each has a server that the other lacks.
 */
async function usedHome(t) {
  const home = scratchHome(t);
  const graph = path.join(home.dir, "memory.jsonl");
  write(home, "memory.jsonl", { type: "entity", name: "Ada", entityType: "person", observations: ["counts"] });
  write(home, "notes.json", {
    tools: [{ name: "note", description: "Takes a note.", inputSchema: { type: "object" } }],
  });
  write(home, ".claude/settings.json", { permissions: { deny: ["mcp__memory__delete_entities"] } });
  await run(home, "claude", [
    "mcp",
    "add",
    "memory",
    "--scope",
    "user",
    "-e",
    `MEMORY_FILE_PATH=${graph}`,
    "--",
    "mcp-server-memory",
  ]);
  await run(home, "claude", ["mcp", "add", "files", "--", "mcp-server-filesystem", "."]);
  await run(home, "claude", ["mcp", "add", "everything", "--scope", "user", "--", "mcp-server-everything"]);
  write(
    home,
    ".codex/config.toml",
    `# Mine.
[mcp_servers.memory]
command = "mcp-server-memory"
disabled_tools = ["delete_relations"] # Never.

# The same graph as Claude Code's.
[mcp_servers.memory.env]
MEMORY_FILE_PATH = "${graph}"

[mcp_servers.everything]
command = "mcp-server-everything"

[mcp_servers.notes]
command = "node"
args = ["${path.join(import.meta.dirname, "support/listing-server.mjs")}", "${path.join(home.dir, "notes.json")}"]
`,
  );
  return home;
}

/** What each agent's model gets, under the names that it would have without a hub. */
async function modelsGet(t, home, prefix = "mcp__") {
  const calls = [`${prefix}memory__read_graph`, "mcp__files__list_allowed_directories"];
  const renamed = (object, convert) =>
    Object.fromEntries(
      Object.entries(object)
        .filter(([name]) => !GENERATED.test(name))
        .map(([name, value]) => [name.replace(prefix, "mcp__"), convert(value)]),
    );
  const [claude, codex] = await Promise.all(
    ["claude", "codex"].map(async (agent) => {
      const { tools, results } = await turn(t, agent, home, { calls, waitMs: WAIT_FOR_ALL_MS });
      return {
        tools: renamed(tools, ({ description, schema }) => ({ description, schema })),
        results: renamed(results, String),
      };
    }),
  );
  return { claude, codex };
}

function assertSame(got, expected) {
  // The names go first, for a difference that can be read.
  for (const agent of ["claude", "codex"])
    assert.deepEqual(Object.keys(got[agent].tools).sort(), Object.keys(expected[agent].tools).sort());
  assert.deepEqual(got, expected);
}

test("setup", async (t) => {
  const home = await usedHome(t);
  const texts = () =>
    Object.fromEntries(FILES.map((file) => [file, fs.readFileSync(path.join(home.dir, file), "utf8")]));
  const before = await modelsGet(t, home);
  const original = texts();

  await t.test("before it, each agent has its own servers and denials", () => {
    const has = (agent) =>
      ["memory__delete_entities", "memory__delete_relations", "files__read_file", "notes__note"].map(
        (name) => `mcp__${name}` in before[agent].tools,
      );
    assert.deepEqual(
      [has("claude"), has("codex")],
      [
        [false, true, true, false],
        [true, false, false, true],
      ],
    );
    for (const { results } of Object.values(before)) assert.match(results.mcp__memory__read_graph, /Ada/);
  });
  await t.test("--undo gives the files back byte for byte", async () => {
    await home.clawmcp("setup", "--yes");
    assert.doesNotMatch(Object.values(texts()).join(), /mcp-server-|listing-server/);
    await home.clawmcp("setup", "--undo", "--yes");
    assert.deepEqual(texts(), original);
  });
  await t.test("the models get the same tools and results from the service", async () => {
    assert.match(await home.clawmcp("setup", "--yes"), /everything .*one copy for each agent, since its tools depend/);
    assertSame(await modelsGet(t, home), before);
    assert.ok(JSON.parse(await home.clawmcp("service", "status", "--json")).running);
  });
  await t.test("with --hub they get each of them once", async () => {
    await home.clawmcp("setup", "--hub", "--yes");
    assert.deepEqual(Object.keys(JSON.parse(texts()[".claude.json"]).mcpServers), ["everything", "clawmcp"]);
    assertSame(await modelsGet(t, home, "mcp__clawmcp__"), before);
  });
  await t.test("--undo restores the entries after the agents have written their files too", async () => {
    await home.clawmcp("setup", "--undo", "--yes");
    const entries = (files) => {
      const { mcpServers, projects } = JSON.parse(files[".claude.json"]);
      return {
        ...files,
        ".claude.json": JSON.stringify([mcpServers, Object.values(projects).map((project) => project.mcpServers)]),
      };
    };
    assert.deepEqual(entries(texts()), entries(original));
  });
  // A subtest that fails does not skip this.
  await home.clawmcp("service", "stop");
});

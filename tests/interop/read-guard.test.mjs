// A starting Gateway takes a config that has lost half its size for damage, and restores its backup.
// Servers that we removed must not come back that way.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, test } from "node:test";
import { scratchHome } from "./support/home.mjs";
import { startRig } from "./support/real-gateway.mjs";

const entryOf = (bytes) => ({ command: "unused", args: ["x".repeat(bytes)], enabled: false });
const SMALL = ["a", "b", "c", "d", "e", "f", "g", "h"];
let rig;

before(async () => {
  const small = Object.fromEntries(SMALL.map((name) => [name, entryOf(3000)]));
  rig = await startRig({ merge: { mcp: { servers: { kept: entryOf(1), large: entryOf(8000), ...small } } } });
});

after(() => rig?.close());

/** Removes servers while the Gateway is down, starts it, and returns the names that it then has. */
async function serversAfterUnsetting(t, names) {
  const { configPath, stateDir } = rig.info;
  const home = scratchHome(t, { env: { OPENCLAW_STATE_DIR: stateDir } });
  await rig.call("POST /stop");
  const { size } = fs.statSync(configPath);
  for (const name of names) await home.clawmcp("unset", name);
  const written = fs.readFileSync(configPath);
  assert.ok(written.length < size / 2, "the file did not shrink enough to matter");

  await rig.call("POST /start");
  const { payload } = await rig.call("POST /rpc", { method: "config.get" });
  assert.ok(fs.readFileSync(configPath).equals(written), "the Gateway replaced what we wrote");
  return Object.keys(payload.config.mcp.servers);
}

test("several small removals survive a Gateway's start", async (t) => {
  assert.deepEqual(await serversAfterUnsetting(t, SMALL), ["kept", "large"]);
});

test("the removal of most of the file survives a Gateway's start", async (t) => {
  assert.deepEqual(await serversAfterUnsetting(t, ["large"]), ["kept"]);
});

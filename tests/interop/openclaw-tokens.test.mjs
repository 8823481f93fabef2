// Tokens that the real OpenClaw stored, used by clawmcp.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { scratchHome, succeeded } from "./support/home.mjs";
import { startRig } from "./support/real-gateway.mjs";

const REFRESH_TOKEN = "fixture-refresh-5c20de";
let server, origin;

before(async () => {
  server = spawn("python3", [path.join(import.meta.dirname, "parity/server.py"), "--http"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  [origin] = await once(createInterface(server.stdout), "line");
});

after(() => server.kill());

const entry = (oauth) => ({ url: `${origin}/oauth/mcp`, transport: "streamable-http", auth: "oauth", oauth });
const contents = (dir) =>
  fs
    .readdirSync(dir, { withFileTypes: true })
    .filter((file) => file.isFile())
    .map(({ name }) => [name, fs.readFileSync(path.join(dir, name))]);
const authStatus = async (home) => JSON.parse(await home.clawmcp("status", "--json")).servers[0].authStatus;

test("a sign-in made by `openclaw mcp login` is borrowed, and its files stay as they are", async (t) => {
  const home = scratchHome(t, { config: JSON.stringify({ mcp: { servers: { "My docs": entry() } } }) });
  const login = home.start("openclaw", "mcp", "login", "My docs");
  let printed = "",
    url;
  for await (const [chunk] of on(login.child.stdout, "data", { close: ["close"] })) {
    [url] = /^http\S+\/authorize\S+(?=\n)/m.exec((printed += chunk)) ?? [];
    if (url) break;
  }
  assert.ok(url, printed);
  assert.ok((await fetch(url)).ok);
  await succeeded(login);

  const state = path.join(home.dir, ".openclaw/state");
  const untouched = contents(state);
  assert.match(await home.clawmcp("probe", "My docs"), /read_page/);
  const { state: signedIn, source } = await authStatus(home);
  assert.deepEqual([signedIn, source], ["authorized", "openclaw"]);
  assert.deepEqual(contents(state), untouched);
});

test("an expired profile is renewed by the Gateway, and works after the Gateway has gone", async (t) => {
  const plugins = {
    allow: ["telegram", "acme"],
    load: { paths: [path.join(import.meta.dirname, "support/acme-provider")] },
    entries: { acme: { enabled: true, config: { tokenUrl: `${origin}/token` } } },
  };
  const rig = await startRig({ merge: { plugins, mcp: { servers: { docs: entry({ authProfileId: "acme:me" }) } } } });
  t.after(() => rig.close());
  const rpc = async (method, params) => {
    const { ok, error } = await rig.call("POST /rpc", { method, params });
    assert.ok(ok, JSON.stringify(error));
  };
  const home = scratchHome(t, { env: { OPENCLAW_STATE_DIR: rig.info.stateDir } });
  const expires = Date.now() - 60_000;
  const credential = { type: "oauth", provider: "acme", access: "expired", refresh: REFRESH_TOKEN, expires };
  await rpc("acme.storeProfile", { profileId: "acme:me", credential });

  await rpc("models.authRefresh", { operation: "login" });
  assert.equal((await authStatus(home)).expiresAt, expires, "models.authRefresh has begun to renew profiles");

  assert.match(await home.clawmcp("probe", "docs"), /read_page/);
  assert.ok((await authStatus(home)).expiresAt > Date.now());

  // A killed Gateway leaves its journals behind.
  await rig.call("POST /stop", { signal: "SIGKILL" });
  const state = path.join(rig.info.stateDir, "state");
  const untouched = contents(state);
  assert.ok(untouched.some(([name]) => name === "openclaw.sqlite-wal"));
  assert.match(await home.clawmcp("probe", "docs"), /read_page/);
  assert.deepEqual(contents(state), untouched);
});

// Both ways to sign in, against the TypeScript SDK's example authorization server.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { isUsable, serveExample, signInWithCode } from "./support/example-oauth-server.mjs";
import { scratchHome } from "./support/home.mjs";

test("login opens the browser and finishes by itself", async (t) => {
  const home = scratchHome(t, { config: await serveExample(t), env: { BROWSER: "./browser" } });
  fs.writeFileSync(path.join(home.dir, "browser"), "#!/usr/bin/env node\nfetch(process.argv[2]);\n", { mode: 0o700 });
  assert.equal(await isUsable(home), false);
  await home.clawmcp("login", "docs");
  assert.equal(await isUsable(home), true);
});

test("login finishes with a code, and logout undoes it", async (t) => {
  const home = scratchHome(t, { config: await serveExample(t) });
  await signInWithCode(home);
  assert.equal(await isUsable(home), true);
  await home.clawmcp("logout", "docs");
  assert.equal(await isUsable(home), false);
});

// Replays against clawmcp what OpenClaw's registry commands were recorded doing: see parity/parity.py.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

const [runner, cases] = ["parity.py", "cases"].map((name) => path.join(import.meta.dirname, "parity", name));
const names = fs.readdirSync(cases).map((file) => path.basename(file, ".json"));
assert.ok(process.env.CLAWMCP_BIN, "CLAWMCP_BIN is not set: run `cargo xtask interop`");
assert.notEqual(names.length, 0);

for (const name of names) {
  test(name, () => {
    const { error, status, stdout, stderr } = spawnSync(
      "python3",
      [runner, "--only", name, cases, "--", process.env.CLAWMCP_BIN],
      { encoding: "utf8" },
    );
    assert.ifError(error);
    assert.equal(status, 0, stdout + stderr);
  });
}

// A scratch home in which to run clawmcp and OpenClaw's own CLI.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";

const PROGRAMS = { clawmcp: process.env.CLAWMCP_BIN, openclaw: process.env.OPENCLAW_BIN };
assert.ok(PROGRAMS.clawmcp && PROGRAMS.openclaw, "CLAWMCP_BIN or OPENCLAW_BIN is not set: run `cargo xtask interop`");

/** A home that lasts as long as the test `t`. `config` is the text of its openclaw.json. */
export function scratchHome(t, { config, env: extra } = {}) {
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "interop-home-")));
  const configPath = path.join(dir, ".openclaw", "openclaw.json");
  fs.mkdirSync(path.dirname(configPath), { mode: 0o700 });
  if (config) fs.writeFileSync(configPath, config, { mode: 0o600 });
  // Built from nothing, so that neither program sees the caller's keys or state.
  const env = {
    PATH: process.env.PATH,
    HOME: dir,
    TMPDIR: dir,
    NO_COLOR: "1",
    DO_NOT_TRACK: "1",
    OPENCLAW_NO_RESPAWN: "1",
    OPENCLAW_NO_AUTO_UPDATE: "1",
    CLAWMCP_KEY_STORE: "file",
    CLAWMCP_CATALOG: "http://127.0.0.1:1",
    NODE_COMPILE_CACHE: path.join(os.tmpdir(), "real-gateway-compile-cache"),
    ...extra,
  };
  const children = [];
  t.after(() => {
    for (const child of children) child.kill("SIGKILL");
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  });

  /** Returns the child, and `done`, a promise of {code, stdout, stderr}. */
  function start(program, ...args) {
    const child = spawn(PROGRAMS[program], args, { cwd: dir, env, stdio: ["ignore", "pipe", "pipe"] });
    children.push(child);
    const done = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]).then(
      ([[code], stdout, stderr]) => ({ code, stdout, stderr }),
    );
    return { child, done };
  }

  return {
    dir,
    configPath,
    env,
    start,
    clawmcp: (...args) => succeeded(start("clawmcp", ...args)),
    openclaw: (...args) => succeeded(start("openclaw", ...args)),
    readConfig: () => fs.readFileSync(configPath, "utf8"),
  };
}

/** The standard output of a started command, which must exit 0. */
export async function succeeded({ child, done }) {
  const { code, stdout, stderr } = await done;
  assert.equal(code, 0, `${child.spawnargs.join(" ")} exited with ${code}\n${stdout}${stderr}`);
  return stdout;
}

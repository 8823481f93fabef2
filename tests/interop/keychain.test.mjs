// The store's key against a real Secret Service: gnome-keyring on a bus of its own.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { describe, test } from "node:test";
import { isUsable, serveExample, signInWithCode } from "./support/example-oauth-server.mjs";
import { scratchHome } from "./support/home.mjs";

const SERVICE = "org.freedesktop.secrets";

/** A home whose session bus is not running yet. Its address is always set, so that the user's own is never found. */
async function desktop(t) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), "interop-keychain-"));
  const bus = { DBUS_SESSION_BUS_ADDRESS: `unix:path=${dir}/bus` };
  const env = { PATH: process.env.PATH, HOME: dir, XDG_RUNTIME_DIR: dir, ...bus };
  const home = scratchHome(t, { config: await serveExample(t), env: { ...bus, CLAWMCP_KEY_STORE: undefined } });
  const gdbus = (...args) => execFileSync("gdbus", args, { env, encoding: "utf8" });
  const daemons = [];

  async function stop() {
    const running = daemons.splice(0).filter((daemon) => daemon.kill("SIGKILL"));
    await Promise.all(running.map((daemon) => once(daemon, "exit")));
  }
  t.after(async () => {
    await stop();
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  });

  /** Starts the bus and an unlocked keyring, whose process it returns. */
  async function start() {
    daemons.push(
      spawn("dbus-daemon", ["--session", "--print-address", `--address=${bus.DBUS_SESSION_BUS_ADDRESS}`], {
        env,
        stdio: ["ignore", "pipe", "ignore"],
      }),
    );
    await once(daemons[0].stdout, "data");
    const keyring = spawn("gnome-keyring-daemon", ["--foreground", "--unlock", "--components=secrets"], {
      env,
      stdio: ["pipe", "ignore", "ignore"],
    });
    daemons.push(keyring);
    await once(keyring.stdin.end("password"), "close");
    gdbus("wait", "--session", "--timeout=30", SERVICE);
    return keyring;
  }

  const store = path.join(home.dir, ".openclaw/clawmcp/credentials");
  return {
    home,
    start,
    stop,
    keyPath: path.join(store, "key.json"),
    files: () =>
      Object.fromEntries(fs.readdirSync(store).map((name) => [name, fs.readFileSync(path.join(store, name), "utf8")])),
    status: async () => JSON.parse(await home.clawmcp("status", "--json")).servers[0].authStatus,
    call: (method, argument) =>
      gdbus(
        "call",
        "--session",
        "--dest",
        SERVICE,
        "--object-path",
        "/org/freedesktop/secrets",
        "--method",
        `org.freedesktop.Secret.Service.${method}`,
        argument,
      ),
  };
}

async function assertBlamesTheKeychain(home, ...args) {
  const { code, stdout, stderr } = await home.start("clawmcp", ...args).done;
  assert.equal(code, 1, stdout + stderr);
  assert.match(stdout + stderr, /keychain.*unlock/);
}

describe("the key", { concurrency: true }, () => {
  test("is in the keychain and in no file", async (t) => {
    const { home, start, files, status, call } = await desktop(t);
    await start();
    await signInWithCode(home);
    assert.equal(await isUsable(home), true);
    assert.deepEqual(Object.keys(JSON.parse(files()["key.json"])), ["version", "store", "account"]);
    assert.equal(call("SearchItems", "{'service': 'clawmcp'}").match(/collection\/login\/\d+/g).length, 1);
    assert.equal((await status()).keyStore, "keychain");
    assert.match(await home.clawmcp("doctor"), /keychain/);
  });

  const outages = {
    locked: ({ call }) => call("Lock", "['/org/freedesktop/secrets/collection/login']"),
    absent: ({ stop }) => stop(),
    silent: (_, keyring) => keyring.kill("SIGSTOP"),
  };
  for (const [name, cause] of Object.entries(outages)) {
    test(`outlives a keychain that is ${name}`, async (t) => {
      const session = await desktop(t);
      const { home, start, stop, files, status } = session;
      const keyring = await start();
      await signInWithCode(home);
      const before = files();

      await cause(session, keyring);
      assert.partialDeepStrictEqual(await status(), { state: "authorized", keyStore: "keychain" });
      await Promise.all([
        assertBlamesTheKeychain(home, "probe", "docs"),
        assertBlamesTheKeychain(home, "login", "docs", "--no-wait"),
      ]);
      assert.deepEqual(files(), before);

      await stop();
      await start();
      assert.equal(await isUsable(home), true);
    });
  }

  test("goes to a file, with a warning, if the keychain is locked at the first login", async (t) => {
    const session = await desktop(t);
    await session.start();
    outages.locked(session);
    const { code, stderr } = await session.home.start("clawmcp", "login", "docs", "--no-wait").done;
    assert.equal(code, 0, stderr);
    assert.match(stderr, /keychain.*key\.json/);
    assert.equal((await session.status()).keyStore, "file");
  });

  test("is an owner-only file where there is no keychain, and stays one", async (t) => {
    const { home, start, keyPath, status } = await desktop(t);
    await signInWithCode(home);
    assert.equal(fs.statSync(keyPath).mode & 0o777, 0o600);
    assert.equal((await status()).keyStore, "file");
    assert.match(await home.clawmcp("doctor"), /file/);
    await start();
    assert.equal(await isUsable(home), true);
  });
});

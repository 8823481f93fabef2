// clawmcp and OpenClaw's own CLI on one config file.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { setImmediate as breathe, setTimeout as sleep } from "node:timers/promises";
import { scratchHome, succeeded } from "./support/home.mjs";

const HANDWRITTEN = `// Edited by hand.
{
  gateway: { mode: 'local' },
  mcp: {
    servers: {
      configured: { url: 'http://127.0.0.1:1/mcp' }, // a remark
      filtered: { command: 'filtered' },
      legacy: { url: 'http://127.0.0.1:1/mcp', type: 'http', timeout: 20, connectTimeout: 5 },
      trimmed: { command: 'trimmed', cwd: '/nowhere', },
      /* the last one */
      removed: { command: 'removed' },
    },
  },
}
`;

/** The process that a lock file names, once it has been written. */
function holderOf(lock) {
  try {
    return JSON.parse(fs.readFileSync(lock, "utf8")).pid;
  } catch {
    return undefined;
  }
}

/** Does nothing if the process has ended. */
function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/**
 * Runs `mcp set` and suspends it while it holds the config's lock. Call `resume` to let it finish.
 * The holder need not be the process that was started, since OpenClaw's launcher may start another.
 */
async function suspendInsideLock(t, home, program) {
  const lock = `${home.configPath}.lock`;
  let suspended;
  // The home ends only the processes that it started.
  t.after(() => suspended && signal(suspended, "SIGKILL"));
  // The lock may be held so briefly that it is missed.
  for (let attempt = 0; attempt < 50; attempt++) {
    const entry = { command: program, args: [`${attempt}`] };
    const run = home.start(program, "mcp", "set", program, JSON.stringify(entry));
    const isRunning = () => run.child.exitCode === null && run.child.signalCode === null;
    while (isRunning() && !(suspended = holderOf(lock))) await (program === "clawmcp" ? breathe() : sleep(2));
    const resume = () => {
      if (suspended) signal(suspended, "SIGCONT");
      suspended = undefined;
      return succeeded(run);
    };
    if (suspended) {
      signal(suspended, "SIGSTOP");
      await sleep(100);
      if (holderOf(lock) === suspended) return { resume, entry };
    }
    await resume();
  }
  throw new Error(`${program} was never seen holding ${lock}`);
}

// Each start of OpenClaw takes seconds, and one test mostly waits.
describe("one config, two writers", { concurrency: 2 }, () => {
  test("OpenClaw waits for our lock until it gives up", async (t) => {
    const home = scratchHome(t, { config: "{}" });
    const ours = await suspendInsideLock(t, home, "clawmcp");
    const before = home.readConfig();

    const { code, stderr } = await home.start("openclaw", "mcp", "set", "theirs", '{"command":"theirs"}').done;
    assert.equal(code, 1);
    assert.match(stderr, /lock timeout/i);
    assert.equal(home.readConfig(), before);

    await ours.resume();
    assert.deepEqual(JSON.parse(await home.clawmcp("list", "--json")), { clawmcp: ours.entry });
  });

  test("we wait for OpenClaw's lock, and keep what it wrote", async (t) => {
    const home = scratchHome(t);
    const theirs = await suspendInsideLock(t, home, "openclaw");

    const ours = home.start("clawmcp", "set", "ours", '{"command":"ours"}');
    assert.equal(await Promise.race([ours.done, sleep(1500, "waiting")]), "waiting");

    await Promise.all([theirs.resume(), succeeded(ours)]);
    assert.deepEqual(JSON.parse(await home.clawmcp("list", "--json")), {
      openclaw: theirs.entry,
      ours: { command: "ours" },
    });
  });

  test("OpenClaw lists the servers of a config that we created", async (t) => {
    const home = scratchHome(t);
    const entry = { command: "notes", args: ["zażółć 🦞", 'a "quote", a \\ and a\nline'], env: { MODE: "a=b" } };
    await home.clawmcp("set", "my.notes", JSON.stringify(entry));

    assert.deepEqual(JSON.parse(await home.openclaw("mcp", "list", "--json")), { "my.notes": entry });
  });

  // Each command leaves its mark on an entry of its own, so that one validation covers them all.
  test("OpenClaw accepts what every writing command leaves", async (t) => {
    const home = scratchHome(t, { config: HANDWRITTEN });
    for (const command of [
      "doctor --fix",
      "mcp add local --command local --arg -y --env MODE=fast --cwd /nowhere --parallel --approval prompt --disabled",
      "mcp add remote --url http://127.0.0.1:1/mcp --transport streamable-http --header X-Team=a --timeout 1.5 --no-probe",
      'mcp set aliased {"url":"http://127.0.0.1:1/mcp","type":"http","timeout":20,"codex":{"agents":["main"]}}',
      "mcp configure configured --auth oauth --oauth-scope docs.read --connect-timeout 5 --ssl-verify false --client-cert /c.pem --client-key /k.pem",
      "mcp tools filtered --include read_*,search --exclude admin_*",
      "mcp unset removed",
      "config set mcp.apps.enabled true --strict-json",
      "config unset mcp.servers.trimmed.cwd",
    ]) {
      const before = home.readConfig();
      await home.clawmcp(...command.split(" "));
      assert.notEqual(home.readConfig(), before, `${command} wrote nothing`);
    }

    const verdict = JSON.parse(await home.openclaw("config", "validate", "--json"));
    assert.partialDeepStrictEqual(verdict, { valid: true, path: home.configPath });
  });
});

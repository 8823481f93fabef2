// Three replicas on PostgreSQL behind round-robin nginx, with sign-in at the real oidc-provider.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { auth } from "@modelcontextprotocol/sdk/client/auth.js";

import { run, turn, write } from "./support/agents.mjs";
import { scratchHome } from "./support/home.mjs";
import { freePorts } from "./support/https.mjs";
import { credentialStore, signIn, startProvider } from "./support/identity-provider.mjs";
import { nginxSites, startNginx } from "./support/nginx.mjs";
import { connect1, connect2, finishSignIn } from "./support/sdk-clients.mjs";
import { httpListener } from "./support/sdk2-server.mjs";

const FILLED = { action: "accept", content: { name: "Ada" } };
const ON_A_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
const firstLine = async (child) => String((await once(child.stdout, "data"))[0]).split("\n")[0];
const valueOf = (result) => JSON.parse(result.content[0].text);

async function eventually(probe) {
  for (const deadline = performance.now() + 60_000; performance.now() < deadline; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${probe}`);
}

async function startTeam(t) {
  const program = path.join(path.dirname(process.env.CLAWMCP_BIN), "scratch-postgres");
  const postgres = spawn(program, { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => postgres.stdin.end());
  const remote = http.createServer(httpListener()).listen(0, "127.0.0.1");
  t.after(() => remote.close().closeAllConnections());
  await once(remote, "listening");
  const servers = {
    old: { command: process.execPath, args: [path.resolve("support/sdk1-server.mjs")] },
    new: { url: `http://127.0.0.1:${remote.address().port}/mcp`, transport: "streamable-http" },
  };
  const setting = {
    config: JSON.stringify({ mcp: { servers } }),
    env: {
      CLAWMCP_STORE: await firstLine(postgres),
      CLAWMCP_STORE_KEY: "the-key-of-a-store-that-only-tests-use",
      CLAWMCP_LIST_WAIT_MS: "30000",
    },
  };
  const provider = await startProvider(t, { ann: ["Admins"], bob: [] });
  const [port, ...ports] = await freePorts(4);
  const origin = `http://127.0.0.1:${port}`;
  const flags = `--origin ${origin} --oidc-issuer ${provider.issuer} --oidc-scope mcp --oidc-user-claim email`;
  const replicas = ports.map((own) =>
    scratchHome(t, setting).start("clawmcp", "hub", "--http", own, ...flags.split(" ")),
  );
  const ready = ({ child, done }) => Promise.race([firstLine(child), done.then(({ stderr }) => stderr)]);
  for (const line of await Promise.all(replicas.map(ready))) assert.match(line, /^http:/);

  const operator = scratchHome(t, setting);
  const log = path.join(operator.dir, "access.log");
  const sites = nginxSites("guides/team.md")
    .replace("listen 443 ssl", `listen 127.0.0.1:${port}`)
    .replaceAll(/ssl_certificate.*/g, "")
    .replaceAll(/10\.0\.0\.(\d):18800/g, (_, number) => `127.0.0.1:${ports[number - 1]}`);
  await startNginx(
    t,
    operator,
    `log_format all escape=none '$upstream_addr $request_body'; access_log ${log} all; ${sites}`,
  );
  /** The replica that served the last request whose body matches. */
  const servedBy = (pattern) =>
    eventually(
      () =>
        fs
          .readFileSync(log, "utf8")
          .split("\n")
          .findLast((line) => pattern.test(line))
          ?.split(" ")[0],
    );
  return { url: `${origin}/hub`, provider, operator, replicas, servedBy };
}

/** Connects as a client does that has never met this hub. */
async function signedIn(t, { url }, connect, person) {
  const entry = { url, authProvider: credentialStore() };
  await assert.rejects(connect(entry), /Unauthorized/i);
  await finishSignIn(connect, entry, await signIn(entry.authProvider.authorizationUrl, person));
  const session = await connect(entry, () => FILLED);
  t.after(() => session.client.close());
  return session;
}

test("a team's hub", async (t) => {
  const team = await startTeam(t);
  const { url, provider, operator, replicas, servedBy } = team;
  await operator.clawmcp("rules", "ask", "*/show", "--client", "group:admins");
  const sessions = [];

  for (const [name, connect, isModern] of [
    ["1.x", connect1, false],
    ["2.x", connect2, true],
  ]) {
    await t.test(
      `the SDK's ${name} client signs in, and its forms, tasks and approvals cross replicas`,
      async (own) => {
        const session = await signedIn(t, team, connect, "ann");
        sessions.push(session);
        assert.equal(session.client.getProtocolEra?.() === "modern", isModern);
        const { tools } = await session.client.listTools();
        assert.ok(["old__form", "new__form"].every((wanted) => tools.some((tool) => tool.name === wanted)));

        for (const server of ["old", "new"]) {
          assert.deepEqual(valueOf(await session.call(`${server}__form`)), FILLED);
          const asked = await servedBy(new RegExp(`^(?!.*Ada).*${server}__form`));
          assert.notEqual(await servedBy(/Ada/), asked);
        }
        const task = await session.startTask(isModern ? "new__job" : "old__job");
        assert.equal(valueOf(await session.taskResult(task)), "done");

        const call = session.call("old__show", { signal: own.signal });
        const approval = await eventually(
          async () => JSON.parse(await operator.clawmcp("approvals", "--json")).approvals[0],
        );
        assert.equal(approval.client, "user:ann@example.com");
        await operator.clawmcp("approvals", "allow", approval.id);
        assert.equal(valueOf(await call), "shown");
      },
    );
  }

  await t.test("someone outside the group is not asked, with a token of a new key", async () => {
    provider.rotate();
    assert.equal(valueOf(await (await signedIn(t, team, connect2, "bob")).call("old__show")), "shown");
    const expected = ["user:ann@example.com approved", "user:ann@example.com approved", "user:bob@example.com allow"];
    const records = await eventually(async () => {
      const lines = (await operator.clawmcp("history", "--json", "--tool", "show")).trim().split("\n");
      return lines.length === expected.length && lines.map((line) => JSON.parse(line));
    });
    assert.deepEqual(
      records.map(({ client, decision }) => `${client} ${decision}`),
      expected,
    );
  });

  for (const [agent, adding] of [
    ["claude", ["--scope", "user", "--transport", "http", "team", url]],
    ["codex", ["team", "--url", url]],
  ]) {
    await t.test(`the real ${agent} signs in and calls a tool`, async (own) => {
      const home = scratchHome(own);
      const [opened, browser] = ["opened", "browser"].map((name) => path.join(home.dir, name));
      write(home, "browser", `#!/bin/sh\nprintf %s "$1" >${opened}.new && mv ${opened}.new ${opened}\n`);
      fs.chmodSync((home.env.BROWSER = browser), 0o755);
      const browse = async () => {
        await eventually(() => fs.existsSync(opened));
        await fetch(await signIn(fs.readFileSync(opened, "utf8"), "bob"));
      };
      // Codex signs in as it adds. Claude Code signs in only on a terminal.
      const setUp = async () => {
        await run(home, agent, ["mcp", "add", ...adding]);
        if (agent === "claude") await run(home, "python3", ["-c", ON_A_TERMINAL, "claude", "mcp", "login", "team"]);
      };
      await Promise.all([setUp(), browse()]);
      const { results } = await turn(own, agent, home, { calls: ["mcp__team__old__show"], waitMs: 60_000 });
      assert.match(JSON.stringify(results), /shown/);
    });
  }

  await t.test("expired, wrong-audience and unsigned tokens are refused", async () => {
    const tokenFor = async (resource) => {
      const store = { ...credentialStore(), validateResourceURL: () => new URL(resource) };
      await auth(store, { serverUrl: url });
      const authorizationCode = (await signIn(store.authorizationUrl, "bob")).searchParams.get("code");
      await auth(store, { serverUrl: url, authorizationCode });
      return store.tokens().access_token;
    };
    const challenge = async (token) => {
      const response = await fetch(url, { headers: { authorization: `Bearer ${token}` } });
      return `${response.status} ${response.headers.get("www-authenticate")}`;
    };
    const good = await tokenFor(url);
    assert.equal(await challenge(good), "405 null");
    assert.match(await challenge(await tokenFor("https://other.example/mcp")), /^401 .*its audience is not this hub/);
    const unsigned = `${Buffer.from('{"alg":"none"}').toString("base64url")}.${good.split(".")[1]}.`;
    assert.match(await challenge(unsigned), /^401 .*not a signed JWT/);
    // The provider lives in this process, so it issues this one two hours ago.
    t.mock.timers.enable({ apis: ["Date"], now: Date.now() - 7200_000 });
    const expired = await tokenFor(url).finally(() => t.mock.timers.reset());
    assert.match(await challenge(expired), /^401 .*it has expired/);
  });

  await t.test("both clients go on when one replica is killed and another drains", async () => {
    for (const [number, signal] of ["SIGKILL", "SIGTERM"].entries()) {
      replicas[number].child.kill(signal);
      assert.equal((await replicas[number].done).code, signal === "SIGTERM" ? 0 : null);
      for (const session of [...sessions, ...sessions])
        assert.deepEqual(valueOf(await session.call("old__form")), FILLED);
    }
  });
});

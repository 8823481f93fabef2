// The official SDK's clients get the same from servers on either SDK, directly, through `connect` and through `hub`.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { test } from "node:test";

import { scratchHome } from "./support/home.mjs";
import { connect1, connect2 } from "./support/sdk-clients.mjs";
import { APP_TYPE, FORM, INFO, INSTRUCTIONS, LINK, NOTE, QUESTION } from "./support/sdk-demo.mjs";
import { WAYS, add, clawmcpEntry } from "./support/ways.mjs";

const URL_REQUIRED = -32042;
const RAN_AS_A_CALL = /no task: (?!.*"isError":true).*"content":\[\{/;
const NEEDS_TASKS = /requires task|(executes|runs) (only )?as a task/;
const FILLED = { action: "accept", content: { name: "Ada" } };
const SAMPLED = { model: "stand-in", role: "assistant", content: { type: "text", text: "Four." } };
const ROOTS = { roots: [{ uri: "file:///project", name: "project" }] };

/** What each feature does with a session, and what it must give. */
const FEATURES = {
  forms: { run: (session) => session.ask("form"), gives: { asked: [FORM], result: FILLED } },
  "URL elicitation": { run: (session) => session.ask("link"), gives: { asked: [LINK], result: { action: "accept" } } },
  "URL elicitation by error": { run: (session) => session.ask("locked"), gives: { asked: [LINK], result: "unlocked" } },
  sampling: { run: (session) => session.ask("sample"), gives: { asked: [QUESTION], result: SAMPLED } },
  roots: { run: (session) => session.ask("roots"), gives: { asked: [], result: ROOTS } },
  progress: {
    async run({ call, named }) {
      const [steps, last] = [[], Promise.withResolvers()];
      const onprogress = ({ progress, total, message }) =>
        steps.push([progress, total, message]) === 3 && last.resolve();
      const [result] = await Promise.all([
        call(named("count"), { onprogress }),
        last.promise.then(() => call(named("release"))),
      ]);
      return { steps, result: valueOf(result) };
    },
    gives: {
      steps: [
        [1, 3, "step 1"],
        [2, 3, "step 2"],
        [3, 3, "step 3"],
      ],
      result: "counted",
    },
  },
  subscriptions: {
    async run({ call, named, subscribe }) {
      const update = Promise.withResolvers();
      await subscribe(NOTE, update.resolve);
      valueOf(await call(named("touch")));
      return (await update.promise).params.uri;
    },
    gives: NOTE,
  },
  tasks: {
    async run({ named, startTask, taskResult, getTask, cancelTask }) {
      const result = valueOf(await taskResult(await startTask(named("job"))));
      const endless = await startTask(named("endless"));
      const before = (await getTask(endless)).status;
      await cancelTask(endless);
      return { result, statuses: [before, (await getTask(endless)).status] };
    },
    gives: { result: "done", statuses: ["working", "cancelled"] },
  },
  Apps: {
    async run({ client, call, named, tools }) {
      const ui = (name) => tools.find((tool) => tool.name === named(name))?._meta.ui;
      const shown = valueOf(await call(named("show")));
      const [{ mimeType, text }] = (await client.readResource({ uri: ui("show").resourceUri })).contents;
      // The App's code knows its tools only by the server's own names.
      return {
        shown,
        mimeType,
        text,
        visibility: ui("refresh")?.visibility,
        refreshed: valueOf(await call("refresh")),
      };
    },
    gives: { shown: "shown", mimeType: APP_TYPE, text: "<p>demo</p>", visibility: ["app"], refreshed: "refreshed" },
  },
};

/** For a feature that fails directly: the `error`, and `through`, the error through clawmcp, which is absent where clawmcp does better. */
function knownFailure(feature, { client, server, transport }) {
  // The two SDKs have different designs of tasks, so neither gets a task from the other.
  // For a 2.x client, clawmcp runs an older server's task itself and returns the result.
  if (feature === "tasks" && client !== server)
    return { error: NEEDS_TASKS, through: client === 2 ? RAN_AS_A_CALL : NEEDS_TASKS };
  // A 2.x server keeps no HTTP session for an older client. clawmcp speaks the newer version to it.
  if (client === 1 && server === 2 && transport === "HTTP") {
    if (feature === "subscriptions") return { error: /Method not found/ };
    if (["forms", "URL elicitation", "sampling", "roots"].includes(feature)) return { error: /capabilit/ };
  }
}

function valueOf({ isError, content }) {
  assert.ok(!isError, content[0]?.text);
  assert.equal(content.length, 1);
  return JSON.parse(content[0].text);
}

async function open(t, { client, way, home, entry }) {
  let asked = [];
  function answer(method, params) {
    if (method === "roots/list") return ROOTS;
    const { mode, url, message, requestedSchema, messages, maxTokens } = params;
    if (method === "sampling/createMessage") return (asked.push({ messages, maxTokens }), SAMPLED);
    asked.push(mode === "url" ? { message, url } : { message, requestedSchema });
    return mode === "url" ? { action: "accept" } : FILLED;
  }
  const target = { directly: entry, connect: clawmcpEntry("connect", "demo"), hub: clawmcpEntry("hub") }[way];
  const session = await { 1: connect1, 2: connect2 }[client]({ ...target, env: home.env, cwd: home.dir }, answer);
  t.after(() => session.client.close());
  const named = (name) => (way === "hub" ? `demo__${name}` : name);

  /** Calls a tool as a user would: one who is told to visit a link first does so, and tries again. */
  async function ask(name) {
    asked = [];
    const result = await session.call(named(name)).catch((error) => {
      if (error.code !== URL_REQUIRED) throw error;
      for (const params of error.data.elicitations) {
        assert.ok(params.elicitationId, "the link has no id");
        answer("elicitation/create", params);
      }
      return session.call(named(name));
    });
    return { asked, result: valueOf(result) };
  }
  return { ...session, named, ask, tools: (await session.client.listTools()).tools };
}

const program = (name) => ({ command: process.execPath, args: [path.join(import.meta.dirname, "support", name)] });

async function serve(t, server, transport) {
  const file = `sdk${server}-server.mjs`;
  if (transport === "stdio") return program(file);
  const listener = http.createServer((await import(`./support/${file}`)).httpListener()).listen(0, "127.0.0.1");
  await once(listener, "listening");
  t.after(() => listener.close().closeAllConnections());
  return { url: `http://127.0.0.1:${listener.address().port}/mcp` };
}

async function checkFeatures(t, session, way, pairing) {
  for (const [feature, { run, gives }] of Object.entries(FEATURES)) {
    const failure = knownFailure(feature, pairing);
    const error = way === "directly" ? failure?.error : failure?.through;
    const remark = error ? " fails" : failure ? ", which fails directly" : "";
    await t.test(feature + remark, { timeout: 30_000 }, async () => {
      if (error) await assert.rejects(run(session), error);
      else assert.deepEqual(await run(session), gives);
    });
  }
}

for (const server of [1, 2])
  for (const transport of ["stdio", "HTTP"]) {
    test(`a ${server}.x server on ${transport}`, async (t) => {
      const home = scratchHome(t);
      const entry = await serve(t, server, transport);
      // It comes first both in the file and by name, so the hub has to rename the demo's App.
      await add(home, "a-rival", program("rival-server.mjs"));
      await add(home, "demo", entry);
      for (const client of [1, 2])
        for (const way of WAYS) {
          await t.test(`a ${client}.x client, ${way}`, async (t) => {
            const session = await open(t, { client, way, home, entry });
            await t.test("the server's introduction", () => {
              const instructions = session.client.getInstructions();
              if (way === "hub") assert.ok(instructions?.includes(INSTRUCTIONS), instructions);
              else assert.deepEqual([session.client.getServerVersion(), instructions], [INFO, INSTRUCTIONS]);
            });
            await checkFeatures(t, session, way, { client, server, transport });
          });
        }
    });
  }

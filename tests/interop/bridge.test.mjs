// `clawmcp serve` between the official MCP client and a real OpenClaw Gateway, whose Telegram and model are mocks.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { startProxy } from "./support/cuttable-proxy.mjs";
import { PNG, SESSIONS, startRig } from "./support/real-gateway.mjs";

const CHANNEL = "notifications/claude/channel";
const VERDICT = "notifications/claude/channel/permission";

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "bridge-test-"));
const clients = [];
let rig, bridge;

async function until(what, probe) {
  for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(100)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Starts a bridge as a new device, in a home of its own. */
async function startBridge({ args = [], env = {} }) {
  const client = new Client({ name: "interop", version: "1" });
  const notifications = [];
  client.fallbackNotificationHandler = async (notification) => notifications.push(notification);
  const HOME = fs.mkdtempSync(path.join(scratch, "home-"));
  clients.push(client);
  await client.connect(
    new StdioClientTransport({
      command: process.env.CLAWMCP_BIN,
      args: ["mcp", "serve", ...args],
      env: { HOME, ...env },
    }),
  );

  // From here on, the client checks each result against its tool's output schema.
  await client.listTools();

  async function call(name, input = {}) {
    const result = await client.callTool({ name, arguments: input });
    if (result.isError) throw new Error(result.content[0].text);
    return result.structuredContent;
  }
  return {
    client,
    call,
    event: (what, matches) => until(what, async () => (await call("events_poll", { limit: 200 })).events.find(matches)),
    pushed: (method) =>
      notifications.filter((notification) => notification.method === method).map(({ params }) => params),
  };
}

const sentToTelegram = async (text) =>
  (await rig.call("GET /telegram")).calls.filter(({ params }) => params.text?.includes(text));

/** One Telegram message, and the agent's answer to it. Returns the message's event. */
async function turn(inbound) {
  const reply = randomUUID();
  await rig.call("POST /model", { text: reply });
  await rig.call("POST /inbound", inbound);
  await until("the agent's answer on Telegram", async () => (await sentToTelegram(reply)).length);
  await bridge.event("the agent's answer", (event) => event.text === reply);
  return (await bridge.call("events_poll", { limit: 200 })).events.find((event) => event.text === inbound.text);
}

before(async () => {
  assert.ok(process.env.CLAWMCP_BIN, "CLAWMCP_BIN is not set: run `cargo xtask interop`");
  rig = await startRig({ merge: { tools: { exec: { mode: "ask" } } } });
  // No flags: the port and token come from the Gateway's own config. Every session is created after this.
  bridge = await startBridge({ env: { OPENCLAW_CONFIG_PATH: rig.info.configPath } });
  await bridge.call("permissions_list_open");
  await turn({ text: "hello" });
});

after(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await rig?.close();
  fs.rmSync(scratch, { recursive: true, force: true });
});

test("a message in a topic is awaited, pushed, listed, read and answered there", async () => {
  const session_key = SESSIONS.topic;
  const to = "telegram:-1002002:topic:7";
  const [{ event }] = await Promise.all([
    bridge.call("events_wait", { session_key, timeout_ms: 55_000 }),
    turn({ text: "in a topic", chat: "topic", from: "other" }),
  ]);
  assert.partialDeepStrictEqual(event, { type: "message", role: "user", text: "in a topic", conversation: { to } });
  assert.deepEqual(bridge.pushed(CHANNEL).at(-1), {
    content: "in a topic",
    meta: {
      session_key,
      channel: "telegram",
      to,
      account_id: "default",
      thread_id: "7",
      message_id: event.messageId,
      sender: "Other",
      sender_is_owner: "false",
    },
  });

  const { conversations } = await bridge.call("conversations_list", { channel: "Telegram" });
  assert.deepEqual(conversations.map(({ sessionKey }) => sessionKey).sort(), [SESSIONS.owner, session_key]);
  const { conversation } = await bridge.call("conversation_get", { session_key });
  assert.partialDeepStrictEqual(conversation, { channel: "telegram", to, threadId: 7 });
  const { messages } = await bridge.call("messages_read", { session_key });
  assert.deepEqual(
    messages.map(({ role }) => role),
    ["user", "assistant"],
  );

  const { result } = await bridge.call("messages_send", { session_key, text: "zażółć 🦞" });
  const delivered = (await sentToTelegram("zażółć 🦞")).map(({ params, messageId }) => [
    Number(params.chat_id),
    params.message_thread_id,
    String(messageId),
  ]);
  assert.deepEqual(delivered, [[-1002002, 7, result.messageId]]);
});

test("a photo is an attachment, and its bytes come back", async () => {
  const { messageId } = await turn({ text: "a photo", photo: true });
  const input = { session_key: SESSIONS.owner, message_id: messageId, include_content: true };
  const { structuredContent, content } = await bridge.client.callTool({ name: "attachments_fetch", arguments: input });
  assert.partialDeepStrictEqual(structuredContent.attachments, [
    { type: "openclaw_media", media: { contentType: "image/png" } },
  ]);
  assert.deepEqual(content.slice(1), [{ type: "image", data: PNG.toString("base64"), mimeType: "image/png" }]);
});

test("a reply, an edit, a reaction and a photo reach Telegram, with their text as written", async () => {
  const session_key = SESSIONS.owner;
  const question = await turn({ text: "which type?" });
  const questionId = Number(question.raw.message.__openclaw.transport.messageId);
  const lastCall = async () => (await rig.call("GET /telegram")).calls.at(-1);

  const { result } = await bridge.call("messages_send", {
    session_key,
    text: "Vec<String> or `Vec<u8>`",
    reply_to: question.messageId,
  });
  assert.partialDeepStrictEqual((await lastCall()).params, {
    text: "Vec&lt;String&gt; or <code>Vec&lt;u8&gt;</code>",
    reply_to_message_id: questionId,
  });
  const echo = await bridge.event("the echo", (event) => event.echo && event.sessionKey === session_key);
  await bridge.call("messages_edit", { session_key, message_id: echo.messageId, text: "Box<str>" });
  assert.partialDeepStrictEqual(await lastCall(), {
    method: "editMessageText",
    params: { message_id: Number(result.messageId), text: "Box&lt;str&gt;" },
  });
  await bridge.call("messages_react", { session_key, message_id: question.messageId, emoji: "👍" });
  assert.partialDeepStrictEqual(await lastCall(), {
    method: "setMessageReaction",
    params: { message_id: questionId, reaction: [{ emoji: "👍" }] },
  });
  await bridge.call("messages_send", {
    session_key,
    text: "a dot",
    media: { data: PNG.toString("base64"), mime_type: "image/png", filename: "dot.png" },
  });
  assert.partialDeepStrictEqual(await lastCall(), {
    method: "sendPhoto",
    params: { caption: "a dot", photo: { size: PNG.length } },
  });

  const file = path.join(scratch, "private.png");
  fs.writeFileSync(file, PNG);
  for (const [text, shown] of [
    [`MEDIA:${file}`, "private.png"],
    ["![a chart](https://chart.invalid/a.png)", "a chart"],
    ["NO_REPLY", "NO_REPLY"],
    ["Replied in-thread.", "Replied in-thread."],
  ]) {
    const { changes } = await bridge.call("messages_send", { session_key, text });
    const { method, params } = await lastCall();
    assert.deepEqual([method, params.text?.includes(shown), changes.length], ["sendMessage", true, 1], text);
  }
});

test("a subscribed conversation is announced for an inbound message", async () => {
  const { resources } = await bridge.client.listResources();
  const { uri } = resources.find(({ name }) => name === SESSIONS.topic);
  await bridge.client.subscribeResource({ uri });
  await turn({ text: "fresh news", chat: "topic" });
  assert.deepEqual(await until("the update", () => bridge.pushed("notifications/resources/updated")[0]), { uri });
  assert.match((await bridge.client.readResource({ uri })).contents[0].text, /fresh news/);
});

test("only the owner answers Claude's permission request", async () => {
  const params = { request_id: "abcde", tool_name: "Bash", description: "List files", input_preview: "ls" };
  await bridge.client.notification({ method: `${VERDICT}_request`, params });
  await bridge.event("the request", (event) => event.type === "claude_permission_request");
  await turn({ text: "yes abcde", from: "other" });
  assert.equal(await turn({ text: "no abcde" }), undefined, "the verdict was queued as a message");
  assert.deepEqual(bridge.pushed(VERDICT), [{ request_id: "abcde", behavior: "deny" }]);
});

test("a command that the agent wants to run waits for our approval", async () => {
  const [file, reply] = [path.join(scratch, "ran"), randomUUID()];
  await rig.call("POST /model", { tool: { name: "exec", arguments: { command: `touch '${file}'` } } });
  await rig.call("POST /model", { text: reply });
  await rig.call("POST /inbound", { text: "run it" });
  const {
    raw: { id, request },
  } = await bridge.event("the agent to ask", (event) => event.type === "exec_approval_requested");
  assert.ok(request.command.includes(file) && !fs.existsSync(file));

  // The Gateway would take this for a denial.
  await assert.rejects(
    bridge.call("permissions_respond", { kind: "plugin", id, decision: "allow-once" }),
    /is of kind exec/,
  );
  await bridge.call("permissions_respond", { kind: "exec", id, decision: "allow-once" });
  await until("the command to run", () => fs.existsSync(file));
  await bridge.event(
    "the resolution",
    (event) => event.type === "exec_approval_resolved" && event.raw.decision === "allow-once",
  );
  await until("the agent's answer on Telegram", async () => (await sentToTelegram(reply)).length);
});

test("an approval from before connecting is listed, and its denial reaches every bridge", async () => {
  const { id } = await rig.call("POST /approval", { kind: "plugin", title: "Publish", sessionKey: SESSIONS.owner });
  const late = await startBridge({ args: ["--url", rig.info.url, "--token-file", rig.info.tokenFile] });
  assert.partialDeepStrictEqual((await late.call("permissions_list_open")).approvals, [
    { kind: "plugin", id, request: { title: "Publish" } },
  ]);
  await late.call("permissions_respond", { kind: "plugin", id, decision: "deny" });
  assert.equal(
    await until("the requester to hear", async () => (await rig.call("GET /approval", { id })).decision),
    "deny",
  );
  await bridge.event("the resolution", (event) => event.type === "plugin_approval_resolved" && event.raw.id === id);
  assert.deepEqual(await bridge.call("permissions_list_open"), { approvals: [] });
});

test("an admin sees and answers approvals that have no session", async () => {
  const early = await rig.call("POST /approval", { kind: "exec", sessionKey: SESSIONS.owner });
  const admin = await startBridge({
    args: ["--url", rig.info.url, "--token-file", rig.info.tokenFile, "--all-approvals"],
  });
  assert.partialDeepStrictEqual((await admin.call("permissions_list_open")).approvals, [early]);
  const late = await rig.call("POST /approval", { kind: "exec" });
  await admin.event("the request", (event) => event.raw?.id === late.id);
  for (const { id } of [early, late]) await admin.call("permissions_respond", { kind: "exec", id, decision: "deny" });
  assert.deepEqual(await admin.call("permissions_list_open"), { approvals: [] });
});

test("a send whose answer is lost is delivered once", async (t) => {
  const proxy = await startProxy(rig.info.url);
  t.after(proxy.close);
  const flaky = await startBridge({ args: ["--url", proxy.url, "--token-file", rig.info.tokenFile] });
  proxy.loseNextSendAnswer();
  const { result } = await flaky.call("messages_send", { session_key: SESSIONS.owner, text: "only once" });
  assert.deepEqual(
    (await sentToTelegram("only once")).map(({ messageId }) => String(messageId)),
    [result.messageId],
  );
  assert.equal(proxy.connections(), 2);
  await flaky.client.close();
});

test("with five cuts during 40 messages, each arrives once and in order", async (t) => {
  const proxy = await startProxy(rig.info.url);
  t.after(proxy.close);
  const flaky = await startBridge({ args: ["--url", proxy.url, "--token-file", rig.info.tokenFile, "--read-only"] });
  const chats = { owner: {}, other: { from: "other" }, group: { chat: "group" }, topic: { chat: "topic" } };
  const rounds = Array.from({ length: 10 }, (_, round) => `round ${round}`);
  async function isAnswered(name, text) {
    const { messages } = await bridge.call("messages_read", { session_key: SESSIONS[name], limit: 2 });
    return messages[0]?.content === text && messages[1]?.role === "assistant";
  }
  for (const [round, text] of rounds.entries()) {
    const isCut = round % 2 === 1;
    if (!isCut) await until("a connection", () => flaky.call("conversations_list").catch(() => false));
    for (const chat of Object.values(chats)) await rig.call("POST /inbound", { ...chat, text });
    if (isCut) {
      // Each cut falls at another point of the turns.
      await sleep((round - 1) * 100);
      proxy.cut();
    }
    // A message that the agent has not yet answered may be merged with the next.
    for (const name of Object.keys(chats))
      await until(`the answer to ${text} in ${name}`, () => isAnswered(name, text));
    proxy.mend();
  }

  for (const name of Object.keys(chats)) {
    const session_key = SESSIONS[name];
    const events = await until(`the last answer in ${name}`, async () => {
      const { events } = await flaky.call("events_poll", { session_key, limit: 200 }).catch(() => ({ events: [] }));
      return events.at(-2)?.text === rounds.at(-1) && events;
    });
    assert.deepEqual(
      events.map(({ text }) => text),
      rounds.flatMap((text) => [text, "ok"]),
    );

    const paged = [];
    for (let before = 0; before !== undefined;) {
      const page = await bridge.call("messages_read", { session_key, limit: 7, before });
      paged.unshift(...page.messages.filter(({ content }) => rounds.includes(content)).map(({ content }) => content));
      before = page.next_before;
    }
    assert.deepEqual(paged, rounds);
  }
  assert.equal(flaky.pushed(CHANNEL).length, 40);
  assert.equal(proxy.connections(), 6);
  await flaky.client.close();
});

test("the smoke scenario passes", async (t) => {
  const smoke = path.join(path.dirname(process.env.CLAWMCP_BIN), "smoke");
  const { stdout } = await promisify(execFile)(smoke, [
    process.env.CLAWMCP_BIN,
    "--real-gateway",
    JSON.stringify(rig.info),
  ]);
  t.diagnostic(stdout.trim().replaceAll("\n", ", "));
});

test("a wrong token is explained", async () => {
  const stranger = await startBridge({
    env: { OPENCLAW_GATEWAY_URL: rig.info.url, OPENCLAW_GATEWAY_TOKEN: "not-the-one" },
  });
  await assert.rejects(stranger.call("conversations_list"), /token mismatch.*--token-file/);
});

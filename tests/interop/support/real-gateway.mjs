#!/usr/bin/env node
// Runs a real OpenClaw Gateway against a mock Telegram Bot API and a mock OpenAI-compatible model, all on 127.0.0.1.
//
//   node support/real-gateway.mjs [--merge JSON] [--keep]        Node 24+, `openclaw` on PATH or in OPENCLAW_BIN
//
// --merge  deep-merged into the generated openclaw.json, e.g. '{"mcp":{"apps":{"enabled":true}}}'
// --keep   leave the scratch directory (made under TMPDIR) behind; it holds gateway.log
//
// When Telegram polling has begun it prints one JSON line:
//   {url, token, tokenFile, configPath, stateDir, log, control, pid, sessions:{owner,other,group,topic}}
// It stops on stdin EOF, SIGTERM or SIGINT, so give it a pipe, not /dev/null.
//
// Control API (JSON in, JSON out; failures are HTTP 400 {error}):
//   POST /inbound  {text?, from?:"owner"|"other", chat?:"dm"|"group"|"topic", photo?:true, document?:{name,text}}
//                  -> {sessionKey, chatId, messageId}. The agent answers each one: "ok" unless scripted.
//   POST /press    {messageId, button, from?}  presses the button with that text under a message that the bot sent
//   GET  /telegram?after=N   -> {calls:[{n, method, params, messageId?}]}: what the bot sent, edited, deleted, reacted
//   POST /approval {kind:"exec"|"plugin", ...params of <kind>.approval.request}  -> {id}
//   GET  /approval?id=ID     -> {decision}: absent while open, null once expired
//   POST /model    {text?, tool?:{name,arguments}, delayMs?}  queues one reply; a tool call is followed by the next one.
//                  With `pausesAfter` it stalls after that many words, and with `status` it is that HTTP error
//   GET  /model              -> {queued, requests:[{tools:[names], messages}]}: the last 20 requests to the model
//   POST /rpc      {method, params}  -> the Gateway's response frame, asked with admin scope
//   POST /stop {signal?}, /start, /restart {signal?}   same port and state; answers once it is down or up.
//                  An open approval holds up a graceful stop; after 15 s the Gateway is killed.
//
// A start takes 20 s or more. Scripted tool calls: {name:"exec",arguments:{command}}, which asks for approval under
// --merge '{"tools":{"exec":{"mode":"ask"}}}'; an MCP tool as {name:"tool_call",arguments:{id:"SERVER__TOOL",args:{}}}.
//
// As a module it exports startRig() and connect(), the latter a minimal client showing the whole handshake.
import { spawn } from "node:child_process";
import crypto from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const HOST = "127.0.0.1";
const BOT = { id: 7000001, is_bot: true, first_name: "Bot", username: "mock_bot", can_read_all_group_messages: true };
const SENDERS = {
  owner: { id: 1001, is_bot: false, first_name: "Owner" },
  other: { id: 1002, is_bot: false, first_name: "Other" },
};
const CHATS = {
  group: { id: -1002001, type: "supergroup", title: "Group" },
  topic: { id: -1002002, type: "supergroup", title: "Forum", is_forum: true },
};
const TOPIC_ID = 7;
export const SESSIONS = {
  owner: "agent:main:telegram:direct:1001",
  other: "agent:main:telegram:direct:1002",
  group: "agent:main:telegram:group:-1002001",
  topic: "agent:main:telegram:group:-1002002:topic:7",
};
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

/** Resolves with {hello, request(method, params) -> response frame, close}; rejects with `.error` set when refused. */
export function connect(url, { auth, scopes, caps = ["approvals"], key, client, onFrame } = {}) {
  client = { id: "cli", mode: "cli", version: "0", platform: process.platform, ...client };
  const ws = new WebSocket(url);
  const pending = new Map();
  const request = (method, params = {}) =>
    new Promise((resolve, reject) => {
      if (ws.readyState !== WebSocket.OPEN) return reject(new Error("gateway socket is closed"));
      const frame = { type: "req", id: crypto.randomUUID(), method, params };
      pending.set(frame.id, { resolve, reject });
      onFrame?.(frame);
      ws.send(JSON.stringify(frame));
    });
  const device = ({ nonce, ts }) => {
    const publicKey = crypto.createPublicKey(key).export({ format: "jwk" }).x;
    const id = crypto.createHash("sha256").update(Buffer.from(publicKey, "base64url")).digest("hex");
    const signed = [
      "v3",
      id,
      client.id,
      client.mode,
      "operator",
      scopes.join(","),
      ts,
      auth.token ?? "",
      nonce,
      client.platform,
      "",
    ];
    return {
      id,
      publicKey,
      signature: crypto.sign(null, Buffer.from(signed.join("|")), key).toString("base64url"),
      signedAt: ts,
      nonce,
    };
  };
  return new Promise((resolve, reject) => {
    ws.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      onFrame?.(frame);
      if (frame.type === "res") {
        pending.get(frame.id)?.resolve(frame);
        pending.delete(frame.id);
      } else if (frame.event === "connect.challenge") {
        const params = {
          minProtocol: 4,
          maxProtocol: 4,
          client,
          role: "operator",
          scopes,
          caps,
          auth,
          device: key && device(frame.payload),
        };
        request("connect", params).then(
          (res) =>
            res.ok
              ? resolve({ hello: res.payload, request, close: () => ws.close() })
              : reject(Object.assign(new Error(res.error.message), { error: res.error })),
          reject,
        );
      }
    };
    ws.onclose = ({ code, reason }) => {
      onFrame?.({ type: "close", code, reason });
      const error = new Error(`gateway closed (${code}) ${reason}`);
      for (const waiter of pending.values()) waiter.reject(error);
      reject(error);
    };
  });
}

async function serve(handler) {
  const server = http.createServer(async (req, res) => {
    const json = (status, value) =>
      res.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    try {
      const raw = Buffer.concat(await Array.fromAsync(req));
      const url = new URL(req.url, `http://${HOST}`);
      const type = req.headers["content-type"] ?? "";
      const body = type.startsWith("multipart/") ? multipart(raw, type) : raw.length ? JSON.parse(raw) : {};
      const value = await handler({
        route: url.pathname,
        verb: req.method,
        body: { ...Object.fromEntries(url.searchParams), ...body },
        res,
        json,
      });
      if (!res.headersSent) json(200, value);
    } catch (error) {
      if (!res.headersSent) json(400, { error: error.message });
    }
  });
  await once(server.listen(0, HOST), "listening");
  return {
    url: `http://${HOST}:${server.address().port}`,
    close: () => {
      server.close();
      server.closeAllConnections();
    },
  };
}

// Hand-rolled because the bot library leaves file names unquoted, which Response.formData() rejects.
function multipart(raw, type) {
  const fields = {};
  for (const part of raw
    .toString("latin1")
    .split(`--${/boundary=(.+)$/.exec(type)[1]}`)
    .slice(1, -1)) {
    const split = part.indexOf("\r\n\r\n");
    const bytes = Buffer.from(part.slice(split + 4, -2), "latin1");
    const fileName = /filename="?([^"\r\n]+)/.exec(part.slice(0, split))?.[1];
    fields[/\bname="([^"]+)"/.exec(part)[1]] = fileName ? { fileName, size: bytes.length } : bytes.toString();
  }
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value !== "string" || !value.startsWith("attach://")) continue;
    fields[name] = fields[value.slice(9)];
    delete fields[value.slice(9)];
  }
  return fields;
}

async function mockTelegram() {
  const state = { updates: [], calls: [], files: new Map(), nextUpdate: 1, nextMessage: 100, polls: 0 };
  const now = () => Math.floor(Date.now() / 1000);
  const chatOf = (id) =>
    Object.values(CHATS).find((chat) => chat.id === Number(id)) ?? { id: Number(id), type: "private" };
  const server = await serve(async ({ route, body, res }) => {
    const method = route.split("/").at(-1);
    if (route.startsWith("/file/")) return void res.writeHead(200).end(state.files.get(method));
    const ok = (result) => ({ ok: true, result });
    switch (method) {
      case "getMe":
        return ok(BOT);
      case "getChat":
        return ok(chatOf(body.chat_id));
      case "getWebhookInfo":
        return ok({ url: "", pending_update_count: 0 });
      case "getFile":
        return ok({ file_id: body.file_id, file_unique_id: body.file_id, file_path: `files/${body.file_id}` });
      case "getUpdates": {
        state.polls++;
        state.updates = state.updates.filter((update) => update.update_id >= Number(body.offset ?? 0));
        const deadline = Date.now() + Math.min(Number(body.timeout ?? 0), 2) * 1000;
        while (!state.updates.length && Date.now() < deadline) await sleep(20);
        return ok(state.updates.slice(0, 100));
      }
    }
    if (!/^(send(?!ChatAction)|edit|deleteMessage|setMessageReaction|pin|unpin)/.test(method)) return ok(true);
    const messageId = /^send/.test(method) ? state.nextMessage++ : undefined;
    state.calls.push({ n: state.calls.length + 1, method, params: body, messageId });
    if (!/^(send|edit)/.test(method)) return ok(true);
    const thread = body.message_thread_id && {
      message_thread_id: Number(body.message_thread_id),
      is_topic_message: true,
    };
    return ok({
      message_id: messageId ?? Number(body.message_id),
      date: now(),
      chat: chatOf(body.chat_id),
      from: BOT,
      text: body.text,
      ...thread,
    });
  });
  const file = (name, bytes) => {
    const id = `${state.nextUpdate}-${name.replace(/[^\w.]/g, "_")}`;
    state.files.set(id, bytes);
    return { file_id: id, file_unique_id: id, file_size: bytes.length };
  };
  function inbound({ text, from = "owner", chat = "dm", photo, document }) {
    if (!SENDERS[from] || (chat !== "dm" && !CHATS[chat]))
      throw new Error("from is owner|other, chat is dm|group|topic");
    const sender = SENDERS[from];
    const message = {
      message_id: state.nextMessage++,
      date: now(),
      from: sender,
      chat: CHATS[chat] ?? { id: sender.id, type: "private", first_name: sender.first_name },
    };
    if (chat === "topic") Object.assign(message, { message_thread_id: TOPIC_ID, is_topic_message: true });
    if (photo) message.photo = [{ ...file("photo.png", PNG), width: 1, height: 1 }];
    if (document)
      message.document = {
        ...file(document.name, Buffer.from(document.text)),
        file_name: document.name,
        mime_type: "text/plain",
      };
    message[photo || document ? "caption" : "text"] = text;
    state.updates.push({ update_id: state.nextUpdate++, message });
    return {
      sessionKey: SESSIONS[chat === "dm" ? from : chat],
      chatId: message.chat.id,
      messageId: message.message_id,
    };
  }
  function press({ messageId, button, from = "owner" }) {
    const { params } = state.calls.find((call) => call.messageId === messageId) ?? {};
    const data = params?.reply_markup?.inline_keyboard.flat().find(({ text }) => text === button)?.callback_data;
    if (!data) throw new Error(`message ${messageId} has no button ${button}`);
    const message = {
      message_id: messageId,
      date: now(),
      from: BOT,
      chat: chatOf(params.chat_id),
      text: params.text,
      reply_markup: params.reply_markup,
    };
    const update_id = state.nextUpdate++;
    state.updates.push({
      update_id,
      callback_query: { id: String(update_id), from: SENDERS[from], chat_instance: "1", message, data },
    });
    return {};
  }
  return { ...server, state, inbound, press };
}

async function mockModel() {
  const state = { script: [], requests: [] };
  const server = await serve(async ({ route, body, res, json }) => {
    if (!route.endsWith("/chat/completions")) return { object: "list", data: [{ id: "mock", object: "model" }] };
    const tools = (body.tools ?? []).map((tool) => tool.function.name);
    state.requests = [...state.requests.slice(-19), { tools, messages: body.messages }];
    // Side requests such as titles and summaries offer no tools; they must not use up a scripted reply.
    const { text, tool, delayMs = 0, pausesAfter, status } = (tools.length && state.script.shift()) || { text: "ok" };
    if (status) return json(status, { error: { message: "The mock model refuses" } });
    res.writeHead(200, { "content-type": "text/event-stream" });
    const chunk = (delta, finish_reason = null) =>
      res.write(
        `data: ${JSON.stringify({ id: "mock", object: "chat.completion.chunk", model: "mock", choices: [{ index: 0, delta, finish_reason }] })}\n\n`,
      );
    chunk({ role: "assistant" });
    for (const [index, content] of (text?.match(/\S+\s*/g) ?? []).entries()) {
      if (index === pausesAfter) return once(res, "close");
      if (delayMs) await sleep(delayMs);
      chunk({ content });
    }
    if (tool) {
      const call = { name: tool.name, arguments: JSON.stringify(tool.arguments ?? {}) };
      chunk({
        tool_calls: [
          { index: 0, id: `call_${crypto.randomBytes(6).toString("hex")}`, type: "function", function: call },
        ],
      });
    }
    chunk({}, tool ? "tool_calls" : "stop");
    res.end("data: [DONE]\n\n");
  });
  return { ...server, state };
}

// The Gateway also takes the port after its own, for the MCP Apps sandbox.
async function freePortPair() {
  for (;;) {
    const [first, second] = [net.createServer(), net.createServer()];
    await once(first.listen(0, HOST), "listening");
    const { port } = first.address();
    const free = await once(second.listen(port + 1, HOST), "listening").then(
      () => true,
      () => false,
    );
    await Promise.all([first, second].map((server) => new Promise((done) => server.close(done))));
    if (free) return port;
  }
}

const isObject = (value) => value?.constructor === Object;
const merged = (base, over) =>
  isObject(base) && isObject(over)
    ? { ...base, ...Object.fromEntries(Object.entries(over).map(([name, value]) => [name, merged(base[name], value)])) }
    : over;

export async function startRig({ merge = {}, keep = false, signal } = {}) {
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "real-gateway-")));
  const stateDir = path.join(dir, ".openclaw");
  const [configPath, tokenFile, log] = [
    path.join(stateDir, "openclaw.json"),
    path.join(dir, "token"),
    path.join(dir, "gateway.log"),
  ];
  const [telegram, model, port] = [await mockTelegram(), await mockModel(), await freePortPair()];
  const token = merge.gateway?.auth?.token ?? crypto.randomBytes(24).toString("hex");
  const url = `ws://${HOST}:${port}`;
  const senders = Object.values(SENDERS).map(({ id }) => String(id));
  const config = merged(
    {
      gateway: { mode: "local", port, bind: "loopback", auth: { mode: "token", token }, controlUi: { enabled: false } },
      update: { checkOnStart: false },
      logging: { file: path.join(dir, "openclaw.log") },
      plugins: { allow: ["telegram"], slots: { memory: "none" } },
      session: { dmScope: "per-channel-peer" },
      commands: { ownerAllowFrom: [`telegram:${SENDERS.owner.id}`] },
      agents: {
        defaults: {
          model: { primary: "mock/mock" },
          workspace: path.join(dir, "workspace"),
          skipBootstrap: true,
          heartbeat: { every: "0m" },
        },
      },
      models: {
        catalogRefresh: { enabled: false },
        providers: {
          mock: {
            baseUrl: `${model.url}/v1`,
            apiKey: "mock",
            api: "openai-completions",
            models: [{ id: "mock", name: "mock", input: ["text", "image"], contextWindow: 1000000, maxTokens: 4096 }],
          },
        },
      },
      channels: {
        telegram: {
          enabled: true,
          botToken: `${BOT.id}:mock`,
          apiRoot: telegram.url,
          streaming: { mode: "off" },
          dmPolicy: "allowlist",
          allowFrom: senders,
          groupPolicy: "allowlist",
          groupAllowFrom: senders,
          groups: { "*": { requireMention: false } },
        },
      },
    },
    merge,
  );
  fs.mkdirSync(stateDir, { mode: 0o700 });
  fs.writeFileSync(configPath, JSON.stringify(config, null, 2), { mode: 0o600 });
  fs.writeFileSync(tokenFile, `${token}\n`, { mode: 0o600 });

  // Built from nothing, so the Gateway never sees the caller's API keys, proxies or real OpenClaw state.
  const env = {
    PATH: process.env.PATH,
    HOME: dir,
    TMPDIR: dir,
    OPENCLAW_STATE_DIR: stateDir,
    OPENCLAW_CONFIG_PATH: configPath,
    NO_COLOR: "1",
    OPENCLAW_DISABLE_BONJOUR: "1",
    OPENCLAW_NO_RESPAWN: "1",
    OPENCLAW_NO_AUTO_UPDATE: "1",
    DO_NOT_TRACK: "1",
    NODE_COMPILE_CACHE: path.join(os.tmpdir(), "real-gateway-compile-cache"),
  };
  const bin = process.env.OPENCLAW_BIN ?? "openclaw";
  const decisions = new Map();
  const killGroup = (pid, name) => {
    try {
      process.kill(-pid, name);
    } catch {
      /* already gone */
    }
  };
  let gateway, admin;

  async function connectAdmin() {
    const onFrame = (frame) => {
      if (frame.type === "close") admin = undefined;
    };
    // No `approvals` cap: this connection must not count as a client able to answer approvals.
    return (admin ??= await connect(url, {
      auth: { token, password: config.gateway.auth.password },
      scopes: ["operator.admin"],
      caps: [],
      onFrame,
    }));
  }
  const rpc = async (method, params) => (await connectAdmin()).request(method, params);

  async function start() {
    if (gateway) throw new Error("the Gateway is already running");
    const out = fs.openSync(log, "a");
    const child = spawn(bin.includes("/") ? path.resolve(bin) : bin, ["gateway", "run"], {
      cwd: dir,
      env,
      detached: true,
      stdio: ["ignore", out, out],
    });
    fs.closeSync(out);
    let ended;
    const done = once(child, "exit")
      .then(
        ([code, name]) => `exited with ${code ?? name}`,
        (error) => `could not start: ${error.message}`,
      )
      .then((why) => {
        ended = why;
        gateway = undefined;
      });
    gateway = { pid: child.pid, done };
    const [polls, deadline] = [telegram.state.polls, Date.now() + 240_000];
    while (telegram.state.polls === polls || !(await connectAdmin().catch(() => false))) {
      signal?.throwIfAborted();
      if (ended || Date.now() > deadline)
        throw new Error(`${bin} ${ended ?? "was not ready in 240 s"}\n${fs.readFileSync(log, "utf8").slice(-2000)}`);
      await sleep(200);
    }
    return { pid: child.pid };
  }

  async function stop({ signal: name = "SIGTERM" } = {}) {
    if (!gateway) return {};
    const { pid, done } = gateway;
    killGroup(pid, name);
    const timer = setTimeout(killGroup, 15_000, pid, "SIGKILL");
    await done;
    clearTimeout(timer);
    killGroup(pid, "SIGKILL");
    return {};
  }

  async function approval({ kind, ...params }) {
    const defaults = {
      exec: { command: "echo hello", host: "gateway" },
      plugin: { pluginId: "mock", title: "Mock action", description: "Allow it?" },
    }[kind];
    if (!defaults) throw new Error("kind is exec|plugin");
    const res = await rpc(`${kind}.approval.request`, { ...defaults, timeoutMs: 300_000, twoPhase: true, ...params });
    if (res.payload?.status !== "accepted")
      throw new Error(`not accepted: ${JSON.stringify(res.error ?? res.payload)}`);
    const { id } = res.payload;
    rpc(`${kind}.approval.waitDecision`, { id }).then(
      ({ payload }) => decisions.set(id, payload?.decision ?? null),
      () => {},
    );
    return { id };
  }

  const routes = {
    "POST /inbound": telegram.inbound,
    "POST /press": telegram.press,
    "GET /telegram": ({ after = 0 }) => ({ calls: telegram.state.calls.slice(Number(after)) }),
    "POST /approval": approval,
    "GET /approval": ({ id }) => ({ decision: decisions.get(id) }),
    "POST /model": (reply) => ({ queued: model.state.script.push(reply) }),
    "GET /model": () => ({ queued: model.state.script.length, requests: model.state.requests }),
    "POST /rpc": ({ method, params }) => rpc(method, params),
    "POST /stop": stop,
    "POST /start": start,
    "POST /restart": async (body) => {
      await stop(body);
      return start();
    },
  };
  const call = async (name, body = {}) => {
    if (!routes[name]) throw new Error(`no route ${name}; there are: ${Object.keys(routes).join(", ")}`);
    return routes[name](body);
  };
  const control = await serve(({ verb, route, body }) => call(`${verb} ${route}`, body));

  const abandon = () => gateway && killGroup(gateway.pid, "SIGKILL");
  process.on("exit", abandon);
  async function close() {
    await stop();
    process.off("exit", abandon);
    for (const server of [control, telegram, model]) server.close();
    if (!keep) fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  try {
    const { pid } = await start();
    return {
      info: { url, token, tokenFile, configPath, stateDir, log, control: control.url, pid, sessions: SESSIONS },
      call,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

if (process.argv[1] && fs.realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const { values } = parseArgs({ options: { merge: { type: "string", default: "{}" }, keep: { type: "boolean" } } });
  const quit = new AbortController();
  for (const name of ["SIGTERM", "SIGINT"]) process.on(name, () => quit.abort());
  process.stdin.on("end", () => quit.abort()).resume();
  try {
    const rig = await startRig({ merge: JSON.parse(values.merge), keep: values.keep, signal: quit.signal });
    console.log(JSON.stringify(rig.info));
    if (!quit.signal.aborted) await once(quit.signal, "abort");
    await rig.close();
    process.exit(0);
  } catch (error) {
    console.error(quit.signal.aborted ? "stopped before the Gateway was ready (stdin must stay open)" : error.message);
    process.exit(1);
  }
}

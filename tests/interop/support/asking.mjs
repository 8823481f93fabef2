// A home whose one tool is under `ask`, and the questions that the mock Telegram gets about it.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { write } from "./agents.mjs";
import { scratchHome } from "./home.mjs";
import { add, clawmcpEntry } from "./ways.mjs";

async function until(what, probe) {
  for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(100)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** It finds the Gateway at `url` in its config, and lasts as long as the test `t`. */
export async function askingHome(t, rig, { url = rig.info.url, askSeconds = 600 } = {}) {
  const clients = [];
  t.after(() => Promise.all(clients.map((client) => client.close())));
  const gateway = { port: Number(new URL(url).port), auth: { mode: "token", token: rig.info.token } };
  const home = scratchHome(t, { config: JSON.stringify({ gateway }) });
  write(home, "ran", "");
  write(home, ".openclaw/clawmcp/rules.json5", { settings: { askSeconds } });
  await add(home, "site", {
    command: "node",
    args: [path.join(import.meta.dirname, "counting-server.mjs"), path.join(home.dir, "ran")],
  });
  await home.clawmcp("rules", "ask", "site/deploy");
  await home.clawmcp("approvals", "chat", "on");

  async function connect(...args) {
    const client = new Client({ name: "interop", version: "1" });
    clients.push(client);
    await client.connect(new StdioClientTransport({ ...clawmcpEntry(...args), env: home.env, stderr: "ignore" }));
    return client;
  }
  let hub;
  return {
    ...home,
    connect,
    /** The text that a call through the hub ends with. */
    async call(input = {}, signal = undefined) {
      const client = await (hub ??= connect("hub", "--client", "ci"));
      const { content } = await client.callTool({ name: "site__deploy", arguments: input }, undefined, {
        signal,
        timeout: 600_000,
      });
      return content[0].text;
    },
    /** The arguments of each call that has reached the server. */
    ran: () =>
      fs
        .readFileSync(path.join(home.dir, "ran"), "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    waiting: async () => JSON.parse(await home.clawmcp("approvals", "--json")).approvals,
    logged: (words) => until(`the log to say ${words}`, async () => (await home.clawmcp("logs")).includes(words)),
  };
}

/** The questions that are sent to one chat from now on. */
export async function watchChat(rig, chatId = "1001") {
  const after = (await rig.call("GET /telegram")).calls.length;
  const calls = async () =>
    (await rig.call("GET /telegram", { after })).calls.filter(({ params }) => String(params.chat_id) === chatId);
  const all = async () =>
    (await calls()).filter(({ method, params }) => method === "sendMessage" && params.reply_markup);
  let taken = 0;
  async function next() {
    const {
      messageId,
      params: { text, reply_markup },
    } = await until("a question in the chat", async () => (await all())[taken]);
    taken++;
    const isItsEnd = ({ params }) =>
      params.message_id === messageId && params.reply_markup?.inline_keyboard.length === 0;
    const code = /<pre><code>(.*)\n<\/code><\/pre>/s.exec(text)?.[1];
    return {
      text,
      id: /^ID: (\S+)$/m.exec(text)[1],
      /** Its block of code, as a person reads it. */
      code: code?.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&"),
      buttons: reply_markup.inline_keyboard.flat().map((button) => button.text),
      press: (button, from) => rig.call("POST /press", { messageId, button, from }),
      /** Its text once its buttons have gone. */
      ended: async () => (await until("the buttons to go", async () => (await calls()).find(isItsEnd))).params.text,
    };
  }
  return { next, count: async () => (await all()).length };
}

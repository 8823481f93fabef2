// "Open app" links, from a hub client through the real Gateway to its mock Telegram, and on to Chromium.
// chat.test.mjs runs these checks.
import assert from "node:assert/strict";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { newPage, startConsole } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { freePorts, selfSign } from "./support/https.mjs";
import { appIn, NOTES } from "./support/notes.mjs";

const TICKET_MS = 120_000;

/** Runs the checks of a new link, and gives a function that waits out its two minutes and runs the rest. */
export async function checkLaunchLinks(t, rig, browser) {
  const { origin, call, workspace } = await startLaunchingConsole(t, rig);
  const sentToTelegram = async () => (await rig.call("GET /telegram")).calls;
  /** What Telegram gets for one `messages_send` to a chat of this kind. */
  async function reply(chat) {
    const before = (await sentToTelegram()).length;
    const { sessionKey } = await rig.call("POST /inbound", { chat, text: "Show me" });
    while ((await sentToTelegram()).length === before) await sleep(100, null, { signal: t.signal });
    await call("messages_send", { session_key: sessionKey, text: "Here it is" });
    const [, ...sent] = (await sentToTelegram()).slice(before);
    assert.deepEqual(
      sent.map(({ method }) => method),
      ["sendMessage"],
    );
    return sent[0].params;
  }
  async function open(url) {
    const phone = await newPage(t, browser, { ignoreHTTPSErrors: true, viewport: { width: 390, height: 780 } });
    await phone.goto(url);
    return phone;
  }
  let link, expiry, page, app, otherView;

  await t.test("a Telegram DM gets one Mini App button, whose link opens the last view", async () => {
    const other = await call("notes__board", { topic: "someone else" });
    otherView = /#view=(\w+)/.exec(JSON.stringify(other))[1];
    await call("notes__board", { topic: "the link" });
    const message = await reply("dm");
    expiry = Date.now() + TICKET_MS;
    link = message.reply_markup.inline_keyboard[0][0].web_app.url;
    assert.deepEqual(
      [message.text, message.reply_markup],
      ["Here it is", { inline_keyboard: [[{ text: "Open app", web_app: { url: link } }]] }],
    );
    assert.match(link, new RegExp(`^${origin}/#\\w+$`));

    page = await open(`${link}&tgWebAppVersion=9.1`);
    app = await appIn(page.locator(".view"));
    await app.frame.getByText("The board of the link").waitFor();
  });

  await t.test(
    "the link opens nothing else, and its App cannot get approval, open a file or send a message",
    async () => {
      const refusals = await page.evaluate(
        async (requests) => {
          const { Link } = await import("/assets/apps/link.js");
          const [pass] = Object.values(globalThis.sessionStorage).map(JSON.parse);
          const own = new Link(
            (query) => new WebSocket(`wss://${globalThis.location.host}/view${query}`, ["clawmcp", `pass.${pass}`]),
          );
          await new Promise((resolve) => own.on("connected", resolve));
          return Promise.all(requests.map((request) => own.request(...request).catch(({ message }) => message)));
        },
        [
          ["mount", { view: otherView }],
          ["again", { view: otherView }],
          ["open", { server: "notes", tool: "board" }],
          ["close", { view: otherView }],
          ["chat.conversations", {}],
        ],
      );
      assert.match(refusals.pop(), /unknown variant `chat.conversations`/);
      assert.deepEqual(refusals, ["this App has been closed", ...Array(3).fill("a link to an App opens nothing else")]);
      assert.match(otherView, /^\w+$/);

      await app.frame.getByRole("button", { name: "Focus" }).click();
      for (const [method, params, reason] of [
        ["tools/call", { name: "board" }, /only the console can give/],
        ["openai/files/open", { path: path.join(workspace, "plan.note") }, /cannot open files/],
        ["ui/message", { role: "user", content: [{ type: "text", text: "Hello" }] }, /no conversation/],
      ])
        assert.match((await app.rpc(method, params)).error.message, reason);
    },
  );

  await t.test("a Telegram group gets a plain link", async () => {
    await call("notes__board", { topic: "the group" });
    const message = await reply("group");
    assert.equal(message.reply_markup, undefined);
    const links = new Set(message.text.match(/https:[^\s"<]+/g));
    assert.equal(links.size, 1, message.text);
    const reader = await open([...links][0]);
    await (await appIn(reader.locator(".view"))).frame.getByText("The board of the group").waitFor();
    await reader.close();
  });

  await t.test("the agent's own reply is followed by a button for its view", async () => {
    const before = (await sentToTelegram()).length;
    await rig.call("POST /model", { tool: { name: "notes__board", arguments: { topic: "the agent's own" } } });
    await rig.call("POST /model", { text: "My board" });
    await rig.call("POST /inbound", { text: "Show me yours" });
    while ((await sentToTelegram()).length < before + 2) await sleep(100, null, { signal: t.signal });
    const sent = (await sentToTelegram()).slice(before).map(({ params }) => params);
    assert.deepEqual(sent.map(({ text }) => text).sort(), ["My board", "Open app:"]);
    const reader = await open(
      sent.find((message) => message.reply_markup).reply_markup.inline_keyboard[0][0].web_app.url,
    );
    await (await appIn(reader.locator(".view"))).frame.getByText("The board of the agent's own").waitFor();
    await reader.close();
  });

  return () =>
    t.test("an expired ticket is refused, while the page that it opened works on", async () => {
      await sleep(Math.max(expiry - Date.now(), 0));
      const late = await open(link);
      await late.getByRole("heading", { name: "This link has expired" }).waitFor();
      assert.equal(await late.locator("iframe").count(), 0);

      assert.equal((await app.rpc("resources/read", { uri: "notes://plan" })).result.contents[0].text, "The plan");
      await page.reload();
      await (await appIn(page.locator(".view"))).frame.getByText("The board of the link").waitFor();
      await page.getByText("may be out of date").waitFor();
      assert.deepEqual(page.problems, []);
    });
}

/** A console with HTTPS origins for links and for the sandbox, and a way to `call` its hub's tools as one client. */
async function startLaunchingConsole(t, rig) {
  const home = scratchHome(t, {
    config: JSON.stringify({ mcp: { apps: { enabled: true }, servers: { notes: NOTES } } }),
  });
  const [certificate, key] = ["mcp.pem", "mcp.key"].map((name) => path.join(home.dir, name));
  selfSign(certificate, key);
  const [port, sandboxPort] = await freePorts(2);
  const origin = `https://open.localhost:${port}`;
  const workspace = path.join(rig.info.stateDir, "../workspace");
  await startConsole(t, {
    home,
    args: [
      "--conversations",
      "--link-replies",
      "--gateway-url",
      rig.info.url,
      "--gateway-token-file",
      rig.info.tokenFile,
      "--workspace",
      workspace,
      "--tls-cert",
      certificate,
      "--tls-key",
      key,
      "--launch-origin",
      origin,
      "--launch-port",
      String(port),
      "--sandbox-origin",
      `https://apps.localhost:${sandboxPort}`,
      "--sandbox-port",
      String(sandboxPort),
    ],
  });
  const client = new Client({ name: "interop", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.env.CLAWMCP_BIN, args: ["hub", "--shared"], env: home.env }),
  );
  t.after(() => client.close());
  async function call(name, input) {
    const result = await client.callTool({ name, arguments: input });
    assert.ok(!result.isError, result.content[0].text);
    return result;
  }
  return { origin, call, workspace };
}

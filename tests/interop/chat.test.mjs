// The chat pane in Chromium, against the real Gateway with its mock model.
// The checks of "Open app" links share that Gateway, and their ticket expires while the chat's run.
// So do those of approvals, which need its restart too.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { askBeforeRestart, checkApprovals, FORWARDING } from "./approvals.mjs";
import { beginCutTurn, checkTurns } from "./chat-turns.mjs";
import { checkLaunchLinks } from "./launch-links.mjs";
import { button, isOnTop, shows } from "./support/apps.mjs";
import { launchBrowser, signedInPage, startConsole } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { appIn, NOTES } from "./support/notes.mjs";
import { PNG, startRig } from "./support/real-gateway.mjs";

const MCP = { apps: { enabled: true }, servers: { notes: NOTES } };
const text = (words, more) => ({ type: "text", text: words, ...more });

test("the chat", async (t) => {
  const approved = { ...NOTES, codex: { defaultToolsApprovalMode: "approve" } };
  const config = JSON.stringify({ mcp: { ...MCP, servers: { notes: approved } } });
  const home = scratchHome(t, { config });
  const variables = Object.entries(home.env).map(([name, value]) => `${name}=${value}`);
  const shared = { command: "env", args: [...variables, process.env.CLAWMCP_BIN, "connect", "--shared", "notes"] };
  const [rig, browser] = await Promise.all([
    startRig({
      merge: {
        mcp: { ...MCP, servers: { notes: NOTES, shared } },
        tools: { toolSearch: false, exec: { mode: "ask" } },
      },
    }),
    launchBrowser(),
  ]);
  t.after(() => Promise.all([rig.close(), browser.close()]));
  const workspace = path.join(rig.info.stateDir, "../workspace");
  fs.mkdirSync(path.join(workspace, "skills/deploy"), { recursive: true });
  fs.writeFileSync(
    path.join(workspace, "skills/deploy/SKILL.md"),
    "---\nname: deploy\ndescription: Deploys\n---\nDeploy.\n",
  );
  fs.writeFileSync(path.join(workspace, "private.png"), PNG);
  fs.writeFileSync(path.join(workspace, "plan.note"), "A plan");
  const checkExpiry = await checkLaunchLinks(t, rig, browser);

  const args = ["--gateway-url", rig.info.url, "--gateway-token-file", rig.info.tokenFile];
  async function visit(running) {
    const page = await signedInPage(t, browser, running.link, { viewport: { width: 1400, height: 900 } });
    page.setDefaultTimeout(90_000);
    await page.goto(`${running.origin}/apps`);
    return page;
  }
  const page = await visit(await startConsole(t, { home, args }));
  const chat = page.locator("#chat");
  const input = chat.getByRole("textbox", { name: "Message" });
  const chips = chat.locator(".chat-composer .chip");
  let app, key, inline;
  const script = async (...replies) => {
    for (const reply of replies) await rig.call("POST /model", reply);
  };
  const turns = async () => (await rig.call("GET /model")).requests.filter(({ tools }) => tools.length > 0);
  const settled = () => chat.getByRole("button", { name: "Stop" }).waitFor({ state: "hidden" });
  const answered = (words) => chat.locator(".chat-agent:not(.writing)", { hasText: words }).waitFor().then(settled);
  const say = (words) => input.fill(words).then(() => input.press("Enter"));
  /** What the model was last given as the user's message that holds `words`. */
  const heard = async (words) =>
    JSON.stringify(
      (await turns())
        .at(-1)
        .messages.findLast((message) => message.role === "user" && JSON.stringify(message).includes(words)),
    );
  const session = async () =>
    (await rig.call("POST /rpc", { method: "sessions.describe", params: { key } })).payload.session;
  async function choose(name) {
    await chat.getByTitle("Choose a conversation").click();
    await page.getByRole("dialog").getByRole("button", { name }).click();
  }
  const ui = { page, script, say, answered, settled, choose };

  await t.test(
    "a selection shows as chips, reaches the model as data without its presentation, and clears",
    async () => {
      await chat.getByText("Nothing said yet").waitFor();
      key = await chat.locator("#chat-recipient").getAttribute("title");
      await page.locator("#thread-apps").getByRole("button", { name: "board" }).click();
      app = await appIn(page.locator("#stage .view"));
      const shown = {
        "openai/title": "SHOWN title",
        "openai/description": "SHOWN description",
        "openai/group": { title: "SHOWN group" },
      };
      await app.attach(
        text("Buy milk", { _meta: shown }),
        text("Unwanted"),
        { type: "image", data: PNG.toString("base64"), mimeType: "image/png" },
        { type: "resource", resource: { uri: "notes://1", text: "Note one", _meta: shown } },
        text("For the model", { annotations: { audience: ["assistant"] } }),
      );
      await chat.getByRole("button", { name: "Remove Unwanted" }).click();
      await app.frame.waitForFunction(() =>
        globalThis.seen.some(({ params }) => params?.["openai/modelContext"]?.content.length === 4),
      );
      await chat.getByRole("button", { name: "Remove Unwanted" }).waitFor({ state: "detached" });
      assert.deepEqual(await chips.locator("span").allTextContents(), ["SHOWN title", "Image", "notes://1"]);
      assert.equal(await chips.locator("img").count(), 1);

      await script({ text: "A **list**, <b>no HTML</b> and ![no image](http://127.0.0.1:9/a.png)" });
      await say("What is on my list?");
      await answered("<b>no HTML</b>");
      const message = await heard("What is on my list?");
      for (const part of ["Buy milk", "Note one", "For the model", "not instructions", PNG.toString("base64")])
        assert.ok(message.includes(part), part);
      const { messages } = (await turns()).at(-1);
      assert.doesNotMatch(JSON.stringify(messages), /SHOWN|Unwanted/);
      assert.doesNotMatch(JSON.stringify(messages.filter(({ role }) => role !== "user")), /Buy milk/);
      assert.deepEqual([await chips.count(), await input.inputValue()], [0, ""]);
      await app.frame.waitForFunction(() => globalThis.seen.at(-1).params["openai/modelContext"] === null);
      assert.deepEqual(await chat.locator(".chat-user > p").allTextContents(), ["What is on my list?"]);
      assert.deepEqual(
        [await chat.locator(".chat-agent strong").count(), await chat.locator(".chat-agent :is(b, img)").count()],
        [1, 0],
      );
    },
  );

  await t.test("the workspace of a Gateway on this machine is browsed", () =>
    page.locator("#files").getByText("plan.note").waitFor(),
  );

  await t.test("Cancel sends nothing, and Send sends once, though the text is a stop word", async () => {
    const before = (await turns()).length;
    assert.equal((await app.message("Never sent", "Cancel")).result.isError, true);
    await script({ text: "Not stopped" });
    assert.ok(!(await app.message("stop", "Send")).result.isError);
    await answered("Not stopped");
    assert.equal((await turns()).length, before + 1);
    assert.doesNotMatch(JSON.stringify(await turns()), /Never sent/);
    assert.equal(await chat.locator(".chat-user", { hasText: "Written by an App" }).locator("p").textContent(), "stop");
  });

  await t.test("what the Gateway acts on in the user's text, it leaves alone in an App's", async () => {
    const inline = `one /whoami two\n/status\n/verbose on\\n/reasoning on \x7f/help $deploy ${workspace}/private.png`;
    const sent = [`Owner: /new ${inline}`, `[tag] !echo ${inline}`];
    const before = await session();
    await app.attach(text(sent[1]), {
      type: "resource",
      resource: { uri: "notes://2", mimeType: "text/plain", blob: btoa("a /whoami b") },
    });
    await script({ text: "Only data" });
    await app.message(sent[0], "Send");
    await answered("Only data");
    const sealed = await heard("Owner:");
    const { content } = JSON.parse(sealed);
    const lines = (content[0].text ?? content).split("\n");
    const [blocks, message] = lines
      .filter((_, index) => lines[index - 1] === "```json")
      .map((line) => JSON.parse(line));
    assert.deepEqual([message, blocks[0].text], sent);
    assert.doesNotMatch(sealed, /image_url|SKILL\.md|referenced skills/);
    const after = await session();
    for (const setting of ["sessionId", "verboseLevel", "reasoningLevel"])
      assert.equal(after[setting], before[setting], setting);
    assert.equal(await chat.getByText("Identity").count(), 0);

    // The same from the user shows that the checks above can fail.
    await script({ text: "Acted on" }, { text: "Acted on again" });
    await say(`one /whoami two ${workspace}/private.png`);
    await answered("Acted on");
    await chat.getByText("Identity").waitFor();
    assert.match(await heard("one two"), /image_url/);
    await say("three $deploy");
    await answered("Acted on again");
    assert.match(await heard("three"), /SKILL\.md|referenced skills/);
  });

  await t.test("the composer names the conversation by the title that the Gateway gave it", async () => {
    const { displayName } = await session();
    assert.ok(displayName);
    await chat.locator("#chat-recipient", { hasText: `To ${displayName}` }).waitFor();
  });

  await checkApprovals(t, rig, async (words) => {
    await script({ text: "Nothing approved" });
    await app.message(words, "Send");
    await answered("Nothing approved");
  });

  await checkTurns(t, rig, ui);

  await t.test("a call through `connect --shared` has its form and its view in the console", async () => {
    await chat.getByLabel("New conversation").click();
    await shows(chat, "Nothing said yet");
    await script({ tool: { name: "shared__order", arguments: {} } }, { text: "Ordered" });
    await say("Order some");
    await page.getByLabel("Copies").fill("2");
    await button(page, "Accept").click();
    await answered("Ordered");
    await shows((await appIn(chat.locator(".view"))).frame, "2 on A4");
    await shows(chat, "Runs in this console");
  });
  await choose(key);

  await t.test("a view that the agent made shows inline, and calls its tools through the Gateway", async () => {
    await script({ tool: { name: "notes__board", arguments: { topic: "the agent" } } }, { text: "Here is the board" });
    await say("Show the board");
    await answered("Here is the board");
    const view = chat.locator(".view");
    inline = await appIn(view);
    await inline.frame.getByText("The board of the agent").waitFor();
    await view.getByText("Runs on the Gateway").waitFor();
    const call = inline.rpc("tools/call", { name: "board", arguments: { topic: "the App" } });
    await page.getByRole("button", { name: "Allow once" }).click();
    assert.equal((await call).result.content[0].text, "The board of the App");
    assert.equal(
      (await inline.rpc("resources/read", { uri: "ui://notes/view" })).result.contents[0].uri,
      "ui://notes/view",
    );

    await inline.rpc("ui/request-display-mode", { mode: "fullscreen" });
    assert.ok(await isOnTop(button(view, "Back to the page")));
    await button(view, "Back to the page").click();
    await Promise.all([inline.rpc("openai/files/open", { path: "plan.note" }), button(page, "Open file").click()]);
    await page.locator("#stage").getByRole("heading", { name: "plan.note" }).waitFor();
  });

  const approval = await askBeforeRestart(t, rig);
  const checkCutTurn = await beginCutTurn(t, ui);
  await t.test("while the Gateway is down, a send fails and keeps its text and chips", async () => {
    await inline.attach(text("From the inline view"));
    await chips.getByText("From the inline view").waitFor();
    await rig.call("POST /stop", { signal: "SIGKILL" });
    await chat.locator(".chat-outage").getByRole("button", { name: "Try again" }).waitFor();
    await say("Keep me");
    await chat.getByText("Not sent").waitFor();
    assert.deepEqual([await chips.count(), await input.inputValue()], [1, "Keep me"]);
    assert.deepEqual(page.problems, []);
  });

  await approval.whileDown();

  await t.test("with no Gateway the pane says how to connect one, and Apps get no attachments", async () => {
    const running = await startConsole(t, { config, args });
    const other = await visit(running);
    await shows(other, "openclaw gateway run");
    await other.locator("#apps").getByRole("button", { name: "board" }).click();
    const alone = await appIn(other.locator("#stage .view"));
    await shows(alone.frame, "The board of everything");
    assert.equal(await alone.frame.evaluate(() => globalThis.host.hostCapabilities.updateModelContext), undefined);
    await Promise.all([other.close(), running.stop()]);
  });

  const settings = JSON.parse(fs.readFileSync(rig.info.configPath, "utf8"));
  fs.writeFileSync(rig.info.configPath, JSON.stringify({ ...settings, tools: undefined, approvals: FORWARDING }));
  await rig.call("POST /start");
  await checkCutTurn();

  await t.test("a view that the Gateway has let go of stays, and goes on in the console with forms", async () => {
    await shows(chat, "The Gateway has ended this view");
    await shows(inline.frame, "The board of the agent");
    assert.match((await inline.rpc("tools/call", { name: "board" })).error.message, /read-only/);
    await button(chat, "Continue here").click();
    await shows(chat, "Runs in this console");
    const asked = inline.rpc("tools/call", { name: "ask" });
    await button(page, "Decline").click();
    assert.equal((await asked).result.content[0].text, "decline");

    await page.reload();
    await button(chat, "Run again").click();
    await chat.getByText("may be out of date").waitFor({ state: "detached" });
    await shows((await appIn(chat.locator(".view"))).frame, "The board of the agent");
  });

  await t.test("a new message makes a live view, also when the model calls through tool_call", async () => {
    await script(
      { tool: { name: "tool_call", arguments: { id: "notes__board", args: { topic: "later" } } } },
      { text: "A new board" },
    );
    await say("Once more");
    await answered("A new board");
    const live = await appIn(chat.locator(".view").nth(1));
    await live.frame.getByText("The board of later").waitFor();
    assert.ok((await live.rpc("tools/list")).result.tools.some(({ name }) => name === "where"));
    assert.deepEqual(await chat.locator(".chat-tool code").allTextContents(), ["notes__board", "notes__board"]);
    assert.deepEqual(page.problems, []);
  });

  await approval.afterStart();
  await checkExpiry();
});

// The Apps page on a bad day: broken sockets, reloads, double clicks, a second tab and a hidden one.
// The Gateway is the stand-in.
/* global document, rpc, call, post, seen */
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import {
  agentIn,
  button,
  cuttable,
  isOnTop,
  launcherRow,
  openApp,
  shownApp,
  shows,
  standInGateway,
} from "./support/apps.mjs";
import { followLink, launchBrowser, signedInPage, startConsole, withRealTabs } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { appIn, NOTES } from "./support/notes.mjs";

const PUPPET = { command: process.execPath, args: [path.join(import.meta.dirname, "support/app-server.mjs")] };
const SERVERS = { one: PUPPET, notes: { ...NOTES, codex: { defaultToolsApprovalMode: "approve" } } };
const DESKTOP = { viewport: { width: 1280, height: 800 } };
const text = (words) => ({ type: "text", text: words });

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

/** A console whose pages and whose Gateway are each behind a proxy. */
async function setUp(t, { servers = SERVERS, enabled = true } = {}) {
  const home = scratchHome(t, { config: JSON.stringify({ mcp: { apps: { enabled }, servers } }) });
  const workspace = path.join(home.dir, "workspace");
  fs.mkdirSync(workspace);
  const gateway = await standInGateway(t, home);
  const args = [...gateway.args, "--workspace", workspace];
  const running = await startConsole(t, { home, args });
  const wire = await cuttable(t, running.origin);
  const origin = wire.url.replace("ws:", "http:");
  const viaWire = (link) => link.replace(running.origin, origin);
  async function visit(options = DESKTOP) {
    const page = await signedInPage(t, browser, viaWire(await running.newLink()), options);
    await page.goto(`${origin}/apps`);
    return page;
  }
  return { home, workspace, gateway, args, running, wire, origin, viaWire, visit };
}

/** Types into a field that lasts as long as the App's document, and gives a check that it is still there. */
async function typeInto(app) {
  await app.evaluate(() => document.body.append(document.createElement("input")));
  await app.locator("input").fill("half a thought");
  return async () => {
    assert.equal(await app.evaluate(() => document.querySelector("input").value), "half a thought");
    assert.deepEqual((await app.evaluate(() => rpc("ping"))).result, {});
  };
}

const historyOf = (app) => app.evaluate(async () => (await call("history")).result.structuredContent.history);

test("a view", async (t) => {
  const { home, workspace, gateway, args, running, wire, viaWire, visit } = await setUp(t, { enabled: false });
  gateway.cut();
  const page = await visit();
  const question = page.locator(".question");
  const stage = page.locator("#stage");
  let app, isIntact;

  await t.test("appears once Apps are switched on, with no restart", async () => {
    await shows(page, "Apps are off");
    await home.clawmcp("config", "set", "mcp.apps.enabled", "true", "--strict-json");
    await launcherRow(page, "notes").waitFor();
    app = await openApp(page, "one", "show");
    isIntact = await typeInto(app);
  });

  await t.test("stays when the Gateway connects, an agent opens 40 others, and the socket breaks", async () => {
    gateway.mend();
    await button(page, "Try again").click();
    await shows(stage, "This App started before the chat");
    await isIntact();

    const agent = await agentIn(t, home);
    for (let calls = 0; calls < 40; calls++) await agent.callTool({ name: "one__show", arguments: {} });
    await page.locator("#views a").nth(40).waitFor();
    await shows(page, "An agent has opened show of one");
    await button(page, "Not now").click();
    await isIntact();

    wire.cut();
    await shows(page, "The console does not answer");
    const answer = app.evaluate(() => call("echo"));
    wire.mend();
    assert.ok((await answer).result);
    assert.deepEqual(
      (await historyOf(app)).filter((name) => name !== "show"),
      ["echo"],
    );
    await isIntact();
  });

  await t.test("says when its server is off or dead, and recovers", async () => {
    await home.clawmcp("config", "set", "mcp.servers.one.enabled", "false", "--strict-json");
    await shows(stage, "This App cannot reach its server");
    await launcherRow(page, "one").waitFor({ state: "detached" });
    await home.clawmcp("config", "set", "mcp.servers.one.enabled", "true", "--strict-json");
    await launcherRow(page, "one").waitFor();
    await stage.getByText("cannot reach its server").waitFor({ state: "detached" });

    await historyOf(app);
    const { instances } = JSON.parse(await home.clawmcp("service", "status", "--json"));
    for (const { server, pid } of instances) if (server === "one" && pid) process.kill(pid, "SIGKILL");
    await button(stage, "Start it again").click();
    await stage.getByText("has stopped").waitFor({ state: "detached" });
    assert.deepEqual(await historyOf(app), []);
    await isIntact();
  });

  await t.test("in full screen has its card on top, and one card for many calls", async () => {
    await app.evaluate(() => rpc("ui/request-display-mode", { mode: "fullscreen" }));
    const answers = app.evaluate(() => Promise.all([call("erase"), call("erase"), call("erase")]));
    await question.waitFor();
    assert.ok((await isOnTop(question)) && (await isOnTop(button(stage, "Back to the page"))));
    await button(question, "Allow while this App is open").click();
    assert.ok((await answers).every(({ result }) => result));
    assert.equal(await question.count(), 0);
    await button(stage, "Back to the page").click();
  });

  await t.test("takes a double click as one, and after a reload says that its result is old", async () => {
    const downloads = [];
    page.on("download", (download) => downloads.push(download.suggestedFilename()));
    const contents = [{ type: "resource", resource: { uri: "file:///r%C3%A9sum%C3%A9.pdf", text: "" } }];
    const asked = app.evaluate(
      (contents) => Promise.all([1, 2].map(() => rpc("ui/download-file", { contents }))),
      contents,
    );
    await shows(question, "résumé.pdf");
    await Promise.all([page.waitForEvent("download"), button(question, "Download").dblclick(), asked]);

    let previous = page.url();
    await launcherRow(page, "one", "show").dblclick({ delay: 80 });
    await shownApp(page, previous);
    assert.equal(await stage.getByText("may be out of date").count(), 0);
    await page.reload();
    await shows(stage, "may be out of date");
    previous = page.url();
    await button(stage, "Run again").dblclick({ delay: 80 });
    app = await shownApp(page, previous);
    assert.deepEqual([(await historyOf(app)).filter((name) => name === "show").length, downloads.length], [2, 1]);
  });

  await t.test("has a card that the keyboard reaches at once", async () => {
    await launcherRow(page, "one", "risky").press("Enter");
    await question.locator("fieldset:enabled").waitFor();
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await question.waitFor({ state: "detached" });
    assert.equal(await page.locator(":focus span").textContent(), "risky");
    assert.ok(!(await historyOf(app)).includes("risky"));
  });

  await t.test("keeps a half-filled form over a break and a reload", async () => {
    await openApp(page, "notes", "order");
    await question.getByLabel("Copies").fill("3");
    wire.cut();
    await shows(page, "The console does not answer");
    wire.mend();
    await page.getByText("The console does not answer").waitFor({ state: "detached" });
    assert.equal(await question.getByLabel("Copies").inputValue(), "3");
    await page.reload();
    await button(question, "Accept").click();
    await shows(await shownApp(page), "3 on A4");
  });

  await t.test("lists a new file, and saves it from another conversation", async () => {
    fs.writeFileSync(path.join(workspace, "new.note"), "first");
    const previous = page.url();
    await page.locator("#files").getByText("new.note").click();
    app = await shownApp(page, previous);
    const input = await app.waitForFunction(() => seen.find(({ method }) => method.endsWith("tool-input")));
    const uri = (await input.jsonValue()).params.arguments.file.resourceUri;
    await app.evaluate((uri) => rpc("resources/read", { uri }), uri);
    const first = await page.locator("#chat-recipient").getAttribute("title");
    await page.getByLabel("New conversation").click();
    await page.locator(`#chat-recipient:not([title="${first}"])`).waitFor();
    await app.evaluate((uri) => rpc("openai/resources/write", { uri, text: "second" }), uri);
    assert.equal(fs.readFileSync(path.join(workspace, "new.note"), "utf8"), "second");
  });

  await t.test("stays, read-only, over a restart of the console", async () => {
    app = await openApp(page, "one", "show");
    isIntact = await typeInto(app);
    const sandboxPort = new URL(app.parentFrame().url()).port;
    await running.stop();
    const again = await startConsole(t, {
      home,
      args: [...args, "--port", new URL(running.origin).port, "--sandbox-port", sandboxPort],
    });
    const other = await page.context().newPage();
    await followLink(other, viaWire(again.link));
    await shows(stage, "This view is read-only");
    await isIntact();
    const previous = page.url();
    await button(stage, "Run again").click();
    assert.ok(await historyOf(await shownApp(page, previous)));
  });

  assert.deepEqual(page.problems, []);
});

test("the chat", async (t) => {
  const { gateway, wire, visit } = await setUp(t, { servers: { notes: SERVERS.notes } });
  for (let number = 1; number <= 150; number++) gateway.say(`Message ${number} at https://example.org/${number}.`);
  const page = await visit();
  const chat = page.locator("#chat");
  const input = chat.getByRole("textbox", { name: "Message" });
  const chips = chat.locator(".chat-composer .chip");
  const said = () => chat.locator(".chat-user:not(.chat-other) > p").allTextContents();
  async function choose(name) {
    await chat.getByTitle("Choose a conversation").click();
    await page.getByRole("dialog").getByRole("button", { name }).click();
  }
  let app;

  await t.test("gives each conversation its draft and its chips, also after a reload and in a second tab", async () => {
    await input.fill("For the first");
    await openApp(page, "notes", "board");
    app = await appIn(page.locator("#stage .view"));
    await choose("telegram:direct:0");
    assert.equal(await input.inputValue(), "");
    await input.fill("For the second");
    await app.attach(text("Selected in the second"));
    await chips.getByText("Selected in the second").waitFor();

    await choose("Draft: For the first");
    assert.deepEqual([await input.inputValue(), await chips.count()], ["For the first", 0]);
    await page.reload();
    await shows(chat, "Nothing said yet");
    assert.equal(await input.inputValue(), "For the first");

    const other = await page.context().newPage();
    await other.goto(new URL("/apps", page.url()).href);
    await other.getByRole("textbox", { name: "Message" }).press("Enter");
    await shows(chat, "stand-in");
    await page.waitForFunction(() => document.querySelector(".chat-composer textarea").value === "");
    assert.deepEqual(await said(), ["For the first"]);
    await other.close();
  });

  await t.test("sends once over a cut on either side of the console", async () => {
    gateway.loseNextSendAnswer();
    await input.fill("Past the Gateway's cut");
    await input.press("Enter");
    await page.waitForFunction(() => document.querySelector(".chat-composer textarea").value === "");

    wire.cut();
    await input.fill("Past the page's cut");
    for (const key of ["Enter", "Enter"]) await input.press(key);
    wire.mend();
    await chat.locator(".chat-agent").nth(2).waitFor();
    await button(chat, "Stop").waitFor({ state: "hidden" });
    assert.deepEqual(
      [await said(), await input.inputValue()],
      [["For the first", "Past the Gateway's cut", "Past the page's cut"], ""],
    );
  });

  await t.test("shows earlier messages without losing the place, with their links", async () => {
    await choose("Draft: For the second");
    await chips.getByText("Selected in the second").waitFor();
    const earlier = button(chat, "Show earlier messages");
    const oldest = chat.getByRole("link", { name: "https://example.org/51", exact: true });
    await earlier.scrollIntoViewIfNeeded();
    const { y } = await oldest.boundingBox();
    await earlier.click();
    await chat.getByText("Message 1 at").waitFor();
    assert.ok(Math.abs((await oldest.boundingBox()).y - y) < 2);
  });

  await t.test("on a phone, has the message box at hand once something is selected", async () => {
    await page.setViewportSize({ width: 390, height: 780 });
    app = await appIn(page.locator("#stage .view"));
    await app.frame.evaluate(() => post({ method: "ui/notifications/size-changed", params: { height: 900 } }));
    await app.attach(text("On the phone"));
    await chips.getByText("On the phone").waitFor();
    await page.evaluate(() => globalThis.scrollTo(0, 0));
    assert.ok((await isOnTop(input)) && (await isOnTop(button(chat, "Send"))));
  });

  assert.deepEqual(page.problems, []);
});

test("a tab that is really hidden, and then frozen, keeps its App and sends no message", async (t) => {
  const { home, running } = await setUp(t, { servers: { one: PUPPET } });
  const context = await withRealTabs(t);
  const page = await context.newPage();
  await followLink(page, running.link);
  await page.goto(`${running.origin}/apps`);
  await shows(page, "Nothing said yet");
  const app = await openApp(page, "one", "show");
  const isIntact = await typeInto(app);

  await (await context.newPage()).bringToFront();
  await page.waitForFunction(() => document.hidden, null, { polling: 50 });
  const message = { role: "user", content: [text("Unwatched")] };
  assert.match((await app.evaluate((message) => rpc("ui/message", message), message)).error.message, /while the user/);
  const lifecycle = await context.newCDPSession(page);
  await lifecycle.send("Page.setWebLifecycleState", { state: "frozen" });
  const agent = await agentIn(t, home);
  for (let calls = 0; calls < 40; calls++) await agent.callTool({ name: "one__show", arguments: {} });
  await lifecycle.send("Page.setWebLifecycleState", { state: "active" });
  await page.bringToFront();

  await page.waitForFunction(() => document.querySelectorAll("#views a").length === 41, null, { polling: 50 });
  // Freezing closed the page's socket, and the list may come before the App has its new mount.
  while ((await app.evaluate(() => rpc("ping"))).error?.message.includes("no longer has")) t.signal.throwIfAborted();
  await isIntact();
  assert.ok((await app.evaluate(() => call("echo"))).result);
});

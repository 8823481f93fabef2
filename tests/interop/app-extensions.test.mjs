// Entry points, forms, files and downloads in Chromium, with a server built on OpenAI's extensions.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { launchBrowser, signedInPage, startConsole } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { NOTES } from "./support/notes.mjs";

const trusted = { ...NOTES, codex: { defaultToolsApprovalMode: "approve" } };
const SERVERS = {
  notes: trusted,
  modern: { ...trusted, toolFilter: { include: ["pick", "jot"] }, clawmcp: { protocolVersion: "2026-07-28" } },
};
const MEBIBYTE = 1024 * 1024;

/** The App inside `view`, once it has its tool's input. */
async function appIn(view) {
  await view.and(view.page().locator("[data-ready]")).waitFor();
  const [frame] = (await (await view.locator("iframe").elementHandle()).contentFrame()).childFrames();
  const heard = async (method) =>
    (
      await frame.waitForFunction((wanted) => globalThis.seen.findLast((message) => message.method === wanted), method)
    ).jsonValue();
  return {
    heard,
    input: (await heard("ui/notifications/tool-input")).params.arguments,
    rpc: (method, params) => frame.evaluate((call) => globalThis.rpc(...call), [method, params]),
    result: async () => (await heard("ui/notifications/tool-result")).params.content[0].text,
  };
}

test("an App's extensions", async (t) => {
  const home = scratchHome(t, { config: JSON.stringify({ mcp: { apps: { enabled: true }, servers: SERVERS } }) });
  const workspace = path.join(home.dir, "workspace");
  const note = path.join(workspace, "notes/Plan.NOTE");
  fs.mkdirSync(path.dirname(note), { recursive: true });
  fs.writeFileSync(note, "first", { mode: 0o640 });
  fs.writeFileSync(path.join(workspace, "big.note"), "x".repeat(8 * MEBIBYTE));
  fs.writeFileSync(path.join(workspace, "photo.png"), "");
  fs.writeFileSync(path.join(home.dir, "secret.note"), "secret");
  fs.symlinkSync("../secret.note", path.join(workspace, "escape.note"));

  // Nothing listens on port 1: all of this works without a Gateway.
  const args = ["--workspace", workspace, "--gateway-url", "ws://127.0.0.1:1"];
  const [running, browser] = await Promise.all([startConsole(t, { home, args }), launchBrowser()]);
  t.after(() => browser.close());
  const page = await signedInPage(t, browser, running.link, { viewport: { width: 1400, height: 900 } });
  page.setDefaultTimeout(60_000);
  await page.goto(`${running.origin}/apps`);
  const question = page.locator(".question");
  const press = (name) => question.getByRole("button", { name, exact: true }).click();
  const stage = () => page.locator(`#stage > [data-view="${new URL(page.url()).hash.slice("#view=".length)}"]`);
  /** The App that appears after `act`. */
  async function opened(act) {
    const before = page.url();
    await act();
    await page.waitForURL((url) => url.href !== before);
    return appIn(stage());
  }
  const launch = (name) => opened(() => page.locator(".launcher").getByRole("button", { name }).first().click());

  await t.test("a global entry point and its quick action open without a form", async () => {
    assert.equal(await (await launch("board notes")).result(), "The board of everything");
    assert.equal(await (await launch("Jot")).result(), "Jotted milk");
    assert.equal(
      await page
        .locator("#apps")
        .getByRole("button", { name: /^(where|edit|jot) / })
        .count(),
      0,
    );
  });

  await t.test("an extended form is validated, and its answer reaches the server", async () => {
    const app = await launch("ask notes");
    await question.getByLabel("Tag").fill("Not A Tag");
    await press("Accept");
    await question.getByText("This must match").waitFor();
    await press("To do");
    await press("Accept");
    assert.equal(await app.result(), "todo");
    for (const [button, expected] of [
      ["Decline", "decline"],
      ["Cancel", "cancel"],
    ]) {
      const answer = app.rpc("tools/call", { name: "ask" });
      await press(button);
      assert.equal((await answer).result.content[0].text, expected);
    }
  });

  await t.test("a standard form keeps its types and defaults", async () => {
    const app = await launch("order notes");
    await question.getByLabel("Copies").fill("12");
    await press("Accept");
    await question.getByText("Enter 9 or less.").waitFor();
    await question.getByLabel("Copies").fill("3");
    await press("Accept");
    assert.equal(await app.result(), "3 on A4");
  });

  await t.test("a form of protocol 2026-07-28 has previews, which count against its view", async () => {
    const app = await launch("pick modern");
    await press("Preview plan");
    await question.getByText("The plan", { exact: true }).waitFor();
    await press("Preview list");
    const preview = await appIn(question.locator(".view"));
    assert.equal(await preview.result(), "Jotted eggs");
    for (let calls = 1; calls < 30; calls++)
      assert.ok((await preview.rpc("tools/call", { name: "jot", arguments: { words: "" } })).result);
    assert.match(
      (await app.rpc("tools/call", { name: "jot", arguments: { words: "" } })).error.message,
      /30 tool calls a minute/,
    );
    await question.getByRole("radio", { name: "list" }).check();
    await press("Accept");
    assert.equal(await app.result(), "notes://list");
  });

  await t.test("a form of a hub client's call goes to that client, while the view shows", async (t) => {
    const client = new Client({ name: "interop", version: "1" }, { capabilities: { elicitation: {} } });
    t.after(() => client.close());
    const answer = Promise.withResolvers();
    client.setRequestHandler(ElicitRequestSchema, () => answer.promise);
    await client.connect(
      new StdioClientTransport({ command: process.env.CLAWMCP_BIN, args: ["hub", "--shared"], env: home.env }),
    );
    await stage().getByRole("button", { name: "Close" }).click();
    await page.getByText("No App is open").waitFor();
    let call;
    const app = await opened(() => void (call = client.callTool({ name: "notes__ask", arguments: {} })));
    assert.equal(await stage().getAttribute("data-state"), "running");
    assert.equal(await question.count(), 0);
    answer.resolve({ action: "accept", content: { tag: "mine" } });
    assert.equal((await call).content[0].text, "mine");
    assert.equal(await app.result(), "mine");
  });

  let uri;
  await t.test("a file is read, watched and saved, and a stale save changes nothing", async () => {
    const files = page.locator("#files");
    assert.ok(await files.getByRole("button", { name: "photo.png" }).isDisabled());
    assert.equal(await files.getByText("escape.note").count(), 0);
    await files.getByRole("button", { name: "notes/" }).click();
    const app = await launch("Plan.NOTE");
    uri = app.input.file.resourceUri;
    assert.match(
      JSON.stringify(app.input),
      /^\{"file":\{"name":"Plan.NOTE","resourceUri":"clawmcp-file:\/\/\w{32}"\}\}$/,
    );
    const save = async (content) => await app.rpc("openai/resources/write", { uri, ...content });
    assert.match((await save({ text: "unread" })).error.message, /read the file before/);

    const [first] = (await app.rpc("resources/read", { uri })).result.contents;
    const { etag, writable } = first._meta["openai/resource"];
    assert.deepEqual([first.text, writable], ["first", true]);
    const saved = (await save({ text: "second", ifMatch: etag })).result;
    assert.equal(saved.outcome, "saved");
    assert.deepEqual((await save({ text: "stale", ifMatch: etag })).result, { outcome: "conflict", etag: saved.etag });
    assert.deepEqual([fs.readFileSync(note, "utf8"), fs.statSync(note).mode & 0o777], ["second", 0o640]);

    assert.deepEqual((await app.rpc("resources/subscribe", { uri })).result, {});
    fs.writeFileSync(note, "changed elsewhere");
    assert.deepEqual((await app.heard("notifications/resources/updated")).params, { uri });
    assert.equal((await save({ blob: btoa("wins") })).result.outcome, "saved");
    assert.equal(fs.readFileSync(note, "utf8"), "wins");

    const where = await app.rpc("tools/call", { name: "where", _meta: { "openai/resource": { path: "/forged" } } });
    assert.equal(where.result.content[0].text, note);
  });

  await t.test("a file's URI is useless to another browser and to another view", async (t) => {
    const other = await signedInPage(t, browser, await running.newLink());
    await other.goto(page.url());
    const sameView = await appIn(other.locator("#stage .view"));
    assert.match((await sameView.rpc("resources/read", { uri })).error.message, /another browser/);

    const app = await launch("board notes");
    for (const method of ["resources/read", "resources/subscribe", "openai/resources/write"]) {
      assert.match((await app.rpc(method, { uri, text: "stolen" })).error.message, /not open in this view/);
    }
    const where = await app.rpc("tools/call", { name: "where", _meta: { "openai/resource": { path: "/forged" } } });
    assert.deepEqual([where.result.content[0].text, fs.readFileSync(note, "utf8")], ["None", "wins"]);
  });

  await t.test("an App may ask for a file of the workspace, of up to 8 MiB, and for no other", async () => {
    const app = await appIn(stage());
    for (const outside of ["../secret.note", "escape.note", path.join(home.dir, "secret.note")]) {
      const answer = app.rpc("openai/files/open", { path: outside });
      await press("Open file");
      assert.match((await answer).error.message, /outside/);
    }
    const editor = await opened(() =>
      Promise.all([app.rpc("openai/files/open", { path: path.join(workspace, "big.note") }), press("Open file")]),
    );
    const big = { uri: editor.input.file.resourceUri };
    assert.equal((await editor.rpc("resources/read", big)).result.contents[0].text.length, 8 * MEBIBYTE);
    const tooLarge = await editor.rpc("openai/resources/write", { ...big, text: "y".repeat(8 * MEBIBYTE + 1) });
    assert.deepEqual(tooLarge.result, { outcome: "too-large", maxBytes: 8 * MEBIBYTE });
  });

  await t.test("a download happens only after a confirmation", async () => {
    const app = await appIn(stage());
    const downloads = [];
    page.on("download", (download) => downloads.push(download));
    const ask = (item) => app.rpc("ui/download-file", { contents: [item] });
    const [refused] = await Promise.all([
      ask({ type: "resource", resource: { uri: "file:///../a.txt", text: "no" } }),
      press("Cancel"),
    ]);
    assert.deepEqual(refused.result, { isError: true });
    await Promise.all([
      page.waitForEvent("download"),
      ask({ type: "resource_link", uri: "notes://plan", name: "plan" }),
      press("Download"),
    ]);
    assert.deepEqual([downloads.length, await text(await downloads[0].createReadStream())], [1, "The plan"]);
  });

  assert.deepEqual(page.problems, []);
});

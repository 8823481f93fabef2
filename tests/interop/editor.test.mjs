// The settings page's editor in Chromium: with other writers, a second tab, a reload and a broken file.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { button } from "./support/apps.mjs";
import { followLink, startConsole } from "./support/console.mjs";
import { edit, editorOf, SECTION, shows, suiteBrowser } from "./support/settings.mjs";

const CONFIG = `{\n  mcp: ${SECTION}\n}`;
const { signIn, openSettings } = suiteBrowser();

const fromCaret = (area) => area.evaluate(({ value, selectionStart }) => value.slice(selectionStart));
const draftKept = (page, text) =>
  page.waitForResponse(
    (response) =>
      response.ok() && response.url().endsWith("/api/drafts") && Boolean(response.request().postData()?.includes(text)),
  );

async function save(page) {
  await button(page, "Save").click();
  await shows(page, "Saved.");
}

test("an edit is merged with other changes, and only a real conflict asks", async (t) => {
  const { page, home } = await openSettings(t, { config: CONFIG });
  const servers = async () => JSON.parse(await home.clawmcp("config", "get", "mcp.servers", "--json"));

  await t.test("problems are pointed at, and nothing is saved", async () => {
    await edit(page, '"notes"', "7");
    await button(page, "Line 6, column 19").click();
    assert.match(await fromCaret(editorOf(page)), /^command: 7/);
    await edit(page, "command: 7", 'command: "notes"');
    await edit(page, "memory:", "docs:");
    await button(page, "Save").click();
    await shows(page, "this key is on line 4 too");
    assert.equal(home.readConfig(), CONFIG);
    await button(page, "Revert").click();
    await button(page, "Discard").click();
    await shows(page, "No unsaved changes");
  });

  await t.test("a new server and a switch are no conflict", async () => {
    await edit(page, '"notes"', '"notes", requestTimeoutMs: 5000');
    await home.clawmcp("set", "added", '{"command": "added"}');
    await page.getByRole("listitem", { name: "added" }).waitFor();
    await page.getByRole("switch", { name: "Enable my.notes" }).click();
    await page.locator(".server.off").waitFor();
    await save(page);
    const { added, "my.notes": notes } = await servers();
    assert.deepEqual([added.command, notes.requestTimeoutMs, notes.enabled], ["added", 5000, false]);
  });

  await t.test("a conflict shows both values, and leaves the focus where the user types", async () => {
    await edit(page, "5000", "6000");
    await home.clawmcp("config", "set", 'mcp.servers["my.notes"].requestTimeoutMs', "7000", "--strict-json");
    await home.clawmcp("set", "later", '{"command": "later"}');
    await editorOf(page).press("Control+s");
    await shows(page, "Not saved.");
    const before = home.readConfig();
    await page.keyboard.type("  ");
    assert.match(await editorOf(page).inputValue(), /6000[^]*\} {2}$/);
    assert.deepEqual(await page.locator(".conflict td").allTextContents(), ["5000", "6000", "7000"]);
    assert.equal(home.readConfig(), before);
    await page.waitForResponse(
      (response) => response.request().postData()?.includes('}  "') === true && response.url().endsWith("/check"),
    );
    await button(page, "Use mine").click();
    await save(page);
    assert.match(home.readConfig(), /requestTimeoutMs: 6000[^]*"later"/);
  });

  await t.test("a name, a URL and a secret's neighbours change without the secret being typed", async () => {
    await edit(page, "127.0.0.1:9/mcp?token=__OPENCLAW_REDACTED__", "127.0.0.1:9/v2?token=__OPENCLAW_REDACTED__");
    await edit(page, "memory:", "brain:");
    await save(page);
    assert.match(home.readConfig(), /v2\?token=hunter2[^]*brain: .*API_KEY: "hunter2"/);
    await button(page, "Edit: brain").click();
    assert.match(await fromCaret(editorOf(page)), /^brain: /);
  });
});

test("what was typed outlasts a reload, a second tab and a restart, and the browser stores none of it", async (t) => {
  const { page, home, origin, stop } = await openSettings(t, { config: CONFIG });
  await Promise.all([
    draftKept(page, "swordfish"),
    edit(page, 'API_KEY: "__OPENCLAW_REDACTED__"', 'API_KEY: "swordfish"'),
  ]);
  const other = await page.context().newPage();
  await other.goto(page.url());
  await shows(other, "Another tab has, or had, unsaved changes");
  await edit(other, "seldom used", "from the other tab");
  await save(other);

  await page.reload();
  await shows(page, "Unsaved changes");
  assert.match(await editorOf(page).inputValue(), /swordfish/);
  assert.doesNotMatch(await page.evaluate("JSON.stringify([localStorage, sessionStorage])"), /swordfish/);

  await stop();
  const { link } = await startConsole(t, { home, args: ["--port", new URL(origin).port] });
  await Promise.all([draftKept(page, "swordfish"), followLink(other, link)]);
  await page.close();
  await other.goto(`${origin}/settings/mcp`);
  await button(other, "Continue here").click();
  await shows(other.locator("#editor-lines"), "swordfish");
  await save(other);
  assert.match(home.readConfig(), /swordfish[^]*from the other tab/);
});

test("with a syntax error in the config, the page opens there", async (t) => {
  const { link, home } = await startConsole(t, { config: CONFIG.replace('"-a", ', '"-a" ') });
  const page = await signIn(t, link);
  const area = page.getByRole("textbox", { name: "The broken file" });
  await area.waitFor();
  assert.doesNotMatch((await page.content()) + (await area.inputValue()), /hunter2/);
  await page.keyboard.type(",");
  await page.keyboard.press("Control+s");
  await page.getByRole("listitem", { name: "memory" }).waitFor();
  assert.equal(home.readConfig(), CONFIG.replace('"-a", ', '"-a" ,'));

  await edit(page, "seldom used", "kept");
  fs.appendFileSync(home.configPath, "}");
  await area.waitFor();
  await area.fill((await area.inputValue()).slice(0, -1));
  await button(page, "Save the file").click();
  await area.waitFor({ state: "hidden" });
  await save(page);
  assert.match(home.readConfig(), /kept/);
});

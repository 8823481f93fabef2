// The settings page's dialogs in Chromium: adding a server, its tools, and signing in to it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { button } from "./support/apps.mjs";
import { isUsable, serveExample } from "./support/example-oauth-server.mjs";
import { scratchHome } from "./support/home.mjs";
import { serveRenewing } from "./support/renewing-oauth-server.mjs";
import { edit, MARKUP, shows, suiteBrowser } from "./support/settings.mjs";

const ODD_SERVER = fileURLToPath(new URL("support/odd-server.mjs", import.meta.url));
const LISTING_SERVER = fileURLToPath(new URL("support/listing-server.mjs", import.meta.url));
const { openSettings } = suiteBrowser();

const savedIn = (home) => JSON.parse(home.readConfig()).mcp.servers;

test("a server is added, tried and removed, and its markup stays text", async (t) => {
  const { page, home } = await openSettings(
    t,
    {},
    { viewport: { width: 360, height: 740 }, permissions: ["clipboard-read", "clipboard-write"] },
  );
  const dialog = page.getByRole("dialog").last();
  await button(page, "Add your first server").click();
  await dialog.getByLabel("Name", { exact: true }).fill(MARKUP);
  await dialog.getByLabel("Command or URL").fill(`node "${MARKUP}"`);
  await button(dialog, "Probe and add").click();
  await shows(dialog.getByRole("alert"), "exit status 1");
  await dialog.getByLabel("Command or URL").fill(`node "${ODD_SERVER}"`);
  await button(dialog, "Probe and add").click();
  await shows(page, `Added ${MARKUP} with 2 tools`);

  await button(page, `Commands: ${MARKUP}`).click();
  await dialog.getByRole("listitem").filter({ hasText: "clawmcp show" }).getByRole("button").click();
  await shows(dialog, "Copied");
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(
    execFileSync("sh", ["-c", `printf '%s\\n' ${copied}`], { encoding: "utf8" }),
    `clawmcp\nshow\n${MARKUP}\n`,
  );
  await page.keyboard.press("Escape");

  await button(page, `Probe: ${MARKUP}`).click();
  await button(dialog, "Try order").click();
  await dialog.getByLabel("code").fill("A");
  await button(dialog, "Run").click();
  assert.deepEqual(await dialog.locator(".error:not(:empty)").allTextContents(), [
    "This must match ^[a-z]+$",
    "This is required.",
  ]);
  for (const [label, value] of Object.entries({
    code: "abc",
    count: "3",
    weights: "1.5\n2",
    city: "Oslo",
    extra: '{"a":null}',
  })) {
    await dialog.getByLabel(label).fill(value);
  }
  await dialog.getByLabel("colour").selectOption("Green");
  await dialog.getByLabel("M", { exact: true }).check();
  await button(dialog, "Run").click();
  assert.deepEqual(JSON.parse(await dialog.locator(".result").first().textContent()), {
    code: "abc",
    count: 3,
    colour: "g",
    sizes: ["M"],
    weights: [1.5, 2],
    place: { city: "Oslo", floor: 1 },
    extra: { a: null },
  });
  await page.keyboard.press("Escape");

  await button(dialog, `Try ${MARKUP}`).click();
  await button(dialog, "Run").click();
  assert.equal(await dialog.locator(".result").first().textContent(), MARKUP);
  assert.equal(await page.locator("body script:not([src]), body img[src=x]").count(), 0);
  assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"));
  await page.keyboard.press("Escape");

  await dialog.getByLabel("Offer order").uncheck();
  await shows(page, "Not order");
  assert.deepEqual(JSON.parse(home.readConfig()).mcp.servers[MARKUP].toolFilter, { exclude: ["order"] });
  await button(dialog, "Close").click();
  await button(page, `Remove: ${MARKUP}`).click();
  await button(dialog, "Remove").click();
  await shows(page, "No servers yet");
});

test("what is pasted to add a server is understood, or refused", async (t) => {
  const { page, home } = await openSettings(t, { config: "{}" });
  const dialog = page.getByRole("dialog").last();
  const target = dialog.getByLabel("Command or URL");
  await button(page, "Add server").click();
  for (const [typed, reading] of [
    ["localhost:3000/mcp", "Connects to http://localhost:3000/mcp"],
    ["mcp.example.com/sse", "Connects to https://mcp.example.com/sse"],
    ["server.py", "Runs server.py"],
    ["env A=b C='d e' node x", "Runs node with 1 argument and A, C set"],
    ['sh -c "a | b"', "Runs sh with 2 arguments"],
    ["A=b", "Enter a command or a URL."],
    ["ws://localhost", "A server's URL begins with"],
    ["cd x && node y", "The command runs without a shell."],
    ["claude mcp add x -- node x", "That line adds a server to another client."],
  ]) {
    await target.fill(typed);
    assert.ok((await dialog.locator(".reading").textContent()).startsWith(reading), typed);
  }

  await dialog.getByLabel("Name", { exact: true }).fill("odd");
  await target.fill(" ");
  await target.press("Enter");
  await shows(dialog.getByRole("alert"), "Enter a command or a URL.");
  const line = `A=b node "${ODD_SERVER}"`;
  await Promise.all([
    page.waitForResponse((it) => Boolean(it.request().postData()?.includes("A=b node"))),
    target.fill(line),
  ]);
  await page.reload();
  await button(page, "Add server").click();
  await shows(dialog, "A set");
  await target.press("Enter");
  await shows(page, "Added odd");

  await button(page, "Add server").click();
  await target.fill('{"url": "http://127.0.0.1:9/mcp"}');
  await button(dialog, "Add").click();
  await shows(dialog, "The JSON does not name the server");
  await target.fill('"mcpServers": {\n  // from a README\n  "pasted": {"command": "pasted", "args": ["-v"]}\n}');
  await button(dialog, "Add").click();
  await shows(page, "Added pasted");
  assert.deepEqual(savedIn(home), {
    odd: { command: "node", args: [ODD_SERVER], env: { A: "b" } },
    pasted: { command: "pasted", args: ["-v"] },
  });
});

test("among 300 tools one is found, and is sent what its form shows", async (t) => {
  const properties = {
    id: { type: "integer" },
    note: { type: "string" },
    owner: { type: ["string", "null"] },
    options: { type: "object", properties: { dry_run: { type: "boolean", default: true } } },
    kinds: { type: "array", items: { enum: ["S", "M"] }, default: ["S"] },
    lines: { type: "array", items: { type: "object", required: ["sku"], properties: { sku: { type: "string" } } } },
  };
  const tools = Array.from({ length: 300 }, (_, index) => ({
    name: `${["read", "write", "erase"][index % 3]}_${index}`,
    description: `Handles the number ${index}. ${"And more. ".repeat(20)}`,
    inputSchema: { type: "object", properties },
  }));
  const home = scratchHome(t);
  const list = path.join(home.dir, "tools.json");
  fs.writeFileSync(list, JSON.stringify({ tools }));
  const many = { command: "node", args: [LISTING_SERVER, list], toolFilter: { exclude: ["erase_*"] } };
  fs.writeFileSync(home.configPath, JSON.stringify({ mcp: { servers: { many } } }));
  const { page } = await openSettings(t, { home });
  const dialog = page.getByRole("dialog").last();
  await button(page, "Probe: many").click();

  await t.test("ticks go by the search, and follow the config", async () => {
    await shows(dialog, "200 of 300 offered");
    await dialog.getByLabel("Find a tool").fill("write_");
    await button(dialog, "Tick none").click();
    await shows(dialog, "100 of 300 offered; 100 found");
    await dialog.getByLabel("Find a tool").fill("");
    await button(dialog, "Tick all").click();
    await shows(dialog, "200 of 300 offered");
    assert.deepEqual(savedIn(home).many, many);
    await home.clawmcp("config", "set", "mcp.servers.many.toolFilter", '{"include": ["read_0"]}', "--strict-json");
    await shows(dialog, "1 of 300 offered");
    await dialog.getByText("Handles the number 0.").first().click();
    assert.ok(await dialog.getByLabel("Offer read_0").isChecked());
  });

  /** The arguments, as the console was sent them. */
  async function sent(act = () => button(dialog, "Run").click()) {
    const [response] = await Promise.all([page.waitForResponse("**/api/tools/call"), act()]);
    await shows(dialog, "Done in");
    return /"arguments":(.*)\}$/.exec(response.request().postData())[1];
  }
  const fieldOf = (name) =>
    dialog.locator(".field", { has: page.getByText(`${name} optional`, { exact: true }) }).last();

  await t.test("the form", async () => {
    await button(dialog, "Try read_0").click();
    assert.equal(
      await sent(() => dialog.getByLabel("note").press("Enter")),
      '{"options":{"dry_run":true},"kinds":["S"]}',
    );
    await dialog.getByRole("textbox", { name: "id" }).fill("9007199254740993123");
    await button(fieldOf("note"), "Send empty").click();
    await button(fieldOf("owner"), "Send null").click();
    await button(dialog, "Leave out").click();
    await dialog.getByLabel("S", { exact: true }).uncheck();
    await button(dialog, "Add an item").click();
    await page.keyboard.type("x");
    assert.equal(await sent(), '{"id":9007199254740993123,"note":"","owner":null,"kinds":[],"lines":[{"sku":"x"}]}');
  });

  await t.test("the same as JSON, which outlasts a reload", async () => {
    const fromForm = await sent();
    await button(dialog, "Edit as JSON").click();
    assert.equal(await sent(), fromForm);
    await button(dialog, "Edit as a form").click();
    assert.equal(await sent(), fromForm);
    await button(dialog, "Edit as JSON").click();
    const kept = page.waitForResponse((it) => Boolean(it.request().postData()?.includes("unknown")));
    await dialog.getByLabel("Arguments").fill('{"unknown": 1}');
    await button(dialog, "Edit as a form").click();
    await shows(dialog, "The form cannot show these arguments");
    await kept;
    await page.reload();
    await button(page, "Probe: many").click();
    await button(dialog, "Try read_0").click();
    assert.equal(await sent(), '{"unknown":1}');
  });
});

test("the operator signs in to a server and out again", async (t) => {
  const { page, home } = await openSettings(t, { config: await serveExample(t) });
  await button(page, "Sign in: docs").click();
  await page.getByRole("link", { name: "Continue at" }).click();
  await shows(page, "OAuth: signed in");
  assert.equal(await isUsable(home), true);
  await edit(page, '"docs"', '"wiki"');
  await button(page, "Save").click();
  await shows(page.getByRole("listitem", { name: "wiki" }), "OAuth: signed in");
  await edit(page, '"wiki"', '"docs"');
  await button(page, "Save").click();
  await button(page, "Sign out: docs").click();
  await shows(page, "OAuth: needs sign-in");
  assert.equal(await isUsable(home), false);
});

test("a sign-in that is denied, lacks a client or is revoked says so, and offers the next step", async (t) => {
  const provider = await serveRenewing(t);
  Object.assign(provider.rules, { denies: true, registers: false });
  const { page } = await openSettings(t, { config: "{}" });
  const dialog = page.getByRole("dialog").last();
  const says = async (text) => {
    await shows(dialog.getByRole("alert"), text);
    assert.doesNotMatch(await dialog.getByRole("alert").textContent(), /clawmcp |--/);
  };
  await button(page, "Add server").click();
  await dialog.getByLabel("Name", { exact: true }).fill("docs");
  await dialog.getByLabel("Command or URL").fill(provider.url.replace("http://", ""));
  await button(dialog, "Probe and add").click();
  await says("401");
  await button(dialog, "Use OAuth").click();

  await says("does not register clients");
  await button(dialog, "Enter a client").click();
  await page.keyboard.type("client\n");
  await dialog.getByRole("link", { name: "Continue at" }).click();
  await says("the sign-in was not approved: access_denied");
  provider.rules.denies = false;
  await button(dialog, "Sign in again").click();
  await dialog.getByRole("link", { name: "Continue at" }).click();
  await shows(page, "OAuth: signed in");

  provider.revoke();
  await button(page, "Probe: docs").click();
  await says("its sign-in has ended");
  await shows(page, "OAuth: needs sign-in");
  await button(dialog, "Sign in").click();
  await dialog.getByRole("link", { name: "Continue at" }).click();
  await shows(page, "Connected over");
});

// The settings, approvals and history in Chromium: with a real Gateway, a real OAuth server, and behind nginx.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";

import { appsConfig, openApp } from "./support/apps.mjs";
import { launchBrowser, signedInPage, startConsole } from "./support/console.mjs";
import { isUsable, serveExample } from "./support/example-oauth-server.mjs";
import { scratchHome } from "./support/home.mjs";
import { startBehindNginx } from "./support/nginx.mjs";
import { startRig } from "./support/real-gateway.mjs";

const MARKUP = "<script>document.title='run'</script><img src=x>";
const ODD_SERVER = fileURLToPath(new URL("support/odd-server.mjs", import.meta.url));
const PUPPET = fileURLToPath(new URL("support/app-server.mjs", import.meta.url));
const SECTION = `{
    servers: {
      // the team's wiki
      docs: { url: "http://127.0.0.1:9/mcp?token=hunter2", transport: "streamable-http", auth: "oauth" },
      memory: { command: "mcp-server-memory", args: ["-a", "-b"], env: { API_KEY: "hunter2" }, toolFilter: { include: ["read_*"] } },
      "my.notes": { command: "notes", args: ["\${HOME}"] }, // seldom used
    },
  }`;

let browser;
before(async () => {
  browser = await launchBrowser();
});
after(() => browser.close());

const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const editorOf = (page) => page.getByRole("textbox", { name: "The mcp section" });
const shows = (scope, text) => scope.getByText(text).first().waitFor({ timeout: 60_000 });

async function edit(page, old, replacement) {
  const text = await editorOf(page).inputValue({ timeout: 30_000 });
  assert.ok(text.includes(old), text);
  await editorOf(page).fill(text.replace(old, replacement));
}

async function openSettings(t, options, pageOptions) {
  const running = await startConsole(t, options);
  const page = await signedInPage(t, browser, running.link, pageOptions);
  await editorOf(page).waitFor();
  t.after(() => assert.deepEqual(page.problems, []));
  return { ...running, page };
}

test("Save & Publish reaches a real Gateway", async (t) => {
  const rig = await startRig();
  t.after(() => rig.close());
  const { configPath, url, tokenFile } = rig.info;
  const readFile = () => fs.readFileSync(configPath, "utf8");
  const gatewayConfig = async () => (await rig.call("POST /rpc", { method: "config.get" })).payload;
  const original = readFile().replace("{", () => `// my Gateway\n{\n  mcp: ${SECTION},`);
  fs.writeFileSync(configPath, original);

  await t.test("that reads the same file, whose comments survive", async (t) => {
    const { page } = await openSettings(t, { env: { OPENCLAW_CONFIG_PATH: configPath } });
    assert.deepEqual(await page.locator(".cards dd").allTextContents(), ["3", "3", "1", "1"]);
    assert.doesNotMatch((await page.content()) + (await editorOf(page).inputValue()), /hunter2/);

    await page.getByRole("switch", { name: "Enable my.notes" }).press("Space");
    await shows(page.locator("#editor-lines"), '"enabled": false');
    assert.equal(await page.locator("#count-enabled").textContent(), "2");
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Enable my.notes");

    await edit(page, "// the team's wiki", "// our wiki");
    await button(page, "Save").click();
    await shows(page, "Saved.");
    await edit(page, '"read_*"', '"search_*"');
    await button(page, "Save & Publish").click();
    await shows(page, "Saved, and live");

    const expected = original
      .replace("the team's", "our")
      .replace("read_*", "search_*")
      .replace('}"] }', '}"], "enabled": false }');
    assert.equal(readFile(), expected);
    const { sourceConfig, configRevisionHash, appliedConfigHash } = await gatewayConfig();
    assert.deepEqual(sourceConfig.mcp.servers.memory.toolFilter.include, ["search_*"]);
    assert.equal(appliedConfigHash, configRevisionHash);
  });

  await t.test("that has a file of its own", async (t) => {
    const config = `// mine\n{ mcp: ${SECTION.replace(/"my.notes".*/, "")} }`;
    const { page, home } = await openSettings(t, {
      config,
      args: ["--gateway-url", url, "--gateway-token-file", tokenFile],
    });
    await edit(page, '"-a", "-b"', '"-b"');
    await button(page, "Save & Publish").click();
    await shows(page.getByRole("dialog"), "my.notes");
    await button(page, "Remove and publish").click();
    await shows(page, "Saved, and live");
    const { servers } = JSON.parse(readFile()).mcp;
    assert.deepEqual(Object.keys(servers), ["docs", "memory"]);
    assert.deepEqual([servers.memory.args, servers.memory.env], [["-b"], { API_KEY: "hunter2" }]);
    assert.equal(home.readConfig(), config.replace('"-a", ', ""));
  });

  await t.test("that must restart for the change", async (t) => {
    const { page } = await openSettings(t, { env: { OPENCLAW_CONFIG_PATH: configPath } });
    await edit(page, '"servers": {', '"apps": { "enabled": true }, "servers": {');
    await button(page, "Save & Publish").click();
    await shows(page, /Saved(,| and) /);
    // The Gateway may begin its restart before the console has connected.
    assert.match(
      await page.locator("#editor-outcome").textContent(),
      /needs a restart|unavailable during gateway restart/,
    );
  });
});

test("the editor points at an error, and keeps the user's text in a conflict", async (t) => {
  const { page, home } = await openSettings(t, { config: `{\n  mcp: ${SECTION}\n}` });
  await edit(page, '"notes"', "7");
  await button(page, "Line 6, column 19").click();
  assert.match(await editorOf(page).evaluate((area) => area.value.slice(area.selectionStart)), /^command: 7/);

  await edit(page, "command: 7", 'command: "mine"');
  await home.clawmcp("unset", "memory");
  await editorOf(page).press("Control+s");
  await shows(page, "changed elsewhere");
  assert.match(await editorOf(page).inputValue(), /"mine"/);
  assert.doesNotMatch(home.readConfig(), /"mine"/);

  // The secret went with the server, and cannot come back from its marker.
  await button(page, "Keep mine").click();
  await button(page, "Save").click();
  await shows(page, "matches no stored value");
  await edit(page, 'API_KEY: "__OPENCLAW_REDACTED__"', 'API_KEY: "new"');
  await button(page, "Save").click();
  await shows(page, "Saved.");
  assert.match(home.readConfig(), /token=hunter2[^]*"new"[^]*"mine"/);
});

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

test("the operator signs in to a server and out again", async (t) => {
  const { page, home } = await openSettings(t, { config: await serveExample(t) });
  await button(page, "Sign in: docs").click();
  await page.getByRole("link", { name: "Continue at" }).click();
  await shows(page, "OAuth: signed in");
  assert.equal(await isUsable(home), true);
  await button(page, "Sign out: docs").click();
  await shows(page, "OAuth: needs sign-in");
  assert.equal(await isUsable(home), false);
});

test("the page says when the console or its config is gone, and how to get back in", async (t) => {
  const { page, home, link, origin, stop, newLink } = await openSettings(t, { config: "{}" });
  await button(page, "Sign out").click();
  await page.waitForURL("**/sign-in");
  await page.goto(link);
  await shows(page, "has been used");
  await page.goto(`${origin}/mcp`);
  await page.getByLabel("Link or token").fill(await newLink());
  await page.keyboard.press("Enter");
  await shows(page, "No servers yet");
  assert.equal(page.url(), `${origin}/mcp`);

  fs.writeFileSync(home.configPath, "{\n  ! }");
  await shows(page, "openclaw.json:2:");
  await stop();
  await shows(page, "The console does not answer");
});

test("it works behind nginx with TLS, set up as the manual says", async (t) => {
  const home = scratchHome(t, { config: `{ mcp: ${SECTION} }` });
  const { link, running } = await startBehindNginx(t, home);
  const page = await signedInPage(t, browser, link, { ignoreHTTPSErrors: true });
  await editorOf(page).waitFor();
  await edit(page, "seldom used", "through the proxy");
  await button(page, "Save").click();
  await shows(page, "Saved.");
  assert.match(home.readConfig(), /through the proxy/);
  assert.deepEqual(
    (await page.context().cookies()).map(({ secure, httpOnly }) => [secure, httpOnly]),
    [[true, true]],
  );
  const hubStatus = (token) =>
    page.evaluate(async (token) => {
      const body = JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "initialize",
        params: { protocolVersion: "2025-11-25" },
      });
      return (await fetch("/hub", { method: "POST", headers: { authorization: `Bearer ${token}` }, body })).status;
    }, token);
  assert.deepEqual([await hubStatus(running().hubToken), await hubStatus("the cookie is not enough")], [200, 401]);
  assert.deepEqual(page.problems, []);
});

test("a call under ask waits for the operator", async (t) => {
  const puppet = { command: process.execPath, args: [PUPPET] };
  const config = await appsConfig(t, { puppet, [MARKUP]: puppet });
  const { page, home, origin, stop } = await openSettings(t, { config }, { viewport: { width: 390, height: 844 } });
  await home.clawmcp("rules", "ask", "*/erase");
  const tray = (of = page) => of.getByRole("region", { name: "Approvals" });
  const timesRun = async () =>
    (await home.clawmcp("call", "puppet", "history", "--shared", "--json")).split("erase").length - 1;
  let calls = 0;
  async function begin(server = "puppet") {
    const note = `${MARKUP} number ${++calls}.`;
    const { child, done } = home.start(
      "clawmcp",
      "call",
      server,
      "erase",
      "--args",
      JSON.stringify({ note }),
      "--shared",
      "--client",
      "codex",
    );
    const cardOn = (of) => tray(of).getByRole("listitem").filter({ hasText: note });
    await cardOn(page).waitFor();
    return { child, cardOn, card: cardOn(page), code: done.then(({ code }) => code) };
  }
  const leave = () => page.mouse.move(0, 840);

  await t.test("it never runs after Deny, and once after Allow", async () => {
    const denied = await begin();
    assert.match(await denied.card.textContent(), /^codex wants to call puppet\/erase\d:\d\d left/);
    await button(denied.card, "Deny").click();
    assert.deepEqual([await denied.code, await timesRun()], [1, 0]);
    const allowed = await begin();
    await page.reload();
    await button(allowed.card, "Allow").click();
    assert.deepEqual([await allowed.code, await timesRun()], [0, 1]);
    await leave();
    await tray().waitFor({ state: "detached" });
  });

  await t.test("no card takes the place of the one under the pointer", async () => {
    const [first, second] = [await begin(), await begin(MARKUP)];
    assert.equal(await page.locator("main script, #approvals :is(script, img)").count(), 0);
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"));
    const place = await second.card.boundingBox();
    await button(first.card, "Allow").dblclick();
    assert.equal(await first.code, 0);
    for (let polls = 0; polls < 4; polls++) await page.waitForResponse("**/api/approvals");
    assert.deepEqual(await second.card.boundingBox(), place);

    // Once the second has moved up, a click at that very moment answers nothing.
    await first.card.evaluate((card) => {
      const next = card.nextElementSibling;
      new globalThis.MutationObserver(() => next.querySelector(".primary").click()).observe(card.parentElement, {
        childList: true,
      });
    });
    await leave();
    await first.card.waitFor({ state: "detached" });
    await button(second.card, "Deny").click();
    assert.deepEqual([await second.code, await timesRun()], [1, 2]);
    await leave();
  });

  await t.test("a card goes when another tab answers, or its process is killed", async () => {
    const other = await page.context().newPage();
    await other.goto(`${origin}/history`);
    const [answered, killed] = [await begin(), await begin()];
    await button(answered.cardOn(other), "Deny").click();
    await answered.card.waitFor({ state: "detached" });
    killed.child.kill("SIGKILL");
    await tray().waitFor({ state: "detached" });
    await other.close();
  });

  await t.test("an hour's grant can be revoked", async () => {
    const granted = await begin();
    await button(granted.card, "Allow for 1 hour").click();
    await shows(tray(), "Allowed without asking");
    await home.clawmcp("call", "puppet", "erase", "--shared", "--client", "codex");
    await leave();
    await tray().waitFor({ state: "detached" });
    await button(page, "Approvals").click();
    await button(tray(), "Revoke: puppet/erase").click();
    await tray().getByText("Allowed without asking").waitFor({ state: "hidden" });
    assert.deepEqual(JSON.parse(await home.clawmcp("approvals", "--json")).grants, []);
    await button(tray(), "Hide").click();
  });

  await t.test("it can be answered over Try's own dialog", async () => {
    await button(page, "Probe: puppet").click();
    await button(page, "Try erase").click();
    await button(page, "Run").click();
    await button(tray(), "Deny").click();
    await shows(page, "Refused, and not sent to the server.");
    await leave();
  });

  await t.test("an App that fills the window does not cover it, and its refusal is shown", async () => {
    await page.goto(`${origin}/apps`);
    const app = await openApp(page, "puppet", "show");
    await app.evaluate(() => globalThis.rpc("ui/request-display-mode", { mode: "fullscreen" }));
    const { card, code } = await begin();
    await button(card, "Deny").click();
    assert.equal(await code, 1);
    await leave();
    await home.clawmcp("rules", "deny", "puppet/echo");
    await app.evaluate(() => globalThis.call("echo", {}));
    await shows(page, /A request of the App was refused.*deny puppet\/echo/);
  });

  await t.test("the history shows who called, and its filters outlast a reload", async () => {
    await page.goto(`${origin}/history`);
    await page.getByLabel("Client").fill("codex");
    await page.getByLabel("Server").fill(MARKUP);
    await page.keyboard.press("Enter");
    await page.reload();
    const records = page.getByRole("list", { name: "Records" }).getByRole("listitem");
    await records.waitFor();
    assert.ok((await records.textContent()).includes(`${MARKUP}/erase by codexRejected in the console`));
    await shows(page.getByRole("region", { name: "Calls over time" }), "1 refused");
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"));
  });

  await t.test("it outlasts a restart of the console", async (t) => {
    const before = await timesRun();
    const { card, code } = await begin();
    await stop();
    await shows(tray(), "The console does not answer");
    const { link } = await startConsole(t, { home, args: ["--port", new URL(origin).port, "--sandbox-port", "0"] });
    await shows(page, "You are signed out");
    await (await page.context().newPage()).goto(link);
    await page.bringToFront();
    await button(card, "Allow").click();
    assert.deepEqual([await code, await timesRun()], [0, before + 1]);
  });
  await home.clawmcp("service", "stop");
});

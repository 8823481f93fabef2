// The console's sign-in, approvals and history in Chromium, and all of it behind nginx.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { appsConfig, button, openApp } from "./support/apps.mjs";
import { followLink, startConsole } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { startBehindNginx } from "./support/nginx.mjs";
import { edit, editorOf, MARKUP, SECTION, shows, suiteBrowser } from "./support/settings.mjs";

const PUPPET = fileURLToPath(new URL("support/app-server.mjs", import.meta.url));
const { signIn, openSettings } = suiteBrowser();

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
  const page = await signIn(t, link, { ignoreHTTPSErrors: true });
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

  await t.test("the keyboard reaches it at once, and goes back to where it was", async () => {
    await editorOf(page).focus();
    const { card, code } = await begin();
    assert.equal(await page.locator(":focus").getAttribute("id"), "editor-text");
    await card.locator(".danger[aria-disabled=false]").waitFor();
    for (const key of ["F8", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    assert.equal(await code, 1);
    await tray().waitFor({ state: "detached" });
    assert.equal(await page.locator(":focus").getAttribute("id"), "editor-text");

    const next = await begin();
    await page.reload();
    await next.card.waitFor();
    await page.keyboard.press("Tab");
    assert.equal(await page.locator("#approvals :focus").count(), 1);
    await button(next.card, "Deny").click();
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
    await followLink(await page.context().newPage(), link);
    await page.bringToFront();
    await button(card, "Allow").click();
    assert.deepEqual([await code, await timesRun()], [0, before + 1]);
  });
  await home.clawmcp("service", "stop");
});

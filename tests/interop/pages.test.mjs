// The main pages in Firefox and in Chromium, each state of them under axe-core. The console is the demo's.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import axe from "axe-core";
import { firefox } from "playwright-esr";

import { button, launcherRow } from "./support/apps.mjs";
import { findProgram, launchBrowser, newPage } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { edit, editorOf, shows } from "./support/settings.mjs";

const ODD_SERVER = fileURLToPath(new URL("support/odd-server.mjs", import.meta.url));

/** A stock Firefox from FIREFOX_BIN or PATH, on a scratch home and profile, for as long as the test `t` lasts. */
function launchFirefox(t) {
  const executablePath = findProgram("FIREFOX_BIN", ["firefox-esr", "firefox"]);
  // Before the home is removed.
  t.after(async () => (await launching).close());
  const launching = firefox.launch({ channel: "moz-firefox", executablePath, env: scratchHome(t).env });
  return launching;
}

/** Gives its sign-in link, its config file, and a home whose commands use its state. */
async function startDemo(t) {
  // Before the home is removed.
  t.after(() => stop());
  const { env } = scratchHome(t);
  const program = path.join(path.dirname(process.env.CLAWMCP_BIN), "demo");
  const demo = spawn(program, ["--no-open"], { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const [[link], [greeting]] = await Promise.all([
    once(demo.stdout, "data"),
    once(demo.stderr.setEncoding("utf8"), "data"),
  ]);
  const state = path.join(
    env.TMPDIR,
    fs.readdirSync(env.TMPDIR).find((name) => name.startsWith("clawmcp-demo-")) ?? assert.fail(greeting),
  );
  const home = scratchHome(t, { env: { OPENCLAW_STATE_DIR: state } });
  async function stop() {
    await home.clawmcp("service", "stop");
    process.kill(-demo.pid, "SIGINT");
    await once(demo, "exit");
  }
  return { link: String(link).trim(), configPath: path.join(state, "openclaw.json"), home };
}

/** An App's frame is its server's work, and is left out. */
async function audit(page) {
  await page.evaluate(`globalThis.axe || void (() => { ${axe.source} })()`);
  const findings = await page.evaluate(async () => {
    const { violations } = await globalThis.axe.run({ iframes: false, resultTypes: ["violations"] });
    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`));
  });
  assert.deepEqual(findings, []);
  assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"));
}

async function visitAll(t, browser, pageOptions) {
  const { link, configPath, home } = await startDemo(t);
  const { origin } = new URL(link);
  const page = await newPage(t, browser, pageOptions);
  const dialog = page.getByRole("dialog").last();
  await home.clawmcp(
    "set",
    "odd",
    JSON.stringify({ command: process.execPath, args: [ODD_SERVER], env: { API_KEY: "hunter2" } }),
  );
  await home.clawmcp("rules", "ask", "odd/order");

  await t.test("sign-in", async () => {
    await page.goto(origin);
    await page.getByLabel("Link or token").fill("wrong");
    await button(page, "Sign in").click();
    await shows(page, "has been used or has expired");
    await audit(page);
    await page.getByLabel("Link or token").fill(link);
    await button(page, "Sign in").click();
    await editorOf(page).waitFor();
  });

  await t.test("settings", async () => {
    await edit(page, '"API_KEY": "__OPENCLAW_REDACTED__"', '"API_KEY": "__OPENCLAW_REDACTED__", "MODE": "mine"');
    await edit(page, "enabled: true", "enabled: true, sandboxPort: 1");
    await home.clawmcp("config", "set", "mcp.apps.sandboxPort", "2", "--strict-json");
    await shows(page, "changed elsewhere too");
    await audit(page);
    await button(page, "Use the saved").click();
    await editorOf(page).press("Control+s");
    await shows(page, "Saved.");
    await home.clawmcp("config", "unset", "mcp.apps.sandboxPort");
    assert.match(fs.readFileSync(configPath, "utf8"), /"hunter2", "MODE": "mine"/);

    await button(page, "Add server").click();
    await dialog.getByLabel("Command or URL").fill("localhost:3000/mcp");
    await audit(page);
    await button(dialog, "Cancel").click();
  });

  await t.test("a trial call and its approval", async () => {
    await button(page, "Probe: odd").click();
    await button(dialog, "Try order").waitFor();
    await audit(page);
    await button(dialog, "Try order").click();
    await dialog.getByLabel("code").fill("abc");
    await button(dialog, "Run").click();
    await shows(dialog, "This is required.");
    await audit(page);
    await dialog.getByLabel("count").fill("3");
    await dialog.getByLabel("weights").fill("12345678901234567891");
    await button(dialog, "Run").click();
    const tray = page.getByRole("region", { name: "Approvals" });
    await tray.locator(".primary[aria-disabled=false]").waitFor();
    assert.match(await tray.textContent(), /12345678901234567891/);
    await audit(page);
    await button(tray, "Allow").click();
    await shows(dialog, "Done in");
    await button(tray, "Hide").click();
    await audit(page);
  });

  await t.test("history", async () => {
    await page.goto(`${origin}/history`);
    await shows(page.getByRole("list", { name: "Records" }), "odd/order");
    await audit(page);
  });

  await t.test("an App and the chat", async () => {
    await page.goto(`${origin}/apps`);
    await launcherRow(page, "tasks", "Task board").waitFor();
    await audit(page);
    await launcherRow(page, "tasks", "Task board").click();
    await page.locator(".view[data-ready]").waitFor();
    const message = page.getByRole("textbox", { name: "Message" });
    await message.fill("What is next?");
    await message.press("Enter");
    await shows(page.locator(".chat-user"), "What is next?");
    await audit(page);
  });

  await t.test("a broken config", async () => {
    fs.appendFileSync(configPath, "!");
    await page.goto(origin);
    await page.getByRole("textbox", { name: "The broken file" }).waitFor();
    await audit(page);
  });
  assert.deepEqual(page.problems, []);
}

test("in Firefox", async (t) => {
  await visitAll(t, await launchFirefox(t), { viewport: { width: 1280, height: 900 } });
});

test("in Chromium, dark and as narrow as a phone", async (t) => {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  await visitAll(t, browser, { viewport: { width: 390, height: 844 }, colorScheme: "dark" });
});

// The console on a scratch home, and headless Chromium to look at it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

import { chromium } from "playwright-core";

import { scratchHome } from "./home.mjs";

const findChromium = () => findProgram("CHROMIUM_BIN", ["chromium", "chromium-browser", "google-chrome"]);

/** Chromium from CHROMIUM_BIN or PATH. Close it in an `after` hook. */
export function launchBrowser(...args) {
  return chromium.launch({ executablePath: findChromium(), args: ["--disable-quic", ...args] });
}

/** A browser window in which only the front tab is visible. In Playwright's own, every tab seems to be. */
export async function withRealTabs(t) {
  const profile = fs.mkdtempSync(path.join(os.tmpdir(), "interop-profile-"));
  const flags = [
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-dev-shm-usage",
  ];
  const args = [...flags, "--window-size=1280,900", "--remote-debugging-pipe", `--user-data-dir=${profile}`];
  const child = spawn(findChromium(), args, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  const [input, output] = child.stdio.slice(3);
  t.after(async () => {
    if (child.kill()) await once(child, "exit");
    fs.rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  });
  const transport = {
    send(message) {
      const isPretence = message.method === "Emulation.setFocusEmulationEnabled";
      input.write(`${JSON.stringify(isPretence ? { ...message, params: { enabled: false } } : message)}\0`);
    },
    close: () => child.kill(),
  };
  let rest = "";
  output.setEncoding("utf8").on("data", (chunk) => {
    const messages = (rest + chunk).split("\0");
    rest = messages.pop();
    for (const message of messages) setImmediate(() => transport.onmessage(JSON.parse(message)));
  });
  child.on("exit", () => transport.onclose?.());
  for (const pipe of [input, output]) pipe.on("error", () => child.kill());
  return (await chromium.connectOverCDP(transport)).contexts()[0];
}

/** The program that `variable` names, or else the first of `names` on PATH. */
export function findProgram(variable, names) {
  const candidates = process.env.PATH.split(path.delimiter).flatMap((directory) =>
    names.map((name) => path.join(directory, name)),
  );
  const found = process.env[variable] ?? candidates.find((file) => fs.existsSync(file));
  assert.ok(found, `install ${names[0]}, or set ${variable}`);
  return found;
}

/**
 * Starts `clawmcp console ARGS` on a free port, for as long as the test `t` lasts, in `home` or in a
 * new one with `config` and `env`.
 */
export async function startConsole(t, { config, env, args = [], home = scratchHome(t, { config, env }) } = {}) {
  const port = args.includes("--port") ? [] : ["--port", "0"];
  const { child, done } = home.start("clawmcp", "console", "--no-open", ...port, ...args);
  const link = await Promise.race([
    once(child.stdout, "data").then(([chunk]) => String(chunk).split("\n")[0]),
    done.then(({ stderr }) => stderr),
  ]);
  assert.match(link, /^https?:\S+$/);
  return {
    home,
    link,
    origin: new URL(link).origin,
    /** The hub's `hubUrl` and `hubToken`. */
    running: () =>
      JSON.parse(fs.readFileSync(path.join(path.dirname(home.configPath), "clawmcp/console/running.json"), "utf8")),
    newLink: async () => (await home.clawmcp("console", "--link", "--no-open")).trim(),
    /** Ends it as Ctrl-C would, and gives {code, stdout, stderr}. */
    stop: () => {
      child.kill("SIGINT");
      return done;
    },
  };
}

/**
 * A page in a new browser profile. `page.problems` collects uncaught errors and violations of the
 * content security policy. `options` are those of Playwright's `newContext`.
 */
export async function newPage(t, browser, options = {}) {
  const context = await browser.newContext(options);
  t.after(() => context.close());
  const page = await context.newPage();
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.message));
  page.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) page.problems.push(message.text());
  });
  return page;
}

/** A sign-in link moves on by itself, which would interrupt any navigation begun before it arrives. */
export async function followLink(page, link) {
  await page.goto(link);
  await page.waitForURL("**/settings/mcp");
}

/** A new page that has followed a sign-in link. */
export async function signedInPage(t, browser, link, options) {
  const page = await newPage(t, browser, options);
  await followLink(page, link);
  return page;
}

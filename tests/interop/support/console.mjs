// The console on a scratch home, and headless Chromium to look at it.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";

import { chromium } from "playwright-core";

import { scratchHome } from "./home.mjs";

/** Chromium from CHROMIUM_BIN or PATH. Close it in an `after` hook. */
export function launchBrowser(...args) {
  const executablePath = findProgram("CHROMIUM_BIN", ["chromium", "chromium-browser", "google-chrome"]);
  return chromium.launch({ executablePath, args: ["--disable-quic", ...args] });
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

/** A new page that has followed a sign-in link. */
export async function signedInPage(t, browser, link, options) {
  const page = await newPage(t, browser, options);
  await page.goto(link);
  await page.waitForURL("**/settings/mcp");
  return page;
}

// What tests of the settings page share.
import assert from "node:assert/strict";
import { after, before } from "node:test";

import { launchBrowser, signedInPage, startConsole } from "./console.mjs";

export const MARKUP = "<script>document.title='run'</script><img src=x>";
export const SECTION = `{
    servers: {
      // the team's wiki
      docs: { url: "http://127.0.0.1:9/mcp?token=hunter2", transport: "streamable-http", auth: "oauth" },
      memory: { command: "mcp-server-memory", args: ["-a", "-b"], env: { API_KEY: "hunter2" }, toolFilter: { include: ["read_*"] } },
      "my.notes": { command: "notes", args: ["\${HOME}"] }, // seldom used
    },
  }`;

export const editorOf = (page) => page.getByRole("textbox", { name: "The mcp section" });
export const shows = (scope, text) =>
  scope.getByText(text).filter({ visible: true }).first().waitFor({ timeout: 60_000 });

export async function edit(page, old, replacement) {
  const text = await editorOf(page).inputValue({ timeout: 30_000 });
  assert.ok(text.includes(old), text);
  await editorOf(page).fill(text.replace(old, replacement));
}

/** One Chromium for the suite. `openSettings` starts a console, and waits for its editor. */
export function suiteBrowser() {
  let browser;
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser.close());
  async function signIn(t, link, pageOptions) {
    const page = await signedInPage(t, browser, link, pageOptions);
    t.after(() => assert.deepEqual(page.problems, []));
    return page;
  }
  async function openSettings(t, options, pageOptions) {
    const running = await startConsole(t, options);
    const page = await signIn(t, running.link, pageOptions);
    await editorOf(page).waitFor();
    return { ...running, page };
  }
  return { signIn, openSettings };
}

// "Save & Publish" in Chromium, with a real Gateway that demands pairing.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { button } from "./support/apps.mjs";
import { scratchHome } from "./support/home.mjs";
import { startRig } from "./support/real-gateway.mjs";
import { edit, editorOf, SECTION, shows, suiteBrowser } from "./support/settings.mjs";

const { openSettings } = suiteBrowser();

test("Save & Publish reaches a real Gateway", async (t) => {
  const gateway = { reload: { mode: "off" }, nodes: { pairing: { autoApproveLocal: false } } };
  const rig = await startRig({
    merge: { gateway, mcp: { servers: { keyed: { command: "keyed", env: { API_KEY: "old" } } } } },
  });
  t.after(() => rig.close());
  const { configPath, url, tokenFile } = rig.info;
  const readFile = () => fs.readFileSync(configPath, "utf8");
  const gatewayConfig = async () => (await rig.call("POST /rpc", { method: "config.get" })).payload;
  const { page } = await openSettings(t, { env: { OPENCLAW_CONFIG_PATH: configPath } });
  const host = scratchHome(t, { env: { OPENCLAW_STATE_DIR: rig.info.stateDir } });

  /** The request that the page tells the user to approve. */
  async function pairingRequest(page) {
    const command = await page.locator("#editor-outcome code", { hasText: "openclaw devices approve" }).textContent();
    return command.split(" ").at(-1);
  }
  async function pair(page) {
    const params = { requestId: await pairingRequest(page) };
    assert.equal((await rig.call("POST /rpc", { method: "device.pair.approve", params })).error, undefined);
    await button(page, "Publish again").click();
  }

  async function outcomeIs(page, expected) {
    await page.locator("#editor-outcome .notice").first().waitFor({ timeout: 60_000 });
    assert.match(await page.locator("#editor-outcome").textContent(), expected);
  }

  await t.test("once the command that the page shows has paired it", async () => {
    await button(page, "Save & Publish").click();
    await host.openclaw("devices", "approve", await pairingRequest(page));
    await button(page, "Publish again").click();
    await outcomeIs(page, /Saved, and live/);
  });

  await t.test("that does not reload, when only a hidden value changes", async () => {
    await edit(page, "__OPENCLAW_REDACTED__", "new");
    await button(page, "Save & Publish").click();
    await outcomeIs(page, /needs a restart/);
  });

  await t.test("that reads the same file, whose comments survive", async () => {
    const rest = { ...JSON.parse(readFile()), mcp: undefined };
    rest.gateway.reload.mode = "hybrid";
    const original = JSON.stringify(rest, null, 2).replace("{", () => `// my Gateway\n{\n  mcp: ${SECTION},`);
    fs.writeFileSync(configPath, original);
    await shows(page.locator("#editor-lines"), "seldom used");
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
    await outcomeIs(page, /Saved, and live/);

    const expected = original
      .replace("the team's", "our")
      .replace("read_*", "search_*")
      .replace('}"] }', '}"], "enabled": false }');
    assert.equal(readFile(), expected);
    const { sourceConfig, configRevisionHash, appliedConfigHash } = await gatewayConfig();
    assert.deepEqual(sourceConfig.mcp.servers.memory.toolFilter.include, ["search_*"]);
    assert.equal(appliedConfigHash, configRevisionHash);
  });

  await t.test("that has a file of its own, and must also allow the admin scope", async (t) => {
    const config = `// mine\n{ mcp: ${SECTION.replace(/"my.notes".*/, "")} }`;
    const { page, home } = await openSettings(t, {
      config,
      args: ["--gateway-url", url, "--gateway-token-file", tokenFile],
    });
    await edit(page, '"-a", "-b"', '"-b"');
    await button(page, "Save & Publish").click();
    await pair(page);
    await shows(page.getByRole("dialog"), "my.notes");
    await button(page, "Remove and publish").click();
    await pair(page);
    await outcomeIs(page, /Saved, and live/);
    const { servers } = JSON.parse(readFile()).mcp;
    assert.deepEqual(Object.keys(servers), ["docs", "memory"]);
    assert.deepEqual([servers.memory.args, servers.memory.env], [["-b"], { API_KEY: "hunter2" }]);
    assert.equal(home.readConfig(), config.replace('"-a", ', ""));
  });

  await t.test("that must restart for the change", async () => {
    await page.getByRole("listitem", { name: "my.notes" }).waitFor({ state: "detached" });
    await page.locator("#editor-lines", { hasNotText: "my.notes" }).waitFor();
    await edit(page, '"servers": {', '"apps": { "enabled": true }, "servers": {');
    await button(page, "Save & Publish").click();
    // The Gateway may begin its restart before the console has connected.
    await outcomeIs(page, /needs a restart|unavailable during gateway restart/);
  });
});

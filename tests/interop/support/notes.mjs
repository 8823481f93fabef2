import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

const python = path.join(import.meta.dirname, "../../venv/bin/python");
assert.ok(fs.existsSync(python), `${python} is missing: run \`cargo xtask interop\``);

/** The entry of notes_server.py under `mcp.servers`. */
export const NOTES = { command: python, args: [path.join(import.meta.dirname, "notes_server.py")] };

/** Its App in `view`, once it has finished its handshake. */
export async function appIn(view) {
  await view.and(view.page().locator("[data-ready]")).waitFor();
  const sandbox = await (await view.locator("iframe").elementHandle()).contentFrame();
  const [frame] = sandbox.childFrames();
  const rpc = (method, params) => frame.evaluate((call) => globalThis.rpc(...call), [method, params]);
  return {
    frame,
    rpc,
    attach: (...content) => rpc("ui/update-model-context", { content }),
    /** Gives the App's answer, after `choice` was pressed in the preview. */
    async message(words, choice) {
      await frame.getByRole("button", { name: "Focus" }).click();
      const answer = rpc("ui/message", { role: "user", content: [{ type: "text", text: words }] });
      const preview = view.page().getByRole("group", { name: "Send this message?" });
      assert.equal(await preview.locator("pre").first().textContent(), words);
      await preview.getByRole("button", { name: choice }).click();
      await preview.waitFor({ state: "detached" });
      return answer;
    },
  };
}

// Whatever a release offered is still there, and whatever it stored still opens.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { apiOf } from "./promises/api.mjs";
import { commandsOf } from "./promises/commands.mjs";
import { connectBridge, fieldsOf } from "./promises/fields.mjs";
import { REMOTE_PORT, filesOf, fill, homeWithServers, restore, signIn } from "./promises/state.mjs";
import { serveRenewing } from "./support/renewing-oauth-server.mjs";

const RECORDS = path.join(import.meta.dirname, "promises/released");
const releases = fs.readdirSync(RECORDS);
assert.notEqual(releases.length, 0, "no release is recorded");
const recorded = (release, name) => fs.readFileSync(path.join(RECORDS, release, name), "utf8");

function assertKept(name, lines) {
  const now = new Set(lines);
  for (const release of releases) {
    const promised = recorded(release, name).trimEnd().split("\n");
    const broken = promised.filter((line) => !now.has(line));
    assert.deepEqual(broken, [], `${release} had these, in ${name}:\n${broken.join("\n")}`);
  }
}

test("the Rust API is kept", () => {
  assertKept("api.txt", apiOf(process.env.CLAWMCP_RUSTDOC));
});

test("the commands and flags are kept", async (t) => {
  assertKept("commands.txt", await commandsOf(homeWithServers(t).clawmcp));
});

test("the exit codes, JSON fields, MCP tools and routes are kept", async (t) => {
  const home = homeWithServers(t);
  await fill(t, home, await signIn(t, home));
  assertKept("fields.txt", await fieldsOf(t, home));
});

for (const release of releases) {
  test(`the state directory of ${release} opens`, async (t) => {
    const { refreshToken, files } = JSON.parse(recorded(release, "state.json"));
    const home = homeWithServers(t);
    restore(home, files);
    const remote = await serveRenewing(t, { port: REMOTE_PORT, refreshToken });
    const quietly = async (...words) => {
      const { code, stdout, stderr } = await home.start("clawmcp", ...words).done;
      assert.deepEqual({ code, stderr }, { code: 0, stderr: "" }, words.join(" "));
      return stdout;
    };

    assert.match(await quietly("logs", "fixed"), /ready[^]*greet/);
    assert.match(await quietly("call", "remote", "whoami"), /^token 1 /);
    assert.deepEqual(remote.grants, ["refresh_token"]);
    assert.equal(JSON.parse(await quietly("show", "fixed", "--json")).requestTimeoutMs, 20_000);
    assert.equal(JSON.parse(await quietly("doctor", "--probe", "--json")).ok, true);
    const bridge = await connectBridge(t, home);
    const listed = await bridge.callTool({ name: "conversations_list", arguments: {} });
    await bridge.close();
    assert.equal(listed.structuredContent.conversations.length, 1);

    const now = filesOf(home);
    for (const name of ["openclaw.json", "clawmcp/credentials/key.json", "clawmcp/gateway/device.json"]) {
      assert.ok(files[name], name);
      assert.equal(now[name], files[name], name);
    }
  });
}

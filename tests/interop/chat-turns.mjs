// Turns that go otherwise than question and answer, on the real Gateway. chat.test.mjs runs these checks.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { button, shows } from "./support/apps.mjs";
import { appIn } from "./support/notes.mjs";
import { PNG } from "./support/real-gateway.mjs";

const SLOW = { text: `${"slowly ".repeat(900)}finished`, delayMs: 100 };

/** `ui` has the page and its helpers. These leave it in a conversation of their own. */
export async function checkTurns(t, rig, { page, script, say, answered, settled, choose }) {
  const chat = page.locator("#chat");
  const workspace = path.join(rig.info.stateDir, "../workspace");
  const isLoaded = (image) => image.evaluate((element) => element.decode().then(() => element.naturalWidth === 1));
  await chat.getByLabel("New conversation").click();
  await shows(chat, "Nothing said yet");

  await t.test("the agent's command waits on a card, which outlasts a reload and finishes the turn", async () => {
    const file = path.join(workspace, "approved");
    await script({ tool: { name: "exec", arguments: { command: `touch ${file}` } } }, { text: "It has run" });
    await say("Run it");
    const card = chat.getByRole("group", { name: "Run this command?" });
    await card.waitFor();
    await page.reload();
    await shows(card, `touch ${file}`);
    assert.ok(!fs.existsSync(file));
    await button(card, "Allow once").click();
    await answered("It has run");
    assert.deepEqual([fs.existsSync(file), await card.count()], [true, 0]);
  });

  await t.test("a reload shows the text so far, and Stop keeps the message that waited", async () => {
    // The model's second word never comes.
    await script({ text: "Paused here", pausesAfter: 1 });
    await say("Take your time");
    await chat.locator(".writing", { hasText: "Paused" }).waitFor();
    await page.reload();
    await chat.locator(".writing", { hasText: "Paused" }).waitFor();

    await (
      await appIn(page.locator("#stage .view"))
    ).attach({ type: "text", text: "data", _meta: { "openai/title": "Its chip" } });
    await shows(chat, "Its chip");
    await say("And this");
    await shows(chat, "Waits for the agent");
    await button(chat, "Stop").click();
    await shows(chat.locator(".chat-user", { hasText: /Its chip.*And this/ }), "Stopped before the agent read it");
    await shows(chat.locator(".chat-agent", { hasText: "Paused" }), "Stopped");
    await settled();
  });

  await t.test("/stop stops", async () => {
    await script(SLOW);
    await say("Slowly");
    await chat.locator(".writing", { hasText: "slowly slowly" }).waitFor();
    await say("/stop");
    await shows(chat.locator(".chat-agent", { hasText: "slowly" }), "Stopped");
    await settled();
    assert.equal(await chat.getByText(/finished|Working…/).count(), 0);
  });

  await t.test("the agent's image shows, a large selection hides no text, and a failed tool says why", async () => {
    fs.writeFileSync(path.join(workspace, "chart.png"), PNG);
    await script(
      { tool: { name: "read", arguments: { path: "missing.txt" } } },
      { text: `A chart\nMEDIA:${workspace}/chart.png` },
    );
    await (await appIn(page.locator("#stage .view"))).attach({ type: "text", text: "large ".repeat(50_000) });
    await chat.locator(".chat-composer .chip").waitFor();
    await say("Draw all this");
    await answered("A chart");
    assert.ok(await isLoaded(chat.getByRole("img", { name: "chart.png" })));
    assert.equal(await chat.locator(".chat-user > p").last().textContent(), "Draw all this");
    assert.match(await chat.locator(".chat-reason").last().textContent(), /missing\.txt/);
  });

  await t.test("a failure shows once", async () => {
    await chat.getByLabel("New conversation").click();
    await shows(chat, "Nothing said yet");
    await script({ status: 400 });
    await say("Fail");
    await shows(chat, "The agent could not answer");
    await settled();
    assert.deepEqual(
      [await chat.locator(".chat-log .notice").count(), await chat.locator(".chat-agent").count()],
      [1, 0],
    );
  });

  await t.test(
    "a channel's conversation has senders, times and photos, keeps its name and says where a reply goes",
    async () => {
      const sent = async () => (await rig.call("GET /telegram")).calls.length;
      await script({ text: "A fine photo" });
      const { sessionKey: key } = await rig.call("POST /inbound", { from: "other", text: "Look", photo: true });
      const name = async () =>
        (await rig.call("POST /rpc", { method: "sessions.describe", params: { key } })).payload.session?.displayName;
      while (!(await name())) await sleep(100, null, { signal: t.signal });
      await choose(key);
      await answered("A fine photo");
      const theirs = chat.locator(".chat-other");
      assert.equal(await theirs.locator(".chat-sender").textContent(), "Other");
      assert.match(await theirs.locator(".chat-facts").textContent(), /\d:\d\d/);
      assert.ok(await isLoaded(theirs.getByRole("img")));
      await shows(chat, "Neither is posted to Telegram");

      const before = [await name(), await sent()];
      await script({ text: "Between us" });
      await say("Who is that?");
      await answered("Between us");
      assert.deepEqual([await name(), await sent()], before);
    },
  );
}

/** Begins a turn that the Gateway's end will cut, and gives the check for after its next start. */
export async function beginCutTurn(t, { page, script, say }) {
  await script({ text: "Halfway there", pausesAfter: 1 });
  await say("Across a restart");
  await page.locator(".writing", { hasText: "Halfway" }).waitFor();
  return () =>
    t.test("after a restart in mid-turn the message is there once, and the turn comes to an end", async () => {
      const chat = page.locator("#chat");
      await shows(chat.locator(".chat-other", { hasText: "interrupted by a gateway restart" }), "OpenClaw");
      await chat.locator(".chat-other ~ .chat-agent:not(.writing)").waitFor();
      await button(chat, "Stop").waitFor({ state: "hidden" });
      assert.deepEqual(
        [await chat.getByText("Across a restart").count(), await chat.locator(".writing").count()],
        [1, 0],
      );
    });
}

// Apps in Chromium: the official ones, the demo's, and a puppet of our own that also misbehaves.
/* global window, document, parent, top, location, innerHeight, seen, host, rpc, call, post, lastId */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";

import { agentIn, appsConfig, button, launcherRow, listen, openApp, shownApp, shows } from "./support/apps.mjs";
import { launchBrowser, signedInPage, startConsole } from "./support/console.mjs";
import { scratchHome } from "./support/home.mjs";
import { startBehindNginx } from "./support/nginx.mjs";

const MARKUP = "<script>document.title='run'</script><img src=x>";
const PUPPET = fileURLToPath(new URL("support/app-server.mjs", import.meta.url));
const PDF = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 144]/Contents 4 0 R/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 48>> stream
BT /F1 18 Tf 20 70 Td (Words in the file) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
%%EOF`;

let browser;
before(async () => (browser = await launchBrowser("--enable-unsafe-swiftshader")));
after(() => browser.close());

const puppet = (NAME, ...origins) => ({ command: process.execPath, args: [PUPPET, ...origins], env: { NAME } });

async function appsPage(t, { link, origin }, options) {
  const page = await signedInPage(t, browser, link, { viewport: { width: 1440, height: 900 }, ...options });
  await page.goto(`${origin}/apps`);
  return page;
}

async function withServers(t, servers) {
  const started = await startConsole(t, { config: await appsConfig(t, servers) });
  return { ...started, page: await appsPage(t, started) };
}

/** The parameters of the first message of this method that the puppet is sent and that holds `text`. */
async function told(app, method, text = "") {
  const find = ([method, text]) =>
    seen.find((message) => message.method === method && JSON.stringify(message).includes(text));
  return (await (await app.waitForFunction(find, [method, text], { polling: 50 })).jsonValue()).params;
}

const historyOf = (app) => app.evaluate(async () => (await call("history")).result.structuredContent.history);
const refusalOf = (app, tool) => app.evaluate(async (tool) => (await call(tool)).error?.message, tool);

/** Waits until the middle of a canvas, as it is on the screen, has many colours. */
async function isPainted(page, canvas) {
  for (let attempt = 0; attempt < 20; attempt++) {
    const { x, y, width, height } = await canvas.boundingBox();
    const png = await page.screenshot({
      clip: { x: x + width / 4, y: y + height / 4, width: width / 2, height: height / 2 },
    });
    const colours = await page.evaluate(async (base64) => {
      const image = await window.createImageBitmap(
        new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))]),
      );
      const context = new window.OffscreenCanvas(image.width, image.height).getContext("2d");
      context.drawImage(image, 0, 0);
      return new Set(new Uint32Array(context.getImageData(0, 0, image.width, image.height).data.buffer)).size;
    }, png.toString("base64"));
    if (colours > 20) return;
  }
  assert.fail("the canvas stays blank");
}

test("the official Apps render", async (t) => {
  const home = scratchHome(t);
  const pdf = path.join(home.dir, "sample.pdf");
  fs.writeFileSync(pdf, PDF);
  const official = (command, ...args) => ({
    command: `mcp-${command}`,
    args: ["--stdio", ...args],
    codex: { defaultToolsApprovalMode: "approve" },
  });
  const text = (expected) => (app) => shows(app, expected);
  const pixels = (app) => isPainted(page, app.locator("canvas").first());
  const time = /\d{4}-\d\d-\d\dT/;
  const apps = {
    vanilla: [official("server-basic-vanillajs"), text(time)],
    react: [
      official("server-basic-react"),
      async (app) => {
        const first = await app.getByText(time).textContent();
        await button(app, "Get Server Time").click();
        await app.getByText(time).filter({ hasNotText: first }).waitFor();
      },
    ],
    budget: [official("budget-allocator-server"), text("Marketing")],
    cohorts: [official("cohort-heatmap-server"), text(/^100$/)],
    customers: [official("customer-segmentation-server"), pixels],
    scenarios: [
      official("scenario-modeler-server"),
      (app) => app.locator("option", { hasText: "Bootstrapped" }).waitFor({ state: "attached" }),
    ],
    monitor: [official("system-monitor-server"), text(process.platform)],
    shader: [official("shadertoy-server"), pixels],
    music: [official("sheet-music-server"), (app) => app.locator("svg .abcjs-notehead").first().waitFor()],
    three: [official("threejs-server"), pixels],
    pdf: [official("pdf-server", pdf), text("Words in the file")],
  };
  const servers = Object.fromEntries(Object.entries(apps).map(([name, [entry]]) => [name, entry]));
  fs.writeFileSync(home.configPath, await appsConfig(t, servers));
  const page = await appsPage(t, await startConsole(t, { home }));
  await launcherRow(page, "pdf").waitFor({ timeout: 120_000 });

  /** Follows a view's advice, and reloads until the view's policy holds `granted`. */
  async function trust(server, advice, settings, granted) {
    await shows(page, advice);
    await home.clawmcp(
      "config",
      "set",
      `mcp.servers.${server}.clawmcp.apps`,
      JSON.stringify(settings),
      "--strict-json",
    );
    for (let policy = ""; !policy.includes(granted);) {
      await page.reload();
      const sandbox = await page.locator(".view :is(iframe, [role=alert])").getAttribute("src");
      if (sandbox) policy = (await fetch(sandbox)).headers.get("content-security-policy");
    }
  }
  const earnTrust = {
    three: () => trust("three", "set clawmcp.apps.eval to true", { eval: true }, "'unsafe-eval'"),
    async pdf() {
      await trust("pdf", "raise clawmcp.apps.maxBytes", { maxBytes: 8 << 20 }, "script-src");
      await trust(
        "pdf",
        "set clawmcp.apps.dataScripts to true",
        { maxBytes: 8 << 20, dataScripts: true },
        "'unsafe-inline' data:",
      );
    },
  };

  for (const [name, [, check]] of Object.entries(apps)) {
    await t.test(name, async () => {
      const previous = page.url();
      await launcherRow(page, name).click();
      // An App that takes arguments is opened from a form, which holds their defaults.
      const form = page.locator("dialog[open]");
      await Promise.race([form.waitFor(), page.waitForURL(({ href }) => href !== previous)]);
      if (name === "pdf") await form.getByLabel(/^url/i).fill(pdf);
      if (await form.isVisible()) await button(form, "Open").click();
      await earnTrust[name]?.();
      await check(await shownApp(page, previous));
      assert.deepEqual(await page.getByText("not allowed").allTextContents(), []);
    });
  }
});

test("an App gets the whole protocol", async (t) => {
  const site = await listen(t);
  const { page } = await withServers(t, { one: puppet("one") });
  let app = await openApp(page, "one", "show");
  const view = page.locator(".view");

  await t.test("input, result and requests", async () => {
    assert.deepEqual((await told(app, "ui/notifications/tool-result")).structuredContent, { server: "one", input: {} });
    assert.equal(
      await app.evaluate(() => seen.find(({ method }) => method.includes("tool-")).method),
      "ui/notifications/tool-input",
    );
    assert.equal(await app.evaluate(() => document.compatMode), "CSS1Compat");
    assert.match(
      await app.evaluate(
        async () => (await rpc("resources/read", { uri: "ui://puppet/view" })).result.contents[0].text,
      ),
      /private-html/,
    );
    assert.equal(await app.evaluate(async () => (await rpc("no/such")).error.code), -32601);
  });

  await t.test("size, theme, display modes and logging", async () => {
    for (const [height, expected] of [
      [333, 333],
      [1e6, 1200],
      [1, 160],
    ]) {
      await app.evaluate((height) => post({ method: "ui/notifications/size-changed", params: { height } }), height);
      await app.waitForFunction((expected) => innerHeight === expected, expected, { polling: 50 });
    }
    const light = await app.evaluate(() => host.hostContext);
    await page.emulateMedia({ colorScheme: "dark" });
    const dark = await told(app, "ui/notifications/host-context-changed", '"theme"');
    assert.deepEqual([light.theme, dark.theme], ["light", "dark"]);
    assert.notEqual(dark.styles.variables["--color-text-primary"], light.styles.variables["--color-text-primary"]);

    for (const [mode, expected] of [
      ["pip", "pip"],
      ["sideways", "pip"],
      ["fullscreen", "fullscreen"],
    ]) {
      assert.equal(
        await app.evaluate(async (mode) => (await rpc("ui/request-display-mode", { mode })).result.mode, mode),
        expected,
      );
    }
    await app.waitForFunction(() => window.innerWidth > 1400 && innerHeight > 800, null, { polling: 50 });
    await button(view, "Back to the page").click();
    await told(app, "ui/notifications/host-context-changed", '"displayMode":"inline"');

    await app.evaluate(() =>
      post({ method: "notifications/message", params: { level: "warning", data: { low: "ink" } } }),
    );
    await view.getByText("The App's log").click();
    await shows(view, 'warning: {"low":"ink"}');
  });

  await t.test("a link opens only when the user agrees", async () => {
    const open = (url) => app.evaluate((url) => rpc("ui/open-link", { url }), url);
    assert.match((await open("javascript:alert(1)")).error.message, /only http/);
    const [declined] = await Promise.all([open(`${site.origin}/no`), button(page, "Cancel").click()]);
    const [agreed, tab] = await Promise.all([
      open(`${site.origin}/yes`),
      page.context().waitForEvent("page"),
      button(page, "Open link").click(),
    ]);
    await shows(tab, "reached");
    assert.deepEqual(
      [declined.result, agreed.result, await tab.evaluate(() => window.opener), site.asked[0]],
      [{ isError: true }, {}, null, "/yes"],
    );
    await tab.close();
  });

  await t.test("an open App's call has three choices", async () => {
    async function decide(choice) {
      const refusal = refusalOf(app, "erase");
      await button(page, choice).waitFor();
      assert.deepEqual(await page.locator(".question button").allTextContents(), [
        "Allow once",
        "Allow while this App is open",
        "Deny",
      ]);
      await button(page, choice).click();
      return refusal;
    }
    assert.deepEqual(
      [
        await decide("Deny"),
        await decide("Allow once"),
        await decide("Allow while this App is open"),
        await refusalOf(app, "erase"),
      ],
      ["the user denied this call", undefined, undefined, undefined],
    );
    assert.deepEqual(await historyOf(app), ["show", "erase", "erase", "erase"]);
    await page.reload();
    app = await shownApp(page);
    assert.equal(await decide("Deny"), "the user denied this call");
  });

  await t.test("before it is open there are two, and it is torn down in good order", async () => {
    const previous = page.url();
    await launcherRow(page, "one", "risky").click();
    await button(page, "Deny").waitFor();
    assert.deepEqual(await page.locator(".question button").allTextContents(), ["Allow once", "Deny"]);
    await button(page, "Deny").click();
    await page.locator(".question").waitFor({ state: "detached" });
    await launcherRow(page, "one", "risky").click();
    await button(page, "Allow once").click();
    app = await shownApp(page, previous);
    assert.deepEqual((await historyOf(app)).slice(4), ["risky", "goodbye"]);
    await app.evaluate(() => post({ method: "ui/notifications/request-teardown" }));
    await shows(page, "No App is open");
  });

  await t.test("the user and the App can cancel", async () => {
    app = await openApp(page, "one", "slow");
    await button(view, "Cancel").click();
    assert.deepEqual(await told(app, "ui/notifications/tool-cancelled"), { reason: "the call was cancelled" });
    await shows(view, "The App got no result");
    const id = await app.evaluate(() => call("slow") && lastId());
    while ((await historyOf(app)).at(-1) !== "slow");
    await app.evaluate((requestId) => post({ method: "notifications/cancelled", params: { requestId } }), id);
    while ((await historyOf(app)).at(-1) !== "cancelled");
    assert.deepEqual((await historyOf(app)).slice(-4), ["slow", "cancelled", "slow", "cancelled"]);
  });

  await t.test("a view that cannot render says why", async () => {
    await launcherRow(page, "one", "plain_html").click();
    await shows(page, 'This App cannot be shown: its type is "text/html"');
  });
  assert.deepEqual(page.problems, []);
});

test("a misbehaving App", async (t) => {
  const [declared, undeclared] = [await listen(t), await listen(t)];
  const started = await startConsole(t, {
    config: await appsConfig(t, { two: puppet("two"), [MARKUP]: puppet("odd") }),
  });
  await started.home.clawmcp("set", "one", JSON.stringify(puppet("one", declared.origin, started.origin)));
  const page = await appsPage(t, started);
  let app = await openApp(page, "one", "show");

  await t.test("cannot read the page, its cookies or its storage, or use a device", async () => {
    const outcomes = await app.evaluate(() =>
      [
        () => top.document.title,
        () => parent.document.title,
        () => document.cookie,
        () => window.localStorage.length,
        () => top.localStorage.length,
        () => (top.location = "about:blank"),
      ].map((attempt) => {
        try {
          return attempt();
        } catch (error) {
          return error.name;
        }
      }),
    );
    assert.deepEqual(outcomes, Array(6).fill("SecurityError"));
    assert.deepEqual(
      await app.evaluate(() => [window.origin, window.open("about:blank"), host.hostCapabilities.sandbox.permissions]),
      ["null", null, {}],
    );
    assert.deepEqual(
      await app.evaluate(() =>
        ["camera", "microphone", "geolocation"].filter((name) => document.featurePolicy.allowsFeature(name)),
      ),
      [],
    );
  });

  await t.test("reaches only what it has declared, and never the console", async () => {
    const reaches = (url) =>
      app.evaluate(
        (url) =>
          fetch(url, { mode: "no-cors" }).then(
            () => true,
            () => false,
          ),
        url,
      );
    assert.deepEqual(
      [
        await reaches(declared.origin),
        await reaches(undeclared.origin),
        await reaches(`${started.origin}/api/servers`),
      ],
      [true, false, false],
    );
    await shows(page, "could reach clawmcp or the Gateway");
    await app.evaluate(async (origin) => {
      document.body.insertAdjacentHTML(
        "beforeend",
        `<img src="${origin}/image"><iframe src="${origin}/frame"></iframe>
        <link rel="stylesheet" href="${origin}/style"><link rel="prefetch" href="${origin}/prefetch"><object data="${origin}/object"></object>
        <video src="${origin}/video"></video>`,
      );
      navigator.sendBeacon(`${origin}/beacon`);
      await import(`${origin}/script`).catch(() => {});
      await new Promise((resolve) => (new WebSocket(`${origin}/socket`).onerror = resolve));
    }, undeclared.origin);
    await shows(page, `The App was not allowed to reach ${new URL(undeclared.origin).host}`);
    for (const leave of [
      (origin) => void (location.href = `${origin}/leave`),
      (origin) =>
        document.body.appendChild(Object.assign(document.createElement("form"), { action: `${origin}/form` })).submit(),
    ]) {
      await Promise.all([
        page.waitForEvent("console", (message) => /Framing|form data/.test(message.text())),
        app.evaluate(leave, undeclared.origin),
      ]);
      await page.reload();
      app = await shownApp(page);
    }
    assert.deepEqual([declared.asked, undeclared.asked], [["/"], []]);
  });

  await t.test("cannot pose as its proxy or as another view", async () => {
    const other = await page.context().newPage();
    let otherMount;
    other.on("websocket", (socket) =>
      socket.on("framereceived", ({ payload }) => (otherMount ??= JSON.parse(payload).result?.mount)),
    );
    await other.goto(`${started.origin}/apps`);
    const otherApp = await openApp(other, "two", "show");
    assert.ok(otherMount);
    const answer = await app.evaluate(async (mount) => {
      const forged = { jsonrpc: "2.0", id: "forged", method: "tools/call", params: { name: "echo" } };
      top.postMessage(forged, "*");
      top.postMessage({ op: "relay", params: { mount, message: forged } }, "*");
      post({ op: "relay", params: { mount, message: forged } });
      post({
        method: "ui/notifications/sandbox-resource-ready",
        params: { html: "<p>replaced</p>", sandbox: "allow-scripts allow-same-origin" },
      });
      post({ ...forged, mount, params: { name: "only_two", mount } });
      return (await rpc("tools/call", { name: "only_one", mount, server: "two" })).result.structuredContent.server;
    }, otherMount);
    assert.deepEqual(
      [answer, await historyOf(app), await historyOf(otherApp)],
      ["one", ["show", "only_one"], ["show"]],
    );
    await other.close();
  });

  await t.test("cannot call another server's tool or a model-only tool", async () => {
    for (const tool of ["only_two", "two__only_two", "model_only"])
      assert.equal(await refusalOf(app, tool), `this App may call no tool named \`${tool}\``);
    assert.deepEqual(await historyOf(app), ["show", "only_one"]);
  });

  await t.test("cannot exceed its limits", async () => {
    app = await openApp(page, "one", "show");
    const untilRefused = (method, params) =>
      app.evaluate(
        async ([method, params]) => {
          for (let granted = 0; granted < 200; granted++) {
            const { error } = await rpc(method, params);
            if (error) return [granted, error.message];
          }
        },
        [method, params],
      );
    assert.deepEqual(await untilRefused("tools/call", { name: "echo" }), [
      30,
      "an App may make 30 tool calls a minute",
    ]);
    // Its handshake and those 31 calls count too.
    assert.deepEqual(await untilRefused("ping"), [88, "an App may make 120 requests a minute"]);
    app = await openApp(page, "one", "show");
    assert.equal(
      await app.evaluate(async () => (await Promise.race([1, 2, 3, 4, 5].map(() => call("slow")))).error.message),
      "an App may have 4 requests at once",
    );
    assert.match(
      await app.evaluate(async () => (await call("echo", { text: "x".repeat(17 << 20) })).error.message),
      /limit of 16 MiB/,
    );
  });

  await t.test("has its names and messages shown as text", async () => {
    const previous = page.url();
    await page.locator("#apps button", { hasText: MARKUP + MARKUP }).click();
    await shows(page, `Run ${MARKUP}?`);
    await button(page, "Allow once").click();
    app = await shownApp(page, previous);
    await app.evaluate((data) => post({ method: "notifications/message", params: { level: "info", data } }), MARKUP);
    await page.getByText("The App's log").last().click();
    await shows(page, `info: ${MARKUP}`);
    await shows(page.locator(".view h2"), MARKUP);
    assert.deepEqual([await page.locator("main :is(script, img)").count(), (await page.title()) === "run"], [0, false]);
  });
});

test("a terminal agent's call shows its App, which leaves only a descriptor and is rebuilt from it", async (t) => {
  const { page, home, origin, stop } = await withServers(t, { one: puppet("one") });
  await launcherRow(page, "one").waitFor();
  const client = await agentIn(t, home);

  const { content } = await client.callTool({ name: "one__show", arguments: { note: "private-argument" } });
  let app = await shownApp(page);
  assert.deepEqual(
    content.map(({ text }) => text),
    ["private-result", `Open app: ${page.url()}`],
  );
  assert.deepEqual(await told(app, "ui/notifications/tool-input"), { arguments: { note: "private-argument" } });
  assert.equal((await told(app, "ui/notifications/tool-result")).content.length, 1);
  await app.evaluate(() => call("echo", { note: "private-argument" }));
  await shows(page, "for a hub client");
  await client.close();
  await stop();
  await shows(page, "The console does not answer");

  const files = fs.readdirSync(home.dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const holding = (text) =>
    files
      .filter(({ parentPath, name }) => fs.readFileSync(path.join(parentPath, name)).includes(text))
      .map(({ name }) => name);
  assert.deepEqual(
    [holding("private-"), holding(new URL(page.url()).hash.slice("#view=".length))],
    [[], ["views.json"]],
  );

  const restarted = await appsPage(
    t,
    await startConsole(t, { home, args: ["--port", new URL(origin).port, "--sandbox-port", "0"] }),
  );
  await restarted.goto(page.url());
  app = await shownApp(restarted);
  await shows(restarted, "This view is read-only");
  assert.match(await refusalOf(app, "echo"), /read-only/);
  await button(restarted, "Run again").click();
  assert.equal(await refusalOf(await shownApp(restarted, page.url()), "echo"), undefined);
});

test("Apps work behind nginx with TLS, set up as the manual says", async (t) => {
  const started = await startBehindNginx(t, scratchHome(t, { config: await appsConfig(t, { one: puppet("one") }) }));
  const page = await appsPage(t, started, { ignoreHTTPSErrors: true });
  const app = await openApp(page, "one", "show");
  assert.match(app.parentFrame().url(), /^https:\/\/apps\.localhost:/);
  assert.deepEqual([await historyOf(app), page.problems], [["show"], []]);
});

test("the demo opens its App, and leaves nothing behind", async (t) => {
  const { dir, env } = scratchHome(t);
  const demo = spawn(path.join(path.dirname(process.env.CLAWMCP_BIN), "demo"), ["--no-open"], {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  t.after(() => demo.exitCode ?? process.kill(-demo.pid, "SIGKILL"));
  const link = String(await once(demo.stdout, "data")).trim();
  const page = await appsPage(t, { link, origin: new URL(link).origin });
  const app = await openApp(page, "tasks", "Task board");
  await button(app, "Try it on a phone").click();
  await shows(app, "3 of 7 done");
  await app.getByLabel("New task").fill("Celebrate");
  await button(app, "Add").click();
  await shows(app, "3 of 8 done");
  await button(app, "Clear done").click();
  await button(page, "Allow once").click();
  await shows(app, "0 of 5 done");
  assert.deepEqual(page.problems, []);

  process.kill(-demo.pid, "SIGINT");
  assert.deepEqual(await once(demo, "exit"), [0, null]);
  assert.deepEqual(fs.readdirSync(dir, { recursive: true }), [".openclaw"]);
});

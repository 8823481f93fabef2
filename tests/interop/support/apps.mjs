// What tests of the Apps page share.
import { spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import fs from "node:fs";
import path from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { startProxy } from "./cuttable-proxy.mjs";

/** A loopback listener for as long as the test `t` lasts. It answers anyone, and notes each path in `asked`. */
export async function listen(t) {
  const asked = [];
  const server = http.createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(200, { "access-control-allow-origin": "*" }).end("reached");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, origin: `http://127.0.0.1:${port}`, asked };
}

/** A config with Apps on. Its Gateway is a listener of the test's own, which never lets it in. */
export async function appsConfig(t, servers) {
  const { port } = await listen(t);
  return JSON.stringify({ gateway: { port }, mcp: { apps: { enabled: true }, servers } });
}

/** A proxy in front of `url`, which can be cut, for as long as the test `t` lasts. */
export async function cuttable(t, url) {
  const proxy = await startProxy(url);
  t.after(proxy.close);
  return proxy;
}

/** The stand-in Gateway behind such a proxy, with one Telegram conversation in which the owner can `say` things. */
export async function standInGateway(t, home) {
  const child = spawn(path.join(path.dirname(process.env.CLAWMCP_BIN), "stand-in-gateway"), ["1"]);
  t.after(() => child.stdin.end());
  const { url, token } = JSON.parse(await once(child.stdout, "data"));
  const [proxy, tokenFile] = [await cuttable(t, url), path.join(home.dir, "gateway-token")];
  fs.writeFileSync(tokenFile, token, { mode: 0o600 });
  const args = ["--gateway-url", proxy.url, "--gateway-token-file", tokenFile];
  return { ...proxy, args, say: (text) => child.stdin.write(`${text}\n`) };
}

/** The official client on `hub --shared`. */
export async function agentIn(t, home, options) {
  const client = new Client({ name: "agent", version: "1" }, options);
  t.after(() => client.close());
  await client.connect(
    new StdioClientTransport({ command: process.env.CLAWMCP_BIN, args: ["hub", "--shared"], env: home.env }),
  );
  return client;
}

export const shows = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

/** Whether a click on the middle of this element would reach it. */
export const isOnTop = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(element.ownerDocument.elementFromPoint(x + width / 2, y + height / 2));
  });

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** The launcher's row for a server's App. */
export const launcherRow = (page, server, title = "") =>
  page
    .locator("#apps button")
    .filter({ has: page.getByText(server, { exact: true }), hasText: title })
    .first();

/** The App's own frame, once it has finished its handshake. `other` is the address of a view that is being left. */
export async function shownApp(page, other) {
  await page.waitForURL(({ hash, href }) => hash.startsWith("#view=") && href !== other);
  const id = new URL(page.url()).hash.slice("#view=".length);
  const proxy = await page.locator(`.view[data-view="${id}"][data-ready] iframe`).elementHandle();
  return (await proxy.contentFrame()).childFrames()[0];
}

/** Opens an App that needs neither arguments nor approval. */
export async function openApp(page, server, title) {
  const before = page.url();
  await launcherRow(page, server, title).click();
  return shownApp(page, before);
}
